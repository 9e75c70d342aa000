import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import cdcompare as cdc
from cdcompare.evaluation.record import Record
from cdcompare.evaluation.scoring.completion import Completed, FallbackLaw
from cdcompare.evaluation.scoring.rule import ScoringRule
from known_laws import Exponential, KnownLaw, exponential_cohort


def known(law, **limits):
    """A method that ignores its data. `law` is a distribution, or a function from x to one."""
    given_x = (lambda _: law) if hasattr(law, "pdf") else law
    return lambda sample: KnownLaw(sample, given_x, **limits)


def log_scores(law, training, held_out):
    rule = ScoringRule.of(training, Record.of(training))
    (forecast,) = rule.forecasts({"law": known(law)(training)})
    return rule.log_score(forecast, rule.record.outcome(held_out), held_out.design)["log_score"]


def totals(data, models, **options):
    return cdc.cross_validate(data, models, **options)["log_score"].sum("obs").to_pandas()


@pytest.mark.parametrize(("unit", "expected"), [(1, -6), (365.25, -17.801)])
def test_only_events_carry_the_jacobian(unit, expected):
    law = stats.expon(scale=unit)
    training = cdc.Sample(y=law.rvs(100_000, random_state=0))
    held_out = cdc.Sample(y=unit * np.array([1, 2, 3]), event=[1, 0, 1])
    assert log_scores(law, training, held_out).sum() == pytest.approx(expected, abs=5e-4)


def test_an_event_past_the_horizon_is_scored_as_surviving_to_it():
    training = cdc.Sample(y=[1, 2, 5, 5], event=[1, 0, 1, 0])
    scores = log_scores(stats.expon(scale=4), training, cdc.Sample(y=[6, 60, 7], event=[1, 1, 0]))
    assert_allclose(scores, -5 / 4, atol=1e-3)
    assert np.ptp(scores) == 0


def test_rows_past_the_horizon_are_flagged():
    data = cdc.Sample(y=[1, 2, 3, 5, 0.5, 1.7, 2.9, 6], event=[1, 1, 1, 0, 1, 0, 1, 1])
    scores = cdc.cross_validate(data, known(stats.expon()), folds=[0] * 4 + [1] * 4)
    assert_array_equal(scores["past_horizon"], [False] * 7 + [True])


def test_scores_equal_a_literal_loop_over_the_folds():
    data = exponential_cohort(200)
    scores = cdc.cross_validate(data, Exponential(), folds=4)
    expected = np.empty(data.n)
    for k in range(4):
        test = scores["fold"].to_numpy() == k
        training = data.take(~test)
        y = np.minimum(data.y[test], training.horizon)
        event = data.event[test] & (data.y[test] <= training.horizon)
        own = stats.expon(scale=training.y.sum() / training.event.sum())
        wide = stats.cauchy(np.median(training.y), stats.iqr(training.y) / 2)
        own, wide = (np.where(event, law.pdf(y), law.sf(y)) / law.sf(0) for law in (own, wide))
        expected[test] = np.log(0.999 * own + 0.001 * wide)
    assert_allclose(scores["log_score"][:, 0], expected, rtol=1e-10)


def test_rounded_outcomes_have_probabilities_that_sum_to_one():
    # Censoring at 4: an event at 0, 1, …, 4, or survival. The first cell is half as wide.
    training = cdc.Sample(y=np.repeat(np.arange(10), 100))
    held_out = cdc.Sample(y=[0, 1, 2, 3, 4, 4, 1], event=[1, 1, 1, 1, 1, 0, 1])
    chances = np.exp(log_scores(stats.gamma(2), training, held_out))[:6] * [0.5, 1, 1, 1, 1, 1]
    assert chances.sum() == pytest.approx(1, abs=1e-12)


def spiked(base, values, share):
    class Law:
        def pdf(self, y):
            return self._mix("pdf", y)

        def cdf(self, y):
            return self._mix("cdf", y)

        def _mix(self, name, y):
            spikes = getattr(stats.norm(values, 1e-5), name)(y[..., None]) @ share
            return (1 - share.sum()) * getattr(base, name)(y) + spikes

    return Law()


def test_spikes_on_rounded_values_earn_nothing():
    law, values = stats.norm(10, 2), np.arange(21.0)
    data = cdc.Sample(y=np.round(law.rvs(300, random_state=1)))
    comb = spiked(law, values, law.cdf(values + 0.5) - law.cdf(values - 0.5))
    scores = cdc.cross_validate(data, {"smooth": known(law), "comb": known(comb)}, folds=3)
    for name in ("log_score", "contrast", "pit"):
        assert_allclose(scores[name][:, 0], scores[name][:, 1], atol=1e-4)


