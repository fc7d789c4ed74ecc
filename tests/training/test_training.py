import dask
import numpy as np
import pytest
from scenes import GRAINS, Recorded, as_uint8, error, grain, stripes

import napari_texseg as ts
from napari_texseg.features import CombinedFeatures
from napari_texseg.io.formats.archive import fingerprint
from napari_texseg.training.folds import assign_folds


def test_strokes_segment_the_image_and_keep_their_ids(scene):
    image, truth, strokes = scene
    ids = np.array([0, 2, 300, 70_000])
    assert error(ts.train(image, ids[strokes]).predict(image), ids[truth]) < 0.03


def test_the_same_input_gives_the_same_model_on_any_number_of_threads(scene):
    with dask.config.set(num_workers=1):
        alone = ts.train(scene[0], scene[2])
    with dask.config.set(num_workers=3):
        assert fingerprint(ts.train(scene[0], scene[2])) == fingerprint(alone)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a * np.uint16(257),
        lambda a: np.round(a * (4095 / 255)).astype(">u2"),
        lambda a: a / 255,
        lambda a: (a / 255).astype(np.float16),
        lambda a: (a.astype(int) - 128).astype(np.int8),
        lambda a: a * 1e-12,
        lambda a: a + 1e12,
        lambda a: a + np.int64(2**40),
        lambda a: np.asfortranarray(a[::-1])[::-1],
        lambda a: np.dstack([a] * 3),
        lambda a: np.dstack([a, a, a, np.full_like(a, 255)]),
    ],
)
def test_how_a_picture_is_stored_changes_little(model, scene, convert):
    image = convert(scene[0])
    assert error(ts.train(image, scene[2]).predict(image), model.predict(scene[0])) < 0.004


def test_a_binary_image(scene):
    assert error(ts.train(scene[0] > 128, scene[2]).predict(scene[0] > 128), scene[1]) < 0.05


@pytest.mark.parametrize("channels", [2, 3, 48])
def test_the_one_channel_with_texture_is_found(scene, channels):
    image = np.stack([as_uint8(grain((200, 300), 1, seed)) for seed in range(20, 20 + channels)])
    image[-1] = as_uint8(np.where(scene[1] == 1, grain((200, 300), 0.4), grain((200, 300), 2)))
    model = ts.train(image, np.minimum(scene[2], 2), axes="CYX")
    assert error(model.predict(image, axes="CYX"), np.minimum(scene[1], 2)) < 0.06


def test_each_class_from_its_own_fully_labelled_image(scene):
    images = [as_uint8(grain((150, 130 + c), GRAINS[c], 30 + c)) for c in range(3)]
    model = ts.train(images, [np.full(image.shape, c + 1) for c, image in enumerate(images)])
    assert error(model.predict(scene[0]), scene[1]) < 0.04


