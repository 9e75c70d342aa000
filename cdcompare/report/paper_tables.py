"""Tables 1 and 2 of Brunel, Comte and Lacour (2007). docs/reproduction.md gives our reading."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cdcompare.io.captioned import Captioned
from cdcompare.io.study_tables import summary_rows
from cdcompare.io.table_numbers import with_errors
from cdcompare.projection import AdaptiveProjection
from cdcompare.simulation.catalogue import scenario
from cdcompare.simulation.runner import study
from cdcompare.simulation.scenario import Scenario
from cdcompare.simulation.summary import summarize

BASES = "histogram", "trigonometric"
_GRID = 50
_SIZES = 200, 500, 2000
_DENSITY_BOUNDS = {1: 0.4, 2: 0.3, 3: 0.4, 4: 0.4}
STATED_RATES = {1: 0.4, 2: 0.4, 3: 0.4, 4: 0.2}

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


def printed_ise(fit: Any, truth: Scenario) -> float:
    """The paper's error: the signed estimate's over the whole rectangle, whatever the horizon."""
    unit = (np.arange(_GRID) + 0.5) / _GRID
    x, y = unit, (fit.support.y[0] + fit.support.height * unit)[:, None]
    return float(fit.support.height * np.mean((fit.raw(y, x) - truth.pdf(y, x)) ** 2))


def simulate_tables(
    replicates: int, seed: int, workers: int, printed_constants: bool, step: Callable[[str], None]
) -> pd.DataFrame:
    """One row for each of the 48 cells, with the MISE of the signed estimate."""

    def announce(example: int, status: str) -> None:
        step(f"Example {example} of 4: {status}")

    cells = []
    for example, rate in STATED_RATES.items():
        name = f"example{example}"
        plain = scenario(name)
        censored = scenario(f"{name}_printed") if printed_constants else plain.censored_at(rate)
        announce(example, "starting")
        runs = study(
            {"0": plain, str(rate): censored},
            {basis: paper_estimator(example, basis) for basis in BASES},
            _SIZES,
            replicates,
            seed=seed,
            metrics=[printed_ise],
            workers=workers,
            progress=partial(announce, example),
        )
        rows = summary_rows(summarize(runs)).set_index(["model", "n", "scenario"])
        for basis in BASES:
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


def paper_tables(cells: pd.DataFrame) -> list[Captioned]:
    """The cells as the paper's two tables, with each printed value beside ours."""
    tables = []
    for number, examples in {1: (1, 2), 2: (3, 4)}.items():
        part, columns = cells[cells["example"].isin(examples)], {}
        for basis in BASES:
            own = part[part["basis"] == basis]
            columns[basis] = with_errors(own["mise_x100"], own["mc_error_x100"], 3)
            columns[f"printed {basis}"] = with_errors(own["printed_mise_x100"], places=2)
        shares = zip(own["censored"], own["censored_share"], strict=True)
        labels = {
            "example": [f"Example {example}" for example in own["example"]],
            "n": own["n"].to_numpy(),
            "censored (achieved)": [f"{stated:.0%} ({share:.1%})" for stated, share in shares],
        }
        caption = (
            f"Table {number} of Brunel, Comte and Lacour (2007): 100 times the MISE, with its "
            f"Monte-Carlo error. {part['fits'].sum():,} fits, {part['failures'].sum():,} failures."
        )
        tables.append(Captioned(caption, pd.DataFrame(labels | columns).set_index(list(labels))))
    return tables
