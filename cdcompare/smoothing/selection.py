"""Which terms a sample gets: what fits in a dense model, what leads, and which pairs interact."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.screening import marginal_strength, standardised
from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.regression import Scores
from cdcompare.smoothing.terms import MAIN_KINDS, Gap, Interaction, Term, main_term

# A dense model costs the square of its functions, so each kind has a budget.
MOST_LINES, MOST_CURVED, MOST_LEADING, MOST_PAIRS = 300, 40, 20, 12
_MOST_NUMERIC, _MOST_STANDING_OUT = 200, 20
# Only terms with this few lines may interact, and only the strongest terms are paired.
_WIDEST_PAIRED, _MOST_PAIRED, _PAIRS_LOOKED_AT = 8, 40, 24
_FEWEST_GAPS = 3
# A term's Bayes factor is the best of these prior variances, in units of its noise variance.
_SIGNALS = np.array([1.0, 4.0, 16.0, 64.0])[:, None, None]
_FADES = np.array([[0.7], [3.0]])


def effects_for(
    covariates: Sequence[Covariate], design: Floats, residuals: Floats, curves: int
) -> Effects:
    """A term for each covariate and its gaps or, in a wide table, for those that stand out.

    `residuals` are from any fit that ignores x. A covariate that is left out belongs in an index.
    """
    widths = np.array([len(c.levels or "x") for c in covariates], dtype=int)
    numeric = np.array([c.levels is None for c in covariates], dtype=bool)
    kept, curved = np.ones(widths.size, dtype=bool), numeric
    if widths.sum() > MOST_LINES or numeric.sum() > MOST_CURVED:
        strength = marginal_strength(covariates, design, residuals - residuals.mean())
        strength[[covariate.of_interest for covariate in covariates]] = np.inf
        kept = _dense(design, residuals, strength, widths, numeric)
        curved = _within_budget(
            np.where(numeric & kept, strength, -np.inf), 1 * numeric, MOST_CURVED // 2
        )
    columns = np.flatnonzero(kept).tolist()
    terms: list[Term] = [
        main_term(j, covariates[j], design[:, j], curves * curved[j]) for j in columns
    ]
    gaps = {np.isnan(design[:, j]).tobytes(): j for j in columns if covariates[j].gaps}
    # Covariates that are missing together share a term.
    terms += [Gap.of(j, design[:, j]) for j in gaps.values() if covariates[j].gaps >= _FEWEST_GAPS]
    return Effects(tuple(terms), (True,) * len(terms), len(covariates))


def with_leaders(effects: Effects, regressors: Floats, scores: Scores, location: Floats) -> Effects:
    """The effects, led by the terms that most move the `location` or seem to change the shape."""
    lines = effects.roughness == 0
    widths = np.bincount(effects.owner, lines, len(effects.terms))
    if (
        effects.covariates == 1 and widths.sum() <= 3 * MOST_LEADING
    ) or widths.sum() <= MOST_LEADING:
        return effects
    functions, stretch = regressors[1:], scores.stretch - scores.sharp
    squares = functions**2
    shape = (functions @ stretch) ** 2 / (squares @ stretch**2 + 1e-9)
    strength = lines * (shape - 1) + np.sqrt(location**2 * (squares @ scores.bend))
    strength = np.bincount(effects.owner, strength, widths.size) / widths
    strength += np.array([term.kind in ("index", "unshrunk") for term in effects.terms]) * 1e9
    return replace(effects, leading=tuple(_within_budget(strength, widths, MOST_LEADING).tolist()))


def interacting_pairs(
    effects: Effects, design: Floats, scores: Scores, location: Floats
) -> list[Term]:
    """The interactions whose Bayes factors outweigh the number of pairs that were looked at."""
    matrix, root = effects.regressors(design).T, np.sqrt(scores.bend)
    paired = _pairable(effects, matrix[:, 1:] ** 2 * location**2)
    if len(paired) < 2:
        return []
    taken = {term.columns for term in effects.terms}
    bases = np.split(matrix[:, 1:], np.flatnonzero(np.diff(effects.owner)) + 1, axis=1)
    candidates, blocks = [], []
    for a, b in _likely_pairs(effects, paired, matrix, scores):
        term = Interaction.of(effects.terms[a], effects.terms[b], bases[a], bases[b])
        if not {term.columns, term.columns[::-1]} & taken:
            candidates.append(term)
            blocks.append(term.products(bases[a], bases[b]))
    if not candidates:
        return []
    # The scores are projected off the terms already in, and then off each pair as it is taken.
    products = np.hstack(blocks) * root[:, None]
    matrix, target = matrix * root[:, None], scores.pull / np.maximum(root, 1e-9)
    across, gram = matrix.T @ products, matrix.T @ matrix
    solved = np.linalg.solve(gram + np.eye(len(gram)) * (1e-3 * gram[0, 0] / len(design)), across)
    products -= matrix @ solved
    score, information = products.T @ target, products.T @ products
    owner = np.repeat(np.arange(len(candidates)), [c.roughness.size for c in candidates])
    # The rows' scores differ in spread, so each pair is judged against the rows that it rests on.
    dispersions = np.bincount(owner, target**2 @ products**2) / np.bincount(
        owner, np.diag(information) + 1e-12
    )
    chosen: list[Term] = []
    left, needed = dict(enumerate(candidates)), np.log(len(paired) * (len(paired) - 1) / 2) + 1
    while left and len(chosen) < MOST_PAIRS:
        factors = {
            j: _bayes_factor(
                c,
                score[owner == j] / dispersions[j],
                information[np.ix_(owner == j, owner == j)] / dispersions[j],
            )
            for j, c in left.items()
        }
        best = max(factors, key=factors.__getitem__)
        if factors[best] < needed:
            break
        chosen.append(left.pop(best))
        own = owner == best
        block = information[np.ix_(own, own)]
        step = np.linalg.solve(block + np.eye(len(block)) * 1e-3 * block.max(), information[own])
        score, information = score - step.T @ score[own], information - information[own].T @ step
    return chosen


def _pairable(effects: Effects, contributions: Floats) -> list[int]:
    """The main terms that may interact, the strongest first."""
    strength = np.bincount(effects.owner, contributions.sum(axis=0), len(effects.terms))
    narrow = [
        j
        for j, term in enumerate(effects.terms)
        if term.kind in MAIN_KINDS and np.sum(term.roughness == 0) <= _WIDEST_PAIRED
    ]
    return sorted(narrow, key=lambda j: -strength[j])[:_MOST_PAIRED]


def _likely_pairs(
    effects: Effects, paired: list[int], matrix: Floats, scores: Scores
) -> list[tuple[int, int]]:
    """The pairs of terms whose products have the largest plain scores."""
    used = np.isin(effects.owner, paired) & (effects.roughness <= 1)
    functions, owner, rough = matrix[:, 1:][:, used], effects.owner[used], effects.roughness[used]
    squares = functions**2
    tests = (functions.T * scores.pull @ functions) ** 2 / (
        squares.T * scores.bend @ squares + 1e-9
    )
    tests = (tests - 2 * (rough[:, None] + rough)) * (owner[:, None] < owner)
    order = np.argsort(-tests, axis=None)[: 8 * _PAIRS_LOOKED_AT]
    rows, columns = np.divmod(order[tests.flat[order] > 2], owner.size)
    pairs = zip(owner[rows].tolist(), owner[columns].tolist(), strict=True)
    return list(dict.fromkeys(pairs))[:_PAIRS_LOOKED_AT]


def _bayes_factor(term: Term, score: Floats, information: Floats) -> float:
    """Its log, for a normal likelihood and a prior that fades with roughness, gently or fast."""
    scale = np.exp(-_FADES * term.roughness / 2)
    sizes, axes = np.linalg.eigh(information * scale[:, None] * scale[..., None])
    variance = _SIGNALS / np.maximum(sizes[:, -1:], 1e-9)
    spread, squares = (
        1 + variance * np.maximum(sizes, 0),
        ((score * scale)[:, None] @ axes)[:, 0] ** 2,
    )
    return float((variance * squares / spread - np.log(spread)).sum(axis=-1).max() / 2)


def _dense(
    design: Floats,
    residuals: Floats,
    strength: Floats,
    widths: np.ndarray,
    numeric: Bools,
) -> Bools:
    """The covariates that get terms of their own."""
    kept = np.ones(widths.size, dtype=bool)
    if numeric.sum() > _MOST_NUMERIC:
        # The best of many is chosen partly for its noise, so only clear effects are taken.
        kept = ~numeric | np.isinf(strength)
        columns = np.flatnonzero(numeric)
        kept[columns[_standing_out(standardised(design[:, columns]), residuals)]] = True
    # The widest factors give way first, since the index pools them just as well.
    order = np.where(kept, np.where(np.isinf(strength), np.inf, 1 / widths), -np.inf)
    return _within_budget(order + 1e-9 * np.arctan(strength), widths, MOST_LINES)


def _standing_out(columns: Floats, residuals: Floats) -> list[int]:
    """Forward selection, for as long as the best column is better than the best noise would be."""
    chosen: list[int] = []
    basis = np.full((len(columns), 1), len(columns) ** -0.5)
    left = np.einsum("ij,ij->j", columns, columns)
    while len(chosen) < _MOST_STANDING_OUT:
        residuals = residuals - basis @ (basis.T @ residuals)
        tests = (residuals @ columns) ** 2 / (
            np.maximum(left, 0.01 * len(columns)) * residuals.var()
        )
        if tests.max() < 2 * np.log(columns.shape[1]) + 3:
            break
        chosen.append(int(tests.argmax()))
        new = columns[:, chosen[-1]] - basis @ (basis.T @ columns[:, chosen[-1]])
        basis = np.column_stack([basis, new / np.linalg.norm(new)])
        left = left - (basis[:, -1] @ columns) ** 2
    return chosen


def _within_budget(priority: Floats, costs: np.ndarray, budget: int) -> Bools:
    """Which items to take, from the highest priority down, passing over any that cost too much."""
    taken = np.zeros(costs.size, dtype=bool)
    for j in np.argsort(-priority, kind="stable"):
        if priority[j] > -np.inf and costs[j] <= budget:
            taken[j], budget = True, budget - costs[j]
    return taken
