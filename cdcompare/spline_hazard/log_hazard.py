"""The terms of the log-hazard within one frame, and the priors that shrink each one away."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats, Ints
from cdcompare.numerics.laplace import Prior
from cdcompare.smoothing.basis import GRID, smooth_basis
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.priors import Role, Sizes
from cdcompare.smoothing.regression import LOGISTIC_SD
from cdcompare.smoothing.uncertainty import as_hazard_changes
from cdcompare.spline_hazard import priors


@dataclass(frozen=True)
class TensorTerm:
    """Functions of x times `profiles`, which are functions of the position t given on GRID.

    `columns` picks the functions of x: 0 is the constant, and the frame's effects follow.
    """

    columns: Ints
    profiles: Floats
    per_scale: bool = False


@dataclass
class LogHazard:
    """log h(t | x) = offset(t) + Σ terms. Each `add_…` appends a term with its prior.

    Attributes
    ----------
    tail_rate
        The slope, in the residual, at which the log-hazard falls below the axis.
    weights
        The share of the events at each point of GRID. Profiles are centred on it.
    """

    frame: Frame
    offset: Floats
    tail_rate: float
    weights: Floats
    events: float
    terms: list[TensorTerm] = field(default_factory=list)
    prior: Prior = field(default_factory=Prior)
    centre: Floats = field(default_factory=lambda: np.empty(0))

    def columns(self, x: Floats) -> list[Floats]:
        """Each term's functions of x, with a column for each row of x."""
        matrix, scale = self.frame.effects.regressors(x), self.frame.placement.scale(x).T
        return [matrix[t.columns] / scale if t.per_scale else matrix[t.columns] for t in self.terms]

    @property
    def profiles(self) -> Floats:
        return np.hstack([term.profiles for term in self.terms])

    @property
    def widths(self) -> list[int]:
        return [term.profiles.shape[1] for term in self.terms]

    @property
    def corrections(self) -> Bools:
        """Which coefficients change the shape of the law, as against moving it."""
        shaping = [width > 1 for width in self.widths]
        return np.repeat(shaping, [t.columns.size * t.profiles.shape[1] for t in self.terms])

    def widened(self, edf: Floats) -> LogHazard:
        """This model for new rows, given each coefficient's effective degrees of freedom."""
        location = edf[self.widths[0] + 1 :]
        return replace(self, frame=self.frame.widened(location, self.events))

    def add_baseline(self, trends: Floats) -> None:
        """A level, a few whole-axis `trends`, and a smooth departure from the offset."""
        trends = self._centred(trends)
        trends /= np.sqrt(self.weights @ trends**2) + 1e-3
        smooth, trend = self._centred(self._smooth()), priors.trend_size(self.events)
        # In a placed frame the shift and the stretch are free, so the level need not be.
        placed = float(not self.frame.plain)
        self.prior.add(1, {trend: placed}, base=1 - placed)
        self.prior.add(trends.shape[1], {trend: 1.0})
        fading = {
            priors.baseline_size(self.events): np.ones(smooth.shape[1]),
            priors.BASELINE_FADE: -np.arange(smooth.shape[1], dtype=float),
        }
        self.prior.add(smooth.shape[1], fading)
        self._append(
            TensorTerm(np.zeros(1, int), np.column_stack([np.ones(GRID.size), trends, smooth]))
        )

    def add_placement(self, baseline: Floats) -> None:
        """To first order, the change in the hazard as m(x) and log s(x) move from the frame's.

        This refits both under the estimated law, and carries their uncertainty into the bands.
        """
        placement, u = self.frame.placement, self.frame.axis.residual(GRID)
        rise = np.gradient(baseline + np.log(self.frame.axis.slope(u)), u)[:, None]
        noise = LOGISTIC_SD * float(np.exp(placement.scale_coefficients[0]))
        # The prior is on the whole effect, so the change in it is centred on minus the frame's.
        self.prior.add(1)
        used = self._add_effects_prior(
            "location", np.ones(self.frame.effects.owner.size, bool), noise
        )
        self._append(
            TensorTerm(np.append(0, used), -rise, True),
            np.append(0, -placement.location_coefficients[1:]),
        )
        self.prior.add(1)
        used = self._add_effects_prior(
            "scale", self.frame.effects.leads if placement.scale_varies else self._minor
        )
        self._append(
            TensorTerm(np.append(0, used), -1 - u[:, None] * rise),
            np.append(0, -placement.scale_coefficients[1:]),
        )

    def add_proportional_effects(self) -> None:
        effects, frame = self.frame.effects, self.frame
        # A mixture follows only a few functions of x, which are enough for a lone covariate.
        if frame.plain or (frame.components is not None and effects.covariates > 1):
            used = self._add_effects_prior("hazard", np.ones(effects.owner.size, bool))
        else:
            used = self._add_effects_prior("leftover hazard", self._minor)
        if used.size:
            self._append(TensorTerm(used, np.ones((GRID.size, 1))))

    def add_varying_effects(self, baseline: Floats) -> None:
        """Effects that change with t. With several covariates, only their lines do."""
        effects, smooth = self.frame.effects, self._smooth()
        along, across = smooth.shape[1] * 3 // 4 + 1, smooth.shape[1] // 3 + 2
        along = (
            along
            if effects.covariates == 1 and len(effects.roughness) < 30
            else priors.VARYING_FUNCTIONS
        )
        used = self._minor & (effects.roughness <= across)
        if not used.any():
            return
        owner, rough = np.repeat([effects.owner[used], effects.roughness[used]], along, axis=1)
        order = np.arange(owner.size) % along
        loadings = {
            priors.FADE_IN_T: -1.0 * order,
            priors.FADE_IN_X: -np.maximum(rough - 1.0, 0),
            priors.VARYING_CURVES: 1.0 * (rough > 0),
        }
        among, present = {"any": effects.covariates}, {"any": len({*owner.tolist()})}
        sizes = Sizes("varying", self.events, among, present, share=effects.share(used))
        for j in dict.fromkeys(owner.tolist()):
            for size in sizes.of("any", (effects.terms[j].kind, effects.terms[j].columns), False):
                loadings[size] = loadings.get(size, 0.0) + (owner == j)
        self.prior.add(order.size, loadings)
        survival = np.exp(-np.minimum(np.cumsum(np.exp(np.minimum(baseline, 8))) / GRID.size, 500))
        profiles = as_hazard_changes(smooth[None, :, :along], np.append(1, survival[:-1])[None])[0]
        self._append(TensorTerm(1 + np.flatnonzero(used), self._centred(profiles)))

    @property
    def _minor(self) -> Bools:
        """The functions for a role that only corrects a frame: among several covariates, lines."""
        effects = self.frame.effects
        return np.asarray(effects.leads & ((effects.roughness == 0) | (effects.covariates == 1)))

    def _append(self, term: TensorTerm, centre: Floats | None = None) -> None:
        padded = np.zeros(term.columns.size * term.profiles.shape[1])
        if centre is not None:
            padded[: centre.size] = centre
        self.terms.append(term)
        self.centre = np.append(self.centre, padded)

    def _add_effects_prior(self, role: Role, used: Bools, noise: float = 1.0) -> Ints:
        """Returns the columns used."""
        self.prior.add(int(used.sum()), self.frame.effects.prior(role, self.events, noise, used))
        return 1 + np.flatnonzero(used)

    def _smooth(self) -> Floats:
        return smooth_basis(priors.baseline_functions(self.events))

    def _centred(self, profiles: Floats) -> Floats:
        centred: Floats = profiles - self.weights @ profiles
        return centred
