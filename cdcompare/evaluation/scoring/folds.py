"""Split a sample into the folds that all models share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.numerics.arrays import Bools, Ints


@dataclass(frozen=True)
class Folds:
    """Each row's `fold`, numbered from 0, or -1 if it is never held out.

    Attributes
    ----------
    order
        The rows sorted by value, so that no fit depends on how they were given.
    chosen
        Whether the user chose the folds, so that they may be centres or periods.
    training
        Each fold's training rows, if a splitter gave them. Otherwise they are all the others.
    """

    fold: Ints
    order: Ints
    chosen: bool
    training: Sequence[Ints] = ()

    @classmethod
    def of(cls, sample: Sample, folds: Any, rng: np.random.Generator) -> Folds:
        """Folds that are dealt at random, labelled, or made by a scikit-learn splitter."""
        order = sample.canonical_order()
        if hasattr(folds, "get_n_splits"):
            folds = _split(sample, folds)
        if isinstance(folds, Iterator):
            folds = list(folds)
        if isinstance(folds, list) and folds and isinstance(folds[0], tuple | list):
            made = cls._from_pairs(sample, folds, order)
        elif np.ndim(folds) == 0:
            made = cls(_dealt(sample, folds, order, rng), order, chosen=False)
        else:
            made = cls(_labelled(sample, folds), order, chosen=True)
        made._check(sample)
        return made

    @classmethod
    def _from_pairs(cls, sample: Sample, pairs: Sequence[Any], order: Ints) -> Folds:
        rows, fold = np.arange(sample.n), np.full(sample.n, -1)
        try:
            pairs = [(rows[training], rows[tested]) for training, tested in pairs]
        except (IndexError, ValueError):
            raise ValueError(
                f"Each split must be a pair of positions among the sample's {sample.n} rows: "
                "those to fit, and those to score."
            ) from None
        for k, (training, tested) in enumerate(pairs):
            if (fold[tested] >= 0).any() or np.isin(tested, training).any():
                raise ValueError(
                    "These splits hold a row out twice, or fit to a row that they hold out. Use "
                    "a splitter such as KFold, GroupKFold or TimeSeriesSplit. To repeat the "
                    "folds, use benchmark."
                )
            fold[tested] = k
        return cls(fold, order, True, [training for training, _ in pairs])

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def __iter__(self) -> Iterator[tuple[Ints, Ints]]:
        """The rows to fit and the rows to score, for each fold."""
        order = self.order
        for k in range(len(self)):
            yield order[self._trains(k)[order]], order[self.fold[order] == k]

    def _trains(self, k: int) -> Bools:
        if not self.training:
            return np.asarray(self.fold != k)
        return np.bincount(self.training[k], minlength=self.fold.size) > 0

    def _check(self, sample: Sample) -> None:
        if not self.training and np.ptp(self.fold[sample.event]) == 0:
            raise ValueError(
                "Every event is in one fold, so the other folds hold none to learn from. "
                "Cross-validation needs at least 2 events, in different folds."
            )
        cluster = sample.outcome.cluster
        if self.chosen and cluster is not None:
            for training, tested in self:
                if np.isin(cluster[tested], cluster[training]).any():
                    raise ValueError(
                        "These folds split a cluster, so a model would have seen the relatives "
                        "of its held-out rows. Give the number of folds, or use GroupKFold."
                    )


def _dealt(sample: Sample, count: Any, order: Ints, rng: np.random.Generator) -> Ints:
    """Rows dealt within each status, or whole clusters dealt by their number of events."""
    if not isinstance(count, int | np.integer) or not 2 <= count <= sample.n:
        raise ValueError(
            f"folds must be a whole number from 2 to the number of rows ({sample.n}), "
            f"one label for each row or a scikit-learn splitter, not {count!r}."
        )
    unit, units, stratum = np.arange(sample.n), order, _status(sample)
    if (cluster := sample.outcome.cluster) is not None:
        unit = np.unique(cluster, return_inverse=True)[1]
        units = np.argsort(np.unique(unit[order], return_index=True)[1])
        stratum = np.bincount(unit[sample.event], minlength=units.size)
    shuffled = rng.permutation(units)
    fold = np.empty(units.size, dtype=np.intp)
    fold[shuffled[np.argsort(stratum[shuffled], kind="stable")]] = np.arange(units.size) % count
    return fold[unit]


def _status(sample: Sample) -> Ints:
    cause = sample.outcome.cause
    return sample.event.astype(np.intp) if cause is None else cause + 1


def _split(sample: Sample, splitter: Any) -> Any:
    """The splitter stratifies by status, and its groups are the clusters."""
    groups = sample.outcome.cluster if "Group" in type(splitter).__name__ else None
    try:
        return list(splitter.split(np.zeros((sample.n, 1)), _status(sample), groups))
    except ValueError as error:
        raise ValueError(
            f"{type(splitter).__name__} cannot split the sample. {error} "
            "A splitter by group takes its groups from the sample's cluster=…."
        ) from error


def _labelled(sample: Sample, labels: Any) -> Ints:
    column = sample.paired(labels, "folds")
    if column.missing.any():
        raise ValueError(f"folds is missing {column.where(column.missing)}. Label every row.")
    return np.unique(column.values, return_inverse=True)[1]
