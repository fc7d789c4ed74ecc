"""A model meets an image that is not the one it was trained on."""

from contextlib import suppress

import dask.array as da
import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import Recorded, as_uint8, error, grain, stripes

import napari_texseg as ts
from napari_texseg.kernels import filters
from napari_texseg.samples import textures

NAMES = np.array(["BF", "DAPI", "GFP"])
SAMPLE = textures()


@pytest.fixture(scope="module")
def markers(scene):
    signal = np.stack([0 * scene[1], scene[1] == 1, scene[1] == 2])
    pixels = np.random.default_rng(0).normal(50 + 100.0 * signal, 10).clip(0).astype(np.uint16)
    return pixels, ts.train(named(pixels, NAMES), scene[2])


@pytest.fixture(scope="module")
def wall():
    return ts.train(ts.as_image(SAMPLE.image, pixel_size=1), SAMPLE.strokes)


def named(pixels, names):
    return ts.as_image(pixels, "CYX", channel_names=names)


def resized(size, how=Image.LANCZOS):
    image, truth = (Image.fromarray(part) for part in (SAMPLE.image, SAMPLE.truth))
    pixels = np.asarray(image.resize((size, size), how))
    return ts.as_image(pixels, pixel_size=512 / size), np.asarray(truth.resize((size, size), Image.NEAREST))


@pytest.mark.parametrize("lazy", [False, True])
def test_channels_are_found_by_name_in_any_order_and_among_others(markers, lazy):
    pixels, model = markers
    others = np.concatenate([pixels[[2, 0]], pixels[:1, ::-1], pixels[[1]]])
    image = named(da.from_array(others, 90) if lazy else others, ["gfp", "BF", "Cy5", " DAPI"])
    np.testing.assert_array_equal(model.predict(image), model.predict(named(pixels, NAMES)))


@pytest.mark.parametrize(
    "names", [["BF", "DAPI", "RFP"], ["BF", "DAPI"], ["BF", "DAPI", "DAPI"], ["GFP", "DAPI", "GFP"]]
)
def test_a_missing_channel_is_refused_by_name(markers, names):
    with pytest.raises(ts.InputError, match=r"named .*GFP, but.*channel_names"):
        markers[1].predict(named(markers[0][: len(names)], names))


@pytest.mark.parametrize("names", [None, ["Channel:0:0", "Channel:0:1", "Channel:0:2"], ["C1", "ch 2", ""]])
def test_channels_with_no_real_names_go_by_position(markers, scene, names):
    assert error(markers[1].predict(named(markers[0], names)), scene[1]) < 0.01


def test_training_images_and_one_channel_models_match_by_name_too(markers, scene):
    pixels, _ = markers
    both = ts.train([named(pixels, NAMES), named(pixels[::-1], NAMES[::-1])], [scene[2]] * 2)
    assert error(both.predict(named(pixels[[1, 2, 0]], NAMES[[1, 2, 0]])), scene[1]) < 0.01
    one = ts.train(named(pixels[1:2], ["DAPI"]), np.minimum(scene[2], 2))
    assert error(one.predict(named(pixels, NAMES)), np.minimum(scene[1], 2)) < 0.01


def test_grey_stored_as_colour_is_grey_in_both_directions(model, scene):
    rgb = np.dstack([scene[0]] * 3)
    np.testing.assert_array_equal(model.predict(rgb), model.predict(scene[0]))
    np.testing.assert_array_equal(ts.train(rgb, scene[2]).predict(scene[0]), model.predict(scene[0]))
    rgb[-4:, :60] = 255, 0, 0  # a scale bar
    assert error(model.predict(rgb), scene[1]) < 0.03


@pytest.mark.parametrize("width", [1.0, 1.3, 2.7])
def test_sharp_resampling_gives_what_wider_pixels_record(width):
    def recorded(centres, width):
        return np.sinc(0.3 / 2.7 * width) * np.sin(2 * np.pi * 0.3 / 2.7 * centres)

    centres = (np.arange(10, 30) + 0.3) * width
    sources, weights = filters.sharp_taps(centres, 200, width)
    found = (recorded(np.arange(200) + 0.5, 1)[sources] * weights).sum(axis=1)
    np.testing.assert_allclose(found, recorded(centres, width), atol=0.02)


@pytest.mark.parametrize("size", [430, 497, 527, 640, 1024])
def test_another_pixel_size_keeps_the_finest_texture(wall, size):
    image, truth = resized(size)
    labels = wall.predict(image)
    assert error(labels, truth) < 0.05
    lazy = ts.as_image(da.from_array(image.arrays[0], 100), pixel_size=image.pixel_size)
    assert error(wall.predict(lazy, tile=256), labels) < 1e-4


