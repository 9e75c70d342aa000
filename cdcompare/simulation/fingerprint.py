"""A digest of a method's code and settings, by which a store notices that either has changed.

It is the same in every process, and ignores where the code stands, its comments and its layout.
Installed libraries count by name only.
"""

import dataclasses
import dis
import hashlib
import logging
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from cdcompare.evaluation.models import OWN_PACKAGES, changed_settings

_LIBRARIES = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
_NOT_SETTINGS = np.random.RandomState, np.random.Generator, logging.Logger
_SPECIAL_METHODS = {"__init__", "__post_init__", "__call__"}
_MUTATORS = {"append", "extend", "add", "update", "setdefault", "pop", "clear"}


def fingerprint(method: Any) -> str:
    # Each object is held with its digest, so that its id cannot be reused.
    seen: dict[int, tuple[Any, str]] = {}

    def digest(value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float | complex):
            return repr(int(value) if isinstance(value, float) and value.is_integer() else value)
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        if id(value) not in seen:
            seen[id(value)] = value, "cycle"
            parts = [digest(part) for part in _parts(value)]
            ordered = sorted(parts) if isinstance(value, set | frozenset) else parts
            seen[id(value)] = value, digest(repr(ordered).encode())
        return seen[id(value)][1]

    return digest([method])


def _parts(value: Any) -> list[Any]:
    """The values that make `value` what it is."""
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, np.ndarray):
        return [value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, ModuleType):
        return [value.__name__]
    return [type(value)] if isinstance(value, _NOT_SETTINGS) else _object_parts(value)


def _object_parts(value: Any) -> list[Any]:
    if isinstance(value, property):
        return [value.fget]
    if wrapped := getattr(value, "__wrapped__", None):
        return [wrapped]
    if dataclasses.is_dataclass(value) and _is_installed(type(value).__module__):
        # Without the defaults, a setting that a later release adds changes nothing.
        return [type(value), changed_settings(value)]
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # It cannot be pickled, as an open file or a lock cannot.
        return [type(value), getattr(value, "__dict__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _function_parts(function: FunctionType) -> list[Any]:
    installed = _is_installed(function.__globals__.get("__name__"))
    # A function that a library made on request holds the settings that it was made with.
    if installed and "<locals>" not in function.__code__.co_qualname:
        return [function.__qualname__]
    code, captured = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            captured[name] = cell.cell_contents
    identity: Any = function.__qualname__
    if not installed:
        identity = code
        steps = [step for inner in _nested(code) for step in dis.get_instructions(inner)]
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        captured = {k: v for k, v in function.__globals__.items() if k in read} | captured
        names = {name for inner in _nested(code) for name in inner.co_names}
        for alias, module in list(captured.items()):
            if isinstance(module, ModuleType) and not _is_installed(module.__name__):
                captured[alias] = {k: v for k, v in vars(module).items() if k in names}
    written = _written_names(code)
    settings = {name: value for name, value in captured.items() if name not in written}
    return [identity, settings, function.__defaults__, function.__kwdefaults__]


def _class_parts(kind: type) -> list[Any]:
    if _is_installed(kind.__module__):
        return [kind.__qualname__]
    methods = [value for value in vars(kind).values() if isinstance(value, FunctionType)]
    written = {name for method in methods for name in _written_names(method.__code__, True)}
    members = {
        name: value
        for name, value in vars(kind).items()
        if name not in written and (name in _SPECIAL_METHODS or not name.startswith("__"))
    }
    return [kind.__bases__, members]


def _written_names(code: CodeType, attributes: bool = False) -> set[str]:
    """The outside names that the code itself changes. They are caches and logs, not settings."""
    written = set()
    stores = {"STORE_GLOBAL", "STORE_DEREF"} | ({"STORE_ATTR"} if attributes else set())
    for inner in _nested(code):
        steps = [step for step in dis.get_instructions(inner) if step.positions]
        written |= {step.argval for step in steps if step.opname in stores}
        # `log.append(…)` and `cache[key] = …` start where the name that they change does.
        changes = {_start(s) for s in steps if s.opname == "STORE_SUBSCR" or _mutates(s)}
        loads = [step for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")]
        written |= {step.argval for step in loads if _start(step) in changes}
    return written


def _mutates(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS


def _start(step: Any) -> tuple[int, int]:
    return step.positions.lineno, step.positions.col_offset


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_installed(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in OWN_PACKAGES or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    # In a notebook or under `python -m`, `__main__` may name a library's file.
    return package != "__main__" and file.startswith(_LIBRARIES)
