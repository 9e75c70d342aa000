"""`cdcompare score`, on a model saved from another cohort."""

from pathlib import Path

import pandas as pd
import pytest

import cdcompare as cdc

STATUS = "--event status --event-value 2"


@pytest.fixture
def fit(cohort):
    columns = {"x": ["age", "arm"], "y": "days", "event": "status", "event_value": 2}
    fit = cdc.SplineHazard().fit(cdc.read_table(cohort[:90], **columns))
    cdc.save(fit, "model.nc")
    cohort[90:].to_csv("new.csv", index=False)
    return fit, cdc.read_table("new.csv", **columns)


def test_it_prints_and_writes_what_the_library_finds(fit, run):
    Path("=other.nc").write_bytes(Path("model.nc").read_bytes())
    done = run(f"score model.nc new.csv {STATUS} --at 200 --at 400 --against =other.nc --out out")
    assert done.status == 0, done.err
    expected = cdc.score(*fit, at=[200, 400]).squeeze("model")
    assert f"{expected['log_score'].sum():.1f}" in done.out
    assert f"{expected['auc'][1]:.3f} ({expected['auc_se'][1]:.3f})" in done.out
    table = pd.read_csv("out/scores.csv").set_index("model")
    assert set(table.index) == {"model", "'=other"}
    assert table.loc["model", "concordance"].tolist() == pytest.approx(
        expected["concordance"].values
    )
    assert cdc.load("out/scores.nc").attrs["kind"] == "score"
    assert Path("out/calibration.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model.nc new.csv", "Name the status column with --event"),
        (f"model.nc new.csv {STATUS} --at 9999", "--at"),
        (f"model.nc new.csv {STATUS} --x age", "lack the covariate 'arm'"),
        (f"scores.nc new.csv {STATUS}", "holds a result of score, not a model"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(fit, run, words, message):
    cdc.save(cdc.score(*fit), "scores.nc")
    done = run(f"score {words} --out out")
    assert (done.status, message in done.err, Path("out").exists()) == (2, True, False), done.err
