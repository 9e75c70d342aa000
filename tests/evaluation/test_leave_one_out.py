import numpy as np
import pytest
from arviz_base import from_dict
from numpy.testing import assert_allclose
from scipy import stats

import cdcompare as cdc


def conjugate(sample):
    """The exact posterior of an exponential rate."""
    exposure = sample.y.sum() - (0 if sample.entry is None else sample.entry.sum())
    rates = stats.gamma(sample.event.sum(), scale=1 / exposure).ppf((np.arange(1000) + 0.5) / 1000)
    return cdc.from_posterior(
        sample,
        from_dict({"posterior": {"rate": rates[None]}}),
        lambda y, x, draws: np.log(draws["rate"]) - draws["rate"] * y,
        lambda y, x, draws: np.log(-np.expm1(-draws["rate"] * y)),
    )


def exact_loo(y, event):
    law = stats.lomax(event.sum() - event, scale=y.sum() - y)
    return np.where(event, law.logpdf(y), law.logsf(y))


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    time, end = rng.exponential(size=60), rng.uniform(0, 4, 60)
    return cdc.Sample(y=np.minimum(time, end), event=time <= end)


def test_it_equals_the_exact_leave_one_out_score_with_no_refit(data):
    scores = cdc.loo(data, {"sampled": conjugate(data)})
    assert_allclose(scores["log_score"][:, 0], exact_loo(data.y, data.event), atol=0.01)
    assert scores["refits"].item() == 0
    table = cdc.rank(scores)
    assert table["p"].item() == pytest.approx(1, abs=0.4)
    assert not table["warning"].item()


def test_a_row_with_a_high_pareto_k_is_refitted_or_else_warned_of():
    y = np.append(stats.expon.ppf((np.arange(14) + 0.5) / 14), 9.0) * np.repeat([0.3, 1], [14, 1])
    data = cdc.Sample(y=y)
    scores = cdc.loo(data, {"fixed": conjugate(data), "refitted": conjugate})
    assert scores["refits"].to_numpy().tolist() == [0, 1]
    assert cdc.rank(scores)["warning"].to_dict() == {"fixed": True, "refitted": False}
    held_out = cdc.cross_validate(data, [conjugate], folds=np.arange(15))["log_score"]
    assert scores["log_score"][-1, 1].item() == pytest.approx(held_out[-1, 0].item())


def test_other_methods_are_cross_validated_beside_the_sampled_ones(data):
    scores = cdc.loo(data, [conjugate, "spline_hazard"], folds=5)
    held_out = cdc.cross_validate(data, [conjugate, "spline_hazard"], folds=5)["log_score"]
    assert scores["refits"].to_numpy().tolist() == [0, 5]
    assert_allclose(scores["log_score"][:, 1], held_out[:, 1])
    assert scores["log_score"][:, 0].sum() == pytest.approx(held_out[:, 0].sum(), abs=1)


def test_a_fit_to_other_rows_is_refused(data):
    with pytest.raises(ValueError, match="not made from these rows"):
        cdc.loo(data, {"other": conjugate(data.take(np.arange(30)))})