def test_pixels_too_coarse_for_the_textures_are_refused_with_a_remedy_that_works(wall):
    image, truth = resized(256, Image.BOX)
    with pytest.raises(ts.InputError, match="downsample=2"):
        wall.predict(image)
    coarser = ts.train(ts.as_image(SAMPLE.image, pixel_size=1), SAMPLE.strokes, ts.Settings(downsample=2))
    assert error(coarser.predict(image), truth) < 0.06


def test_a_model_that_needs_no_fine_texture_takes_coarser_pixels(scene):
    image = as_uint8(0.2 * grain(scene[1].shape, 3) + scene[1] - 2)
    model = ts.train(ts.as_image(image, pixel_size=1), scene[2])
    assert error(model.predict(ts.as_image(image[1::3, 1::3], pixel_size=3)), scene[1][1::3, 1::3]) < 0.03


def test_the_order_of_training_images_does_not_decide_the_pixel_size(scene):
    images = [scene[0], ts.as_image(scene[0], pixel_size=0.5), ts.as_image(scene[0], pixel_size=0.45)]
    spacings = {ts.train(images[::step], [scene[2]] * 3).extractor.spacing for step in (1, -1)}
    assert spacings == {(None, 0.5, 0.5)}


@pytest.mark.parametrize("where", ["training", "prediction"])
def test_hot_pixels_spoil_only_themselves(scene, where):
    clean = scene[0] * np.uint16(2) + 100
    hot = np.where(np.random.default_rng(0).random(clean.shape) < 1e-3, 65535, clean).astype(np.uint16)
    first, second = (hot, clean) if where == "training" else (clean, hot)
    assert error(ts.train(first, scene[2]).predict(second), scene[1]) < 0.03


def test_bright_dirt_does_not_set_the_grey_levels(scene):
    image = scene[0].astype(np.uint16)
    image[90:110, 70:130] = 30_000 + 3000 * grain((20, 60), 1)
    model = ts.train(image, scene[2])
    assert model.extractor.intensity.levels.high < 256
    assert error(model.predict(scene[0].astype(np.uint16)), scene[1]) < 0.03


def test_rare_bright_objects_that_are_painted_keep_their_texture():
    truth = np.ones((600, 600), np.uint8)
    truth[100:124, 100:124], truth[400:424, 400:424] = 2, 3
    image = np.choose(
        truth - 1, [grain(truth.shape, 1), 100 + 2 * grain(truth.shape, 0), 100 + 20 * grain(truth.shape, 0)]
    )
    strokes = np.where(truth > 1, truth, np.indices(truth.shape)[0] % 250 == 20)
    assert min(ts.measure(ts.train(image, strokes).predict(image), truth).iou.values()) > 0.8


def test_padding_far_below_the_data_is_no_data(scene):
    image, truth, strokes = (np.pad(part, 150) for part in (scene[0] * np.uint16(8) + 30_000, *scene[1:]))
    model = ts.train(image, strokes)
    assert model.extractor.intensity.levels.low > 30_000
    assert error(model.predict(image)[truth > 0], truth[truth > 0]) < 0.03
    assert not model.predict(image)[truth == 0].any()


@pytest.mark.parametrize(("trained", "found"), [(1, 257), (257, 1)])
@pytest.mark.parametrize("amid", ["nothing", "ordinary fields"])
def test_a_field_on_another_scale_is_refused_whatever_is_asked_for_first(scene, trained, found, amid):
    model = ts.train(scene[0] * np.uint16(trained), scene[2])
    mosaic = np.tile(scene[0] * np.uint16(trained * (amid != "nothing")), (20, 14))
    mosaic[2000:3000, 1800:3000] = np.tile(scene[0] * np.uint16(found), (5, 4))
    labels = model.predict(da.from_array(mosaic, 512), tile=512)
    with suppress(ts.InputError):  # the frame's sample may hit the field, or miss it
        labels[:9, :9].compute()
    with pytest.raises(ts.InputError, match="intensity scale"):
        labels[2400:2409, 2400:2409].compute()


def test_a_bright_speck_and_an_empty_frame_are_ordinary():
    cells = np.all(np.indices((300, 300)) % 60 < 25, axis=0)
    image = np.random.default_rng(0).poisson(100 + 900 * cells).astype(np.uint16)
    model = ts.train(image, (1 + cells) * (np.indices(cells.shape)[0] % 60 == 12))
    empty = np.random.default_rng(1).poisson(100, cells.shape).astype(np.uint16)
    speck = image.copy()
    speck[30:55, 30:55] = 40_000 + 10 * image[30:55, 30:55]
    for gain in (None, "auto"):
        assert (model.predict(empty, gain=gain) == 1).all()
    assert error(model.predict(speck), 1 + cells) < 0.03


def test_a_model_accepts_its_own_slide_however_dark_the_rest(scene, tmp_path):
    slide = np.random.default_rng(0).integers(0, 3, (4000, 4000), np.uint8)
    slide[:3000, :3000] = np.tile(scene[0], (15, 10))
    strokes = ts.SparseLabels(slide.shape)
    strokes[200:400, 300:600] = scene[2]
    ts.train(slide, strokes).save(tmp_path / "m")
    assert ts.Model.load(tmp_path / "m").predict(da.from_array(slide), tile=512)[-50:, -50:].compute().all()


