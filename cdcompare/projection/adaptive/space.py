"""The additive space of functions of x, and the groups of rows on which they are taken as equal."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare.projection.adaptive.averaging import Models, models_for
from cdcompare.projection.bases import cell_of
from cdcompare.projection.contrast import orthonormaliser
from cdcompare.smoothing.effects import Effects
from cdcompare.smoothing.rows import Rows

_ROWS_AT_ONCE = 1024

Block = tuple[slice, tuple[int, ...]]


@dataclass(frozen=True)
class Space:
    """The constant, then a block of functions for each leading term, orthonormal on the rows.

    Attributes
    ----------
    blocks
        The columns of each block, and the order of each function in it.
    gram
        The functions' sums of products, which tie the blocks to each other.
    """

    effects: Effects
    transform: Floats
    blocks: list[Block]
    gram: Floats

    @classmethod
    def of(cls, effects: Effects, parts: list[Groups], most: int) -> Space:
        """The space with the effects up to order `most`."""
        gram = np.zeros((1 + effects.owner.size,) * 2)
        for part in parts:
            terms = effects.regressors(part.design)
            gram += terms * part.sizes @ terms.T
        transforms = [np.eye(1, len(gram)) / np.sqrt(gram[0, 0])]
        blocks: list[Block] = [(slice(0, 1), (0,))]
        for j in np.flatnonzero(effects.leading):
            own = np.flatnonzero((effects.owner == j) & (effects.roughness < most))
            columns = np.append(0, own + 1)
            transform = orthonormaliser(gram[np.ix_(columns, columns)], 1e-5)[1:]
            kept, first = transform.any(axis=1), blocks[-1][0].stop
            transforms.append(transform[kept] @ np.eye(len(gram))[columns])
            orders = tuple((effects.roughness[own[kept]] + 1).tolist())
            blocks.append((slice(first, first + len(orders)), orders))
        transform = np.vstack(transforms)
        return cls(effects, transform, blocks, transform @ gram @ transform.T)

    @property
    def columns(self) -> list[int]:
        """The column of the design that each block after the first reads."""
        return [term.columns[0] for term in compress(self.effects.terms, self.effects.leading)]

    def models(self, orders: tuple[int, ...], terms: int) -> Models:
        """Those of one block, with so many `terms` of y."""
        share = 1.0 if orders == (0,) else self.effects.share(self.effects.leads)
        return models_for(orders, terms, share**-2)

    def __call__(self, x: Floats) -> Floats:
        """Every function at every row of x."""
        return (self.transform @ self.effects.regressors(x)).T


@dataclass(frozen=True)
class Groups:
    """Narrow bands of a lone covariate. With several covariates, each row is its own group."""

    rows: slice
    group: Ints
    sizes: Floats
    design: Floats

    @classmethod
    def of(cls, rows: Rows, effects: Effects) -> Groups:
        """Their `sizes` are sums of weights. A lone covariate's gaps are a band of their own."""
        everyone, count = slice(None), rows.design.shape[1]
        if count == 0:
            return cls(
                everyone,
                np.zeros(len(rows), np.intp),
                rows.weights.sum(keepdims=True),
                rows.design[:1],
            )
        if count > 1:
            return cls(everyone, np.arange(len(rows)), rows.weights, rows.design)
        x = rows.design[:, 0]
        bands = max(int(5 * len(rows) ** 0.25), len(rows.covariates[0].levels or ()))
        band, (sizes, sums) = np.empty(x.size, np.intp), np.zeros((2, bands + 1))
        for block in blocks(x.size):
            position = np.clip(effects.position(x[block]) + 1e-9, 0, 1)
            band[block] = np.where(
                np.isnan(position), bands, cell_of(np.nan_to_num(position), bands)
            )
            sizes += np.bincount(band[block], rows.weights[block], bands + 1)
            sums += np.bincount(band[block], rows.weights[block] * x[block], bands + 1)
        filled = sizes > 0
        means = sums[filled] / sizes[filled]
        means = means.round() if rows.covariates[0].levels else means
        return cls(everyone, (np.cumsum(filled) - 1)[band], sizes[filled], means[:, None])

    def parts(self) -> list[Groups]:
        """These groups, few enough at a time that a table of them stays small."""
        if self.design.shape[1] <= 1:
            return [self]
        spans = blocks(self.sizes.size, _ROWS_AT_ONCE)
        return [Groups(s, self.group[s] - s.start, self.sizes[s], self.design[s]) for s in spans]
