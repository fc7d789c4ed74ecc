import numpy as np
import pytest
from scipy import linalg

from napari_texseg.reduction import linear
from napari_texseg.reduction.scatter import Scatter, merged, within

RANDOM = np.random.default_rng(0)
FINE = RANDOM.standard_normal((500, 5)) @ RANDOM.standard_normal((5, 5))
COARSE = (FINE + np.roll(FINE, 1, axis=0) * [1, 0.5, 0, -0.5, 0.2]) / 2


def test_scatter_accumulates_to_numpys_covariance_despite_a_huge_offset():
    total = merged(Scatter.of(part) for part in np.array_split(FINE + 1e8, [3, 3, 200]))
    np.testing.assert_allclose(total.covariance, np.cov(FINE.T, bias=True), atol=1e-6)


def test_mklt_diagonalises_both_matrices():
    fine, coarse = Scatter.of(FINE), Scatter.of(COARSE)
    found = linear.mklt(fine, coarse)
    np.testing.assert_allclose(found.matrix.T @ fine.covariance @ found.matrix, np.eye(5), atol=1e-9)
    np.testing.assert_allclose(found.matrix.T @ coarse.covariance @ found.matrix, np.diag(found.eigenvalues), atol=1e-9)
    np.testing.assert_allclose(found.eigenvalues, linalg.eigvalsh(coarse.covariance, fine.covariance)[::-1])


def test_mklt_is_invariant_to_mixing_and_klt_is_not():
    mixing = np.random.default_rng(1).standard_normal((5, 5))
    plain, mixed = (linear.mklt(Scatter.of(FINE @ m), Scatter.of(COARSE @ m))(FINE @ m) for m in (np.eye(5), mixing))
    np.testing.assert_allclose(np.abs(plain), np.abs(mixed), atol=1e-6)
    plain, mixed = (linear.klt(Scatter.of(FINE @ m))(FINE @ m)[:, 0] for m in (np.eye(5), mixing))
    assert abs(np.corrcoef(plain, mixed)[0, 1]) < 0.99


def test_mklt_is_whitening_followed_by_klt():
    first = linear.klt(Scatter.of(FINE))
    whitened = first(COARSE) / np.sqrt(first.eigenvalues)
    second = linear.klt(Scatter.of(whitened))
    direct = linear.mklt(Scatter.of(FINE), Scatter.of(COARSE))
    np.testing.assert_allclose(np.abs(whitened @ second.matrix), np.abs(direct(COARSE)), atol=1e-8)


def test_iterating_with_all_components_equals_the_mklt_of_the_last_two_levels():
    levels = [Scatter.of(values) for values in (FINE, COARSE, (COARSE + np.roll(COARSE, 1, axis=0)) / 2)]
    iterated = linear.continued(linear.mklt(*levels[:2]), levels[2])
    np.testing.assert_allclose(iterated.eigenvalues, linear.mklt(*levels[1:]).eigenvalues)


def test_fisher_solves_equation_6():
    classes = [Scatter.of(part + shift) for part, shift in zip(np.split(FINE, [100, 350]), np.eye(5))]
    inside = within(classes)
    found = linear.fisher(classes)
    expected = linalg.eigvalsh(merged(classes).covariance - inside, inside)[::-1]
    np.testing.assert_allclose(found.eigenvalues[:2], expected[:2], rtol=1e-4)
    np.testing.assert_allclose(linear.separabilities(classes, found.matrix)[:2], expected[:2], rtol=1e-4)


def test_singular_scatter_loses_only_its_null_space():
    def padded(values):
        return Scatter.of(np.column_stack([values, values[:, 0], np.full(len(values), 7.0)]))

    expected = linear.mklt(Scatter.of(FINE), Scatter.of(COARSE)).eigenvalues
    assert linear.mklt(padded(FINE), padded(COARSE)).eigenvalues == pytest.approx(expected)
