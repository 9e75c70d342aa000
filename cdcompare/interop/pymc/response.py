"""Find the response in a user's PyMC model, and hold its likelihood to the sample's outcome."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.interop.arviz.draws import SampledLaws, row_log_likelihood
from cdcompare.interop.pymc.extra import CensoredRV, clone_replace, pm, pt
from cdcompare.interop.pymc.formula import of_parameters, value_of
from cdcompare.interop.pymc.row_inputs import Conversion
from cdcompare.numerics.arrays import Bools, Floats

_CENSORED = (
    "Use pm.Censored(name, law, lower=None, upper=np.where(data.event, data.y + 1, data.y), "
    "observed=data.y) or, in Bambi, censored(y, status)."
)
_DRAWS_CHECKED = 4
_MOST_POTENTIALS = 10


@dataclass(frozen=True)
class Response:
    """The observed `variable`, which has the `rows` of the sample on some `scale` of y."""

    model: Any
    sample: Sample
    variable: Any
    rows: Bools
    scale: Conversion

    @classmethod
    def of(cls, model: Any, sample: Sample) -> Response:
        if not model.observed_RVs:
            raise ValueError(
                "The model has 0 observed variables. Declare one with observed=data.y, even if a "
                "pm.Potential holds the censored rows, and open no pm.Model inside build."
            )
        outcome = sample.outcome
        # A row that is known only to an interval may be given by its middle or by either end.
        ends = [np.where(outcome.bracketed, end, sample.y) for end in (outcome.right, outcome.left)]
        choices = np.ones(sample.n, dtype=bool), sample.event, sample.event & ~outcome.bracketed
        for variable, rows, y in product(model.observed_RVs, choices, [sample.y, *ends]):
            if not variable.dtype.startswith("float"):
                continue
            scale = Conversion.between(y[rows], value_of(model.rvs_to_values[variable]))
            if scale is not None and scale.slope > 0:
                return cls(model, sample, variable, rows, scale)
        last = model.observed_RVs[-1]
        if not last.dtype.startswith("float"):
            raise ValueError(f"{last.name!r} is discrete. Give it a law with a density.")
        raise ValueError(
            f"{last.name!r} does not observe the sample's {sample.n:,} values of y in their order, "
            "as they are, rescaled, or as logs. Use observed=data.y or observed=np.log(data.y)."
        )

    @property
    def law(self) -> Any:
        """The variable before it was censored."""
        censored = isinstance(self.variable.owner.op, CensoredRV)
        return self.variable.owner.inputs[0] if censored else self.variable

    def complete(self) -> None:
        """Add the terms for delayed entry and for intervals, which the user need not write."""
        outcome = self.sample.outcome
        if not self.rows.all() or (outcome.entry is None and not outcome.bracketed.any()):
            return
        law, scale = self.law, self.scale
        try:
            whole = row_log_likelihood(
                pt,
                outcome,
                lambda y: self._formula(pm.logp, law, scale(y)),
                lambda y: pt.log1mexp(self._formula(pm.logcdf, law, scale(y))),
            )
        except NotImplementedError:
            raise ValueError(
                f"Delayed entry and intervals need a cdf, and PyMC has none for the law of "
                f"{self.variable.name!r}. Use another law, or pymc_likelihood."
            ) from None
        with self.model:
            pm.Potential("entry_and_intervals", whole.sum() - self._own_logp())

    def fault(self, completed: bool) -> str | None:
        """What the variable leaves out of the likelihood. Potentials may yet supply it."""
        sample, outcome = self.sample, self.sample.outcome
        lower, upper = -np.inf, np.inf
        if self.law is not self.variable:
            lower, upper = map(value_of, self.variable.owner.inputs[1:])
        values = value_of(self.model.rvs_to_values[self.variable])
        if not self.rows.all():
            return (
                f"The model observes only the events, and the other rows are censored. {_CENSORED}"
            )
        wrong = ((values >= upper) == sample.event) | (values <= lower)
        if (wrong := wrong & ~outcome.bracketed).any():
            return (
                f"The model and the sample disagree on whether {wrong.sum()} rows are censored. "
                + _CENSORED
            )
        below = (values <= lower) & np.isclose(values, self.scale(outcome.right))
        bracketed = outcome.bracketed & ~(below & (outcome.left <= outcome.lower))
        if not completed and (outcome.entry is not None or bracketed.any()):
            lacking = "intervals" if bracketed.any() else "delayed entry"
            return (
                f"The model's likelihood leaves out the sample's {lacking}. Fit it with "
                "PyMCModel, which adds that for you, or add it by pm.Potential (not pm.Truncated)."
            )
        return None

    def potentials_mend(self, laws: SampledLaws) -> bool:
        """Whether the variable and some of the potentials make up the sample's true likelihood."""
        model, sample = self.model, self.sample
        few = laws.take(np.linspace(0, len(laws) - 1, _DRAWS_CHECKED).astype(int))
        inputs = {v: v.type() for v in model.free_RVs if v.name in few.parameters}
        potentials = [potential.sum() for potential in model.potentials[-_MOST_POTENTIALS:]]
        terms = clone_replace(pt.stack([self._own_logp(), *potentials]), inputs)
        compiled = pm.compile(
            [*inputs.values()], terms, mode="FAST_COMPILE", on_unused_input="ignore"
        )
        draws = zip(*(few.parameters[variable.name] for variable in inputs), strict=True)
        values: Floats = np.array([compiled(*draw) for draw in draws])
        true = few.log_likelihood(sample.outcome, sample.design).sum(axis=1)
        chosen = np.array([(1, *used) for used in product((0, 1), repeat=len(potentials))])
        # Constants, such as a Jacobian, do not matter.
        gaps = np.ptp(chosen @ values.T - true, axis=1)
        return bool(gaps.min() <= 1e-4 * np.ptp(true) + 1e-9 * np.abs(true).max())

    def _own_logp(self) -> Any:
        return self._formula(pm.logp, self.variable, self.model.rvs_to_values[self.variable]).sum()

    def _formula(self, of: Any, law: Any, value: Any) -> Any:
        return of_parameters(of, law, value, self.model.free_RVs)
