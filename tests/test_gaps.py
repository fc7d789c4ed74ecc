"""What was never scanned, or is masked, gets no label and changes none beside it."""

import dask.array as da
import numpy as np
import pytest
from scenes import alloy, dabs, error, grain, phases
from studies import boxes

import napari_texseg as ts
from napari_texseg.data.missing import in_long_runs, mirror_into


@pytest.fixture(scope="module")
def wide(scene):
    return np.tile(np.maximum(scene[0], 1), (4, 3)), np.tile(scene[1], (4, 3))


def test_a_straight_gap_is_filled_as_numpy_reflects():
    image = grain((70, 600), 1)
    filled, missing = (
        np.pad(image, [(0, 0), (0, 40)])[None],
        np.pad(image * 0, [(0, 0), (0, 40)], constant_values=1) > 0,
    )
    mirror_into(filled, missing, 25)
    np.testing.assert_array_equal(filled[0], np.pad(np.pad(image, [(0, 0), (0, 25)], "reflect"), [(0, 0), (0, 15)]))


@pytest.mark.parametrize("seed", range(3))
def test_long_runs_are_those_of_a_plain_search(seed):
    marks, expected = grain((30, 40), 2, seed) > 0, np.zeros((30, 40), bool)
    for y, x in np.ndindex(marks.shape):
        for run in (np.s_[y, x : x + 9], np.s_[y : y + 9, x]):
            expected[run] |= marks[run].sum() == 9
    np.testing.assert_array_equal(in_long_runs(marks, 9), expected)


@pytest.mark.parametrize("settings", [None, "unser", ts.Settings(downsample=2)])
def test_zeros_nan_and_masked_pixels_are_the_same_gap_in_any_tiles(scene, wide, settings):
    model, (rows, columns) = ts.train(scene[0], scene[2], settings), np.indices(wide[0].shape)
    seen = (rows % 250 > 3) & ~((rows > 500) & (columns > 640))
    expected = model.predict_proba(np.where(seen, wide[0], np.nan), gain=1)
    noise = np.random.default_rng(0).integers(0, 256, seen.shape, np.uint8)
    for image, mask in ((wide[0] * seen, None), (np.where(seen, wide[0], noise), seen)):
        found = model.predict_proba(da.from_array(image, 300), mask=mask, tile=256)
        np.testing.assert_allclose(found, expected, atol=0.02)
    labels = model.predict(wide[0] * seen)
    np.testing.assert_array_equal(labels > 0, seen)


def test_labels_beside_a_gap_are_those_at_an_images_edge(model, wide):
    image, truth = wide
    kept = np.s_[:, :550]
    holed = np.zeros_like(image)
    holed[kept] = image[kept]
    beside = np.s_[:, 520:550]
    assert (
        error(model.predict(holed)[beside], truth[beside])
        <= error(model.predict(image[kept])[beside], truth[beside]) + 0.01
    )


def test_black_is_data_where_a_class_is_nearly_black():
    truth = phases(0.3)
    model, image = ts.train(alloy((20, 160), truth), dabs(truth)), alloy((20, 160), truth, seed=1)
    assert error(model.predict(image * (truth == 2), gain=1), truth) < 0.03


def test_a_black_speck_keeps_its_label(model, scene):
    image = scene[0].copy()
    image[50:80, 30:60] = 0
    assert model.predict(image).all()


def test_a_region_sees_what_lies_around_it_but_not_what_is_excluded(model, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inside = model.predict(scene[0], mask=boxes(part=(80, 20, 130, 90)))
    np.testing.assert_array_equal(inside[20:90, 80:130], model.predict(scene[0])[20:90, 80:130])
    with_bar = scene[0].copy()
    with_bar[170:] = 255 * (grain((30, 300), 2) > 1)
    plain, barred = (model.predict_proba(one, mask=boxes(exclude=(0, 170, 300, 200))) for one in (scene[0], with_bar))
    np.testing.assert_array_equal(plain, barred)
