"""The rows to predict for are read as the fitted table was."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import cdcompare as cdc
from cdcompare.data.schema import split_query
from cdcompare.io.new_rows import read_covariates

FITTED = {
    "t": [1, 2, 3, 4],
    "age": [61.5, 99, 48, 55],
    "Trial arm": ["placebo", "Drug A", "Drug A", "placebo"],
    "grade": [1, 2, 10, 2],
    "smokes": [True, True, False, False],
}
SCHEMA = cdc.read_table(
    FITTED, y="t", x=list(FITTED)[1:], categorical="grade", missing={"age": 99}
).schema
NEW = """New patients
ID;AGE;trial_arm;Grade;smokes;note
007;50,5;drug a ;10;TRUE;
;;;;;
008;99;NA;2.0;FALSE;moved
009;;Placebo;;;
"""
ENCODED = [[50.5, 0, 2, 1], [np.nan, np.nan, 1, 0], [np.nan, 1, np.nan, np.nan]]


def encoded(rows, covariates=SCHEMA.covariates):
    parts = zip(covariates, split_query(covariates, rows), strict=True)
    return np.transpose([covariate.encode(values) for covariate, values in parts])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "new.csv").write_text(NEW)
    return tmp_path / "new.csv"


def test_names_categories_and_codes_are_matched(path):
    rows = read_covariates(path, SCHEMA)
    assert (list(rows), rows.index.name, rows.index.tolist()) == (SCHEMA.names, "row", [3, 5, 6])
    assert_array_equal(encoded(rows), ENCODED)


def test_an_identifier_keeps_its_text(path):
    assert read_covariates(path, SCHEMA, identifier="id").index.tolist() == ["007", "008", "009"]
    assert read_covariates(path, SCHEMA, identifier="AGE").index.tolist() == ["50,5", "99", ""]


def test_a_fit_without_covariates_gets_only_the_rows(path):
    rows = read_covariates(path, cdc.Sample(y=[1, 2]).schema, identifier="id")
    assert rows.shape == (3, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Placebo", "Drug B", "'Trial arm' has a category .* 'Drug B' in row 6"),
        ("50,5", "fifty", "'age' .* not a number: 'fifty' in row 3"),
        ("AGE", "ages", "no column 'age'. Did you mean 'ages'"),
    ],
)
def test_a_fault_is_named_with_its_row(path, old, new, message):
    path.write_text(NEW.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_covariates(path, SCHEMA)


def test_a_labelled_column_matches_by_label_or_by_code(tmp_path):
    table = pd.DataFrame({"age": [50.5], "trial_arm": [2], "grade": [10], "smokes": [1]})
    labels = {"trial_arm": {2: "Drug A"}, "grade": {10: "worst"}, "smokes": {1: "yes"}}
    pyreadstat.write_sav(table, str(tmp_path / "a.sav"), variable_value_labels=labels)
    assert_array_equal(encoded(read_covariates(tmp_path / "a.sav", SCHEMA)), ENCODED[:1])


def test_a_blank_in_a_lone_column_is_a_row_with_a_gap(path):
    path.write_text("age\n50\n\n60\n")
    schema = cdc.read_table(FITTED, y="t", x="age").schema
    for source in (path, {"age": [50, None, 60]}):
        assert_array_equal(read_covariates(source, schema)["age"], [50, np.nan, 60])
