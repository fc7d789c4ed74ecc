"""Paint on one image teaches the others."""

import numpy as np
from scenes import as_uint8, error, grain, stripes
from scipy import ndimage

import napari_texseg as ts
from napari_texseg.training.casts import Casts
from napari_texseg.training.optics import Change
from napari_texseg.training.samples import Samples


def cells(features, images):
    places = np.column_stack([images, np.zeros((len(images), 4), int), np.arange(len(images))])
    return Samples(features, 0 * images, np.ones(len(images)), places, 0 * images)


def test_a_cast_is_what_an_image_adds_to_all_its_classes():
    images, classes, means = np.arange(900) % 3, np.arange(900) // 450, np.array([[0.0, 5], [9, -5]])
    added = np.array([[1.0, 0], [-1, 2], [0, -2]])
    samples = cells(means[classes] + added[images], images)
    casts = Casts.of(samples, classes)
    np.testing.assert_allclose(casts.offsets, added, atol=1e-9)
    recast = samples.features + casts.changes(samples) - means[classes]
    np.testing.assert_allclose(np.unique(recast.round(6), axis=0), np.unique(added, axis=0))


def test_an_image_that_only_holds_another_class_has_no_cast():
    images = np.arange(200) % 2
    assert not Casts.of(cells(np.array([[0.0], [7]])[images], images), images).offsets.any()


def test_one_image_for_each_class_still_teaches_them():
    crops = [as_uint8(grain((128, 128), sigma, seed)) for seed, sigma in enumerate((0.4, 1, 3))]
    model = ts.train(crops, [np.full((128, 128), c) for c in (1, 2, 3)])
    for c, sigma in enumerate((0.4, 1, 3), 1):
        assert error(model.predict(as_uint8(grain((128, 128), sigma, 9))), c) < 0.02


def test_a_linear_change_is_recovered():
    before = np.random.default_rng(0).normal(3, 2, (5000, 3))
    matrix = np.array([[0.5, 0, 0], [0.2, -1, 0], [0, 0, 0]])
    change = Change.between(before, before + before @ matrix + 1)
    np.testing.assert_allclose(change(before[:50]), before[:50] @ matrix + 1, atol=0.25)


def test_a_softer_and_noisier_image_is_labelled_like_the_painted_one(model):
    image, truth, _ = stripes(seed=10)
    softer = ndimage.gaussian_filter(image.astype(float), 0.5) + 5 * grain(image.shape, 0, 99)
    assert error(model.predict(softer), truth) < 0.04
