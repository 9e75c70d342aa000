"""Designs shaped like real data, on which no constant of an estimator was chosen.

The first six have several modes. Keep them for reporting: a design that guides a choice belongs in
designs.py.
"""

import numpy as np
from scipy import stats
from scipy.special import expit

from designs import Design, exponential, uniform


def _either(share, first, second):
    return [(share, first), (1 - share, second)]


def _eruptions(wait):
    short, long = stats.norm(1.4 + 0.012 * wait, 0.27), stats.norm(3.3 + 0.013 * wait, 0.4)
    return _either(expit((67 - wait) / 4), short, long)


def _relapse(size):
    early, late = stats.gamma(5, scale=0.36 * size**-0.2), stats.lognorm(0.3, scale=5.5)
    return _either(expit(1.2 * np.log(size / 2)), early, late)


def _traffic(flow):
    jammed, free = stats.gamma(9, scale=3 + 2.5 * flow), stats.norm(112 - 22 * flow**2, 7)
    return _either(0.05 + 0.5 * flow**2, jammed, free)


def _fish(season):
    shares = 0.25 + 0.3 * season, 0.45 - 0.2 * season, 0.3 - 0.1 * season
    lengths = (45 * (1 - np.exp(-0.35 * (age + season))) for age in (1, 2, 4))
    return [(w, stats.norm(m, 1 + 0.04 * m)) for w, m in zip(shares, lengths, strict=True)]


def _onset(score):
    young, old = stats.lognorm(0.25, scale=26), stats.norm(66 - 2 * score, 10)
    return _either(expit(0.2 + 0.6 * score), young, old)


def _redshift(colour):
    main, alias = stats.norm(0.4 + 1.1 * colour, 0.08 + 0.1 * colour), stats.norm(2.4, 0.22)
    return _either(0.95 - 0.4 * np.exp(-(((colour - 0.25) / 0.2) ** 2)), main, alias)


def _wages(age):
    scale = 24 * np.exp(-(((age - 50) / 36) ** 2))
    return [(1, stats.burr12(5.5 - age / 25, 1.3, scale=scale))]


def _stay(severity):
    return [(1, stats.invgauss(0.35 + 0.6 * severity, scale=9 + 4 * severity))]


def _floods(year):
    return [(1, stats.genextreme(-0.12, 300 + 60 * year, 80 + 25 * year))]


def _growth(age):
    return [(1, stats.lognorm(0.11 + 0.008 * age, scale=3.4 + 5.2 * np.sqrt(age) + 0.8 * age))]


def _temperature(day):
    winter = np.cos(2 * np.pi * (day - 0.05))
    return [(1, stats.skewnorm(-2 * winter, 62 - 15 * winter, 8 + 2 * winter))]


def _fatigue(stress):
    return [(1, stats.fatiguelife(0.75 - 0.3 * stress, scale=4 * stress**-2))]


SEVERAL_MODES = {
    "eruptions": Design(_eruptions, exponential(11), (1, 5.5), stats.triang(0.7, 43, 53)),
    "relapse": Design(_relapse, uniform(3, 12), (0, 9), stats.lognorm(0.55, scale=2.1)),
    "traffic": Design(_traffic, exponential(280), (10, 130), stats.beta(2, 1.6)),
    "fish": Design(_fish, uniform(15, 75), (8, 44)),
    "onset": Design(_onset, uniform(30, 120), (10, 90), stats.norm()),
    "redshift": Design(_redshift, exponential(4), (0.1, 3), stats.beta(2, 2.5)),
}
ONE_MODE = {
    "wages": Design(_wages, exponential(60), (2, 55), stats.beta(1.6, 1.9, 18, 47)),
    "stay": Design(_stay, uniform(2, 25), (0, 18), stats.beta(2, 4)),
    "floods": Design(_floods, uniform(250, 900), (150, 800)),
    "growth": Design(_growth, exponential(45), (3, 25), stats.beta(1, 1.4, 0, 5)),
    "temperature": Design(_temperature, exponential(200), (15, 100)),
    "fatigue": Design(_fatigue, uniform(4, 16), (0, 12), stats.uniform(0.7, 0.7)),
}
