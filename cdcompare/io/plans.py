"""The plan of a study or a benchmark, from a TOML file. Their pages in docs/ list the keys."""

import inspect
import pkgutil
import runpy
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cdcompare.data.sample import Sample
from cdcompare.evaluation.models import resolve_models
from cdcompare.evaluation.registry import estimator
from cdcompare.io.tables import read_table
from cdcompare.plumbing.spelling import suggest

_SHARED_KEYS = "seed", "workers", "reference"


@dataclass(frozen=True)
class Plan:
    """The arguments of a run, the model to compare the others with, and the tables that it read."""

    arguments: dict[str, Any]
    reference: str | None
    inputs: Sequence[Path] = ()


def read_plan(path: Path) -> Plan:
    """Read a study's plan and run the Python files that it names. `study` checks the values."""
    optional = "replicates", "censoring", "grid", "metrics", "coverage"
    plan, code, reference = _read(path, ("scenarios", "models", "n"), optional)
    for key in plan.keys() & {"scenarios", "metrics"}:
        if isinstance(plan[key], dict):
            plan[key] = {label: code.find(each) for label, each in plan[key].items()}
        else:
            plan[key] = [code.find(each) for each in _as_list(plan[key])]
    return Plan(plan, reference)


def read_benchmark_plan(path: Path) -> Plan:
    """The same for a benchmark, whose data sets are read too."""
    plan, code, reference = _read(path, ("datasets", "models"), ("folds", "repeats"))
    entries = plan["datasets"]
    if not isinstance(entries, dict):
        raise ValueError("Give each data set a table [datasets.NAME] with its file and columns.")
    plan["datasets"] = {label: _dataset(label, entry, code) for label, entry in entries.items()}
    files = [path.parent / entry["file"] for entry in entries.values() if isinstance(entry, dict)]
    return Plan(plan, reference, files)


def _read(
    path: Path, required: tuple[str, ...], optional: tuple[str, ...]
) -> tuple[dict[str, Any], "_Code", str | None]:
    """The plan with its models made, its code, and its reference model."""
    try:
        plan = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    keys = required + optional + _SHARED_KEYS
    for key in plan:
        if key not in keys:
            raise ValueError(f"{path} has the unknown key {key!r}. {suggest(key, keys)}")
    _refuse_misplaced_keys(plan, keys)
    if absent := [key for key in required if key not in plan]:
        raise ValueError(f"{path} lacks the key {absent[0]!r}. It needs {', '.join(required)}.")
    code, models = _Code(path.parent), plan["models"]
    if isinstance(models, dict):
        plan["models"] = resolve_models({k: _model(k, entry, code) for k, entry in models.items()})
    else:
        plan["models"] = resolve_models([code.find(each) for each in _as_list(models)])
    reference = plan.pop("reference", None)
    if reference is not None and reference not in list(plan["models"]):
        raise ValueError(
            f"The reference {reference!r} is not among the models. "
            f"{suggest(reference, plan['models'])}"
        )
    return plan, code, reference


class _Code:
    """Finds what `file.py:name` or `module:name` refers to. Each file is run once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[str, dict[str, Any]] = {}

    def find(self, entry: Any) -> Any:
        if not isinstance(entry, str) or ":" not in entry:
            return entry
        source, _, name = entry.rpartition(":")
        if not source.endswith(".py"):
            try:
                return pkgutil.resolve_name(entry)
            except (ImportError, AttributeError) as error:
                raise ValueError(
                    f"{entry!r} is not found: {error}. For a file, write 'file.py:{name}'."
                ) from None
        if source not in self.files:
            file = (self.folder / source).resolve(strict=True)
            # As for any script, the file's neighbours can be imported.
            sys.path.append(str(file.parent))
            # It is not imported, so its functions travel whole to workers on other machines.
            self.files[source] = runpy.run_path(str(file))
        names = [key for key in self.files[source] if not key.startswith("__")]
        if name not in names:
            raise ValueError(f"{source} has no {name!r}. {suggest(name, names)}")
        return self.files[source][name]


def _dataset(label: str, entry: Any, code: _Code) -> Any:
    """A table of `file` and the options of `read_table`, or the name of a Sample or its maker."""
    if not isinstance(entry, dict):
        found = code.find(entry)
        found = found() if callable(found) else found
        if isinstance(found, Sample):
            return found
    if not isinstance(entry, dict) or not isinstance(entry.get("file"), str):
        raise ValueError(
            f"The data set {label!r} needs a table [datasets.NAME] with its file and columns, or "
            "'file.py:name' for a Sample."
        )
    valid = ["file", *list(inspect.signature(read_table).parameters)[1:]]
    if unknown := [key for key in entry if key not in valid]:
        raise ValueError(
            f"The data set {label!r} has no option {unknown[0]!r}. {suggest(unknown[0], valid)} "
            "The plan's own keys go above every table."
        )
    options = {key: value for key, value in entry.items() if key != "file"}
    try:
        return read_table(code.folder / entry["file"], **options)
    except ValueError as error:
        raise ValueError(f"The data set {label!r} cannot be read. {error}") from error


def _model(label: str, entry: Any, code: _Code) -> Any:
    """A name, or a table of `name` and its settings."""
    if not isinstance(entry, dict):
        return code.find(entry)
    settings = {key: _frozen(value) for key, value in entry.items()}
    found = code.find(settings.pop("name", label))
    signature = inspect.signature(type(estimator(found)) if isinstance(found, str) else found)
    open_ended = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    for key in settings:
        if key not in signature.parameters and not open_ended:
            valid = ["name", *signature.parameters]
            raise ValueError(f"The model {label!r} has no setting {key!r}. {suggest(key, valid)}")
    try:
        if isinstance(found, str):
            return estimator(found, **settings)
        if inspect.isfunction(found) and _takes_sample(signature, settings):
            return partial(found, **settings)
        return found(**settings)
    except TypeError as error:
        raise ValueError(f"The settings of the model {label!r} do not fit: {error}.") from None


def _takes_sample(signature: inspect.Signature, settings: dict[str, Any]) -> bool:
    try:
        signature.bind(**settings)
    except TypeError:
        signature.bind("sample", **settings)
        return True
    return False


def _refuse_misplaced_keys(plan: dict[str, Any], keys: tuple[str, ...]) -> None:
    for name, table in plan.items():
        for key, entry in table.items() if isinstance(table, dict) else ():
            if key in keys and not isinstance(entry, dict):
                raise ValueError(
                    f"{key!r} comes after [{name}], so it is read as one of them. Move it up."
                )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
