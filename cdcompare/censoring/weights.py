"""Inverse-probability-of-censoring weights."""

from cdcompare.arrays import Floats
from cdcompare.censoring.kaplan_meier import pooled_weights
from cdcompare.sample import Sample


def censoring_weights(sample: Sample) -> Floats:
    """δ/Ḡ(Z− | x) for each row."""
    return pooled_weights(sample)


def effective_sample_size(weights: Floats) -> float:
    """Kish's (Σw)² / Σw²: how many rows of equal weight would be as precise."""
    return float(weights.sum() ** 2 / (weights @ weights))
