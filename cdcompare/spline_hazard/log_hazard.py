"""The terms of the log-hazard within one frame, and the priors that shrink each one away."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.laplace import Hyperparameter, Prior
from cdcompare.smoothing.basis import GRID, smooth_basis
from cdcompare.smoothing.frame import Frame
from cdcompare.smoothing.regression import LOGISTIC_SD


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

    `weights` is the share of the events at each point of GRID; profiles are centred on it.
    """

    frame: Frame
    offset: Floats
    weights: Floats
    events: float
    terms: list[TensorTerm] = field(default_factory=list)
    prior: Prior = field(default_factory=Prior)
    centre: Floats = field(default_factory=lambda: np.empty(0))

    def columns(self, x: Floats) -> list[Floats]:
        """Each term's functions of x, with a column for each row of x."""
        matrix = self.frame.placement.effects.regressors(x)
        scale = self.frame.placement(x)[1].T
        return [matrix[term.columns] / (scale if term.per_scale else 1) for term in self.terms]

    @property
    def profiles(self) -> Floats:
        return np.hstack([term.profiles for term in self.terms])

    def add_baseline(self, trends: Floats) -> None:
        """A level, a few whole-axis `trends`, and a smooth departure from the offset."""
        trends = self._centred(trends)
        trends /= np.sqrt(self.weights @ trends**2) + 1e-3
        smooth = self._centred(self._smooth())
        trend = Hyperparameter.size("trend", -1.5, self.events, start=-1.0)
        size = Hyperparameter.size("baseline", -2.5, self.events, start=-1.0)
        fade = Hyperparameter("baseline fade", 0.9, 0.3, start=0.4)
        # In a placed frame the shift and the stretch are free, so the level need not be.
        placed = float(self.frame.placement.regression is not None)
        self.prior.add(1, {trend: placed}, base=1 - placed)
        self.prior.add(trends.shape[1], {trend: 1.0})
        self.prior.add(smooth.shape[1], {size: 1.0, fade: -np.arange(smooth.shape[1])})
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
        for role, profile, fitted in (
            ("location", -rise, placement.location_coefficients[1:]),
            ("scale", -1 - u[:, None] * rise, placement.scale_coefficients[1:]),
        ):
            shifts = role == "location"
            self.prior.add(1)
            used = self._add_effects_prior(role, fitted.size > 0, noise if shifts else 1.0)
            # The prior is on the whole effect, so the change in it is centred on minus the frame's.
            self._append(TensorTerm(np.append(0, used), profile, shifts), np.append(0, -fitted))

    def add_proportional_effects(self) -> None:
        plain = self.frame.placement.regression is None
        used = self._add_effects_prior("hazard" if plain else "leftover hazard", plain)
        self._append(TensorTerm(used, np.ones((GRID.size, 1))))

    def add_varying_effects(self, baseline: Floats) -> None:
        """Effects that change with t. With several covariates, only their lines do."""
        effects = self.frame.placement.effects
        smooth = self._smooth()
        along, across = smooth.shape[1] * 3 // 4 + 1, smooth.shape[1] // 3 + 2
        if len(effects.terms) > 1:
            along, across = 4, 0
        used = effects.roughness <= across
        rough, order = np.meshgrid(effects.roughness[used], np.arange(along), indexing="ij")
        loadings = {
            Hyperparameter("fade in t", 0.9, 0.4, 0.5): -1.0 * order,
            Hyperparameter("fade in x", 1.4, 0.5, 0.8): -np.maximum(rough - 1.0, 0),
            Hyperparameter("varying curves", -2.5, 1.0, -1.0): 1.0 * (rough > 0),
        }
        readiness = -3.5 - effects.multiplicity
        for j in range(len(effects.terms)):
            own = (effects.owner[used] == j)[:, None] + 0.0 * order
            loadings[Hyperparameter.size(("varying", j), readiness, self.events, start=-2.0)] = own
        self.prior.add(order.size, loadings)
        profiles = self._centred(_as_density_changes(smooth[:, :along], baseline))
        self._append(TensorTerm(1 + np.flatnonzero(used), profiles))

    def _append(self, term: TensorTerm, centre: Floats | None = None) -> None:
        padded = np.zeros(term.columns.size * term.profiles.shape[1])
        if centre is not None:
            padded[: centre.size] = centre
        self.terms.append(term)
        self.centre = np.append(self.centre, padded)

    def _add_effects_prior(self, role: str, primary: bool, noise: float = 1.0) -> Ints:
        """Returns the columns used. Among several covariates, a secondary role has only lines."""
        effects = self.frame.placement.effects
        used = (effects.roughness == 0) | (primary or len(effects.terms) == 1)
        loadings = effects.prior(role, self.events, noise)
        self.prior.add(
            int(used.sum()), {hyperparameter: own[used] for hyperparameter, own in loadings.items()}
        )
        return 1 + np.flatnonzero(used)

    def _smooth(self) -> Floats:
        return smooth_basis(int(np.clip(4 * self.events**0.2, 6, 28)))

    def _centred(self, profiles: Floats) -> Floats:
        centred: Floats = profiles - self.weights @ profiles
        return centred


def _as_density_changes(profiles: Floats, baseline: Floats) -> Floats:
    """The change in the log-hazard when each profile is added to the log-density instead."""
    hazard = np.exp(np.minimum(baseline, 8)) / GRID.size
    survival = np.exp(-np.minimum(np.cumsum(hazard), 500))
    mass = hazard * survival
    mass[-1] += survival[-1]
    later = np.cumsum((mass[:, None] * profiles)[::-1], axis=0) / np.cumsum(mass[::-1])[:, None]
    changes: Floats = profiles - later[::-1]
    return changes
