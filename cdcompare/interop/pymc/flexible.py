"""The law behind `pymc_likelihood`: a baseline for each cause, moved by the user's tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from cdcompare.censoring.design_effect import effective_weights
from cdcompare.composite.coarsening import Coarsening, is_coarse, spread_in_cells
from cdcompare.composite.competing import cause_specific_samples
from cdcompare.data.sample import Sample
from cdcompare.interop.arviz.draws import by_row, row_log_likelihood
from cdcompare.interop.pymc.baseline import Baseline
from cdcompare.interop.pymc.extra import Constant, pm, pt
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.smoothing.transforms import centre_and_spread
from cdcompare.spline_hazard.priors import BASELINE_FADE, baseline_size

BASELINE = "_baseline"

Shift: TypeAlias = Literal["location", "log_scale"] | None

# Prior standard deviations: of the log-hazard's level and trend, and of a residual's centre (in
# spreads of the response) and log scale.
_LEVEL_SD, _TREND_SD, _CENTRE_SD, _LOG_SCALE_SD = 3.0, 1.5, 5.0, 2.5


@dataclass(frozen=True, eq=False)
class Hazard:
    """One cause's hazard, exp(log_hazard)·h(y), where h is a baseline of y or of its residual.

    Its vector of parameters holds the baseline's coefficients and then, if there is a `shift`, the
    residual's centre and scale.

    Attributes
    ----------
    recorded, latent
        The cause's sample as it was recorded, and as rows of a continuous response.
    coarsening
        How the one is rounded to the other, if that matters.
    rows
        Which rows of the whole sample are ever at risk of this cause.
    """

    recorded: Sample
    latent: Sample
    coarsening: Coarsening | None
    rows: Bools
    weights: Floats
    shift: Shift
    baseline: Baseline

    @classmethod
    def of(cls, sample: Sample, rows: Bools, weights: Floats, shift: Shift) -> Hazard:
        coarse = sample.recording.tied and is_coarse(sample)
        coarsening = Coarsening.of(sample) if coarse else None
        latent = _with_usable_times(coarsening.latent(sample) if coarsening else sample, shift)
        weights = weights[rows]
        if shift is None:
            baseline = Baseline.of_response(latent.outcome, weights, latent.earliest)
        else:
            baseline = Baseline.of_residual(weights.sum(), float(weights @ latent.event))
        return cls(sample, latent, coarsening, rows, weights, shift, baseline)

    @property
    def size(self) -> int:
        """The length of its vector of parameters."""
        return len(self.baseline.functions.T) + 2 * (self.shift is not None)

    @property
    def start(self) -> float:
        """Where its law begins."""
        starts = {None: self.latent.earliest, "log_scale": self.latent.lower, "location": -np.inf}
        return starts[self.shift]

    def declare(self, name: str, log_hazard: Any, shift: Any) -> Any:
        """Add the priors to the open model, and return the vector of parameters.

        The level and the centre are those of the average event, so that they are nearly independent
        of the user's parameters, whether or not the covariates were centred.
        """
        baseline, average = self.baseline, np.zeros(self.rows.size)
        average[self.rows] = self.weights * self.latent.event / baseline.events
        size, root = baseline_size(baseline.events), np.sqrt(baseline.events)
        log_variance = pm.Normal(f"{name}_log_variance", size.mean, size.spread)
        fade = pm.Normal(f"{name}_fade", BASELINE_FADE.mean, BASELINE_FADE.spread)
        order = np.arange(baseline.information.size)
        prior_sd = pt.exp((log_variance - (fade - baseline.fade) * order) / 2)
        narrowing = pt.sqrt(1 + baseline.information * prior_sd**2)
        pull = baseline.score * prior_sd / narrowing
        whitened = pm.Normal(f"{name}_shape", -pull, narrowing)
        shrunk = (whitened + pull) * prior_sd / narrowing
        level = -(average * log_hazard).sum()[None]
        if self.shift is None:
            free = pm.Normal(f"{name}_trend", 0, root * np.array([_LEVEL_SD, _TREND_SD])) / root
            parts = [level + free[:1], free[1:], shrunk]
        else:
            centre, spread = centre_and_spread(self._transformed(self.latent.y))
            moved = pm.Normal(f"{name}_centre", 0, _CENTRE_SD, shape=1) * spread
            scale = pt.exp(pm.Normal(f"{name}_log_spread", 0, _LOG_SCALE_SD, shape=1)) * spread / 2
            parts = [level, shrunk, centre + moved - (average * shift).sum(), scale]
        return pm.Deterministic(name + BASELINE, pt.concatenate(parts))

    def formulas(self, xp: Any, vector: Any, log_hazard: Any, shift: Any) -> tuple[Any, Any]:
        """The log-density and the log survival, as functions of an array of y.

        For many draws, `vector` is on (draw, parameter) and the tensors are on (draw, k, 1).
        """
        count = self.baseline.functions.shape[1]
        tables = self.baseline.tables(xp, vector[..., :count])
        centre, scale = vector[..., -2], vector[..., -1]
        if vector.ndim > 1:
            centre, scale = centre[:, None, None], scale[:, None, None]

        def read(y: Floats) -> tuple[Any, Any]:
            v, log_slope = y, 0.0
            if self.shift is not None:
                transformed = self._transformed(y)
                v = (transformed - shift - centre) / scale
                log_slope = -xp.log(scale) - transformed * (self.shift == "log_scale")
            log_baseline, cumulative = self.baseline.read(xp, tables, v)
            return log_baseline + log_hazard + log_slope, cumulative * xp.exp(log_hazard)

        def log_pdf(y: Floats) -> Any:
            log_rate, cumulative = read(y)
            return log_rate - cumulative

        return log_pdf, lambda y: -read(y)[1]

    def log_likelihood(self, xp: Any, vector: Any, log_hazard: Any, shift: Any) -> Any:
        """That of each of its rows, times the row's weight."""
        formulas = self.formulas(xp, vector, log_hazard, shift)
        if vector.ndim > 1:
            formulas = by_row(formulas[0]), by_row(formulas[1])
        outcome = self.latent.outcome
        if self.shift == "location":
            # Its law has no bound, so a row that began at the sample's began at minus infinity.
            entry = None if outcome.entry is None else outcome.risk_start
            left = np.where(
                outcome.bracketed & (outcome.left <= outcome.lower), -np.inf, outcome.left
            )
            outcome = replace(outcome, left=left, entry=entry, lower=-np.inf)
        return self.weights * row_log_likelihood(xp, outcome, *formulas)

    def random(self, total: Floats, vector: Floats, log_hazard: Floats, shift: Floats) -> Floats:
        """The responses whose cumulative hazards, from entry on, are `total`."""
        count, entry = self.baseline.functions.shape[1], np.full(self.rows.size, -np.inf)
        if self.latent.risk_start is not None:
            entry[self.rows] = self.latent.risk_start
            log_sf = self.formulas(np, vector, log_hazard, shift)[1]
            late = np.isfinite(entry)
            total = total - np.where(late, log_sf(np.where(late, entry, entry.max())), 0)
        tables = self.baseline.tables(np, vector[:count])
        y = self.baseline.inverse(tables, total * np.exp(-log_hazard))
        if self.shift is not None:
            y = shift + vector[-2] + vector[-1] * y
        if self.shift == "log_scale":
            y = self.latent.lower + np.exp(np.minimum(y, 700))
        return np.asarray(y if self.coarsening is None else self.coarsening.recorded(y))

    def _transformed(self, y: Floats) -> Floats:
        if self.shift != "log_scale":
            return y
        distance: Floats = np.maximum(y - self.latent.lower, 1e-30 * self.latent.schema.span)
        return np.log(distance)