def fading(image, offset):
    return np.stack([(offset + gain * image).astype(np.uint16) for gain in (8.0, 6.0, 4.0, 2.0)])


@pytest.mark.parametrize("offset", [0, 500])
def test_a_bleaching_series_is_followed(scene, offset):
    model, (other, truth, _) = ts.train(fading(scene[0], offset)[0], scene[2]), stripes(seed=10)
    assert max(error(frame, truth) for frame in model.predict(fading(other, offset), axes="TYX")) < 0.03


def test_a_series_that_fades_away_is_refused_until_the_gain_is_auto(model, scene):
    series = np.stack([scene[0] * gain for gain in (1.0, 0.5, 0.05)])
    with pytest.raises(ts.InputError, match=r"time point 2.*auto"):
        model.predict(series, axes="TYX")
    assert max(error(frame, scene[1]) for frame in model.predict(series, axes="TYX", gain="auto")) < 0.03


def test_a_huge_dim_image_is_stretched_as_a_small_one_is(model, scene):
    source = Recorded(scene[0] // 3, (20_000, 30_000))
    assert error(model.predict(source)[:200, :280], scene[1][:, :280]) < 0.04
    assert model.stretches(source)[0, 0, 0].factor == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize("levels", [(112, 124, 136), (20, 60, 240)])
@pytest.mark.parametrize("kept", [(0,), (1,), (2,), (0, 1), (1, 2)])
def test_an_image_that_only_lacks_a_phase_is_taken_as_it_is(scene, levels, kept):
    def image(truth, seed):
        return np.take(levels, truth - 1) + 2 * grain(truth.shape, 0, seed)

    truth = 1 + np.take(kept, np.indices((200, 200))[0] * len(kept) // 200)
    assert error(ts.train(image(scene[1], 0), scene[2]).predict(image(truth, 1)), truth) < 0.06


def test_a_model_follows_the_bleaching_of_its_own_series(scene):
    series = fading(scene[0], 100)
    model = ts.train(series, np.stack([scene[2], *[0 * scene[2]] * 3]), axes="TYX")
    labels = model.predict(series, axes="TYX")
    assert max(error(frame, scene[1]) for frame in labels) < 0.03
    assert error(model.predict(da.from_array(series, 64), axes="TYX", tile=128), labels) < 1e-4


def test_a_model_that_relies_on_brightness_follows_a_gain_only_where_it_can_see_one(scene):
    image = 100 + 12 * scene[1] + 2 * grain(scene[1].shape, 0)
    model = ts.train(image, scene[2])
    assert error(model.predict(0.8 * image), scene[1]) < 0.02
    one_class = 0.8 * image[:, :90]
    assert not model.stretches(one_class)
    assert np.mean(model.predict_unfamiliarity(one_class) > 0.5) > 0.95


def test_a_tile_of_a_huge_image_reads_little_else_but_the_frames_sample(model, scene):
    source = Recorded(scene[0], (100_000, 100_000))
    model.predict(source, tile=512)[:9, :9].compute()
    assert source.pixels_read < 2e6 + 20 * 256**2


@pytest.mark.parametrize("size", [0.5, np.float32(0.5), (0.5, 0.5), [2, 0.5, 0.5], {"y": 0.5, "x": np.float32(0.5)}])
def test_ways_to_give_a_pixel_size(tmp_path, model, scene, size):
    ts.segment(model, ts.as_image(scene[0], pixel_size=size), tmp_path / "a.ome.tif")
    assert 'PhysicalSizeX="0.5"' in tifffile.TiffFile(tmp_path / "a.ome.tif").ome_metadata


def test_arguments_of_the_wrong_type_are_named(model, scene, tmp_path):
    for call, cause in [
        (lambda: ts.as_image(scene[0], pixel_size="large"), "pixel_size"),
        (lambda: ts.as_image(scene[0], pixel_size=(1, 2, 3, 4)), "pixel_size"),
        (lambda: ts.as_image(scene[0], axes=(0, 1)), "axes"),
        (lambda: ts.as_image(scene[0], channel_names=["a", "b"]), "2 channel name"),
        (lambda: ts.train(scene[0], scene[2], class_names=["a", "b", "c"]), "class_names"),
        (lambda: ts.measure(scene[1], class_names={"1": "a"}), "class id"),
        (lambda: model.predict(scene[0], gain="high"), "gain"),
        (lambda: ts.open_image(scene[0]), "path"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            call()
    ts.train(scene[0], scene[2], class_names={np.uint8(1): 5}).save(tmp_path / "m")
    assert ts.Model.load(tmp_path / "m").classes[0].name == "5"
