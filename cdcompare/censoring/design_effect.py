"""How much weighted or clustered rows say, counted in independent rows."""

import numpy as np

from cdcompare.data.outcome import Outcome
from cdcompare.data.risk_sets import weighted_curve
from cdcompare.numerics.arrays import Floats


def effective_weights(outcome: Outcome) -> Floats:
    """The weights, scaled so that a likelihood with them claims about the precision that it has.

    They sum to Kish's (1965) effective size, over the design effect of the clusters on the log-rank
    residuals.
    """
    weights = outcome.row_weights
    weights = weights / np.mean(weights**2)
    if outcome.cluster is None:
        return weights
    curve = weighted_curve(outcome, weights)
    hazard = np.append(0, np.cumsum(curve.exits / np.maximum(curve.at_risk, 1e-300)))
    residuals = outcome.event - hazard[np.searchsorted(curve.times, outcome.y, "right")]
    if outcome.risk_start is not None:
        residuals += hazard[np.searchsorted(curve.times, outcome.risk_start, "right")]
    scores = (weights * residuals)[:, None]
    design_effect = cluster_products(scores, outcome).item() / max(np.sum(scores**2), 1e-300)
    return weights / max(design_effect, 1.0)


def cluster_products(scores: Floats, outcome: Outcome) -> Floats:
    """The filling of a sandwich: Σ s sᵀ over the clusters' sums s of their rows' `scores`."""
    if outcome.cluster is not None:
        labels, cluster = np.unique(outcome.cluster, return_inverse=True)
        scores = np.column_stack([np.bincount(cluster, s, labels.size) for s in scores.T])
    products: Floats = scores.T @ scores * (len(scores) / max(len(scores) - 1, 1))
    return products
