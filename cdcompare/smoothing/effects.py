"""A list of terms, with their functions side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.laplace import Hyperparameter
from cdcompare.numerics.latest import keeps_latest
from cdcompare.smoothing.priors import Role, Sizes
from cdcompare.smoothing.terms import MAIN_KINDS, Curve, Term

# Every frame asks in turn about the same rows, so the regressors of this many are kept.
_FEW_ROWS = 8192
# In these roles, the line of an "unshrunk" term has a vague prior.
_MAIN_ROLES = ("location", "hazard", "mixing")


@dataclass(frozen=True)
class Effects:
    """The `terms` of a model, chosen among so many `covariates`.

    Every term may move the response. Only the `leading` ones may also change its shape.
    """

    terms: tuple[Term, ...]
    leading: tuple[bool, ...]
    covariates: int

    @cached_property
    def owner(self) -> Ints:
        """For each function, the index of its term."""
        return np.repeat(np.arange(len(self.terms)), [term.roughness.size for term in self.terms])

    @cached_property
    def roughness(self) -> Ints:
        """That of each function."""
        return np.concatenate([np.empty(0, int), *(term.roughness for term in self.terms)])

    @cached_property
    def leads(self) -> Bools:
        """Which functions belong to leading terms."""
        return np.array(self.leading, dtype=bool)[self.owner]

    @cached_property
    def scale_regressors(self) -> Ints:
        """The constant and the leading functions, as rows of `regressors`."""
        return np.flatnonzero(np.append(True, self.leads))

    @cached_property
    def kinds(self) -> dict[str, int]:
        """Among how many each kind of term was chosen, which counts against it."""
        kinds = Counter(term.kind for term in self.terms)
        passed_over = self.covariates - sum(kinds[kind] for kind in MAIN_KINDS)
        return {
            **kinds,
            "number": kinds["number"] + passed_over,
            "interaction": self.covariates,
            "gap": self.covariates,
        }

    def plus(self, terms: Iterable[Term], leading: bool) -> Effects:
        """These terms and then some more."""
        more = tuple(terms)
        return replace(self, terms=self.terms + more, leading=self.leading + (leading,) * len(more))

    def prior(
        self, role: Role, events: float, noise: float = 1.0, used: Bools | slice = slice(None)
    ) -> dict[Hyperparameter, Floats]:
        """How each hyperparameter enters the log variance of the functions `used` in this role."""
        present = Counter(term.kind for term in self.terms)
        sizes = Sizes(role, events, self.kinds, present, noise, self.share(used))
        loadings = {sizes.fade: -np.maximum(self.roughness[used] - 1.0, 0)}
        parts, members = self._parts
        members = members[:, used]
        for j in np.flatnonzero(members.any(axis=1)).tolist():
            term, curved = parts[j]
            if curved or term.kind != "unshrunk" or role not in _MAIN_ROLES:
                for size in sizes.of(term.kind, term.columns, curved):
                    loadings[size] = loadings[size] + members[j] if size in loadings else members[j]
        return loadings

    @cached_property
    def _parts(self) -> tuple[list[tuple[Term, bool]], Floats]:
        """Each term's lines and then its curves, and which functions are in each of these."""
        part = 2 * self.owner + (self.roughness > 0)
        parts = [(term, curved) for term in self.terms for curved in (False, True)]
        return parts, 1.0 * (part == np.arange(len(parts))[:, None])

    def share(self, used: Bools | slice) -> float:
        """The share of the terms that own the functions `used`."""
        return max(len({*self.owner[used].tolist()}), 1) / max(len(self.terms), 1)

    def regressors(self, design: Floats) -> Floats:
        """The constant and then every function, with a column for each row of `design`."""
        return self._kept(design) if len(design) <= _FEW_ROWS else self._regressors(design)

    @keeps_latest
    def _kept(self, design: Floats) -> Floats:
        return self._regressors(design)

    def _regressors(self, design: Floats) -> Floats:
        regressors, first = np.ones((1 + self.owner.size, len(design))), 1
        for term in self.terms:
            regressors[first : first + term.roughness.size] = term.basis(design).T
            first += term.roughness.size
        regressors.flags.writeable = False
        return regressors

    def combine(self, coefficients: Floats, design: Floats) -> Floats:
        """Σ coefficient × function at each row; for many rows, without a table of them."""
        total = np.zeros(len(design))
        if len(design) <= _FEW_ROWS and coefficients.any():
            return coefficients @ self.regressors(design)[1:]
        for j in np.unique(self.owner[coefficients != 0]):
            total += self.terms[j].combine(coefficients[self.owner == j], design)
        return total

    def nearest_seen(self, design: Floats) -> tuple[Floats, Floats]:
        """The rows moved to where there are data, and how far that is, in ranges of a covariate."""
        seen, distance = design.copy(), np.zeros(len(design))
        for term in self.terms:
            if isinstance(term, Curve) and term.kind != "index":
                values = design[:, term.columns[0]]
                seen[:, term.columns[0]] = nearest = term.scale.nearest_seen(values)
                along = np.abs(term.scale.position(values) - term.scale.position(nearest))
                across = np.abs(values - nearest) / np.ptp(term.scale.knots)
                distance = np.fmax(distance, np.maximum(along, across))
        return seen, distance

    def axis(self, points: int) -> Floats:
        """Values of a lone covariate at even positions, or the codes of its categories."""
        term = self.terms[0]
        return term.scale.values(points) if isinstance(term, Curve) else self._codes

    def position(self, values: Floats) -> Floats:
        """Where values of a lone covariate lie along `axis`, from 0 to 1."""
        term = self.terms[0]
        if isinstance(term, Curve):
            return term.scale.position(values)
        return values / max(self._codes.size - 1, 1)

    @property
    def _codes(self) -> Floats:
        return np.arange(max(self.terms[0].roughness.size, 2), dtype=float)