def test_32_classes():
    truth = (1 + np.arange(32).reshape(4, 8)).repeat(64, 0).repeat(64, 1)
    textures = np.choose((truth - 1) % 4, [grain(truth.shape, sigma) for sigma in GRAINS])
    image = textures + 3 * ((truth - 1) // 4)
    y, x = np.indices(truth.shape) % 64
    assert error(ts.train(image, truth * ((abs(y - x) < 3) & (abs(x - 32) < 24))).predict(image), truth) < 0.12


@pytest.mark.parametrize(("shading", "least"), [(0, 0.8), (2.5, 0.5)])  # shading rules out brightness alone
def test_thin_lines_are_kept(shading, least):
    y, x = np.indices((256, 256))
    truth = 1 + ((x + np.round(6 * np.sin(y / 20)).astype(int)) % 23 < 2)
    image = as_uint8(0.4 * grain(truth.shape, 0.7) + 2 * (truth - 1.5) + shading * np.sin(y / 14))
    strokes = np.where((y % 64 < 30) & (x < 128) & (truth == 2), 2, 0)
    strokes[(y % 64 == 40) & (x < 128) & (truth == 1)] = 1
    assert ts.measure(ts.train(image, strokes).predict(image), truth).iou[2] > least


@pytest.mark.parametrize("textured", [False, True])
def test_small_unpainted_objects_survive_smoothing(textured):
    truth = np.ones((256, 256), np.uint8)
    truth[20:110, 20:110] = 2
    truth[140:][np.all(np.indices((116, 256)) % 38 < 12, axis=0)] = 2
    strokes = np.zeros_like(truth)
    strokes[40:90:20, 30:100], strokes[40:90:20, 140:240] = 2, 1
    image = as_uint8(0.3 * grain(truth.shape, 0.7) + 2 * (truth - 1.5))
    image = as_uint8(np.where(truth == 2, 1, 0.1) * grain(truth.shape, 0.5)) if textured else image
    assert np.mean(ts.train(image, strokes).predict(image)[140:][truth[140:] == 2] == 2) > 0.6


def test_a_class_of_one_pixel_and_two_classes_on_one_texture(scene):
    image, truth, strokes = scene
    strokes = np.where(strokes == 3, 0, strokes)
    strokes[100, 250], strokes[20:180:40, 10:30] = 3, 4
    model = ts.train(image, strokes)
    labels = model.predict(image)
    assert np.mean(labels[truth == 2] == 2) > 0.9
    assert labels[100, 250] == 3
    assert np.isnan(model.report.accuracy[2])
    assert "too few strokes" in model.describe()
    assert "as class 4" in model.describe() or "as class 1" in model.describe()


def test_a_tiny_image_trains():
    image, strokes = np.array([[0, 0, 9], [0, 0, 9], [0, 9, 9]]), np.array([[1, 0, 0], [0, 0, 0], [0, 0, 2]])
    assert ts.train(image, strokes).predict(image)[[0, 2], [0, 2]].tolist() == [1, 2]


def test_training_on_a_huge_image_reads_only_around_the_strokes(scene):
    source, strokes = Recorded(scene[0], (100_000, 100_000)), ts.SparseLabels((100_000, 100_000))
    strokes[60_000:60_200, 90_000:90_300] = scene[2]
    assert error(ts.train(source, strokes).predict(scene[0]), scene[1]) < 0.03
    assert source.pixels_read < 1e7


def test_pinned_choices_hold(scene):
    model = ts.train(scene[0], scene[2], ts.Settings(levels=1, oriented=False, stride=2, smoothing=3, components=4))
    assert model.extractor.features == CombinedFeatures(1, False, 2)
    assert (model.refinement.smoothing, model.stages[0].projection.matrix.shape[1]) == (3, 4)


@pytest.mark.parametrize("settings", ["xiao", "unser", ts.Settings(reduction="klt"), ts.Settings(reduction="mklt")])
def test_the_papers_settings_segment(settings):
    image, truth, strokes = stripes((200, 400), 2)
    assert error(ts.train(image, strokes, settings).predict(image), truth) < 0.12


def test_training_on_components(scene):
    components = ts.reduce_features(ts.compute_features(scene[0]), n_components=3)
    model = ts.train(scene[0], scene[2], features=components)
    assert (
        np.linalg.matrix_rank(np.hstack([model.stages[0].projection.matrix, components.projection.matrix]), 1e-8) == 3
    )
    assert error(model.predict(scene[0]), scene[1]) < 0.06


def test_the_report_points_at_the_feature_that_matters():
    truth = 1 + (np.indices((200, 200))[1] >= 100)
    model = ts.train(grain(truth.shape, 0.4) + truth, truth)
    assert "mean" in model.feature_names[model.report.importance.argmax()]
    assert model.report.accuracy.min() > 0.9


def test_a_stroke_is_held_out_whole():
    rows = np.repeat([10, 30, 50, 70], 20)
    places = np.column_stack([np.zeros((80, 4), int), rows, np.tile(np.arange(20), 4)])
    folds = assign_folds(places, np.zeros(80, int), np.ones(80), cell=4).reshape(4, 20)
    assert sorted(map(set, folds.tolist()), key=min) == [{0}, {1}, {2}, {3}]


def test_bad_training_input_names_the_cause(scene):
    image, _, strokes = scene
    for images, labels, cause in [
        (image, 0 * strokes, "no strokes"),
        (image, strokes == 1, "Only one class"),
        (image, strokes[:-1], "shape"),
        (image, strokes / 2, "whole numbers"),
        (image, -strokes.astype(int), "whole numbers"),
        (image, np.arange(image.size).reshape(image.shape), "past the limit"),
        (np.full_like(image, 7), strokes, "constant"),
        (np.where(strokes == 2, np.nan, image) * np.where(abs(np.arange(300) - 150) < 30, np.nan, 1), strokes, "NaN"),
        ([image], [strokes, strokes], "same length"),
        ([image, np.dstack([image, image[::-1], image])], [strokes, strokes], "channel"),
        ([image, image * np.uint16(257)], [strokes, strokes], "intensity scales"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            ts.train(images, labels)


@pytest.mark.parametrize(("noise", "allowed"), [(2, 0.01), (10, 0.05), (25, 0.1)])
def test_phases_that_differ_only_in_brightness(scene, noise, allowed):
    _, truth, strokes = scene
    image = 100 + 12 * truth + noise * grain(truth.shape, 0)
    model = ts.train(image, strokes)
    assert error(model.predict(image), truth) < allowed
    assert "relies on" in model.describe()


def test_many_classes_that_are_grey_levels():
    truth = (1 + np.random.default_rng(0).permutation(64).reshape(8, 8) % 32).repeat(32, 0).repeat(32, 1)
    y, x = np.indices(truth.shape) % 32
    image = truth + 0.1 * grain(truth.shape, 0)
    assert error(ts.train(image, truth * ((abs(y - 16) < 2) & (abs(x - 16) < 10))).predict(image), truth) < 0.01


def test_one_row_of_pixels():
    row = np.r_[grain(600, 0.4), grain(600, 3)][None]
    strokes = np.zeros(row.shape, int)
    strokes[0, 50:450], strokes[0, 750:1150] = 1, 2
    assert error(ts.train(row, strokes).predict(row), 1 + (np.arange(1200) >= 600)) < 0.05


def test_the_report_does_not_flatter_classes_that_are_one_texture(scene):
    assert ts.train(grain(scene[0].shape, 1), scene[2]).report.accuracy.mean() < 0.65
