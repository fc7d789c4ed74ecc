import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import block_reduce

from napari_texseg.kernels import morphology


@pytest.fixture(params=range(8))
def values(request):
    random = np.random.default_rng(request.param)
    return random.standard_normal((2, *random.integers(1, [4, 30, 80]))).astype(np.float32)


@pytest.mark.parametrize("size", [3, 15])
def test_dilation_matches_scipy(values, size):
    padded = np.pad(values, [(0, 0), (0, 0), (size, size), (size, size)], "symmetric")
    expected = ndimage.maximum_filter(padded, (1, 1, size, size))[..., size:-size, size:-size]
    np.testing.assert_array_equal(morphology.dilated(values, size), expected)


def test_rays_match_plain_numpy(values):
    padded = np.pad(values, [(0, 0), (0, 0), (9, 9), (9, 9)], "symmetric")
    for reach, found in zip((3, 8), morphology.along_rays(values, (3, 8)), strict=True):
        rays = [
            np.max([np.roll(padded, (k * y, k * x), (2, 3)) for k in range(1, round(reach / np.hypot(y, x)) + 1)], 0)
            for y in (-1, 0, 1)
            for x in (-1, 0, 1)
            if y or x
        ]
        expected = np.array([np.min(rays, axis=0), np.mean(rays, axis=0)])[..., 9:-9, 9:-9]
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("pool", [1, 2])
def test_pooled_extremes_match_scikit_image(values, pool):
    expected = [block_reduce(plane, (1, pool, pool), np.max, cval=-np.inf) for plane in (values[0], -values[0])]
    np.testing.assert_array_equal(morphology.pooled_extremes(values[0], pool), expected)
