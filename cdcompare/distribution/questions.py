"""The questions that a fit and its draws both answer, documented once."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from cdcompare.distribution.summaries import Summary


class Questions(ABC):
    """Arguments broadcast as in NumPy, and DataArrays keep their labels.

    `x` is left out if the sample had no covariate. With several, it is a table, a mapping, or an
    array of shape (..., p). What the data do not identify is NaN.
    """

    def pdf(self, y: Any, x: Any = None) -> Any:
        """The density π(x, y), per unit of y.

        It leaves out the point masses. If y is recorded on a grid, it is the smooth curve that
        gives each value its chance over the step.

        Parameters
        ----------
        y
            Values of the response.
        x
            Values of the covariates.

        Returns
        -------
        ndarray or DataArray
        """
        return self._answer("pdf", y, x)

    def cdf(self, y: Any, x: Any = None, *, given: Any = None) -> Any:
        """P(Y ≤ y | x).

        Parameters
        ----------
        y
            Values of the response.
        x
            Values of the covariates.
        given
            A time that is known to have been passed. The answer is then for Y > given.

        Returns
        -------
        ndarray or DataArray
        """
        return self._answer("cdf", y, x, given)

    def sf(self, y: Any, x: Any = None, *, given: Any = None) -> Any:
        """The survival function P(Y > y | x). With competing causes, it is free of them all.

        Parameters
        ----------
        y
            Values of the response.
        x
            Values of the covariates.
        given
            A time that is known to have been passed. The answer is then for Y > given.

        Returns
        -------
        ndarray or DataArray
        """
        return self._answer("sf", y, x, given)

    def hazard(self, y: Any, x: Any = None) -> Any:
        """The density over the survival function; NaN where no mass is left.

        Parameters
        ----------
        y
            Values of the response.
        x
            Values of the covariates.

        Returns
        -------
        ndarray or DataArray
        """
        return self._answer("hazard", y, x)

    def incidence(self, y: Any, x: Any = None, cause: Any = None, *, given: Any = None) -> Any:
        """The cumulative incidence P(Y ≤ y, by this cause | x). The causes and `sf` sum to 1.

        Parameters
        ----------
        y
            Values of the response.
        x
            Values of the covariates.
        cause
            The status code of the cause. By default, the event.
        given
            A time that is known to have been passed. The answer is then for Y > given.

        Returns
        -------
        ndarray or DataArray
        """
        return self._answer("incidence", y, x, given, cause)

    def quantile(self, q: Any, x: Any = None, *, given: Any = None) -> Any:
        """The least y with cdf(y, x) ≥ q; NaN if the data do not reach it.

        Parameters
        ----------
        q
            Levels between 0 and 1.
        x
            Values of the covariates.
        given
            A time that is known to have been passed. The answer is then for Y > given.

        Returns
        -------
        ndarray or DataArray
        """
        check_quantile_levels(q)
        return self._answer("quantile", q, x, given)

    def mean(self, x: Any = None, *, given: Any = None) -> Any:
        """E[Y | x]; NaN while mass lies past follow-up. Less `given`, it is the remaining life.

        Parameters
        ----------
        x
            Values of the covariates.
        given
            A time that is known to have been passed. The answer is then for Y > given.

        Returns
        -------
        ndarray or DataArray
        """
        return self._answer("mean", np.zeros(()), x, given)

    def rmst(self, tau: Any, x: Any = None, *, given: Any = None) -> Any:
        """The restricted mean E[min(Y, tau) | x]: for a time, the area under `sf` up to tau.

        Parameters
        ----------
        tau
            The time at which to stop.
        x
            Values of the covariates.
        given
            A time that is known to have been passed. The answer is then for Y > given.

        Returns
        -------
        ndarray or DataArray
        """
        return self._answer("rmst", tau, x, given)

    @abstractmethod
    def _answer(
        self, summary: Summary, at: Any, x: Any, given: Any = None, cause: Any = None
    ) -> Any: ...


def check_quantile_levels(q: Any) -> None:
    if np.any((np.asarray(q) < 0) | (np.asarray(q) > 1)):
        raise ValueError("Quantile levels must lie between 0 and 1.")
