import numpy as np
import pytest
from scenes import as_uint8, grain
from scipy import ndimage

import napari_texseg as ts
from napari_texseg.features import CombinedFeatures, energies
from napari_texseg.features.planes import Feature, Planes, projected, stacked
from napari_texseg.features.roughness import pooled_roughness

BASIS = [np.array(k) / np.linalg.norm(k) for k in ([1, 1, 1], [-1, 0, 1], [1, -2, 1])]


def reference_energies(image):
    m = [[ndimage.correlate(image, np.outer(p, q), mode="nearest") for q in BASIS] for p in BASIS]
    laplacian = m[2][0] + m[0][2]
    return np.stack(
        [
            *np.abs([m[1][0], m[0][1], (m[1][0] + m[0][1]) / 2**0.5, (m[1][0] - m[0][1]) / 2**0.5]),
            *np.abs([m[2][0], m[0][2], laplacian / 2 + m[1][1], laplacian / 2 - m[1][1], m[2][1], m[1][2], m[2][2]]),
            *np.maximum([laplacian, -laplacian], 0),
            np.hypot(m[1][0], m[0][1]),
            np.hypot(m[2][0] - m[0][2], 2 * m[1][1]),
            m[0][0] / 3,
        ]
    )


@pytest.mark.parametrize("pool", [1, 2, 4])
@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (1, 50), (13, 383), (8, 385), (9, 1201)])
def test_fused_energies_match_plain_float64(shape, pool):
    image = 50 * np.random.default_rng(0).standard_normal(shape)
    expected = reference_energies(np.pad(image, [(0, -n % pool) for n in shape], "edge"))
    expected = expected.reshape(16, -1, pool, expected.shape[2] // pool, pool).mean(axis=(2, 4))
    np.testing.assert_allclose(
        energies.pooled_energies(image[None].astype(np.float32), pool)[:, 0], expected, atol=1e-3
    )


@pytest.mark.parametrize("pool", [1, 2])
@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (1, 50), (13, 383)])
def test_roughness_matches_plain_float64(shape, pool):
    image = 50 * np.random.default_rng(0).standard_normal(shape)
    padded = np.pad(image, [(0, -n % pool) for n in shape], "edge")
    every = reference_energies(padded)
    expected = np.stack([padded, every[10], every[11] + every[12], every[13]])
    expected = expected.reshape(4, -1, pool, padded.shape[1] // pool, pool).mean(axis=(2, 4))
    expected[1:] = np.log1p(expected[1:])
    np.testing.assert_allclose(pooled_roughness(image[None].astype(np.float32), pool)[:, 0], expected, atol=1e-3)


def tile_of(values, aspect=np.inf):
    return Planes(values[None].astype(np.float32), values.shape, aspect, features=(Feature(""),))


def test_projecting_each_grid_equals_projecting_the_stack():
    groups = ts.PyramidFeatures().extract(tile_of(40 * grain((1, 90, 75), 1))).groups
    stack = stacked(groups, (1, 4, 4)).values
    random = np.random.default_rng(0)
    matrix, offset = random.standard_normal((len(stack), 5)), random.standard_normal(5)
    expected = np.tensordot(matrix.T, stack, 1) + offset[:, None, None, None]
    np.testing.assert_allclose(projected(groups, matrix, offset, (1, 4, 4)).values, expected, atol=1e-3)


@pytest.mark.parametrize(
    "features",
    [
        CombinedFeatures(),
        CombinedFeatures(2, stride=2),
        ts.PyramidFeatures(),
        ts.PyramidFeatures(2, stride=1),
        ts.PRESETS["xiao"].moments,
        ts.PRESETS["unser"].moments,
    ],
)
def test_one_pixel_reaches_no_further_than_the_stated_halo(features):
    before = np.zeros((1, 8, 512))
    step = (1, features.stride, features.stride)
    for x in range(240, 256):
        after = before.copy()
        after[0, 4, x] = 1e6
        plain, touched = (stacked(features.extract(tile_of(values)).groups, step) for values in (before, after))
        cells = np.flatnonzero(np.any(np.abs(plain.values - touched.values) > 1e-6, axis=(0, 1, 2)))
        assert x - touched.halo[2] < (cells[0] + 1) * step[2]
        assert cells[-1] * step[2] <= x + touched.halo[2]


def test_features_without_orientation_turn_with_the_image():
    image = as_uint8(grain((128, 128), (0.6, 2)))
    upright, turned = (
        ts.compute_features(i, ts.PyramidFeatures(oriented=False)).data for i in (image, np.rot90(image))
    )
    np.testing.assert_allclose(np.rot90(upright, axes=(1, 2)), turned, atol=2e-3)
