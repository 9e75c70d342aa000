"""The oracle inequality and the rate of Brunel, Comte and Lacour (2007), by simulation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cdcompare.io.captioned import Captioned
from cdcompare.io.table_numbers import with_errors
from cdcompare.numerics.arrays import Floats
from cdcompare.projection import AdaptiveProjection
from cdcompare.projection.bases import cell_of
from cdcompare.projection.contrast import moments, nested_sums, orthonormaliser
from cdcompare.report.paper_tables import BASES, STATED_RATES, paper_estimator
from cdcompare.simulation.catalogue import scenario
from cdcompare.simulation.replicates import replicate_sample
from cdcompare.simulation.scenario import Scenario
from cdcompare.simulation.workers import in_order

SIZES = 200, 800, 3200, 12_800

_CELLS = 1024
# The regularity of each truth in x and in y, as far as the basis can use it.
_HISTOGRAM_REGULARITY, _ANISOTROPIC_REGULARITY = (1, 1), (0.75, 3.5)


@dataclass(frozen=True)
class Case:
    """A published estimator on a scenario whose x lies in [0, 1]."""

    group: str
    label: str
    scenario: Scenario
    estimator: Any
    regularity: tuple[float, float] | None

    def losses(self, n: int, replicates: range, seed: int) -> tuple[Floats, Floats]:
        """‖π̂ − π‖ₙ² of the selected model, and of every model, in each replicate."""
        (_, (low, high)), bases = self.estimator.support, self.estimator.bases
        middles = (np.arange(_CELLS) + 0.5) / _CELLS
        # On the unit square, where the density is `high - low` times as large.
        truth = (high - low) * self.scenario.pdf(low + (high - low) * middles, middles[:, None])
        selected, every = [], []
        for replicate in replicates:
            sample = replicate_sample(self.scenario, n, replicate, seed)
            fit = self.estimator.fit(sample)
            table = fit.selection
            rows, columns = table["dimension_x"].to_numpy(), table["dimension_y"].to_numpy()
            u, v, weights = fit.support.rows_in_unit_square(sample, fit.weights)
            largest = int(rows[-1]), int(columns[-1])
            gram, cross = moments(bases, largest, u, v, weights)
            cells = cell_of(u, _CELLS)
            along = truth @ bases[1].values(middles, largest[1]).T / _CELLS
            aim = bases[0].values(u, largest[0]) @ along[cells]
            # In functions that are orthonormal on the sample, each model keeps a corner of these.
            found, true = (orthonormaliser(gram) @ sums for sums in (cross, aim))
            loss = np.mean(truth**2, axis=1)[cells].sum() + nested_sums(
                (found - true) ** 2 - true**2
            )
            loss /= n * (high - low)
            selected.append(loss[fit.dimensions[0] - 1, fit.dimensions[1] - 1])
            every.append(loss[np.ix_(rows - 1, columns - 1)].ravel())
        return np.array(selected), np.array(every)


def cases() -> list[Case]:
    found = [
        Case(
            f"Example {example}",
            f"{basis}, {rate:.0%}",
            scenario(f"example{example}").censored_at(rate),
            paper_estimator(example, basis),
            _HISTOGRAM_REGULARITY if basis == "histogram" else None,
        )
        for example, stated in STATED_RATES.items()
        for basis in BASES
        for rate in (0, stated)
    ]
    # The theorems ask only for a large enough constant, so a second one is tried.
    rough = AdaptiveProjection.published(support=((0, 1), (0, 1)), density_bound=1.875)
    return found + [
        Case(
            "Anisotropic, trigonometric",
            f"K₀ = {constant}",
            scenario("anisotropic"),
            replace(rough, constant=constant),
            _ANISOTROPIC_REGULARITY,
        )
        for constant in (0.5, 1.25)
    ]


def simulate_oracle(
    replicates: int, seed: int, workers: int, step: Callable[[str], None]
) -> pd.DataFrame:
    """A row for each case and size: the risks of the selected model and of the best fixed one."""
    cells = [(case, n) for case in cases() for n in SIZES]
    rows: list[dict[str, Any]] = []
    calls = (partial(case.losses, n, range(replicates), seed) for case, n in cells)
    for (selected, every), (case, n) in zip(in_order(calls, workers), cells, strict=True):
        step(f"The oracle inequality: {len(rows) + 1} of {len(cells)} cells")
        best = every[:, every.mean(axis=0).argmin()]
        ratio = selected.mean() / best.mean()
        mean_regularity = stats.hmean(case.regularity) if case.regularity else np.nan
        rows.append(
            {
                "scenario": case.group,
                "case": case.label,
                "n": n,
                "selected_risk": selected.mean(),
                "selected_risk_error": stats.sem(selected),
                "best_risk": best.mean(),
                "best_risk_error": stats.sem(best),
                "ratio": ratio,
                "ratio_error": stats.sem(selected - ratio * best) / best.mean(),
                "theoretical_rate": mean_regularity / (mean_regularity + 1),
                "replicates": replicates,
            }
        )
    return pd.DataFrame(rows)


def oracle_tables(rows: pd.DataFrame) -> list[Captioned]:
    index = pd.MultiIndex.from_frame(rows[["scenario", "case"]].drop_duplicates())

    def wide(name: str) -> Any:
        return rows[name].to_numpy().reshape(len(index), -1)

    sizes = rows["n"].unique()
    centred = np.log(sizes) - np.log(sizes).mean()
    slope, rates = -centred / (centred @ centred), {}
    for name in ("selected", "best"):
        risk, error = wide(f"{name}_risk"), wide(f"{name}_risk_error")
        spread = np.sqrt((error / risk) ** 2 @ slope**2)
        rates[f"{name} model"] = with_errors(np.log(risk) @ slope, spread, 2)
    rates["Corollary 1"] = with_errors(wide("theoretical_rate")[:, 0], places=2)
    ratios = with_errors(wide("ratio"), wide("ratio_error"), 2)
    return [
        Captioned(
            "Theorems 1 and 2 of Brunel, Comte and Lacour (2007): the selected model's risk over "
            "the best fixed model's, in the empirical norm (Monte-Carlo error, from "
            f"{rows['replicates'].max():,} samples). The theorems say that it stays bounded. "
            "A percentage is the share of rows that are censored.",
            pd.DataFrame(ratios, index, [f"n = {n:,}" for n in sizes]),
        ),
        Captioned(
            "Corollary 1 of the same: the r for which those risks fall as n to the power −r. It "
            "gives no rate for the trigonometric basis on the examples, which are not periodic.",
            pd.DataFrame(rates, index),
        ),
    ]