def test_a_smooth_law_is_given_the_share_of_a_favoured_round_number():
    law, rng = stats.norm(10, 2), np.random.default_rng(2)
    y = law.rvs(1000, random_state=rng)
    heaped = (np.abs(y - 10) < 0.5) & (rng.random(y.size) < 0.7)
    data = cdc.Sample(y=np.where(heaped, 10, np.round(y, 2)))
    spike = spiked(law, np.array([10.0]), np.array([heaped.mean()]))
    total = totals(data, {"smooth": known(law), "spike": known(spike)}, folds=3)
    # Without that share, it would lose more than 3 on each of some 130 rows.
    assert total["smooth"] == pytest.approx(total["spike"], abs=3)


@pytest.mark.parametrize("rounded", [False, True])
def test_no_way_of_dodging_beats_the_truth(rounded):
    data = exponential_cohort(1500)
    if rounded:
        data = cdc.Sample(x=data.x, y=np.round(data.y * 4) / 4, event=data.event)

    def truth(x):
        return stats.expon(scale=np.exp(x))

    models = {
        "truth": known(truth),
        "silent on hard rows": known(lambda x: truth(np.where(x > 0.8, np.nan, x))),
        "early horizon": known(truth, horizon=0.5),
        "late start": known(truth, start=2.0),
        "mass below zero": known(lambda x: stats.expon(-0.3, np.exp(x))),
        "no tail": known(lambda x: stats.truncexpon(3, scale=np.exp(x))),
    }
    scores = cdc.cross_validate(data, models, folds=3)
    mean = scores.mean("obs")
    assert np.isfinite(scores[["log_score", "brier", "contrast"]].to_dataarray()).all()
    assert mean["log_score"].idxmax() == mean["brier"].idxmin() == "truth"
    assert mean["contrast"].idxmin() == "truth"
    defended = scores["defended"].sum("obs").to_pandas()
    assert defended["truth"] == 0
    assert defended["silent on hard rows"] == (data.x > 0.8).sum()


def test_a_density_that_is_infinite_at_zero_gets_a_finite_score_there():
    law = stats.weibull_min(0.5)
    data = cdc.Sample(y=np.append(0, law.rvs(99, random_state=0)))
    scores = cdc.cross_validate(data, known(law), folds=2)
    half = np.sort(data.y)[1] / 2
    assert scores["log_score"][0, 0] == pytest.approx(np.log(law.cdf(half) / half), abs=2e-3)


@pytest.mark.parametrize("outlying", [1e12, -1e12])
def test_an_outlying_response_gets_a_finite_score(outlying):
    y = np.append(np.round(stats.norm.rvs(size=60, random_state=0), 1), outlying)
    scores = cdc.cross_validate(cdc.Sample(y=y), known(stats.norm()), folds=3)
    assert np.isfinite(scores[["log_score", "brier", "contrast", "pit"]].to_dataarray()).all()


def test_delayed_entry_conditions_on_survival_to_entry():
    law = stats.weibull_min(2, scale=5)
    training = cdc.Sample(y=law.rvs(100_000, random_state=0))
    held_out = cdc.Sample(y=[3, 4, 6, 7, 2], entry=[0, 0, 3, 5, 2], event=[1, 1, 1, 0, 0])
    expected = np.where(held_out.event, law.logpdf(held_out.y), law.logsf(held_out.y))
    expected -= law.logsf(held_out.entry)
    assert_allclose(log_scores(law, training, held_out), expected, atol=1e-4)


def test_a_completed_fit_is_a_whole_distribution():
    data = cdc.Sample(y=np.linspace(0.1, 5, 20))
    whole = Completed(KnownLaw(data, lambda _: stats.gamma(2), start=1.0, horizon=3.0), data)
    for y in (0.4, 2.0, 30.0):
        area = integrate.quad(whole.pdf, 0, y, points=[p for p in (1, 3) if p < y])[0]
        assert whole.cdf(y) == pytest.approx(area)
        assert whole.quantile(area) == pytest.approx(y)
    assert whole.cdf(2.0) == pytest.approx(stats.gamma(2).cdf(2))
    assert FallbackLaw.of(data).sf(0.0) == 1
