"""From a query to the formulas of a fit and back, with NaN for what the data cannot know."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from cdcompare.data.follow_up import FollowUp
from cdcompare.data.sample import Sample
from cdcompare.distribution.broadcasting import evaluate
from cdcompare.distribution.formulas import Formulas
from cdcompare.distribution.questions import Questions
from cdcompare.distribution.summaries import (
    Question,
    Summary,
)
from cdcompare.numerics.arrays import Floats


class NoRowsError(AttributeError, ValueError):
    """The rows of a fit are needed, and it was saved without them."""


class Answers(Questions, Formulas):
    """The formulas, answering within the follow-up of the sample that was fitted."""

    @cached_property
    def data(self) -> Sample:
        """The sample that was fitted, which only a fit made in this process has."""
        raise NoRowsError("A loaded fit has none of its rows. Use `schema`, or fit the data again.")

    @cached_property
    def follow_up(self) -> FollowUp:
        """The values of x at which observation starts later or ends sooner than overall."""
        return self.data.follow_up

    def _window(self, x: Floats) -> tuple[Floats, Floats]:
        """Columns of the times between which rows like x were observed; infinite if as overall.

        The second is NaN for a row of which the fit can say nothing.
        """
        first, last = self.follow_up.at(x)
        return first, np.where(self._answers(x), last, np.nan)

    def _answers(self, x: Floats) -> Any:
        """A column of flags for the rows within reach at which the method can be trusted."""
        return True

    def _evaluate(
        self, formula: Callable[..., Floats], values: Any, x: Any, given: Any = None, **options: Any
    ) -> Any:
        count = len(self.schema.covariates)

        def on_rows(values: Floats, design: Floats) -> Floats:
            times = () if given is None else (design[:, count:],)
            return formula(values, self._rows(design[:, :count]), *times)

        return evaluate(
            on_rows,
            self.schema.covariates,
            values,
            x,
            given=given,
            unit=self.schema.y_unit,
            block=self._block,
            **options,
        )

    def _answer(
        self, summary: Summary, at: Any, x: Any, given: Any = None, cause: Any = None
    ) -> Any:
        question = Question(self, summary, self.schema.cause_number(cause))
        return self._evaluate(lambda *rows: self._identified(question, *rows), at, x, given)

    def _identified(
        self, question: Question, at: Floats, x: Floats, given: Floats | None = None
    ) -> Floats:
        """The estimate, with NaN wherever the data cannot know it."""
        values, (first, last) = question.estimate(at, x, given), self._window(x)
        if np.isinf(first).all() and np.isinf(last).all():
            return values
        return np.where(question.unobserved(at, values, x, given, first, last), np.nan, values)
