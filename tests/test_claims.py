"""`check_estimator` holds a method to the capabilities that it claims."""

import numpy as np
import pytest
from scipy import stats

import cdcompare as cdc
from cdcompare.testing import check_estimator, example_sample


@pytest.mark.parametrize(
    ("claim", "fault"),
    [
        ("intervals", "intervals: The intervals' widths change nothing"),
        ("weights", "weights: The weights change nothing"),
        ("gaps", "gaps: A row with a gap"),
    ],
)
def test_a_false_claim_is_named(claim, fault):
    def plain(sample):
        return lambda x: stats.expon(scale=sample.y.mean() + 0 * x)

    check_estimator(plain)
    plain.capabilities = cdc.Capabilities(**{claim: True})
    with pytest.raises(AssertionError, match=fault):
        check_estimator(plain)


def test_the_default_keeps_the_contract_on_every_kind_of_outcome():
    plain = example_sample()
    rounded = cdc.Sample(x=plain.x, y=np.ceil(4 * plain.y), event=plain.event)
    kinds = [
        example_sample(**{kind: True}) for kind in ("intervals", "weights", "gaps", "competing")
    ]
    check_estimator("spline_hazard", [rounded, *kinds], skip=["repeatable"])