@dataclass(frozen=True, eq=False, repr=False)
class FlexibleLaw:
    """The `Law` of a whole sample. Each cause has two tensors: its log-hazard and its shift."""

    sample: Sample
    hazards: Sequence[Hazard]
    vector_names: Sequence[str]
    lower: float = -np.inf

    @classmethod
    def of(cls, name: str, sample: Sample, shift: Shift) -> FlexibleLaw:
        # The model is where clusters belong, so only the weights are allowed for.
        weights = effective_weights(replace(sample.outcome, cluster=None))
        parts = list(cause_specific_samples(sample)) if sample.causes else [sample]
        hazards = [
            Hazard.of(part, np.isin(sample._positions, part._positions), weights, shift)
            for part in parts
        ]
        names = [f"{name}_{number}" for number in range(len(parts))] if sample.causes else [name]
        return cls(sample, hazards, names)

    def with_covariates_of(self, data: Sample) -> FlexibleLaw:
        """This law, for a sample with the same outcome that may have other covariates."""
        if not np.array_equal(data.y, self.sample.y) or (data.event != self.sample.event).any():
            raise ValueError(
                "The model's pymc_likelihood was given other rows than these. Give the same "
                "sample, or one with the same outcome in the same order."
            )

        def described(part: Sample, rows: Bools) -> Sample:
            return part.with_covariates(data.covariates, data.design[rows])

        hazards = [
            replace(h, recorded=described(h.recorded, h.rows), latent=described(h.latent, h.rows))
            for h in self.hazards
        ]
        sample = self.sample.with_covariates(data.covariates, data.design)
        return replace(self, sample=sample, hazards=hazards)

    def by_cause(self, vector: Any, tensors: Sequence[Any]) -> list[tuple[Hazard, Any, Any, Any]]:
        """Each hazard with its own vector, log-hazard and shift."""
        ends = np.cumsum([hazard.size for hazard in self.hazards]).tolist()
        return [
            (hazard, vector[..., end - hazard.size : end], tensors[2 * j], tensors[2 * j + 1])
            for j, (hazard, end) in enumerate(zip(self.hazards, ends, strict=True))
        ]

    def logp(self, value: Any, vector: Any, *tensors: Any) -> Any:
        if not isinstance(value, Constant) or not np.array_equal(value.data, self.sample.y):
            self._refuse()
        total = pt.zeros(self.sample.n)
        for hazard, own, *moves in self.by_cause(vector, tensors):
            if hazard.rows.all():
                total = total + hazard.log_likelihood(pt, own, *moves)
            else:
                rows = np.flatnonzero(hazard.rows)
                part = hazard.log_likelihood(
                    pt, own, *((move + pt.zeros_like(total))[rows] for move in moves)
                )
                total = pt.inc_subtensor(total[rows], part)
        return total

    def logcdf(self, value: Any, vector: Any, *tensors: Any) -> Any:
        self._refuse()

    icdf = logcdf

    def random(self, rng: np.random.Generator, size: Any, *parameters: Floats) -> Floats:
        times = [
            hazard.random(rng.standard_exponential(size), *own)
            for hazard, *own in self.by_cause(parameters[0], parameters[1:])
        ]
        return np.asarray(np.min(times, axis=0))

    def _refuse(self) -> None:
        raise NotImplementedError(
            "The variable of pymc_likelihood has a likelihood only for its own sample. For its law "
            "at other values, sample the model and call from_pymc(data, model, idata)."
        )


def _with_usable_times(sample: Sample, shift: Shift) -> Sample:
    """Narrow cells as exact values, and an event at the bound as one before the next time."""
    if sample.rounding and not is_coarse(sample):
        sample = spread_in_cells(sample, evenly=False)
    outcome = sample.outcome
    if shift == "location" or not (at_bound := outcome.right == outcome.lower).any():
        return sample
    following = sample.y[sample.y > outcome.lower].min()
    right = np.where(at_bound, (outcome.lower + following) / 2, outcome.right)
    return sample.with_outcome(replace(outcome, right=right))
