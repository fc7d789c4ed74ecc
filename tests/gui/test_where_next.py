"""The viewer leads through a study."""

import time

import numpy as np
import pytest
import tifffile
from scenes import as_uint8, grain, stripes
from viewers import look_at, on_screen

import napari_texseg as ts
from napari_texseg.study import touring


@pytest.fixture
def study(bench, scene, tmp_path):
    """Twelve images, of which the first is painted. Only the eighth has a fourth texture, on its right."""
    for number in range(12):
        image = np.tile(stripes(seed=10 * number)[0], (1, 1 + bool(number)))
        if number == 7:
            image[:, 400:] = as_uint8(grain((200, 200), 7))
        tifffile.imwrite(tmp_path / f"{number:02}.tif", image)
    bench.project.is_attended = True
    bench.edit(lambda study: study.with_images(tmp_path).with_strokes(0, scene[2]))
    bench.show(0)
    bench.wait()


def look_over(bench):
    guide, deadline = bench.project.guide, time.monotonic() + 60
    while len(guide.tour.impressions) < len(bench.project.study.images):
        assert time.monotonic() < deadline
        bench.poll()
        time.sleep(0.002)


@pytest.mark.parametrize("looked_over", [False, True])
def test_the_unfamiliar_place_comes_on_screen_first(bench, study, looked_over, monkeypatch):
    if looked_over:
        monkeypatch.setattr(touring, "_SHORTLIST", 2)
        monkeypatch.setattr(touring, "_PANEL", 2)
        look_over(bench)
    visit = bench.where_next()
    assert (visit.place.image, visit.place.is_unfamiliar, visit.moved) == (7, True, None)
    assert bench.project.views.current == bench.study[7].key
    np.testing.assert_allclose(bench.viewer.scene.camera.center[-2:], visit.place.centre)
    assert visit.place.centre[1] > 400
    shares = [bench.project.guide.tour.impressions[image.key].unfamiliar for image in bench.study.images]
    assert np.argmax(shares) == 7


def test_the_numbers_move_as_far_as_the_paint_changes_them(bench, study):
    def fractions():
        model = bench.study.model()
        return np.array([np.bincount(np.ravel(model.predict(one.open())), minlength=5) for one in bench.study.images])

    first, before = bench.where_next(), fractions()
    assert bench.where_next().moved == 0
    bench.add_strokes(bench.show(7)).data[40:160, 480:490] = 4
    bench.wait()
    third, after = bench.where_next(), fractions()
    moved = 100 * np.mean(np.abs(after - before).max(axis=1) / before.sum(axis=1))
    assert moved > 2 and third.moved == pytest.approx(moved, abs=0.7)
    assert third.place[:2] != first.place[:2]


def test_a_lost_image_is_passed_over(bench, study, tmp_path):
    (tmp_path / "07.tif").unlink()
    assert bench.where_next().place.image != 7


def test_with_no_strokes_there_is_no_place(bench, scene):
    bench.viewer.add_image(scene[0])
    with pytest.raises(ts.InputError, match="strokes"):
        bench.where_next()


def test_a_confirmed_view_becomes_strokes_that_say_what_it_showed(bench, study):
    layers = bench.show(3)
    bench.add_strokes(layers).data[90:93, 140:160] = 2
    bench.touch_up(layers).data[60:140, 40:70] = 3
    look_at(bench, 100, 120, zoom=min(bench.viewer.canvas.size) / 120)
    bench.wait()
    view, before = bench.project.views.on_screen, bench.study
    shown, in_view = on_screen(view.find().layer), view.source.grid.visible(bench.viewer)
    bench.confirm_view()
    strokes = np.asarray(bench.study[3].strokes.labels)
    assert strokes[90:93, 140:160].tolist() == [[2] * 20] * 3
    assert np.count_nonzero(strokes) == np.count_nonzero(strokes[in_view]) > 400
    np.testing.assert_array_equal(strokes[strokes > 0], shown[strokes > 0])
    assert 3 in strokes[60:140, 40:70]
    bench.undo()
    assert bench.study[3].strokes is before[3].strokes


def test_more_than_one_look_takes_in_cannot_be_confirmed(bench, scene):
    strokes = np.pad(scene[2], [(0, 800), (0, 600)])
    image = bench.viewer.add_image(np.tile(scene[0], (5, 3)))
    bench.project.is_attended = True
    bench.add_strokes(image).data[:] = strokes
    bench.wait()
    look_at(bench, 500, 450, zoom=0.2)
    with pytest.raises(ts.InputError, match="Zoom in"):
        bench.confirm_view()
