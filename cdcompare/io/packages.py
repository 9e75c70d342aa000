"""Read the files of SPSS, SAS and Stata, with their value labels."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat
from pandas.api.types import infer_dtype

_DURATION_FORMAT = re.compile(r"[DM]?TIME\d|HHMM|MMSS", re.IGNORECASE)


def load_spss(path: Path) -> tuple[pd.DataFrame, Any]:
    return _with_durations(partial(pyreadstat.read_sav, str(path)))


def load_sas_transport(path: Path) -> tuple[pd.DataFrame, Any]:
    return _with_durations(partial(pyreadstat.read_xport, str(path)))


def load_sas(path: Path) -> tuple[pd.DataFrame, Any]:
    frame, labels = _with_durations(partial(pyreadstat.read_sas7bdat, str(path)))
    # SAS keeps value labels apart, in a catalogue.
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
            used = pyreadstat.read_sas7bdat(str(path), metadataonly=True)[1].variable_to_label
            return frame, {name: formats[key] for name, key in used.items() if key in formats}
    return frame, labels


def load_stata(path: Path) -> tuple[pd.DataFrame, Any]:
    # pandas knows all of Stata's date formats, but does not say which labels a column has.
    labels = pyreadstat.read_dta(str(path), metadataonly=True)[1].variable_value_labels
    return pd.read_stata(path, convert_categoricals=False), labels


def _with_durations(read: Callable[..., Any]) -> tuple[pd.DataFrame, Any]:
    """pyreadstat makes a time of day of a duration, which turns 30 hours into 6."""
    frame, about = read()
    durations = [
        name
        for name, form in about.original_variable_types.items()
        if _DURATION_FORMAT.match(form or "") or infer_dtype(frame[name]) == "time"
    ]
    if durations:
        seconds = read(usecols=durations, disable_datetime_conversion=True)[0]
        frame[durations] = seconds[durations].apply(pd.to_timedelta, unit="s")
    return frame, about.variable_value_labels
