"""The binned table and the array arithmetic, each against a literal version."""

import numpy as np
import pytest

import cdcompare as cdc
from cdcompare.smoothing.choice import FrameChoice
from cdcompare.smoothing.rows import Rows
from cdcompare.spline_hazard.binning import ExposureTable
from cdcompare.spline_hazard.poisson import PoissonLikelihood


def hats(points, count):
    return np.maximum(1 - np.abs(np.asarray(points)[..., None] * (count - 1) - np.arange(count)), 0)


def cohort(covariates, delayed):
    rng = np.random.default_rng(covariates)
    x, y = rng.random((80, covariates)), 1 + rng.gamma(3, size=80)
    entry = y * rng.random(80) if delayed else None
    return cdc.Sample(x=x if covariates else None, y=y, event=rng.random(80) < 0.7, entry=entry)


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("covariates", [0, 1, 2])
def test_the_table_holds_each_rows_hat_functions_and_their_integrals(covariates, delayed):
    rows = Rows.of(cohort(covariates, delayed))
    choice = FrameChoice(rows)
    for frame in [*choice.plain(), *choice.located]:
        # A tail that falls this fast holds no exposure.
        table = ExposureTable.of(rows, frame, tail_rate=1e9)
        count, nodes = table.events.shape
        entry = rows.entry if delayed else np.zeros(80)
        start, end = frame.position(np.column_stack([entry, rows.y]), rows.design).clip(0, 1).T
        path = start + (end - start) * (np.arange(2000)[:, None] + 0.5) / 2000
        exposure = hats(path, nodes).mean(axis=0) * (end - start)[:, None]
        x = rows.design[:, :1]
        shares = [np.ones((80, 1)), None, np.eye(80)][covariates]
        if shares is None:
            shares = hats((x[:, 0] - x.min()) / np.ptp(x), count)
        events = hats(end, nodes) * rows.event[:, None]
        np.testing.assert_allclose(table.events, shares.T @ events, atol=1e-10)
        np.testing.assert_allclose(table.exposure, shares.T @ exposure, atol=2e-5)


def test_the_array_likelihood_equals_a_poisson_regression_with_a_row_for_each_cell():
    rng = np.random.default_rng(0)
    groups, nodes = 700, 9
    events, exposure = rng.poisson(1, (groups, nodes)) * 1.0, rng.random((groups, nodes))
    columns = [rng.normal(size=(p, groups)) for p in (1, 3, 2)]
    profiles = [rng.normal(size=(nodes, q)) for q in (4, 1, 3)]
    offset, theta = rng.normal(size=nodes), rng.normal(0, 0.1, 13)
    table = ExposureTable(np.empty((groups, 0)), events, exposure, None, np.zeros(groups))
    value, derivatives = PoissonLikelihood(table, offset, columns, profiles)(theta)
    gradient, information = derivatives()

    design = np.hstack([np.kron(c.T, p) for c, p in zip(columns, profiles, strict=True)])
    log_hazard = np.tile(offset, groups) + design @ theta
    expected = exposure.ravel() * np.exp(log_hazard)
    assert value == pytest.approx(events.ravel() @ log_hazard - expected.sum())
    np.testing.assert_allclose(gradient, design.T @ (events.ravel() - expected))
    np.testing.assert_allclose(information, design.T * expected @ design)
