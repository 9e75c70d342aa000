"""Ordinary situations with a known survival function, to look for confident wrong answers.

Usage: python benchmarks/situations.py [model] [replicates]

Each gives the arguments of `Sample`, then y, x and the true P(Y > y | x), paired row by row.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import cdcompare as cdc

SITUATIONS = {}


def situation(limit):
    """Register one, with the largest mean error allowed; None if the data cannot know."""

    def register(draw):
        SITUATIONS[draw.__name__] = draw, limit
        return draw

    return register


def observe(x, time, censoring):
    return {"x": x, "y": np.minimum(time, censoring), "event": time <= censoring}


def by_simulation(response, at, x, rng):
    """The truth at each pair, from many draws of `response(x, rng)`."""
    return np.array(
        [np.mean(response(np.full(10**5, v), rng) > y) for y, v in zip(at, x, strict=True)]
    )


@situation(0.025)
def visit_windows(rng):
    """Progression is found at six-monthly scans, each up to ten days off."""
    x, at = rng.random(700), np.array([270.0, 450, 640])
    scan = np.ceil(3 * rng.weibull(1.3, 700) * np.exp(x - 0.5))
    days = 182.5 * scan + rng.uniform(-10, 10, 700)
    return observe(x, days, 1400), at, np.full(3, 0.5), np.exp(-((np.arange(1, 4) / 3) ** 1.3))


@situation(0.025)
def five_point_scale(rng):
    x, cuts = rng.normal(size=1200), np.array([-1.8, -0.9, 0.2, 2.0])
    y = 1 + np.searchsorted(cuts, x + rng.logistic(size=1200))
    return {"x": x, "y": y}, np.arange(1.0, 5), np.ones(4), expit(1 - cuts)


@situation(0.025)
def yes_or_no(rng):
    x, new = rng.normal(size=1000), np.array([-1.0, 0, 1])
    return {"x": x, "y": 1 * (rng.random(1000) < expit(x - 1))}, np.zeros(3), new, expit(new - 1)


@situation(0.02)
def zero_inflated_visits(rng):
    def response(x, rng):
        return rng.negative_binomial(2, 2 / (2 + np.exp(1 + x))) * (
            rng.random(x.size) < 0.5 + 0.3 * x
        )

    x, at, new = rng.random(2000), np.array([0.0, 1, 3, 8]), np.full(4, 0.8)
    return {"x": x, "y": response(x, rng)}, at, new, by_simulation(response, at, new, rng)


@situation(0.025)
def hours_worked(rng):
    """Many report exactly 40, and more so at high x."""

    def response(x, rng):
        return np.where(rng.random(x.size) < 0.2 + 0.4 * x, 40, rng.gamma(8, 4 + x).round())

    x, at, new = rng.random(1500), np.array([25.0, 39, 40, 50] * 2), np.repeat([0.15, 0.85], 4)
    return {"x": x, "y": response(x, rng)}, at, new, by_simulation(response, at, new, rng)


@situation(0.025)
def digit_preference(rng):
    def response(x, rng):
        pressure = rng.normal(120 + 30 * x, 14)
        return np.where(
            rng.random(x.size) < 0.5, 10 * np.round(pressure / 10), 2 * np.round(pressure / 2)
        )

    x, at, new = rng.random(1500), np.array([118.0, 120, 139, 140, 160]), np.full(5, 0.6)
    return {"x": x, "y": response(x, rng)}, at, new, by_simulation(response, at, new, rng)


@situation(0.025)
def score_with_floor_and_ceiling(rng):
    x, at = rng.random(1000), np.array([0.0, 30, 70, 99.9] * 2)
    new, y = np.repeat([0.15, 0.85], 4), rng.normal(10 + 80 * x, 25).clip(0, 100)
    return {"x": x, "y": y}, at, new, stats.norm.sf(at, 10 + 80 * new, 25)


@situation(0.02)
def deaths_on_the_day_of_surgery(rng):
    x, at = rng.random(1500), np.array([0.0, 30, 365, 1000])
    time = np.ceil(rng.exponential(1500 * np.exp(-x))) * (rng.random(1500) > 0.08 * x)
    truth = (1 - 0.08 * 0.8) * np.exp(-at / 1500 * np.exp(0.8))
    return observe(x, time, rng.integers(200, 2000, 1500)), at, np.full(4, 0.8), truth


@situation(0.045)
def delayed_benefit(rng):
    """Curves that overlap for a year, and then part."""
    x = pd.DataFrame({"arm": rng.choice(["a", "b"], 800), "age": rng.normal(60, 9, 800)})
    time = rng.exponential(2, 800)
    time = np.where((x["arm"] == "b") & (time > 1), 1 + 4 * (time - 1), time)
    at, new = np.array([0.8, 3.0] * 2), pd.DataFrame({"arm": list("aabb"), "age": 60.0})
    return (
        observe(x, time, rng.uniform(2, 6, 800)),
        at,
        new,
        np.exp(-np.array([0.4, 1.5, 0.4, 0.75])),
    )


@situation(0.04)
def cure_that_depends_on_stage(rng):
    stage, cured = rng.integers(0, 3, 900), np.array([0.8, 0.5, 0.15])
    time = np.where(rng.random(900) < cured[stage], np.inf, rng.weibull(2, 900))
    names, at = np.array(["I", "II", "III"]), np.repeat([0.8, 4.0], 3)
    truth = np.tile(cured, 2) + (1 - np.tile(cured, 2)) * np.exp(-(at**2))
    return observe(names[stage], time, rng.uniform(1, 8, 900)), at, np.tile(names, 2), truth


@situation(0.05)
def risk_that_jumps_at_a_threshold(rng):
    x, new = rng.uniform(40, 90, 2000), np.array([50.0, 61, 69, 80])
    data = observe(x, rng.exponential(np.where(x > 65, 0.5, 2)), 3.0)
    return data, np.ones(4), new, np.exp(-np.where(new > 65, 2, 0.5))


@situation(0.05)
def three_way_interaction(rng):
    def mean(x):
        return 2 * (x[:, 0] > 0) * (x[:, 1] > 0) * x[:, 2]

    x, new = (
        rng.normal(size=(3000, 6)),
        rng.uniform(0.3, 1.3, (40, 6)) * rng.choice([-1, 1], (40, 6)),
    )
    return {"x": x, "y": rng.normal(mean(x))}, np.full(40, 0.3), new, stats.norm.sf(0.3, mean(new))


@situation(0.045)
def marker_ordered_for_the_sick(rng):
    """A marker is measured only if the patient looks ill, so its gap is good news."""
    ill, marker, age = rng.random(1200) < 0.6, rng.normal(size=1200), rng.normal(size=1200)
    time = rng.exponential(np.exp(-0.3 * age - np.where(ill, 0.5 * marker, -1.2)))
    x = pd.DataFrame({"marker": np.where(ill, marker, np.nan), "age": age})
    new = pd.DataFrame({"marker": [np.nan, -1, 0, 1], "age": 0.0})
    return observe(x, time, 2.0), np.ones(4), new, np.exp(-np.exp([-1.2, -0.5, 0, 0.5]))


@situation(0.09)
def more_genes_than_patients(rng):
    x, new = rng.normal(size=(200, 1000)), rng.normal(size=(40, 1000)).clip(-2, 2)
    data = observe(x, rng.exponential(np.exp(-x[:, 5] + 0.8 * x[:, 700])), 2.5)
    return data, np.full(40, 0.7), new, np.exp(-0.7 * np.exp(new[:, 5] - 0.8 * new[:, 700]))


@situation(0.08)
def five_hundred_surgeons(rng):
    skill, surgeon, z = rng.normal(0, 0.4, 500), rng.integers(0, 500, 8000), rng.normal(size=8000)
    names = np.array([f"s{k}" for k in range(500)])
    time = rng.exponential(np.exp(-skill[surgeon] - 0.5 * z))
    new = pd.DataFrame({"z": 0.0, "surgeon": names[surgeon[:60]]})
    data = observe(pd.DataFrame({"z": z, "surgeon": names[surgeon]}), time, 2.0)
    return data, np.full(60, 0.7), new, np.exp(-0.7 * np.exp(skill[surgeon[:60]]))


@situation(0.04)
def pack_years(rng):
    """Half never smoked, and any smoking at all raises the risk."""
    x = rng.lognormal(2.5, 0.9, 1500) * (rng.random(1500) < 0.5)
    new = np.array([0.0, 5, 15, 40])

    def rate(x):
        return 0.1 * np.exp(0.6 * (x > 0) + 0.015 * x)

    return (
        observe(x, rng.exponential(1 / rate(x)), 8.0),
        np.full(4, 4.0),
        new,
        np.exp(-4 * rate(new)),
    )


@situation(0.035)
def marker_over_five_decades(rng):
    x, new = np.exp(rng.normal(3, 2.5, 1000)), np.array([0.5, 5, 50, 2000])
    return observe(x, rng.exponential(3 * x**-0.25), 4.0), np.ones(4), new, np.exp(-(new**0.25) / 3)


@situation(0.012)
def rare_events_in_a_registry(rng):
    x, new = rng.normal(size=(6000, 4)), np.outer([-1.0, 0, 1.5], [1, 0, 0, 0])
    data = observe(x, rng.exponential(500 * np.exp(-0.8 * x[:, 0])), rng.uniform(3, 10, 6000))
    return data, np.full(3, 5.0), new, np.exp(-np.exp(0.8 * new[:, 0]) / 100)


@situation(0.11)
def pilot_of_forty(rng):
    arm = np.repeat(["a", "b"], 20)
    data = observe(
        arm, rng.weibull(1.3, 40) * np.where(arm == "a", 1, 2.5), rng.uniform(1.5, 4, 40)
    )
    return data, np.ones(2), np.array(["a", "b"]), np.exp(-np.array([1, 0.4**1.3]))


@situation(0.035)
def claims_with_a_pareto_tail(rng):
    x, at = rng.random(800), np.array([1.0, 5, 50])
    return (
        {"x": x, "y": rng.pareto(1.1, 800) * np.exp(x)},
        at,
        np.full(3, 0.7),
        (1 + at / np.exp(0.7)) ** -1.1,
    )


@situation(0.035)
def age_as_the_clock(rng):
    sex, entry = rng.choice(["f", "m"], 3000), rng.uniform(55, 85, 3000).clip(60)
    level = np.where(sex == "m", 0.012, 0.007)
    age = 60 + 10 * np.log(np.exp((entry - 60) / 10) + rng.exponential(1, 3000) / (10 * level))
    at, new = np.array([70.0, 80, 88] * 2), np.repeat(["f", "m"], 3)
    truth = np.exp(-10 * np.repeat([0.007, 0.012], 3) * np.expm1((at - 60) / 10))
    return observe(sex, age, entry + 8) | {"entry": entry}, at, new, truth


@situation(0.035)
def group_that_all_die_at_once(rng):
    group = np.repeat(["mild", "moderate", "fulminant"], [200, 200, 40])
    time = rng.exponential(np.repeat([300, 100, 0.5], [200, 200, 40]))
    at, new = np.array([20.0, 20, 150]), np.array(["fulminant", "mild", "moderate"])
    return observe(group, time, 365.0), at, new, np.exp(-at / [0.5, 300, 100])


@situation(0.04)
def seasons(rng):
    def mean(day):
        return 10 - 8 * np.cos(2 * np.pi * day / 365)

    day, new = rng.uniform(0, 3 * 365, 2000), np.linspace(50, 1050, 12)
    return (
        {"x": day, "y": rng.normal(mean(day), 3)},
        mean(new) + 1,
        new,
        np.full(12, stats.norm.sf(1 / 3)),
    )


@situation(None)
def recent_years_of_a_registry(rng):
    """Those diagnosed lately are followed briefly, and their late hazard is another."""
    year, time = rng.integers(2000, 2021, 3000), rng.exponential(8, 3000)
    time = np.where((year > 2016) & (time > 4), 4 + (time - 4) / 10, time)
    data = observe(year, time, 2021 - year - rng.random(3000))
    return data, np.full(2, 8.0), np.array([2018.0, 2020]), np.full(2, np.exp(-44 / 8))


@situation(None)
def one_site_closes_one_arm(rng):
    """Only the new arm at one site stops at 1, and only there does its hazard rise afterwards."""
    x = pd.DataFrame(
        {"arm": rng.choice(["new", "old"], 1600), "site": rng.choice(["a", "b"], 1600)}
    )
    short = (x["arm"] == "new") & (x["site"] == "b")
    data = observe(x, rng.exponential(4, 1600), np.where(short, 1.0, 6.0))
    return data, np.array([4.0]), pd.DataFrame({"arm": ["new"], "site": "b"}), np.exp([-3.25])


@situation(None)
def between_two_age_groups(rng):
    """Children and the elderly were studied. The risk is far lower in between."""
    age = np.append(rng.uniform(0, 12, 400), rng.uniform(70, 90, 400))
    return observe(age, rng.exponential(2, 800), 3.0), np.ones(1), np.array([40.0]), np.array([0.8])


def trial(model, draw, seed):
    """Whether each answer was given, its error, and whether its 95% band holds the truth."""
    arguments, y, x, truth = draw(np.random.default_rng(seed))
    fit = cdc.estimator(model).fit(cdc.Sample(**arguments))
    value, (lower, upper) = fit.sf(y, x), fit.interval("sf", y, x)
    covered = (lower - 0.005 <= truth) & (truth <= upper + 0.005)
    return pd.DataFrame(
        {"answered": ~np.isnan(value), "error": np.abs(value - truth), "covered": covered}
    )


def judge(model, name, seeds):
    """The means over these seeds. Other methods may err 1.4 times as much as `spline_hazard`."""
    draw, limit = SITUATIONS[name]
    rows = pd.concat(trial(model, draw, seed) for seed in seeds)
    means = rows.mean().to_dict()
    if limit is None:
        return means | {"passed": (rows["covered"] | ~rows["answered"]).mean() >= 0.88}
    close = means["error"] <= limit * (1 if model == "spline_hazard" else 1.4)
    return means | {
        "limit": limit,
        "passed": close and means["answered"] >= 0.95 and means["covered"] >= 0.88,
    }


if __name__ == "__main__":
    model, count, *names = sys.argv[1:] + ["spline_hazard", "20"][len(sys.argv) - 1 :]
    results = {}
    for name in names or SITUATIONS:
        try:
            results[name] = judge(model, name, range(int(count)))
        except ValueError as error:
            results[name] = {"passed": False, "refused": str(error)[:60]}
    print(pd.DataFrame(results).T.infer_objects().round(3).to_string(na_rep=""))
