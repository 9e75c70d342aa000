import numpy as np
import pytest
from scipy import stats

import cdcompare as cdc
from known_laws import KnownLaw


def sample(n=20_000):
    """y depends on `signal`, of which `echo` is a noisy copy."""
    rng = np.random.default_rng(0)
    signal, noise, blur, error = rng.normal(size=(4, n))
    x = {"signal": signal, "noise": noise, "echo": signal + 0.5 * blur}
    return cdc.Sample(x=x, y=0.5 * signal + error)


def least_squares(sample):
    slopes, squares = np.linalg.lstsq(sample.design, sample.y)[:2]
    spread = np.sqrt(squares[0] / sample.n)
    return lambda x: stats.norm(np.column_stack(list(x.values())) @ slopes, spread)


@pytest.mark.parametrize(
    ("refit", "expected"),
    # Shuffling adds 2·0.5² to the squared error. Refitting adds 0.5² × Var(signal | echo).
    [(False, 0.25), (True, np.log(1 + 0.25 * 0.2) / 2)],
)
def test_the_loss_is_that_of_theory(refit, expected):
    result = cdc.importance(sample(), least_squares, refit=refit).squeeze("model")
    assert result["covariate"].values.tolist() == ["signal", "noise", "echo"]
    assert result["importance"][0] == pytest.approx(expected, abs=3 * result["se"][0].item())
    assert result["importance"][0] > 3 * result["se"][0]
    assert (abs(result["importance"][1:]) < 0.001).all()


def test_interactions_are_listed_and_the_result_survives_netcdf(tmp_path):
    class Interacting(KnownLaw):
        interactions = (("signal", "echo"),)

    models = {"plain": least_squares, "pairs": lambda s: Interacting(s, stats.norm)}
    result = cdc.importance(sample(200), models, folds=2)
    assert result["importance"].dims == ("covariate", "model")
    assert result["interacts_with"].values.T.tolist() == [["", "", ""], ["echo", "", "signal"]]
    cdc.save(result, tmp_path / "importance.nc")
    assert cdc.load(tmp_path / "importance.nc").identical(result)


def test_row_order_changes_nothing():
    data = sample(200)
    first, second = (
        cdc.importance(d, least_squares) for d in (data, data.take(np.arange(200)[::-1]))
    )
    np.testing.assert_allclose(first["importance"], second["importance"], atol=1e-12)


def test_a_sample_without_covariates_is_refused():
    with pytest.raises(ValueError, match="no covariate"):
        cdc.importance(cdc.Sample(y=sample(50).y))
