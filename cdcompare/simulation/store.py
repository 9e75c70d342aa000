"""A folder that keeps a study's results as they arrive. docs/studies.md gives the format."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from cdcompare.plumbing.atomic import replacing
from cdcompare.simulation.design import Design
from cdcompare.simulation.fingerprint import fingerprint
from cdcompare.simulation.replicates import Settings
from cdcompare.simulation.totals import SeriesKey, Totals
from cdcompare.simulation.truth import Truth

STORE_VERSION = 1

_MANIFEST = "cdcompare-study.json"
_TOTALS_NAME = re.compile(r"(?P<scenario>.+)-n(?P<n>\d+)-r(?P<count>\d+)\.npz")
_ELSEWHERE = "or use another store."


@dataclass(frozen=True)
class ScenarioRecord:
    """What results say of a scenario. `signature` tells it from another with the same label."""

    label: str
    name: str
    censoring_rate: float
    x: list[float]
    y: list[float]
    signature: list[float]

    @classmethod
    def of(cls, label: str, truth: Truth) -> "ScenarioRecord":
        scenario = truth.scenario
        x, y, event = scenario.draw(1000, 0)
        columns = x.values() if isinstance(x, dict) else [] if x is None else [x]
        coded = [
            np.unique(c, return_inverse=True)[1] if c.dtype.kind == "U" else c for c in columns
        ]
        tables = [y, event, *coded, truth.curves["pdf"], truth.x_values, truth.y]
        signature = [float(np.nansum(t.ravel() * np.linspace(1, 2, t.size))) for t in tables]
        grid = [] if x is None else truth.x_values.tolist(), truth.y.tolist()
        return cls(label, scenario.name, scenario.expected_censoring, *grid, signature)

    def matches(self, other: "ScenarioRecord") -> bool:
        # Another machine's SciPy may differ in the last digits.
        return (self.name, len(self.signature)) == (other.name, len(other.signature)) and bool(
            np.allclose(self.signature, other.signature, rtol=1e-8, atol=0)
        )


class Store:
    """Every file is written whole, by the process that called `study`, and is never changed."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self._checkpoints: dict[SeriesKey, Path] = {}

    def admit(self, design: Design, scenarios: list[ScenarioRecord]) -> None:
        """Record the design, after checking that none of it conflicts with what is stored."""
        if self.folder.is_file():
            raise ValueError(f"The store {self.folder} is a file. Name a folder.")
        if (self.folder / _MANIFEST).exists():
            self._check_settings(design.settings)
        manifest = {"format_version": STORE_VERSION, "settings": asdict(design.settings)}
        files = {self.folder / _MANIFEST: manifest}
        for record in scenarios:
            path = self.folder / "scenarios" / f"{_key(record.label)}.json"
            if path.exists() and not record.matches(ScenarioRecord(**_read_json(path))):
                raise ValueError(
                    f"The store {self.folder} was made with other settings for the scenario "
                    f"{record.label!r}. Give this one another name, {_ELSEWHERE}"
                )
            files[path] = asdict(record)
        for label, estimator in design.models.items():
            path, digest = self._model_folder(label) / "model.json", fingerprint(estimator)
            if path.exists() and _read_json(path)["fingerprint"] != digest:
                raise ValueError(
                    f"The store {self.folder} was made with other settings or code for the model "
                    f"{label!r}. Give this one another label, delete {path.parent} to run it "
                    f"afresh, {_ELSEWHERE}"
                )
            files[path] = {"label": label, "description": repr(estimator), "fingerprint": digest}
        for path, content in files.items():
            if not path.exists():
                with replacing(path) as draft:
                    draft.write_text(json.dumps(content, indent=1), encoding="utf-8")

    def settings(self) -> Settings:
        if not (self.folder / _MANIFEST).is_file():
            raise ValueError(f"{self.folder} has no {_MANIFEST}. Name the store of a study.")
        manifest = _read_json(self.folder / _MANIFEST)
        if manifest["format_version"] > STORE_VERSION:
            raise ValueError(
                f"The store {self.folder} has format version {manifest['format_version']}, and "
                f"this release reads up to {STORE_VERSION}. Upgrade cdcompare to open it."
            )
        settings = manifest["settings"]
        return Settings(**settings | {"metrics": tuple(settings["metrics"])})

    def scenarios(self) -> list[ScenarioRecord]:
        paths = sorted(self.folder.glob("scenarios/[!.]*.json"))
        return [ScenarioRecord(**_read_json(path)) for path in paths]

    def models(self) -> dict[str, str]:
        """The description of each model, by label."""
        records = map(_read_json, sorted(self.folder.glob("models/*/model.json")))
        return {record["label"]: record["description"] for record in records}

    def all_totals(self, most: float = np.inf, among: Any = None) -> dict[SeriesKey, Totals]:
        """For each series (`among` those given), its longest totals of at `most` replicates."""
        labels = {_key(record.label): record.label for record in self.scenarios()}
        longest: dict[SeriesKey, tuple[int, Path]] = {}
        for model in self.models():
            for path in self._model_folder(model).glob("*.npz"):
                if (name := _TOTALS_NAME.fullmatch(path.name)) and name["scenario"] in labels:
                    series = labels[name["scenario"]], int(name["n"]), model
                    if longest.get(series, (0,))[0] < int(name["count"]) <= most:
                        longest[series] = int(name["count"]), path
        wanted = [series for series in longest if among is None or series in among]
        return {series: _read_totals(*longest[series]) for series in wanted}

    def save(self, series: SeriesKey, totals: Totals) -> None:
        """Write the totals, and drop this run's earlier checkpoint of them."""
        scenario, n, model = series
        path = self._model_folder(model) / f"{_key(scenario)}-n{n}-r{totals.count}.npz"
        arrays: dict[str, Any] = {
            f"column{j}": column.astype(str) if column.dtype == object else column
            for j, column in enumerate(totals.columns.values())
        }
        with replacing(path) as draft, draft.open("wb") as file:
            names = np.array(list(totals.columns))
            np.savez(file, names=names, sums=totals.sums, squares=totals.squares, **arrays)
        if (earlier := self._checkpoints.get(series, path)) != path:
            earlier.unlink(missing_ok=True)
        self._checkpoints[series] = path

    def _check_settings(self, settings: Settings) -> None:
        stored = asdict(self.settings())
        for name, value in asdict(settings).items():
            if stored[name] != value:
                raise ValueError(
                    f"The store {self.folder} was made with other settings: {name} is "
                    f"{stored[name]}, not {value}. Use the same {name}, {_ELSEWHERE}"
                )

    def _model_folder(self, label: str) -> Path:
        return self.folder / "models" / _key(label)


def _key(label: str) -> str:
    """A file name for any label, distinct even where the file system ignores case."""
    readable = "_".join(re.findall("[A-Za-z0-9]+", label))[:40]
    return f"{readable}_{hashlib.sha256(label.encode()).hexdigest()[:10]}"


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged. Restore it from a copy, {_ELSEWHERE}") from error


def _read_totals(count: int, path: Path) -> Totals:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            columns = {
                name: arrays[f"column{j}"] for j, name in enumerate(arrays["names"].tolist())
            }
            text = {name: c.astype(object) for name, c in columns.items() if c.dtype.kind == "U"}
            return Totals(count, columns | text, arrays["sums"], arrays["squares"])
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is damaged. Delete it, and the study will redo it.") from error
