import pickle

import dask.array as da
import numpy as np
import pytest
from scenes import Recorded, as_uint8, error, grain, stripes
from scipy import ndimage

import napari_texseg as ts


def test_a_model_works_on_another_image_and_pickles(model):
    image, truth, _ = stripes(seed=10)
    assert error(pickle.loads(pickle.dumps(model)).predict(image), truth) < 0.03


@pytest.mark.parametrize(("gain", "shading"), [(0.7, 0), (1.4, 0), (1, 0.3)])
def test_another_gain_or_uneven_light_changes_little(model, scene, gain, shading):
    light = gain * np.linspace(1 - shading, 1 + shading, 200)[:, None]
    assert error(model.predict(scene[0] * light), scene[1]) < 0.05


def test_the_result_does_not_depend_on_what_else_the_image_holds(model, scene):
    dark, bright = (np.hstack([scene[0], scene[0], np.full_like(scene[0], level)]) for level in (0, 255))
    np.testing.assert_array_equal(model.predict(dark)[:, :300], model.predict(bright)[:, :300])


def test_missing_pixels_get_0_and_do_not_spread(model, scene):
    image = scene[0].astype(np.float32)
    image[:20], image[100, 50], image[120:124, 250:254] = np.nan, np.inf, -np.inf
    labels, missing = model.predict(image), ~np.isfinite(image)
    np.testing.assert_array_equal(labels == 0, missing)
    assert error(labels[~missing], scene[1][~missing]) < 0.04
    assert np.isfinite(model.predict_proba(image)).all()


@pytest.mark.parametrize(("dtype", "factor"), [(np.uint16, 257), (np.uint16, 16), (np.float32, 1 / 255)])
def test_another_intensity_scale_is_refused_or_right(model, scene, dtype, factor):
    image = (scene[0] * float(factor)).astype(dtype)
    for source in (image, da.from_array(image, 100)):
        with pytest.raises(ts.InputError, match=r"intensity scale.*gain"):
            np.asarray(model.predict(source))
    assert error(model.predict(image, gain=factor), model.predict(scene[0])) < 1e-3


def test_12_bits_after_16_are_refused(scene):
    model = ts.train(scene[0] * np.uint16(257), scene[2])
    with pytest.raises(ts.InputError, match="intensity scale"):
        model.predict(scene[0] * np.uint16(16))


@pytest.mark.parametrize("level", [0, 255])
def test_blank_and_saturated_images_are_ordinary(model, level):
    assert len(np.unique(model.predict(np.full((50, 60), level, np.uint8)))) == 1


def test_unfamiliar_texture_is_uncertain(model, scene):
    strange = as_uint8(2 * np.sign(np.sin(np.indices((200, 200)).sum(axis=0) / 2)))
    assert model.predict_uncertainty(strange).mean() > 0.8
    assert model.predict_uncertainty(scene[0]).mean() < 0.25


@pytest.mark.parametrize("zoom", [2, 2.7])
def test_another_pixel_size_is_resampled(scene, zoom):
    model = ts.train(ts.as_image(scene[0], pixel_size={"Y": 1, "X": 1}), scene[2])
    finer = ndimage.zoom(scene[0].astype(float), zoom, order=3, grid_mode=True, mode="reflect")
    labels = model.predict(ts.as_image(finer, pixel_size={"Y": 1 / zoom, "X": 1 / zoom}))
    assert error(labels, ndimage.zoom(scene[1], zoom, order=0)) < 0.04
    with pytest.raises(ts.InputError, match="pixel size"):
        model.predict(ts.as_image(finer, pixel_size={"Y": 50, "X": 50}))


def test_a_coarse_model_reads_the_matching_level_and_labels_the_full_grid(scene):
    full = Recorded(scene[0].repeat(4, 0).repeat(4, 1))
    strokes, truth = (part.repeat(4, 0).repeat(4, 1) for part in scene[:0:-1])
    model = ts.train([[full, scene[0]]], [strokes], ts.Settings(downsample=4))
    assert error(model.predict([full, scene[0]]), truth) < 0.03
    assert full.pixels_read == 0


def test_wrong_input_names_the_cause(model, scene):
    for image, cause in [
        (np.dstack([scene[0], scene[0][::-1], scene[0]]), "1 channel.*has 3"),
        (np.zeros((2, 2, 9, 9)), "axes"),
        (np.zeros(9), "axes"),
        (np.zeros((0, 9)), "empty"),
        (np.zeros((9, 9), complex), "real numbers"),
        ("slide.tif", "open_image"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            model.predict(image)


def test_textures_that_differ_only_along_z_need_3d_moments():
    shape = (48, 64, 128)
    truth = np.broadcast_to(1 + (np.arange(128) >= 64), shape).astype(np.uint8)
    volume = as_uint8(np.where(truth == 1, grain(shape, (0, 1, 1)), grain(shape, (2, 1, 1), 1)))
    strokes = np.zeros_like(truth)
    strokes[[12, 36], 8:56, 28:32], strokes[[12, 36], 8:56, 96:100] = 1, 2
    errors = {}
    for z in (1.5, 5):
        image = ts.as_image(volume, pixel_size={"Z": z, "Y": 1, "X": 1})
        errors[z] = error(ts.train(image, strokes).predict(image), truth)
    assert errors[1.5] < 0.03
    assert errors[5] > 0.25  # planes this far apart go one by one
