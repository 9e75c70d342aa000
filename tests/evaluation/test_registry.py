import numpy as np
import pytest

import cdcompare as cdc
from cdcompare.evaluation.fitting import DEFAULT_MODELS


def test_a_name_gives_the_estimator_with_its_settings():
    assert set(DEFAULT_MODELS) <= set(cdc.estimator_names())
    assert cdc.estimator("eta2", target="hazard") == cdc.estimator("eta2_hazard")


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'spline_hazard'"):
        cdc.estimator("SplineHazard")


@pytest.mark.parametrize("model", DEFAULT_MODELS)
@pytest.mark.parametrize(
    ("y", "message"), [([1, 2, 3], "Too few rows: 3"), (np.ones(30), "constant")]
)
def test_a_sample_that_holds_too_little_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        cdc.estimator(model).fit(cdc.Sample(y=y))
