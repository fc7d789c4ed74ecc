import dask.array as da
import numpy as np
import pytest
import zarr
from scenes import Recorded, error, grain, stripes

import napari_texseg as ts

SETTINGS = [
    ts.Settings(),
    ts.Settings(levels=2, stride=4, smoothing=7, borders=2, relaxation=2),
    ts.Settings(levels=4, stride=4),
    ts.Settings(levels=2, stride=1, smoothing=2),
    ts.Settings(levels=2, downsample=1.7),
    ts.PRESETS["unser"],
]


@pytest.fixture(scope="module", params=range(len(SETTINGS)))
def any_model(request, scene):
    return ts.train(scene[0], scene[2], SETTINGS[request.param])


@pytest.mark.parametrize("seed", range(4))
def test_tiles_and_chunks_change_nothing(any_model, seed):
    random = np.random.default_rng(seed)
    image = stripes(tuple(random.integers(300, 800, 2).tolist()), seed=seed)[0].astype(np.float32)
    image[random.random(image.shape) < 0.002 * seed] = np.nan
    lazy = da.from_array(image, tuple(random.integers(20, 300, 2).tolist()))
    tile = int(random.integers(90, 260))
    whole = any_model.predict_proba(image, tile=4096)
    np.testing.assert_allclose(any_model.predict_proba(image, tile=tile), whole, atol=1e-6)
    np.testing.assert_allclose(any_model.predict_proba(lazy, tile=tile).compute(), whole, atol=1e-6)
    np.testing.assert_array_equal(any_model.predict(lazy, tile=tile).compute(), any_model.predict(image))


@pytest.mark.parametrize("seed", range(3))
def test_tiles_change_nothing_in_any_stage(seed):
    truth = 1 + (grain((500, 700), 9, seed) > 0)
    image = np.dstack([grain(truth.shape, 0.7, seed + c) + c * 1.5 * truth for c in range(3)])
    strokes = np.where(np.indices(truth.shape)[0] % 50 < 3, truth, 0)
    strokes[220:224, 100:160] = 3 - truth[220:224, 100:160]
    model = ts.train(image, strokes)
    assert [stage.kind for stage in model.stages] == ["features", "context", "corrections", "outlines", "outlines"]
    whole = model.predict_proba(image, tile=1024)
    np.testing.assert_allclose(model.predict_proba(image, tile=97 + 50 * seed), whole, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (3, 3), (17, 5)])
def test_images_smaller_than_the_window(any_model, scene, shape):
    image = scene[0][: shape[0], : shape[1]]
    labels = any_model.predict(image)
    assert labels.shape == shape
    assert set(np.unique(labels)) <= {1, 2, 3}
    np.testing.assert_array_equal(any_model.predict(da.from_array(image, 2)).compute(), labels)


def test_labels_are_the_likeliest_class(model, scene):
    probabilities = model.predict_proba(scene[0])
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-4)
    assert error(model.predict(scene[0]), 1 + probabilities.argmax(axis=0)) < 1e-4


def test_lazy_results_read_nothing_until_asked_and_then_only_nearby(model, scene):
    source = Recorded(scene[0], (40_000, 40_000))
    lazy = da.from_array(source, 2048, name=False, meta=np.empty((0, 0), np.uint8))
    labels, _, features = model.predict(lazy), model.predict_proba(source), ts.compute_features(lazy).data
    assert source.pixels_read == 0
    assert any("overlap" in name for name in labels.dask.layers)
    assert features.shape[1:] == labels.shape == source.shape
    np.testing.assert_array_equal(labels[:100, :300].compute(), model.predict(np.tile(scene[0], (3, 3)))[:100, :300])
    assert 0 < source.pixels_read <= 4 * 2048**2


def test_zarr_gives_lazy_output(model, scene):
    labels = model.predict(zarr.array(scene[0], chunks=(64, 64)))
    assert isinstance(labels, da.Array)
    np.testing.assert_array_equal(labels, model.predict(scene[0]))


@pytest.mark.parametrize("axes", ["TZYX", "YTXZ", "PYXT"])
def test_frames_are_independent_in_any_order_of_axes(model, scene, axes):
    frames = np.stack([np.roll(scene[0], 50 * i, axis=1) for i in range(6)])
    expected = np.stack([model.predict(frame) for frame in frames]).reshape(2, 3, 200, 300)
    order = [axes.replace("P", "Z").index(axis) for axis in "TZYX"]
    image = np.moveaxis(frames.reshape(2, 3, 200, 300), range(4), order)
    for source in (image, da.from_array(image, 90)):
        np.testing.assert_array_equal(model.predict(source, axes=axes), np.moveaxis(expected, range(4), order))


def test_3d_tiles_change_nothing():
    volume = np.random.default_rng(0).random((150, 40, 150)) * np.linspace(1, 2, 150)
    strokes = np.zeros(volume.shape, np.uint8)
    strokes[20:22, 10:30, 10:20], strokes[20:22, 10:30, 130:140] = 1, 2
    model = ts.train(volume, strokes, ts.Settings(volumetric=True, smoothing=2))
    whole = model.predict_proba(volume, tile=1024)
    np.testing.assert_allclose(model.predict_proba(volume, tile=100), whole, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(da.from_array(volume, 33), tile=64), whole, atol=1e-6)


def test_tiles_outside_a_mask_are_not_read(model, scene):
    source, mask = Recorded(scene[0], (4096, 4096)), np.zeros((4096, 4096), bool)
    mask[50:150, 20:280] = True
    job = model.job(source, ["labels"], mask, gain=1)
    (outside,) = job((slice(0, 1),) * 3 + (slice(2048, 2560),) * 2)
    assert (outside.any(), source.pixels_read) == (False, 0)
    (inside,) = job((slice(0, 1),) * 3 + (slice(0, 512),) * 2)
    assert source.pixels_read >= 512**2
    np.testing.assert_array_equal(inside[0, 0, 0] > 0, mask[:512, :512])
