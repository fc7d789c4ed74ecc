"""Bounds a little above the errors that the defaults make, so that a change for the worse shows."""

import numpy as np
import pytest
from scenes import as_uint8, error, grain
from scipy import ndimage

import napari_texseg as ts

SHAPE = (256, 256)


def blobs(size, seed):
    return 1 + (grain(SHAPE, size, seed + 50) > 0.3)


def painted(truth, margin):
    """Every 48th row and column, where it keeps a margin from the borders."""
    y, x = np.indices(truth.shape)
    inside = sum(ndimage.distance_transform_edt(truth == c) for c in np.unique(truth)) > margin
    return truth * (inside & (((y + 20) % 48 < 3) | ((x + 20) % 48 < 3)))


def close_textures(seed):
    truth = blobs(30, seed)
    return np.choose(truth - 1, [grain(SHAPE, 0.9, seed), grain(SHAPE, 1.15, seed + 9)]), truth, 6


def small_textured_patches(seed):
    truth = blobs(5, seed)
    return np.choose(truth - 1, [grain(SHAPE, 2, seed), grain(SHAPE, 0.4, seed + 9)]), truth, 1


def faint_stain(seed):
    truth = blobs(16, seed)
    noise = 0.3 * grain((*SHAPE, 3), 0, seed + 9)
    return grain(SHAPE, 1, seed)[..., None] + noise + np.multiply.outer(truth, [0.1, 0, -0.1]), truth, 3


@pytest.mark.parametrize(
    ("scene", "allowed"), [(close_textures, 0.035), (small_textured_patches, 0.055), (faint_stain, 0.038)]
)
def test_error_on_synthetic_scenes(scene, allowed):
    errors = []
    for seed in range(3):
        values, truth, margin = scene(seed)
        image = as_uint8(values)
        errors.append(error(ts.train(image, painted(truth, margin)).predict(image), truth))
    assert np.mean(errors) < allowed
