"""A study's plan, from a TOML file. docs/studies.md lists the keys."""

import inspect
import pkgutil
import runpy
import sys
import tomllib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cdcompare.evaluation.models import resolve_models
from cdcompare.evaluation.registry import estimator
from cdcompare.plumbing.spelling import suggest

_REQUIRED = "scenarios", "models", "n"
_OPTIONAL = "replicates", "censoring", "seed", "grid", "metrics", "coverage", "workers", "reference"


@dataclass(frozen=True)
class Plan:
    """The arguments for `study`, and the model that its summary compares the others with."""

    arguments: dict[str, Any]
    reference: str | None


def read_plan(path: Path) -> Plan:
    """Read a plan and run the Python files that it names. `study` checks the values."""
    try:
        plan = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    for key in plan:
        if key not in _REQUIRED + _OPTIONAL:
            raise ValueError(
                f"{path} has the unknown key {key!r}. {suggest(key, _REQUIRED + _OPTIONAL)}"
            )
    _refuse_misplaced_keys(plan)
    if absent := [key for key in _REQUIRED if key not in plan]:
        raise ValueError(
            f"{path} lacks the key {absent[0]!r}. A plan needs scenarios, models and n."
        )
    code = _Code(path.parent)
    scenarios, models = plan["scenarios"], plan["models"]
    plan["scenarios"] = [code.find(each) for each in _as_list(scenarios)]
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
    return Plan(plan, reference)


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


def _refuse_misplaced_keys(plan: dict[str, Any]) -> None:
    models = plan.get("models")
    for key, entry in models.items() if isinstance(models, dict) else ():
        if key in _REQUIRED + _OPTIONAL and not isinstance(entry, dict):
            raise ValueError(f"{key!r} comes after [models], so it is read as a model. Move it up.")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
