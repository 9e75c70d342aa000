import pytest
from numpy.testing import assert_allclose

import cdcompare as cdc
from cdcompare.plots.risk_calibration import risk_calibration
from known_laws import Exponential, exponential_cohort


def test_each_model_has_a_point_for_each_group_of_risk():
    data = exponential_cohort()
    fits = {"hazard": cdc.SplineHazard().fit(data), "flat": Exponential().fit(data)}
    scores = cdc.score(fits, data, at=[1, 2])
    sloped, flat = (bars.lines[0] for bars in risk_calibration(scores, 1).containers)
    assert_allclose(sloped.get_xdata().astype(float), scores["predicted_risk"][0, 0])
    assert_allclose(flat.get_ydata().astype(float), [1 - cdc.kaplan_meier(data)(1)])
    with pytest.raises(ValueError, match=r"Choose from \[1.0, 2.0\]"):
        risk_calibration(scores, 3)
