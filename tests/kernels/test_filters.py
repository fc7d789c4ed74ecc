import numpy as np
import pytest
from scipy import ndimage

from napari_texseg.classify.decision import winners
from napari_texseg.features.planes import Planes
from napari_texseg.kernels import filters
from napari_texseg.kernels.arithmetic import exponentiate, fast_log, mix


def random_planes(random):
    return random.standard_normal((2, *random.integers(1, [6, 40, 70]))).astype(np.float32)


@pytest.mark.parametrize("seed", range(25))
def test_correlation_and_halving_match_scipy(seed):
    random = np.random.default_rng(seed)
    values, factors = random_planes(random), random.integers(1, 3, 3).tolist()
    kernels = [random.standard_normal(f + random.integers(0, 12)) for f in factors]
    expected = values.astype(float)
    for axis, (kernel, factor) in enumerate(zip(kernels, factors, strict=True), start=1):
        before = (len(kernel) - factor) // 2
        padded = np.pad(expected, [(before, len(kernel)) if a == axis else (0, 0) for a in range(4)], "symmetric")
        full = ndimage.correlate1d(padded, kernel, axis, origin=-(len(kernel) // 2))
        expected = full.take(range(0, expected.shape[axis], factor), axis)
    np.testing.assert_allclose(filters.correlate(values, kernels, factors), expected, atol=2e-4)


@pytest.mark.parametrize("seed", range(10))
def test_box_mean_matches_scipy(seed):
    random = np.random.default_rng(seed)
    values, sizes = random_planes(random), (2 * random.integers(0, [3, 30, 30]) + 1).tolist()
    np.testing.assert_allclose(filters.box_mean(values, sizes), ndimage.uniform_filter(values, (1, *sizes)), atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_mix_is_a_matrix_product(seed):
    random = np.random.default_rng(seed)
    first = random_planes(random)
    groups, matrix = [first, 2 + first[:1]], random.standard_normal((3, random.integers(1, 11)))
    np.testing.assert_allclose(mix(matrix, groups), np.tensordot(matrix.T, np.concatenate(groups), 1), atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_winners_are_the_argmax_of_interpolated_probabilities(seed):
    random = np.random.default_rng(seed)
    values = ndimage.gaussian_filter(random.random((4, 3, 11, 17)), (0, 1, 1, 1)).astype(np.float32)
    centres = [(np.arange(int(n * scale)) + 0.5) * 4 / scale for n, scale in zip((3, 11, 17), random.uniform(1, 6, 3))]
    places = np.meshgrid(*(c / 4 - 0.5 for c in centres), indexing="ij")
    expected = np.argmax([ndimage.map_coordinates(v.astype(float), places, order=1, mode="nearest") for v in values], 0)
    ids = np.array([2, 5, 9, 700], np.uint16)
    assert np.mean(winners(Planes(values, (12, 44, 68), step=(4, 4, 4)), centres, ids) != ids[expected]) < 1e-3


def test_fast_log_and_exp():
    large, negative = np.geomspace(1, 1e12, 500, dtype=np.float32), np.linspace(-59, 0, 500, dtype=np.float32)
    np.testing.assert_allclose([fast_log(v) for v in large], np.log(large.astype(float)), atol=3e-6)
    exponentiate(found := negative.copy())
    np.testing.assert_allclose(found, np.exp(negative.astype(float)), rtol=2e-5)
