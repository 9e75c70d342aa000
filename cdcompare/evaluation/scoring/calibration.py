"""Whether held-out outcomes fall where each model said they would."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc, kolmogi, kolmogorov

from cdcompare.evaluation.bands import covariate_bands
from cdcompare.evaluation.metadata import read_settings, stamp
from cdcompare.evaluation.scoring.errors import RowDesign
from cdcompare.evaluation.scoring.sheet import check_scores
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.plumbing.spelling import suggest

_EDGES = np.linspace(0, 1, 11)
_LEVELS = np.linspace(0, 1, 101)


def calibration(scores: xr.Dataset, by: str | None = None) -> xr.Dataset:
    """D-calibration and the PIT of each model, for all rows and within bands of a covariate.

    Parameters
    ----------
    scores
        The result of `cross_validate` or `score`.
    by
        The covariate whose thirds or categories are the bands. By default, the first.

    Returns
    -------
    xarray.Dataset
        On (band, model), where the first band is "all": the `share` of outcomes in each tenth of
        the predicted law, with the χ² test `d_calibration_p` of Haider et al. (2020); and the
        distribution function `pit_ecdf` of the PIT, with the Kolmogorov–Smirnov test `pit_p`. A
        calibrated model's `pit_ecdf` stays within `pit_margin` of `level` 95 times in 100.
        With weights or clusters, the tests count the effective number of rows.
    """
    check_scores(scores, ["pit", "pit_lower", "pit_upper", "left_out"])
    sample = read_settings(scores)["sample"]
    scored = ~scores["left_out"].to_numpy()
    by, bands = _bands(scores, sample["covariates"], by)
    bands = {name: rows & scored for name, rows in bands.items() if (rows & scored).any()}
    pit, lower, upper = (
        np.atleast_2d(scores[name].transpose(..., "obs"))
        for name in ("pit", "pit_lower", "pit_upper")
    )
    design = RowDesign.of(scores)
    checks = [
        [
            _check(pit[j, rows], lower[j, rows], upper[j, rows], design.take(rows))
            for j in range(len(pit))
        ]
        for rows in bands.values()
    ]
    share, d_p, ecdf, pit_p, sizes = ([[c[i] for c in band] for band in checks] for i in range(5))
    counts = np.array([rows.sum() for rows in bands.values()])
    result = xr.Dataset(
        {
            "share": (("band", "model", "bin"), share),
            "d_calibration_p": (("band", "model"), d_p),
            "pit_ecdf": (("band", "model", "level"), ecdf),
            "pit_p": (("band", "model"), pit_p),
            "pit_margin": ("band", kolmogi(0.05) / _root(np.array(sizes).min(axis=1))),
            "rows": ("band", counts),
        },
        {
            "band": list(bands),
            "model": np.atleast_1d(scores["model"]),
            "bin": (_EDGES[:-1] + _EDGES[1:]) / 2,
            "level": _LEVELS,
        },
    )
    return stamp(result, "calibration", sample=sample, by=by)


def _bands(
    scores: xr.Dataset, covariates: list[dict[str, Any]], by: str | None
) -> tuple[str | None, dict[str, Bools]]:
    everything = {"all": np.ones(scores.sizes["obs"], dtype=bool)}
    levels = {covariate["name"]: covariate["levels"] for covariate in covariates}
    if by is None and not levels:
        return None, everything
    by = next(iter(levels)) if by is None else by
    if by not in levels:
        mend = suggest(by, levels) if levels else "Leave by out."
        raise ValueError(f"The sample has no covariate {by!r}. {mend}")
    values = scores["x"].sel(covariate=by).to_numpy()
    return by, everything | covariate_bands(by, values, levels[by])


def _check(
    pit: Floats, lower: Floats, upper: Floats, design: RowDesign
) -> tuple[Floats, float, Floats, float, float]:
    """Both tests on the rows that the model answered, and the effective number of those rows."""
    answered = ~np.isnan(pit)
    if not answered.any():
        return np.full(_EDGES.size - 1, np.nan), np.nan, _LEVELS * np.nan, np.nan, pit.size
    pit, design = pit[answered], design.take(answered)
    weights, size = design.weights / design.weights.sum(), _effective_size(pit, design)
    by_bin = _d_calibration(lower[answered], upper[answered], weights, size)
    return *by_bin, *_uniformity(pit, weights, size), size


def _effective_size(pit: Floats, design: RowDesign) -> float:
    """How many independent rows would give the distribution function of the PIT as precisely."""
    kish = design.weights.sum() ** 2 / (design.weights @ design.weights)
    shares, errors = np.transpose([design.mean(1.0 * (pit <= edge)) for edge in _EDGES[1:-1]])
    if not errors.any():
        return float(kish)
    return float(min(shares @ (1 - shares) / (errors @ errors), pit.size))


def _d_calibration(
    lower: Floats, upper: Floats, weights: Floats, size: float
) -> tuple[Floats, float]:
    """Each row is spread evenly over its range of PIT, which for a censored row ends at 1."""
    width = np.maximum(upper - lower, 1e-300)
    below = [weights @ np.clip((edge - lower) / width, 0, 1) for edge in _EDGES[1:-1]]
    share, expected = np.diff(below, prepend=0, append=1), np.diff(_EDGES)
    statistic = size * ((share - expected) ** 2 / expected).sum()
    return share, float(chdtrc(share.size - 1, statistic))


def _uniformity(pit: Floats, weights: Floats, size: float) -> tuple[Floats, float]:
    order = np.argsort(pit)
    ordered, steps = pit[order], np.append(0, np.cumsum(weights[order]))
    distance = max((steps[1:] - ordered).max(), (ordered - steps[:-1]).max())
    ecdf = steps[np.searchsorted(ordered, _LEVELS, "right")]
    return ecdf, float(kolmogorov(distance * _root(size)))


def _root(n: Any) -> Any:
    """√n with the correction of Stephens (1970), which makes Kolmogorov's limit hold at small n."""
    return np.sqrt(n) + 0.12 + 0.11 / np.sqrt(n)
