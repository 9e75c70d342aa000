"""Tables 1 and 2 of Brunel, Comte and Lacour (2007). docs/reproduction.md gives our reading."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from cdcompare.io.summary_tables import summary_rows, with_error
from cdcompare.io.text_tables import Table
from cdcompare.projection import AdaptiveProjection
from cdcompare.simulation.catalogue import scenario
from cdcompare.simulation.runner import study
from cdcompare.simulation.summary import summarize

_BASES = "histogram", "trigonometric"
_SIZES = 200, 500, 2000
_DENSITY_BOUNDS = {1: 0.4, 2: 0.3, 3: 0.4, 4: 0.4}
_STATED_RATES = {1: 0.4, 2: 0.4, 3: 0.4, 4: 0.2}

# MISE × 100, for each size uncensored and then censored.
_PRINTED = {
    (1, "histogram"): (4.91, 9.40, 2.97, 5.50, 1.55, 3.31),
    (1, "trigonometric"): (2.70, 4.76, 2.16, 3.19, 1.97, 2.98),
    (2, "histogram"): (1.73, 4.11, 1.16, 2.93, 0.65, 2.01),
    (2, "trigonometric"): (1.43, 2.19, 1.31, 2.17, 0.91, 1.79),
    (3, "histogram"): (2.28, 4.77, 1.54, 3.16, 0.88, 2.07),
    (3, "trigonometric"): (1.29, 3.44, 1.21, 2.36, 1.01, 1.90),
    (4, "histogram"): (3.23, 4.43, 2.08, 3.17, 1.17, 2.05),
    (4, "trigonometric"): (5.45, 6.77, 5.04, 5.60, 2.72, 3.34),
}


def paper_estimator(example: int, basis: str) -> Any:
    """The published estimator, with the paper's rectangle and bound for this example."""
    support = (0, 1), scenario(f"example{example}").y_range
    return AdaptiveProjection.published(
        basis, support=support, density_bound=_DENSITY_BOUNDS[example]
    )


def simulate_tables(
    replicates: int, seed: int, workers: int, printed_constants: bool, step: Callable[[str], None]
) -> pd.DataFrame:
    """One row for each of the 48 cells, with the MISE of the signed estimate."""

    def announce(example: int, status: str) -> None:
        step(f"Example {example} of 4: {status}")

    cells = []
    for example, rate in _STATED_RATES.items():
        name = f"example{example}"
        plain = scenario(name)
        censored = scenario(f"{name}_printed") if printed_constants else plain.censored_at(rate)
        announce(example, "starting")
        runs = study(
            {"0": plain, str(rate): censored},
            {basis: paper_estimator(example, basis) for basis in _BASES},
            _SIZES,
            replicates,
            seed=seed,
            metrics=["ise_raw"],
            workers=workers,
            progress=partial(announce, example),
        )
        rows = summary_rows(summarize(runs)).set_index(["model", "n", "scenario"])
        for basis in _BASES:
            settings = product(_SIZES, runs["scenario"].values)
            for (n, stated), printed in zip(settings, _PRINTED[example, basis], strict=True):
                row = rows.loc[basis, n, stated]
                cells.append(
                    {
                        "example": example,
                        "basis": basis,
                        "n": n,
                        "censored": float(stated),
                        "censored_share": row["censored_share"],
                        "printed_mise_x100": printed,
                        "mise_x100": 100 * row["mean"],
                        "mc_error_x100": 100 * row["mc_error"],
                        "fits": row["fits"],
                        "failures": row["failures"],
                    }
                )
    return pd.DataFrame(cells)


def paper_tables(cells: pd.DataFrame) -> list[Table]:
    """The cells as the paper's two tables, with each printed value beside ours."""
    header = ["example", "n", "censored (achieved)"]
    header += [title for basis in _BASES for title in (basis, "printed")]
    tables = []
    for number, examples in {1: (1, 2), 2: (3, 4)}.items():
        part, rows = cells[cells["example"].isin(examples)], []
        for (example, n, stated), pair in part.groupby(["example", "n", "censored"]):
            row = [str(example), str(n), f"{stated:.0%} ({pair['censored_share'].mean():.1%})"]
            for cell in pair.itertuples():
                ours = with_error(cell.mise_x100, cell.mc_error_x100)
                row += [ours, f"{cell.printed_mise_x100:.2f}"]
            rows.append(row)
        caption = (
            f"Table {number} of Brunel, Comte and Lacour (2007): 100 times the MISE, with its "
            f"Monte-Carlo error. {part['fits'].sum():,} fits, {part['failures'].sum():,} failures."
        )
        tables.append(Table(caption, header, rows, labels=3))
    return tables
