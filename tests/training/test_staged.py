"""The default model, in the job as people do it."""

import numpy as np
import pytest
from scenes import as_uint8, error, grain, stripes
from scipy import ndimage
from scipy.stats import mannwhitneyu

import napari_texseg as ts
from napari_texseg.training import Training

SHAPE = (320, 320)


def blobs(size=24, seed=0):
    return 1 + (grain(SHAPE, size, seed + 50) > 0.2)


def timid_strokes(truth, margin):
    y, x = np.indices(truth.shape)
    inside = sum(ndimage.distance_transform_edt(truth == c) for c in np.unique(truth)) > margin
    return truth * (inside & (((y + 20) % 40 < 4) | ((x + 20) % 80 < 4)))


def hard_scene(seed):
    """Textures so alike that about a tenth of the pixels go wrong."""
    truth = blobs(12, seed)
    image = as_uint8(np.choose(truth - 1, [grain(SHAPE, 1.2, seed), grain(SHAPE, 1.5, seed + 9)]))
    return image, truth, timid_strokes(truth, 6)


@pytest.mark.parametrize("seed", range(2))
def test_corrections_stick_and_break_little(seed):
    image, truth, strokes = hard_scene(seed)
    before = ts.train(image, strokes).predict(image)
    fresh = ndimage.binary_erosion(before != truth, iterations=2) & (np.indices(SHAPE)[0] % 16 < 4)
    after = ts.train(image, np.where(fresh, truth, strokes)).predict(image)
    assert fresh.sum() > 200
    assert np.mean(after[fresh] == truth[fresh]) > 0.95
    assert np.mean((before == truth) & (after != truth)) < error(before, truth) / 2
    assert error(after, truth) < error(before, truth)


def test_a_stroke_against_all_evidence_is_obeyed_where_it_lies(scene):
    image, truth, strokes = scene
    strokes = strokes.copy()
    strokes[98:102, 70:85] = 2
    labels = ts.train(image, strokes).predict(image)
    assert np.all(labels[98:102, 70:85] == 2)
    assert np.mean(labels[truth == 1] == 1) > 0.9


def test_a_stroke_that_agrees_leaves_the_map_in_place(scene):
    image, _, strokes = scene
    more = strokes.copy()
    more[98:102, 20:50] = 1
    assert error(ts.train(image, more).predict(image), ts.train(image, strokes).predict(image)) < 0.003


@pytest.mark.parametrize("ground", [-3, 0, 3])
def test_outlines_fit_though_strokes_keep_far_inside(ground):
    truth = blobs(30)
    image = as_uint8(np.where(truth == 2, grain(SHAPE, 1), ground + 0.05 * grain(SHAPE, 0, 1)))
    found, true = ts.train(image, timid_strokes(truth, 22)).predict(image) == 2, truth == 2
    length = np.pi / 4 * (np.diff(true, axis=0).sum() + np.diff(true, axis=1).sum())
    assert np.sum(found != true) / length < 1.5
    assert found.sum() == pytest.approx(true.sum(), rel=0.03)


def test_the_inside_of_a_ring_is_told_from_the_outside_that_looks_the_same():
    y, x = np.indices(SHAPE) % 64 - 32
    truth = np.select([np.hypot(y, x) < 13, np.hypot(y, x) < 19], [3, 2], 1)
    image = as_uint8(2.0 * (truth == 2) + 0.7 * grain(SHAPE, 0.7))
    strokes = truth * ((abs(y) < 2) | (y < -29)) * (np.indices(SHAPE)[1] < 128)
    assert min(ts.measure(ts.train(image, strokes).predict(image), truth).iou.values()) > 0.85


def test_a_turned_image_gives_the_turned_result_where_direction_is_not_needed():
    truth = blobs()[:, :256]
    image = as_uint8(np.choose(truth - 1, [grain(truth.shape, (0.5, 2)), grain(truth.shape, 2, 1)]))
    model = ts.train(image, timid_strokes(truth, 8))
    assert (
        error(np.rot90(model.predict(np.rot90(image)), -1), model.predict(image)) < 0.002
    )  # rows are averaged before columns


def test_direction_counts_where_nothing_else_differs(scene):
    image, truth, strokes = scene  # two of its textures are each other's transpose
    assert error(ts.train(image, strokes).predict(image), truth) < 0.02
    assert error(ts.train(image, strokes, ts.Settings(oriented=False)).predict(image), truth) > 0.1


@pytest.mark.parametrize("seed", range(2))
def test_probabilities_are_calibrated_and_uncertainty_ranks_errors(seed):
    image, truth, strokes = hard_scene(seed)
    model = ts.train(image, strokes)
    wrong, doubt = model.predict(image) != truth, model.predict_uncertainty(image)
    assert model.predict_proba(image).max(axis=0).mean() == pytest.approx(1 - wrong.mean(), abs=0.08)
    pairs = doubt[wrong][::7], doubt[~wrong][::7]
    assert mannwhitneyu(*pairs).statistic / pairs[0].size / pairs[1].size > 0.8


def test_a_draft_is_the_final_map(scene):
    training = Training([ts.as_image(scene[0])], [scene[2]], ts.Settings())
    np.testing.assert_array_equal(training.draft(None).predict_proba(scene[0]), training.run().predict_proba(scene[0]))


def test_a_draft_of_very_many_windows_takes_in_the_newest_paint():
    image, truth, strokes = stripes((256, 256))
    frames, painted = np.stack([image] * 40), np.stack([strokes] * 40)
    training = Training([ts.as_image(frames, "TYX")], [painted], ts.Settings())
    training.draft(None)
    for time in (3, 17, 31):
        frames[time], painted[time, 126:130, 20:60] = stripes((256, 256), seed=time)[0], 2
        changed = Training([ts.as_image(frames, "TYX")], [painted], ts.Settings(), cache=training.cache)
        assert np.mean(changed.draft(None).predict(frames[time])[126:130, 20:60] == 2) > 0.95
    assert truth[128, 40] == 1


def test_the_report_is_not_worded_as_the_maps_accuracy(model):
    assert "not the map's accuracy" in model.describe()
