from itertools import chain

import numpy as np
import pytest
from scenes import grain
from scipy import ndimage

from napari_texseg.features import CombinedFeatures, shapes
from napari_texseg.features.planes import Feature, Planes, stacked


def tile_of(*channels):
    features = tuple(Feature(str(index), index) for index in range(len(channels)))
    return Planes(np.array(channels, np.float32)[:, None], (1, *channels[0].shape), features=features)


def by_name(image):
    planes = stacked(CombinedFeatures(oriented=False).extract(tile_of(image)).groups, (1, 4, 4))
    return {feature.name: values[0] for feature, values in zip(planes.features, planes.values, strict=True)}


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (30, 45)])
def test_curvatures_are_the_hessians_eigenvalues(shape):
    image = np.random.default_rng(0).standard_normal(shape)
    flat, slope, bend = [0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]
    y, x, yy, xx, xy = (
        ndimage.correlate(image, np.outer(*pair), mode="nearest")
        for pair in ((slope, flat), (flat, slope), (bend, flat), (flat, bend), (slope, slope))
    )
    lesser, greater = np.linalg.eigvalsh(np.array([[yy, xy], [xy, xx]]).T).T
    found = shapes.curvatures(tile_of(image)).values[:, 0]
    np.testing.assert_allclose(found, [2 * greater, 2 * lesser, np.hypot(y, x)], atol=1e-5)


def test_all_features_turn_with_the_image():
    channels = [40 * grain((128, 160), (0.6, 2), seed) for seed in range(3)]
    upright, turned = (
        CombinedFeatures(oriented=False).extract(tile_of(*c)) for c in (channels, np.rot90(channels, 1, (1, 2)))
    )
    for before, after in zip((upright.groups, *upright.narrow), (turned.groups, *turned.narrow), strict=True):
        for first, second in zip(before, after, strict=True):
            np.testing.assert_allclose(np.rot90(first.values, axes=(2, 3)), second.values, atol=2e-3)


@pytest.mark.parametrize("x", [254, 257])
def test_one_pixel_reaches_no_further_than_each_groups_own_halo(x):
    before, after = np.zeros((2, 8, 512))
    after[4, x] = 1e4
    plain, touched = (CombinedFeatures().extract(tile_of(image, image)) for image in (before, after))
    for first, second in zip(chain(plain.groups, *plain.narrow), chain(touched.groups, *touched.narrow), strict=True):
        starts = first.step[2] * np.flatnonzero(np.any(first.values != second.values, axis=(0, 1, 2)))
        assert np.all((starts - first.halo[2] <= x) & (x < starts + first.step[2] + first.halo[2])), first.features


def test_only_the_inside_of_a_ring_is_enclosed():
    y, x = np.indices((160, 320))
    ring = 100.0 * (abs(np.hypot(y - 80, x % 160 - 80) - 20) < 4) * (x < 250)  # the second ring is open
    features = by_name(ring)
    assert features["0 brighter all round (32 px)"][20, [20, 60]] == pytest.approx([100, 0], abs=10)
    assert features["0 brighter on average (32 px)"][20, 60] > 40
    assert features["0 dark gap (60 px)"][20, 20] > 90
    assert features["0 bright spot (28 px)"][20, 25] > 60


def test_the_least_gradient_does_not_spill_over_a_border():
    image = 40 * grain((96, 192), 0.5) * (np.arange(192) < 96)
    features = by_name(image)
    assert features["0 least gradient (12 px)"][12, 26] < 0.1 < 1 < features["0 gradient, wide (2 px)"][12, 26]
