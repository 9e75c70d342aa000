"""A table as people save or type it gives the clean table's sample, or an error that says why."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import cdcompare as cdc

TABLE = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "age": [61.5, 70.25, 48.0, 55.75],
        "time": [306, 1010, 5, 455],
        "status": ["dead", "alive", "dead", "dead"],
        "arm": ["None", "Drug A", "Drug A", "None"],
        "note": ["", "moved, twice", "", "é"],
    }
)
CLEAN = TABLE.to_csv(index=False)
HEADER, ROWS = CLEAN.split("\n", 1)
COLUMNS = {"x": ["age", "arm"], "y": "time", "event": "status", "event_value": "dead"}


def assert_is_the_table(sample):
    assert sample.y.tolist() == TABLE["time"].tolist()
    assert sample.event.tolist() == [True, False, True, True]
    assert {name: list(values) for name, values in sample.x.items()} == TABLE[
        ["age", "arm"]
    ].to_dict("list")
    assert (sample.y_name, sample.dropped) == ("time", 0)


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        path = tmp_path / "cohort.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return cdc.read_table(
            path, **(options if options.keys() & {"y", "start"} else COLUMNS | options)
        )

    return from_text


SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + TABLE.drop(columns="id").to_csv(index=False, quoting=1),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": TABLE.to_csv(sep="\t"),
    "semicolons": TABLE.to_csv(sep=";"),
    "decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "thousands": TABLE.to_csv(sep=";", decimal=",").replace("1010", "1.010,0"),
    "thousands spaces": CLEAN.replace("1010", "1\u00a0010"),
    "title": f"Time, by age\n\n{CLEAN}",
    "title that is a name": f"Time,,,,,\n,,,,,\n{CLEAN}",
    "sep line": "sep=;\n" + TABLE.to_csv(sep=";"),
    "empty rows": f"{HEADER}\n\n  \n,,,,,\n{ROWS},,\n\n",
    "names": f" ID, Age ,TIME,Sta_tus ,arm,note\n{ROWS}",
    "status words": CLEAN.replace("dead", " Dead. ", 1).replace("alive", "ALIVE"),
    "spaces after commas": TABLE.drop(columns="note").to_csv(quoting=1).replace(",", ", "),
    "trailing separator": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "trailing separator in the header": f"{HEADER},\n{ROWS}",
    "no empty fields at the end of a row": CLEAN.replace(",\n", "\n"),
    "row names of R": TABLE.to_csv(sep="\t", index_label=False),
    "line break in a cell": CLEAN.replace("moved, twice", "moved,\nagain\nand again"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_gives_the_clean_sample(read, form):
    assert_is_the_table(read(SAVED_FORMS[form]))


@pytest.mark.parametrize(
    ("text", "message", "mend"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8.*encoding=.*Windows-1252", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not UTF-8.*utf-16", {"encoding": "utf-16"}),
        (CLEAN.replace("1010", '"1,010"'), "'1,010' in row 3.*decimal=", {"decimal": "."}),
        (
            TABLE.to_csv(sep=";", decimal=",").replace("1010", "1.010"),
            "ambiguous",
            {"decimal": ","},
        ),
        (TABLE.to_csv(sep=" "), "no column 'time'.*sep=", {"sep": " "}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, message, mend):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert_is_the_table(read(text, **mend))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        (HEADER, {}, "no data"),
        (HEADER + " \n" * 200, {}, "no data"),
        (CLEAN, {"x": "agee"}, "no column 'agee'. Did you mean 'age'"),
        (f"A title\n{CLEAN}", {"y": "tiem"}, "Did you mean 'time'"),
        (CLEAN.replace("id", "time"), {}, "Columns 1 and 3 are both called 'time'"),
        (CLEAN.replace("70.25", "70,25"), {}, "Row 3 .* 7 field"),
        (CLEAN.replace("3,48.0", "48.0"), {}, "Row 4 .* 5 field"),
        (
            CLEAN.replace("None,\n", 'None,"5 ft\n', 1).replace('"moved, twice"', ""),
            {},
            "quote is left open",
        ),
        (f"Title\n\n{HEADER}\n \n\n{ROWS}".replace("455", "?"), {}, r"'\?' in row 9.*missing="),
        (CLEAN.replace("70.25", "70 y"), {}, "'age' .* not a number: '70 y'.*categorical="),
        (CLEAN.replace("1010", "NA"), {}, r"'time' is missing \(NaN\) in 1 row \(row 3\)"),
        (CLEAN + "5,,,,,\n", {}, r"missing \(NaN\) in 1 row \(row 6\)"),
        (CLEAN.replace("Drug A", "drug a", 1), {}, "differ only in letter case"),
        (CLEAN, {"event_value": "died"}, "never equals the event_value 'died'"),
        ("t\n" + "".join(f"{t}\n" for t in [*range(1, 21), 210]), {"y": "t"}, "total"),
        ("t,e\n1,1\n2,2\n6,2\n3,1.67\n", {"y": "t", "event": "e", "event_value": 2}, "means"),
        (
            "t,x\n" + "".join(f"{t},{t if t < 20 else 'not done'}\n" for t in range(60)),
            {"y": "t", "x": "x"},
            "not a number: 'not done'.*missing=",
        ),
        (CLEAN, {"x": ["age", "age"]}, "'age' is duplicated"),
        (CLEAN, {"x": "time"}, "another role"),
        (CLEAN, {"x": "Time"}, "'Time' and 'time' are the same column"),
        (CLEAN, {"y": TABLE["time"]}, "a column's name, not a Series"),
        ("i,t,x\n1,2,3\n4,5\n6,7,8\n", {"y": "t"}, "Row 3 .* 2 field"),
        ("age, years,t,x\n1,2,3\n4,5,6\n", {"y": "t"}, "Row 2 .* 3 field"),
        ("i,t,x\n1,2,\n4,5\n6,7\n", {"y": "t"}, "Row 3 .* 2 field"),
        ("i,t,x\n1,2,3\n\n4,5\n6,7\n", {"y": "x"}, "'x' is missing.*first is row 4"),
        (CLEAN, {"categorical": "id"}, "not among x"),
        (CLEAN, {"y": "time", "start": "id"}, "either with y"),
        (CLEAN, {"encoding": "klingon"}, "not a text encoding"),
        ('t,site,x\n1,York,2\n3,",4\n5,",6\n7,Hull,8\n', {"y": "t"}, "quote is left open"),
        ("t\n2020-01-01\n2020-02-01\n", {"y": "t"}, "holds dates.*start="),
        (CLEAN, {"sep": ";;"}, "one character"),
        (CLEAN, {"decimal": ";"}, "decimal mark"),
        (CLEAN, {"sheet": "Data"}, "not a workbook"),
    ],
)
def test_a_fault_is_named_with_its_place(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t\n1,5\n2,25\n", [1.5, 2.25]),
        ("t\n1.500\n2.250\n", [1.5, 2.25]),
        ("t\n1.125\n2\n", [1.125, 2]),
        ("i;t\n1;1,500\n2;2,250\n", [1.5, 2.25]),
        ("i,t\n1,1.125\n2,2\n", [1.125, 2]),
        ("i;t\n1;−1,5e2\n2;+,5\n", [-150, 0.5]),
        ("i,t\n1,0.30000000000000004\n2,1e-320\n", [0.1 + 0.2, 1e-320]),
    ],
)
def test_numbers_are_read_exactly(read, text, expected):
    assert read(text, y="t").y.tolist() == expected


def test_rows_keep_their_numbers_through_a_long_file(read):
    rows = "".join(f"{t % 97},{'-' * 100}\n" for t in range(50_000))
    with pytest.raises(ValueError, match="'oops' in row 50003"):
        read(f"t,note\n \n{rows}oops,\n", y="t")
    with pytest.raises(ValueError, match="not UTF-8"):
        read(f"t,note\n{rows}1,é\n".encode("cp1252"), y="t")


def test_short_rows_keep_their_places_among_the_full_ones(read):
    assert read("t,x,note\n1,5\n2\n3,6,moved\n\n4,7\n", y="t").y.tolist() == [1, 2, 3, 4]


def test_codes_for_a_missing_value_can_be_named(read):
    text = "t,x\n1,-99\n2,5\n?,6\n4,-99.0\n5,7\n"
    sample = read(text, y="t", x="x", missing=[-99, "?"], dropna=True)
    assert (sample.y.tolist(), sample.dropped) == ([2, 5], 3)


def test_declared_categories_are_taken_as_they_are(read):
    text = "t,grade,gene\n1,10,AA\n2,2,Aa\n3,2,aa\n4,1,AA\n"
    sample = read(text, y="t", x=["grade", "gene"], categorical=["grade", "gene"])
    assert [c.levels for c in sample.covariates] == [(1, 2, 10), ("AA", "Aa", "aa")]


@pytest.mark.parametrize(
    ("codes", "event_value"),
    [
        ("TRUE False true", None),
        ("true false true", 1),
        ("1.0 0.0 1.0", None),
        ("2 1 2", "2"),
        ("0 1 0", 0),
        ("D A D", "d"),
        ("relapse well death", ["Relapse", "death"]),
    ],
)
def test_status_codes(read, codes, event_value):
    text = "t,e\n" + "".join(f"{t},{code}\n" for t, code in enumerate(codes.split()))
    assert read(text, y="t", event="e", event_value=event_value).event.tolist() == [1, 0, 1]


def write_workbook(path, sheets):
    with pd.ExcelWriter(path) as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
            book.sheets[name]["A1"] = "A title"


WRITERS = {
    "a.XLSX": lambda table, path: table.to_excel(path, engine="openpyxl"),
    "notes.xlsx": lambda table, path: write_workbook(path, {"Notes": table[["id"]], "Data": table}),
    "text.xlsx": lambda table, path: table.astype(object).replace(61.5, "61,5").to_excel(path),
    "a.parquet": lambda table, path: table.to_parquet(path),
    "indexed.parquet": lambda table, path: table.set_index("time").to_parquet(path),
    "a.dta": lambda table, path: table.astype({"status": "category"}).to_stata(path, version=118),
    "a.feather": lambda table, path: table.to_feather(path),
    "a.sav": lambda table, path: pyreadstat.write_sav(table, str(path)),
    "a.xpt": lambda table, path: pyreadstat.write_xport(table, str(path)),
    "a.csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.to_csv().encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_sample(tmp_path, name):
    WRITERS[name](TABLE, tmp_path / name)
    assert_is_the_table(cdc.read_table(tmp_path / name, **COLUMNS))


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.dta", "a.xpt", "a.sas7bdat", "a.csv.gz"]
)
def test_a_missing_or_damaged_file_is_named(tmp_path, name):
    with pytest.raises(ValueError, match="no file"):
        cdc.read_table(tmp_path / name, **COLUMNS)
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        cdc.read_table(tmp_path / name, **COLUMNS)


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    write_workbook(
        path := tmp_path / "a.xlsx", {"Old": TABLE.assign(time=[1, 2, "?", 4]), "New": TABLE}
    )
    for sheet, message in [
        (None, "'Old', 'New' all have"),
        ("new", "mean 'New'"),
        ("Old", "row 6"),
    ]:
        with pytest.raises(ValueError, match=message):
            cdc.read_table(path, sheet=sheet, **COLUMNS)
    for sheet in ("New", 1):
        assert_is_the_table(cdc.read_table(path, sheet=sheet, **COLUMNS))


def test_a_workbook_of_excel_97_is_read():
    assert_is_the_table(cdc.read_table(Path(__file__).with_name("cohort.xls"), **COLUMNS))


def test_an_xarray_dataset_is_read():
    assert_is_the_table(cdc.read_table(TABLE.to_xarray(), **COLUMNS))


@pytest.mark.parametrize("event_value", [2, "2", "dead"])
def test_a_labelled_status_in_stata_is_named_by_its_code_or_its_label(tmp_path, event_value):
    labels = {"status": {1: "alive", 2: "dead"}, "id": {1: "unused", 2: "unused"}}
    TABLE.assign(status=[2, 1, 2, 2]).to_stata(tmp_path / "a.dta", version=118, value_labels=labels)
    options = COLUMNS | {"event_value": event_value}
    assert_is_the_table(cdc.read_table(tmp_path / "a.dta", **options))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.astype(str),
        lambda table: table.astype(object),
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype({"time": "category", "status": "category", "arm": "category"}),
        lambda table: table.assign(time=pd.to_timedelta(table["time"], "D")),
        lambda table: table.reindex([0, 1, 9, 2, 3]).set_axis(list("aabbc")),
        lambda table: table.to_dict("list"),
        lambda table: table.set_index(["id", "time"]),
    ],
)
def test_a_data_frame_of_any_types_is_read_and_left_as_it_was(change):
    table = change(TABLE)
    assert_is_the_table(cdc.read_table(table, **COLUMNS))
    assert pd.DataFrame(table).equals(pd.DataFrame(change(TABLE)))


def test_a_categorical_column_keeps_its_order():
    table = TABLE.assign(arm=pd.Categorical(TABLE["arm"], ["None", "Drug A"]))
    assert cdc.read_table(table, **COLUMNS).covariates[1].levels == ("None", "Drug A")


START = pd.to_datetime(["2019-03-02", "1999-12-01", "2020-02-28", "2021-10-05"])
END = START + pd.to_timedelta(TABLE["time"].to_numpy(), "D")
SPAN = {"start": "from", "end": "to"}


def dated(start_format, end_format=None):
    columns = {"from": START.strftime(start_format), "to": END.strftime(end_format or start_format)}
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT09:30:00+01:00", "%d/%m/%Y", "%m/%d/%Y"],
        *["%d.%m.%Y 14:05", "%m/%d/%Y 2:05 PM", "%d %b %Y", "%d%b%Y", "%B %d, %Y"],
    ],
)
def test_dates_that_show_their_order_give_days(read, form):
    assert_array_equal(read(dated(form), **SPAN).y, TABLE["time"])


@pytest.mark.parametrize(
    ("text", "order", "days"),
    [
        ("from,to\n01/02/2021,01/03/2021\n01/02/2021,02/02/2021\n", "dmy", [28, 1]),
        ("from,to\n01/02/2021,01/03/2021\n01/02/2021,02/02/2021\n", "mdy", [1, 31]),
        (dated("%d/%m/%y"), "dmy", TABLE["time"]),
        (dated("%d-%b-%y"), "dmy", TABLE["time"]),
        (dated("%y-%m-%d"), "ymd", TABLE["time"]),
    ],
)
def test_the_order_of_a_date_is_never_guessed(read, text, order, days):
    with pytest.raises(ValueError, match=r"ambiguous.*date_order="):
        read(text, **SPAN)
    assert_array_equal(read(text, date_order=order, **SPAN).y, days)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            dated("%Y-%m-%d").replace("2020-02-28", "2020-02-30"),
            {},
            "not a date: '2020-02-30' in row 4",
        ),
        (dated("%Y-%m-%d").replace("2020-02-28", "spring"), {}, "not a date: 'spring'"),
        (dated("%Y-%m-%d").replace("2020-02-28", "2020-02-28 ?"), {}, "not a date"),
        (dated("%Y-%m-%d").replace("2020-02-28", ""), {}, "'from' is missing"),
        (dated("%Y-%m-%d").replace("2020-02-28", "2022-02-28"), {}, "'to' is before 'from'"),
        (dated("%d/%m/%Y"), {"date_order": "mdy"}, "not a date"),
        (dated("%d/%m/%Y"), {"date_order": "day"}, "Unknown date order"),
        (dated("%Y-%m-%d", "%j"), {}, "'from' holds dates and 'to' holds numbers"),
        ("from,to,in\n50,60,2\n51,70,3\n", {"entry": "in"}, "same clock"),
    ],
)
def test_a_bad_span_is_named(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **SPAN, **options)


@pytest.mark.parametrize(
    "typed", [lambda d: d, lambda d: d.date, lambda d: d.tz_localize("Europe/Paris")]
)
def test_typed_dates_give_whole_days_and_entry_counts_from_the_start(typed):
    joined = START + pd.to_timedelta([-30, 0, 2, 400], "D")
    table = pd.DataFrame({"from": typed(START), "to": typed(END), "in": typed(joined)})
    sample = cdc.read_table(table, entry="in", **SPAN)
    assert_array_equal([sample.y, sample.entry], [TABLE["time"], [0, 0, 2, 400]])
    assert sample.y_name == "to − from (days)"


def test_equal_spans_of_numbers_are_tied(read):
    sample = read("from,to\n2000.1,2001.3\n1990.7,1991.9\n1995,1997\n", **SPAN)
    assert np.unique(sample.y).tolist() == [1.2, 2]


def test_a_file_of_sas_is_read():
    assert_is_the_table(cdc.read_table(Path(__file__).with_name("cohort.sas7bdat"), **COLUMNS))


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_name_categories_and_status_codes(tmp_path, write):
    path = str(tmp_path / ("a.sav" if write is pyreadstat.write_sav else "a.dta"))
    labels = {"status": {0: "alive", 1: "dead"}, "arm": {1: "None", 2: "Drug A"}}
    table = TABLE.assign(status=[1, 0, 1, 1], arm=[1, 2, 2, 1], grade=[1, 2, 99, 3])
    write(table, path, variable_value_labels=labels | {"grade": {99: "unknown"}})
    for event_value in ("dead", 1, None):
        assert_is_the_table(cdc.read_table(path, **COLUMNS | {"event_value": event_value}))
    with pytest.raises(ValueError, match=r"'unknown' in row 3.*missing="):
        cdc.read_table(path, y="time", x="grade")
    for code in (99, "unknown"):
        sample = cdc.read_table(path, y="time", x="grade", missing={"grade": code})
        assert_array_equal(sample.x, [1, 2, np.nan, 3])
    write(table, path, variable_value_labels={"status": {0: "dead", 1: "alive"}})
    with pytest.raises(ValueError, match=r"'alive' \(3 rows\).*event_value="):
        cdc.read_table(path, y="time", event="status")


@pytest.mark.parametrize("name", ["a.sav", "a.xpt"])
def test_dates_and_long_durations_of_spss_and_sas_are_days(tmp_path, name):
    write = pyreadstat.write_sav if name == "a.sav" else pyreadstat.write_xport
    table = pd.DataFrame({"from": START.date, "to": END.date, "stay": 86_400 * TABLE["time"] / 4})
    write(table, str(tmp_path / name), variable_format={"stay": "TIME8"})
    assert_array_equal(cdc.read_table(tmp_path / name, **SPAN).y, TABLE["time"])
    assert_array_equal(cdc.read_table(tmp_path / name, y="stay").y, TABLE["time"] / 4)


@pytest.mark.parametrize("form", ["[h]:mm:ss", "h:mm:ss"])
def test_a_duration_in_a_workbook_is_days(tmp_path, form):
    days = [0.25, 0.5, 1.25 if form[0] == "[" else 0.75]
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"stay": days}).to_excel(book, sheet_name="Data", index=False)
        for cell in book.sheets["Data"]["A"][1:]:
            cell.number_format = form
    sample = cdc.read_table(tmp_path / "a.xlsx", y="stay")
    assert (sample.y.tolist(), sample.y_unit) == (days, "days")


def test_a_duration_in_text_is_days(read):
    assert read("t\n6:00:00\n30:00:00\n", y="t").y.tolist() == [0.25, 1.25]


@pytest.mark.parametrize("name", ["a.rds", "a.bin", "a.sav"])
def test_no_raw_bytes_reach_a_message(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(9)) * 50)
    with pytest.raises(ValueError, match=name) as refusal:
        cdc.read_table(tmp_path / name, y="t")
    assert "\\x" not in repr(refusal.value)


def test_a_limit_is_read_with_its_decimal_comma_and_only_in_the_response(read):
    text = "t;dose\n<0,5;1\n1,25;<0,1\n3;2\n"
    assert read(text, y="t").outcome.right.tolist() == [0.5, 1.25, 3]
    with pytest.raises(ValueError, match="'<0,1' in row 3") as refusal:
        read(text, y="t", x="dose")
    assert "missing" not in str(refusal.value)


def test_three_dots_stand_for_the_other_columns(read):
    text = TABLE.assign(site="York", unfilled="").to_csv()
    assert_is_the_table(read(text, x=..., exclude=["ID", "note"]))
    sample = read(text, x=["note", "..."], exclude="id", categorical="Age")
    assert (sample.schema.names, len(sample.covariates[1].levels)) == (["note", "age", "arm"], 4)
    with pytest.raises(ValueError, match=r"'id' numbers the rows.*exclude="):
        read(text, x=...)
    with pytest.raises(ValueError, match="Did you mean 'note'"):
        read(text, x=..., exclude="notes")


def test_a_table_at_the_limits_of_width_and_levels_is_read(read):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.random((6, 5001)) + 1e6).add_prefix("a rather long name of gene ")
    sample = read(wide.to_csv(), y="a rather long name of gene 0", x=...)
    assert_array_equal(sample.design, wide.iloc[:, 1:])
    sites = pd.DataFrame({"t": range(2000), "site": [f"s{j % 1000}" for j in range(2000)]})
    assert len(read(sites.to_csv(), y="t", x="site").covariates[0].levels) == 1000


def test_text_with_a_point_among_a_workbooks_numbers_is_ambiguous(tmp_path):
    TABLE.assign(time=[306, "1.010", 5, 455]).to_excel(path := tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"ambiguous.*'1\.010' in row 3"):
        cdc.read_table(path, **COLUMNS)
    assert_is_the_table(cdc.read_table(path, decimal=",", **COLUMNS))


def test_a_workbook_with_only_a_header_is_refused(tmp_path):
    TABLE[:0].to_excel(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="no data"):
        cdc.read_table(tmp_path / "a.xlsx", **COLUMNS)


def test_survivors_are_not_lost_as_the_empty_rows_of_a_lone_column(read):
    with pytest.raises(ValueError, match="cannot be told from an empty row"):
        read("t\n1\n2\n\n\n", y="t", follow_up_end=9)
