"""A folder that keeps results as they arrive. docs/workers-and-stores.md gives the format."""

import hashlib
import json
import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from importlib.metadata import version as installed_version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from cdcompare.evaluation.models import UserMethod
from cdcompare.plumbing.atomic import replacing
from cdcompare.protocol import Estimator
from cdcompare.simulation.totals import Series, Totals

STORE_VERSION = 1

_SOURCES = {"study": "scenario", "benchmark": "dataset"}
_TOTALS_NAME = re.compile(r"(?P<source>.+)-n(?P<n>\d+)-r(?P<count>\d+)\.npz")
_ELSEWHERE = "or use another store."
_MOST_UPGRADES_LISTED = 5

# A scenario or a data set: its "label", and a "signature" of numbers that tells it from others.
Record = dict[str, Any]


class TotalsFile(NamedTuple):
    replicates: int
    path: Path

    def read(self) -> Totals:
        try:
            with self.path.open("rb") as file, np.load(file) as arrays:
                names = enumerate(arrays["names"].tolist())
                columns = {name: arrays[f"column{j}"] for j, name in names}
                sums = arrays["sums"], arrays["squares"], arrays.get("terms")
                return Totals(self.replicates, columns, *sums)
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(f"{self.path} is damaged. Delete it to have it redone.") from error


