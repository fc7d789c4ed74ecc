"""What is unfamiliar shows as such, and is visited first."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from scenes import Recorded
from scipy import ndimage
from studies import table

import napari_texseg as ts
from napari_texseg.samples import textures

SAMPLE = textures()
PATCH = np.s_[30:330, 190:490]


@pytest.fixture(scope="module")
def wall():
    return ts.train(SAMPLE.image, SAMPLE.strokes)


def spoilt(fault):
    image = SAMPLE.image.copy()
    rows, columns = np.indices(image.shape)
    image[PATCH] = {
        "blur": ndimage.gaussian_filter(image, 3),
        "fold": image / 255 * np.roll(image, (70, 200), (0, 1)),
        "new phase": 128 + 50 * np.sin(rows / 2) * np.sin(columns / 2),
    }[fault][PATCH]
    return image


@pytest.mark.parametrize("fault", ["blur", "fold", "new phase"])
def test_a_fault_is_unfamiliar_and_is_suggested_first(wall, fault):
    image = spoilt(fault)
    assert np.mean(wall.predict_unfamiliarity(image)[PATCH] > 0.5) > 0.8
    assert np.mean(wall.predict_unfamiliarity(SAMPLE.image) > 0.5) < 0.1
    first, second = ts.suggest(wall, [SAMPLE.image, SAMPLE.image[::-1], image, SAMPLE.image.T], n=2)
    assert (first.image, first.is_unfamiliar) == (2, True)
    assert (image != SAMPLE.image)[tuple(slice(at - 3, at + 3) for at in first.centre)].any()
    assert second != first


@pytest.mark.parametrize("left_out", [1, 2, 3])
def test_a_texture_of_the_painted_image_that_has_no_stroke_is_unfamiliar(left_out):
    model = ts.train(SAMPLE.image, SAMPLE.strokes * (SAMPLE.strokes != left_out))
    is_unfamiliar = model.predict_unfamiliarity(SAMPLE.image) > 0.5
    assert is_unfamiliar[SAMPLE.truth == left_out].mean() > 0.5
    assert is_unfamiliar[ndimage.distance_transform_edt(SAMPLE.truth != left_out) > 30].mean() < 0.2


def test_the_table_and_the_report_say_what_is_unfamiliar(tmp_path, wall):
    for name, image in (("a", SAMPLE.image), ("b", spoilt("blur")), ("c", SAMPLE.image[::-1])):
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    ts.Study().with_images(tmp_path).with_model(wall).run(out := tmp_path / "out")
    shares = {row["image"]: float(row["unfamiliar"]) for row in table(out / "areas.csv")}
    assert shares["b.tif"] == pytest.approx(np.mean(wall.predict_unfamiliarity(spoilt("blur")) > 0.5), abs=0.01)
    assert shares["b.tif"] > 0.3 > 0.1 > shares["a.tif"]
    front, *captions = (out / "report.html").read_text("utf-8").split("<figcaption>")
    assert f"Much is unfamiliar</b> in b.tif ({shares['b.tif']:.0%})." in front
    assert "b.tif" in captions[0] and f"{shares['b.tif']:.0%} unfamiliar" in captions[0]


def test_no_place_comes_twice_until_there_are_none_left(wall):
    images, seen = [SAMPLE.image, spoilt("blur")], []
    while places := ts.suggest(wall, images, 4, seen):
        seen += places
    assert len({place[:2] for place in seen}) == len(seen) == 2 * 3 * 3


def test_places_are_indices_into_the_labels(wall):
    series = np.stack([SAMPLE.image, SAMPLE.image, spoilt("new phase")], axis=1)
    (place,) = ts.suggest(wall, series, axes="YTX")
    assert place.centre[1] == 2 and PATCH[0].start < place.centre[0] < PATCH[0].stop
    assert ts.suggest(wall, da.from_array(series, 200), axes="YTX") == [place]
    assert ts.suggest(wall, series, seen=[place], axes="YTX") != [place]


def test_masked_places_are_not_suggested(wall):
    mask = np.indices(SAMPLE.image.shape)[1] < 150
    places = ts.suggest(wall, spoilt("fold"), 9, mask=mask)
    assert len(places) == 3 and all(mask[place.centre] for place in places)


def test_an_image_on_another_scale_is_suggested_and_not_refused(wall):
    assert ts.suggest(wall, [SAMPLE.image, SAMPLE.image * np.uint16(257)])[0].image == 1


def test_a_slide_is_sampled(wall):
    slide = Recorded(SAMPLE.image, (100_000, 100_000))
    assert len(ts.suggest(wall, slide, 3)) == 3
    assert slide.pixels_read < 0.01 * slide.size


def test_bad_arguments_are_named(wall):
    for arguments, cause in [
        (([],), "image"),
        ((SAMPLE.image, 0), "n "),
        ((SAMPLE.image, 1, [ts.Place(1, (0, 0))]), "seen"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            ts.suggest(wall, *arguments)
