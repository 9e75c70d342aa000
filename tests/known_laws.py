"""Fitted distributions with exact answers, and samples from them, for testing the harness."""

from dataclasses import dataclass

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from cdcompare import FittedDistribution, Sample


class KnownLaw(FittedDistribution):
    """Gives only `_pdf` and `_cdf`, of `law(first covariate)`, a scipy.stats distribution."""

    def __init__(self, data, law, estimator=None, facts=None, **limits):
        super().__init__(data, estimator, **limits)
        self.law, self._facts = law, facts or {}

    def _pdf(self, y, x):
        return self.law(x[:, :1] if x.size else 0.0).pdf(y)

    def _cdf(self, y, x):
        return self.law(x[:, :1] if x.size else 0.0).cdf(y)

    def facts(self):
        return self._facts


class ConstantHazard(FittedDistribution):
    def __init__(self, data, estimator):
        super().__init__(data, estimator, start=0.0, horizon=data.horizon)
        self.rate = data.event.sum() / data.y.sum()

    def _pdf(self, y, x):
        return self.rate * np.exp(-self.rate * y)

    def _cdf(self, y, x):
        return -np.expm1(-self.rate * y)

    def facts(self):
        return {"rate": self.rate, "family": "exponential"}


@dataclass(frozen=True)
class Exponential:
    """The maximum-likelihood exponential law, whatever x is."""

    def fit(self, sample):
        return ConstantHazard(sample, self)


def exponential_cohort(n=300, seed=0, slope=1.0):
    """Times with mean exp(slope·x), x uniform on [0, 1], about 30% censored."""
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    time, censoring = rng.exponential(np.exp(slope * x)), rng.exponential(4, n)
    return Sample(x=x, y=np.minimum(time, censoring), event=time <= censoring)


@st.composite
def tied_samples(draw, entry=False):
    """Up to 20 rows at the whole times 0 to 8, with at least one event."""
    row = st.tuples(st.integers(0, 8), st.booleans(), st.integers(0, 8))
    y, event, joined = np.transpose(draw(st.lists(row, min_size=2, max_size=20)))
    event[0] = 1
    assume(not entry or (joined < y).any())
    return Sample(y=y, event=event, entry=np.minimum(joined, y) if entry else None)