class Store:
    """Every file is written whole, by the process that began the run, and is never changed."""

    def __init__(self, folder: str | PathLike[str], kind: str) -> None:
        self.folder, self.kind = Path(folder), kind
        self._manifest = self.folder / f"cdcompare-{kind}.json"
        self._sources = self.folder / f"{_SOURCES[kind]}s"
        self._checkpoints: dict[Series, Path] = {}
        if self.folder.is_file():
            raise ValueError(f"The store {self.folder} is a file. Name a folder.")
        for other in _SOURCES.keys() - {kind}:
            if (self.folder / f"cdcompare-{other}.json").exists():
                raise ValueError(
                    f"The store {self.folder} is a {other}'s. Give it to {other}, {_ELSEWHERE}"
                )

    def refuse_conflicts(
        self, settings: dict[str, Any], records: Sequence[Record], models: Mapping[str, Estimator]
    ) -> None:
        """Raise if a setting, a source or a built-in model is not what is stored in its name."""
        stored = self.settings() if self._manifest.exists() else {}
        for name, value in json.loads(json.dumps(settings)).items():
            if stored.get(name, value) != value:
                raise ValueError(
                    f"The store {self.folder} was made with other settings: {name} is "
                    f"{stored[name]}, not {value}. Use the same {name}, {_ELSEWHERE}"
                )
        known = {record["label"]: record for record in self.records()}
        for record in records:
            if not _same_source(record, known.get(record["label"], record)):
                raise ValueError(
                    f"The store {self.folder} was made with other settings or rows for the "
                    f"{_SOURCES[self.kind]} {record['label']!r}. Give this one another name, "
                    f"{_ELSEWHERE}"
                )
        described, release = self._model_records(), installed_version("cdcompare")
        for label in models.keys() & described.keys():
            old, model = described[label], models[label]
            # Two settings may agree on the replicate that is refitted, and not on the others.
            same_release = old.get("versions", {}).get("cdcompare") == release
            if _is_built_in(model) and same_release and old["description"] != repr(model):
                raise self.changed_model(label, f"It was {old['description']}.")

    def changed_model(self, label: str, evidence: str) -> ValueError:
        """The error for a model whose stored results no longer hold."""
        before, now = self._model_records()[label].get("versions", {}), _versions()
        upgrades = [
            f"{name} from {version} to {now[name]}"
            for name, version in before.items()
            if now.get(name, version) != version
        ]
        since = f" Changed since: {', '.join(upgrades[:_MOST_UPGRADES_LISTED])}." * bool(upgrades)
        return ValueError(
            f"The store {self.folder} was made with other settings or code for the model "
            f"{label!r}, or its randomness has no seed. {evidence}{since} Give this one another "
            f"label, delete {self._model_folder(label)} to run it afresh, {_ELSEWHERE}"
        )

    def describe(
        self, settings: dict[str, Any], records: Sequence[Record], models: Mapping[str, Estimator]
    ) -> None:
        """Write down whichever of these the store does not know yet."""
        files: dict[Path, Any] = {
            self._manifest: {"format_version": STORE_VERSION, "settings": settings}
        }
        files |= {self._sources / f"{_key(record['label'])}.json": record for record in records}
        versions = _versions()
        for label, model in models.items():
            described = {"label": label, "description": repr(model), "versions": versions}
            files[self._model_folder(label) / "model.json"] = described
        for path, content in files.items():
            if not path.exists():
                with replacing(path) as draft:
                    draft.write_text(json.dumps(content, indent=1), encoding="utf-8")

    def settings(self) -> dict[str, Any]:
        if not self._manifest.is_file():
            raise ValueError(
                f"{self.folder} has no {self._manifest.name}. Name the store of a {self.kind}."
            )
        manifest = _read_json(self._manifest)
        if manifest["format_version"] > STORE_VERSION:
            raise ValueError(
                f"The store {self.folder} has format version {manifest['format_version']}, and "
                f"this release reads up to {STORE_VERSION}. Upgrade cdcompare to open it."
            )
        return dict(manifest["settings"])

    def records(self) -> list[Record]:
        return [_read_json(path) for path in sorted(self._sources.glob("[!.]*.json"))]

    def models(self) -> dict[str, str]:
        """The description of each model, by label."""
        return {label: record["description"] for label, record in self._model_records().items()}

    def files(self, most: float = np.inf) -> dict[Series, TotalsFile]:
        """For each series, the file with the most replicates, up to `most`."""
        labels = {_key(record["label"]): record["label"] for record in self.records()}
        longest: dict[Series, TotalsFile] = {}
        for model in self.models():
            for path in sorted(self._model_folder(model).glob("*.npz")):
                if (name := _TOTALS_NAME.fullmatch(path.name)) and name["source"] in labels:
                    series = Series(labels[name["source"]], int(name["n"]), model)
                    if longest.get(series, (0,))[0] < int(name["count"]) <= most:
                        longest[series] = TotalsFile(int(name["count"]), path)
        return longest

    def save(self, series: Series, totals: Totals) -> None:
        """Write the totals, and drop this run's earlier checkpoint of them."""
        name = f"{_key(series.source)}-n{series.n}-r{totals.count}.npz"
        path = self._model_folder(series.model) / name
        arrays: dict[str, Any] = {
            f"column{j}": column.astype(str) if column.dtype == object else column
            for j, column in enumerate(map(totals.column, totals.columns))
        }
        arrays |= {"sums": totals.sums, "squares": totals.squares, "terms": totals.terms}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, names=np.array(list(totals.columns)), **arrays)
        if (earlier := self._checkpoints.get(series, path)) != path:
            earlier.unlink(missing_ok=True)
        self._checkpoints[series] = path

    def _model_records(self) -> dict[str, Record]:
        records = map(_read_json, sorted(self.folder.glob("models/*/model.json")))
        return {record["label"]: record for record in records}

    def _model_folder(self, label: str) -> Path:
        return self.folder / "models" / _key(label)


def _is_built_in(model: Estimator) -> bool:
    """Whether, within one release, its description holds its settings and nothing else."""
    return not isinstance(model, UserMethod) and " at 0x" not in repr(model)


def _same_source(one: Record, other: Record) -> bool:
    signatures = one["signature"], other["signature"]
    if one["name"] != other["name"] or len(signatures[0]) != len(signatures[1]):
        return False
    # Another machine's SciPy may differ in the last digits.
    return bool(np.allclose(*signatures, rtol=1e-8, atol=0))


def _versions() -> dict[str, str]:
    """Of Python and of every installed package, since a method may import any of them."""
    installed = {str(each.name): each.version for each in reversed(list(distributions()))}
    return {"python": platform.python_version(), **dict(sorted(installed.items()))}


def _key(label: str) -> str:
    """A file name for any label, distinct even where the file system ignores case."""
    readable = "_".join(re.findall("[A-Za-z0-9]+", label))[:40]
    return f"{readable}_{hashlib.sha256(label.encode()).hexdigest()[:10]}"


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged. Restore it from a copy, {_ELSEWHERE}") from error
