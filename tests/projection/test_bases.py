import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose

from cdcompare.projection import PiecewisePolynomial, Trigonometric, Wavelet

BASES = [
    Trigonometric(),
    *map(PiecewisePolynomial, [0, 1, 3]),
    *map(Wavelet, ["db2", "db3", "db4", "sym4", "sym5", "sym6"]),
]
ROOTS, WEIGHTS = np.polynomial.legendre.leggauss(4)
U = ((np.arange(8192)[:, None] + (ROOTS + 1) / 2) / 8192).ravel()
DU = np.tile(WEIGHTS / 2 / 8192, 8192)


def projection_error(basis, dimension, values):
    functions = basis.values(U, dimension)
    return np.sqrt((values - (functions @ (values * DU)) @ functions) ** 2 @ DU)


@pytest.mark.parametrize("basis", BASES, ids=str)
def test_each_basis_is_orthonormal_nested_and_within_its_sup_constant(basis):
    *smaller, largest = basis.dimensions(32)
    functions = basis.values(U, largest)
    assert_allclose(functions * DU @ functions.T, np.eye(largest), atol=1e-10)
    for dimension in smaller:
        assert_allclose(basis.values(U[::97], dimension), functions[:dimension, ::97], atol=1e-12)
        peak = (functions[:dimension] ** 2).sum(axis=0).max()
        assert peak <= basis.sup_constant(largest) * dimension * (1 + 1e-9)


@pytest.mark.parametrize("name", ["db2", "db3", "sym4", "sym6"])
def test_wavelets_hold_polynomials_up_to_the_edges_and_converge_at_their_order(name):
    basis = Wavelet(name)
    assert projection_error(basis, 16, U ** (basis.moments - 1)) < 1e-7
    coarse, fine = (projection_error(basis, size, np.cos(19 * U)) for size in (32, 64))
    assert np.log2(coarse / fine) > basis.moments - 0.7


def test_the_wavelet_space_holds_the_father_wavelet_of_pywavelets():
    father, _, points = pywt.Wavelet("db4").wavefun(level=10)
    inside = np.interp(16 * U - 5, points, father, left=0, right=0)
    assert projection_error(Wavelet("db4"), 16, inside) < 2e-3
    assert projection_error(Wavelet("sym4"), 16, inside) > 2e-2


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Wavelet("haar"), "Unknown wavelet"),
        (lambda: PiecewisePolynomial(-1), "whole number"),
        (lambda: PiecewisePolynomial(99), "past the limit"),
        (lambda: Wavelet().values(U[:1], 1024), "past the limit"),
    ],
)
def test_impossible_bases_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
