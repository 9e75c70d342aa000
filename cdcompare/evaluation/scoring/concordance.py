"""Weighted counts of the pairs that a risk score puts in the right order, in O(n log² n) time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Pairs:
    """For each row, the weight of the pairs that it is in, and of those that are in order."""

    compared: Floats
    concordant: Floats

    @classmethod
    def of(cls, risk: Floats, cases: Floats, controls: Floats, order: Floats) -> Pairs:
        """Pairs (i, j) with order[i] < order[j], of weight cases[i] × controls[j].

        A pair is concordant if i has the greater risk, and half so if the risks are equal.
        """
        # Risks that differ only by round-off are tied.
        rank = np.unique(np.round(risk, 12), return_inverse=True)[1]
        place = np.unique(order, return_inverse=True)[1]
        later, lower = _later_and_lower(place, rank, controls)
        earlier, higher = _later_and_lower(place.max() - place, rank.max() - rank, cases)
        return cls(cases * later + controls * earlier, cases * lower + controls * higher)

    def __add__(self, other: Pairs) -> Pairs:
        return Pairs(self.compared + other.compared, self.concordant + other.concordant)

    def share(self) -> tuple[float, Floats]:
        """The share of the pairs that are concordant, and each row's influence on it."""
        total = self.compared.sum()
        if not total > 0:
            return np.nan, np.full(self.compared.size, np.nan)
        share = float(self.concordant.sum() / total)
        return share, 2 * (self.concordant - share * self.compared) / total


def event_order(y: Floats, event: Bools) -> Floats:
    """Numbers in the order of y, with the events first at a tied time."""
    order: Floats = 2.0 * np.unique(y, return_inverse=True)[1] + ~event
    return order


def _later_and_lower(place: Ints, rank: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of the rows placed later, and of those of them with a lower rank (ties half)."""
    lower = _later_in_group(place, rank, rank, weights) / 2
    # A lower rank shares the leading bits of this one, and then has a 0 where this has a 1.
    for bit in range(int(rank.max()).bit_length()):
        leading = rank >> bit
        lower += (leading & 1) * _later_in_group(place, leading, leading ^ 1, weights)
    return _later_in_group(place, 0 * rank, 0 * rank, weights), lower


def _later_in_group(place: Ints, group: Ints, sought: Ints, weights: Floats) -> Floats:
    """For each row, the weight of the rows placed later whose group is the one it seeks."""
    places = int(place.max()) + 1
    keys = group * places + place
    order = np.argsort(keys)
    totals = np.append(0, np.cumsum(weights[order]))
    first = np.searchsorted(keys[order], sought * places + place, "right")
    later: Floats = totals[np.searchsorted(keys[order], (sought + 1) * places)] - totals[first]
    return later
