"""The `.cdc` accessor on result datasets. Matplotlib loads only when something is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import xarray as xr

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cdcompare.data.sample import Sample
    from cdcompare.plots.grid import Names


@xr.register_dataset_accessor("cdc")  # type: ignore[no-untyped-call]
class Plots:
    """Pictures of a result. Each draws on `ax`, or on a new figure, and returns the axis.

    `model` is one label, by default the first; `models` is some labels, by default all. `quantity`
    is "density", "survival", "hazard" or, if causes compete, "incidence", whose `cause` is by
    default the event. Results hold no rows, so pass the sample as `data` to mark them.
    What the data do not identify is left blank.
    """

    def __init__(self, result: xr.Dataset) -> None:
        self._result = result

    def slices(
        self,
        quantity: str = "density",
        *,
        x: Any = None,
        models: Names = None,
        bands: bool | Names = True,
        cause: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Each model's curve in y, at the grid point nearest to `x`, or else the middle one.

        Bands are drawn if `compare` had a `level`: for all models, for none, or for those named.
        """
        from cdcompare.plots.slices import slices

        return slices(self._estimates(), quantity, x, models, bands, cause, ax)

    def profiles(
        self,
        quantity: str = "survival",
        *,
        model: str | None = None,
        cause: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """One model's curves at a few values of x, overlaid, with their bands."""
        from cdcompare.plots.groups import profiles

        return profiles(self._estimates(), quantity, model, cause, ax)

    def heatmap(
        self,
        quantity: str = "density",
        *,
        model: str | None = None,
        data: Sample | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """One model's estimate in shades over (x, y), with the events and censored rows."""
        from cdcompare.plots.maps import heatmap

        return heatmap(self._estimates(), model, quantity, data, ax)

    def surface(
        self, quantity: str = "density", *, model: str | None = None, ax: Any = None
    ) -> Any:
        """One model's estimate as a surface over (x, y), on a 3-D axis."""
        from cdcompare.plots.maps import surface

        return surface(self._estimates(), model, quantity, ax)

    def regions(
        self,
        levels: float | Sequence[float] = (0.5, 0.9),
        *,
        model: str | None = None,
        data: Sample | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """One model's highest-density regions against x; blank where the grid holds too little."""
        from cdcompare.plots.spread import regions

        return regions(self._estimates(), model, levels, data, ax)

    def quantiles(
        self,
        q: float | Sequence[float] = (0.25, 0.5, 0.75),
        *,
        models: Names = None,
        data: Sample | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Each model's quantile curves against x; blank where a quantile is off the grid."""
        from cdcompare.plots.spread import quantiles

        return quantiles(self._estimates(), q, models, data, ax)

    def selection(self, *, frame: str | None = None, ax: Axes | None = None) -> Axes:
        """A projection's criterion by dimension, in `frame` or the one with the most weight."""
        from cdcompare.plots.selection import selection

        return selection(self._having("criterion", "a projection fit's `selection`"), frame, ax)

    def survival(
        self, *, band: Names = None, models: Names = None, cause: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Mean survival or incidence against the observed curve, in some or all bands of x."""
        from cdcompare.plots.survival import survival

        return survival(self._checks(), band, models, cause, ax)

    def groups(
        self,
        *,
        band: Names = None,
        model: str | None = None,
        cause: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Each band's observed curve, overlaid, with numbers at risk; and `model`'s, dashed."""
        from cdcompare.plots.groups import groups

        return groups(self._checks(), band, model, cause, ax)

    def contrast(self, *, models: Names = None, ax: Axes | None = None) -> Axes:
        """Each model's contrast with its interval, as a curve if it was asked at several times."""
        from cdcompare.plots.effects import contrast

        return contrast(self._having("estimate", "the result of contrast"), models, ax)

    def importance(self, *, models: Names = None, ax: Axes | None = None) -> Axes:
        """The 20 covariates that matter most, with two standard errors."""
        from cdcompare.plots.effects import importance

        return importance(self._having("importance", "the result of importance"), models, ax)

    def ranking(self, *, ax: Axes | None = None) -> Axes:
        """Each model's held-out log score less the best one's, with two standard errors."""
        from cdcompare.evaluation.ranking import rank
        from cdcompare.plots.scores import ranking

        if self._result.attrs.get("kind") in ("benchmark", "benchmark_summary"):
            return self.critical_difference(ax=ax)
        return ranking(rank(self._having("log_score", "the result of cross_validate")), ax)

    def calibration(
        self, kind: str = "pit", *, band: str = "all", models: Names = None, ax: Axes | None = None
    ) -> Axes:
        """Whether held-out outcomes fall where predicted, over all rows or in one band of x.

        "pit" draws the PIT's distribution function less the diagonal; "bins", D-calibration.
        """
        from cdcompare.evaluation.scoring.calibration import calibration as calibration_of
        from cdcompare.plots.scores import calibration

        checks = self._result
        if "pit_ecdf" not in checks:
            checks = calibration_of(self._having("pit", "the result of cross_validate"))
        return calibration(checks, band, models, kind, ax)

    def risk_calibration(
        self, time: float | None = None, *, models: Names = None, ax: Axes | None = None
    ) -> Axes:
        """Observed against predicted risk by one of the times that were scored."""
        from cdcompare.plots.risk_calibration import risk_calibration

        scores = self._having("observed_risk", "the result of score or cross_validate with at=")
        return risk_calibration(scores, time, models, ax)

    def critical_difference(self, *, ax: Axes | None = None) -> Axes:
        """Each model's mean rank in a benchmark, with bars that join those not clearly apart."""
        from cdcompare.plots.benchmark import critical_difference

        return critical_difference(self._result, ax)

    def convergence(self, scenario: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Each model's mean error against n in one scenario of a study, with its fitted rate."""
        from cdcompare.plots.study import convergence

        return convergence(self._having("mc_error", "the result of summarize"), scenario, ax)

    def differences(self, scenario: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Each model's paired difference in error from the reference, in one scenario."""
        from cdcompare.plots.study import differences

        return differences(self._having("mc_error", "the result of summarize"), scenario, ax)

    def _estimates(self) -> xr.Dataset:
        return self._having("density", "the result of compare")

    def _checks(self) -> xr.Dataset:
        return self._having("band_kaplan_meier", "the result of validate")

    def _having(self, variable: str, source: str) -> xr.Dataset:
        if variable not in self._result:
            raise ValueError(f"This Dataset has no {variable!r}. Draw this plot from {source}.")
        return self._result
