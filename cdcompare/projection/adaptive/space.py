"""The additive space of functions of x, and the groups of rows on which they are taken as equal."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.blocks import blocks
from cdcompare.projection.bases import cell_of
from cdcompare.projection.contrast import orthonormaliser
from cdcompare.smoothing.rows import Rows
from cdcompare.smoothing.terms import Effects

_ROWS_AT_ONCE = 1024

Block = tuple[slice, tuple[int, ...]]


@dataclass(frozen=True)
class Space:
    """The constant, then a block of functions for each covariate, orthonormal on the rows.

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
        for j in range(len(effects.terms)):
            own = np.flatnonzero((effects.owner == j) & (effects.roughness < most))
            columns = np.append(0, own + 1)
            transform = orthonormaliser(gram[np.ix_(columns, columns)], 1e-5)[1:]
            kept, first = transform.any(axis=1), blocks[-1][0].stop
            transforms.append(transform[kept] @ np.eye(len(gram))[columns])
            orders = tuple((effects.roughness[own[kept]] + 1).tolist())
            blocks.append((slice(first, first + len(orders)), orders))
        transform = np.vstack(transforms)
        return cls(effects, transform, blocks, transform @ gram @ transform.T)

    def __call__(self, x: Floats) -> Floats:
        """Every function at every row of x."""
        return self.transform[:, 0] + self.effects.matrix(x) @ self.transform[:, 1:].T


@dataclass(frozen=True)
class Groups:
    """Narrow bands of a lone covariate. With several covariates, each row is its own group."""

    rows: slice
    group: Ints
    sizes: Ints
    design: Floats

    @classmethod
    def of(cls, rows: Rows, effects: Effects) -> Groups:
        everyone, count = slice(None), len(effects.terms)
        if count == 0:
            return cls(
                everyone, np.zeros(len(rows), np.intp), np.array([len(rows)]), rows.design[:1]
            )
        if count > 1:
            return cls(everyone, np.arange(len(rows)), np.ones(len(rows), np.intp), rows.design)
        x = rows.design[:, 0]
        bands = max(int(5 * len(rows) ** 0.25), len(rows.covariates[0].levels or ()))
        band, sizes, sums = np.empty(x.size, np.intp), np.zeros(bands, np.intp), np.zeros(bands)
        for block in blocks(x.size):
            band[block] = cell_of(
                np.clip(effects.terms[0].scale.position(x[block]) + 1e-9, 0, 1), bands
            )
            sizes += np.bincount(band[block], minlength=bands)
            sums += np.bincount(band[block], x[block], bands)
        filled = sizes > 0
        means = sums[filled] / sizes[filled]
        return cls(everyone, (np.cumsum(filled) - 1)[band], sizes[filled], means[:, None])

    def parts(self) -> list[Groups]:
        """These groups, few enough at a time that a table of them stays small."""
        if self.design.shape[1] <= 1:
            return [self]
        spans = blocks(self.sizes.size, _ROWS_AT_ONCE)
        return [Groups(s, self.group[s] - s.start, self.sizes[s], self.design[s]) for s in spans]
