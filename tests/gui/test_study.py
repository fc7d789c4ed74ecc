"""Layers are views of the study: closing one loses nothing, and undo goes through the study."""

import gc
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Shapes
from scenes import error
from studies import boxes, table, texseg, write_images
from viewers import follow, huge_layer, look_at

import napari_texseg as ts
from napari_texseg.gui import Workbench, recovery
from napari_texseg.gui.layers.lazy_display import drawing
from napari_texseg.gui.layers.region_layers import LEFT_OUT_OF_ALL, REGIONS, Purpose

FIXTURES = Path(__file__).parents[1] / "fixtures"
SQUARE = np.array([[20, 20], [20, 100], [100, 100], [100, 20]]) - 0.5


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def painted(bench, scene):
    """As with the Segment widget open, on three files. The first is on screen, and painted."""
    write_images("study", "a.tif", "b.tif", "c.tif")
    bench.project.is_attended = True
    bench.edit(lambda study: study.with_images("study"))
    layers = bench.show(0)
    bench.add_strokes(layers).data[:] = scene[2]
    bench.wait()
    return layers


def shapes_in(viewer):
    return [layer for layer in viewer.layers if isinstance(layer, Shapes)]


def draw(bench, polygon=SQUARE):
    bench.project.views.on_screen.regions.layer_for(Purpose(REGIONS)).add_polygons([polygon])
    bench.wait()


def test_only_the_image_on_screen_is_open(bench, painted):
    layers = bench.show(1)
    bench.wait()
    picture = weakref.ref(bench.project.views.on_screen.source.picture)
    del layers
    bench.show(2)
    bench.wait()
    gc.collect()
    assert [layer.name for layer in bench.viewer.layers] == ["c", "c segmentation", "c strokes"]
    assert picture() is None


def test_the_brush_and_the_extra_layers_go_along_to_the_next_image(bench, painted):
    strokes = bench.add_strokes(painted)
    assert strokes.brush_size == 3
    strokes.selected_label, strokes.brush_size = 2, 7
    bench.segment(painted, bench.study.model(), "uncertainty")
    bench.show(1)
    bench.wait()
    active = bench.viewer.layers.selection.active
    assert (active.name, active.mode, active.selected_label, active.brush_size) == ("b strokes", "paint", 2, 7)
    assert "b uncertainty" in bench.viewer.layers
    bench.viewer.dims.ndisplay = 3
    assert active.mode == "pan_zoom"


@pytest.mark.parametrize("closed", ["a", "a strokes", "a segmentation", "regions"])
def test_closing_a_layer_loses_nothing(bench, painted, scene, closed):
    draw(bench)
    bench.touch_up(painted).paint((50, 50), 3)
    bench.add_strokes(painted).data[0, 0] = 2  # with no event
    bench.viewer.layers.remove(closed)
    bench.save_strokes("work.strokes")
    saved = ts.Study.load("work.strokes")[0]
    assert np.count_nonzero(saved.strokes.labels) == np.count_nonzero(scene[2]) + 1
    assert (saved.touch_ups.ids, [region.name for region in saved.regions]) == ({3}, ["region 1"])


def test_a_second_strokes_layer_is_the_same_one_or_adds_its_paint(bench, painted, scene):
    assert bench.add_strokes(painted) is bench.viewer.layers["a strokes"]
    second = bench.viewer.add_labels(np.pad([[4]], [(0, 199), (0, 299)]))
    bench.project.views.adopt(bench.project.views.on_screen, second, keep_strokes=True)
    assert bench.study[0].strokes.ids == {1, 2, 3, 4}
    assert np.count_nonzero(second.data) == np.count_nonzero(scene[2]) + 1


def test_regions_belong_to_their_image_and_limit_screen_and_export(bench, painted):
    bench.edit(lambda study: study.with_choices(0, pixel_size=0.5))
    draw(bench)
    draw(bench, SQUARE + 90)
    bench.touch_up(painted).paint((150, 20), 3)  # outside
    bench.wait()
    shown = bench.viewer.layers["a segmentation"].data.copy()
    bench.export(painted, None, "a.png")
    np.testing.assert_array_equal(ts.open_labels("a.png"), shown)
    assert np.count_nonzero(shown) == np.count_nonzero(shown[20:100, 20:100]) + 6400 == 12800
    assert {row["region"] for row in bench.measure(painted).rows} == {"region 1", "region 2"}
    assert np.all(shown[tuple(bench.audit(painted, 1000).points.T)] > 0)
    assert sum(row["pixels"] for row in bench.measure(bench.show(1)).rows) == 60_000
    assert not shapes_in(bench.viewer)
    bench.save_strokes("work.strokes")
    later = Workbench(ViewerModel())
    later.load_strokes("work.strokes")
    assert [list(layer.text.values) for layer in shapes_in(later.viewer)] == [["region 1", "region 2"]]


def test_a_data_bar_leaves_this_image_and_the_next(bench, painted):
    bench.project.views.on_screen.regions.layer_for(Purpose(LEFT_OUT_OF_ALL)).add_polygons([SQUARE])
    for place, name in enumerate("ab"):
        bench.show(place)
        bench.wait()
        assert np.count_nonzero(bench.viewer.layers[f"{name} segmentation"].data) == 60_000 - 6400


def test_the_saved_model_is_that_of_the_saved_choices(bench, painted, scene):
    bench.edit(lambda study: study.with_choices(0, pixel_size=0.5))
    bench.wait()
    bench.save_strokes("work.strokes")
    study = ts.Study.load("work.strokes")
    assert study.learnt_model.extractor.spacing[2] == 0.5
    assert study.with_choices(0, pixel_size=2).model().extractor.spacing[2] == 2


@pytest.mark.parametrize("axis", ["t", "z"])
def test_a_region_stays_on_its_plane(bench, model, scene, axis):
    image = bench.viewer.add_image(np.stack([scene[0]] * 4), axis_labels=(axis, "y", "x"))
    bench.segment(image, model)
    bench.edit(lambda study: study.with_regions(0, boxes({axis: 2}, core=(10, 10, 110, 110))))
    (layer,) = shapes_in(bench.viewer)
    layer.add_polygons([np.column_stack([[2] * 4, SQUARE + 100])])  # which reads the first again too
    bench.wait()
    assert np.count_nonzero(bench.viewer.layers[1].data, axis=(1, 2)).tolist() == [0, 0, 16_400, 0]
    assert sum(row["pixels"] for row in bench.measure(image, regions=layer).rows) == 16_400


def test_shapes_from_a_file_with_no_scale_are_refused(bench, model, scene):
    image = bench.viewer.add_image(scene[0], scale=(0.5, 0.5), units=("um", "um"))
    bench.viewer.add_shapes([SQUARE], shape_type="polygon", scale=(0.5, 0.5), units=("um", "um")).save("regions.csv")
    (reopened,) = bench.viewer.open("regions.csv", plugin="napari")
    with pytest.raises(ts.InputError, match="scale"):
        bench.measure(image, model, regions=reopened)
    reopened.scale, reopened.units = image.scale, image.units
    assert sum(row["pixels"] for row in bench.measure(image, model, regions=reopened).rows) == 6400


def test_undo_survives_zooming_and_stepping(bench, scene):
    image, _ = huge_layer(bench, scene[0])
    strokes = bench.add_strokes(image)
    look_at(bench, 50_000, 60_000, 0.02)
    assert strokes.brush_size == 5
    for label, x in ((1, 55_000), (2, 60_000)):
        strokes.paint(strokes.world_to_data((50_000, x)), label)
    look_at(bench, 50_000, 60_000, 4)
    assert strokes.data.max() == 2
    strokes.undo()
    assert (strokes.data.max(), bench.study[0].strokes.ids) == (0, {1})
    bench.project.is_attended = True
    bench.poll()
    bench.viewer.add_image(scene[0])
    bench.poll()
    assert not image.visible
    bench.undo()
    assert (image.visible, bench.study[0].strokes, len(bench.study.images)) == (True, None, 2)


def test_undo_brings_back_a_removed_image_a_class_and_a_pixel_size(bench, painted, scene):
    bench.edit(lambda study: study.with_choices(0, pixel_size=0.5))
    assert list(painted[0].scale) == list(bench.viewer.layers["a strokes"].scale) == [0.5, 0.5]
    bench.undo()
    bench.wait()
    assert (list(painted[0].scale), bench.study[0].choices.pixel_size) == ([1, 1], None)
    bench.merge_classes(3, 0)
    bench.edit(lambda study: study.without_images(0))
    assert not bench.viewer.layers
    bench.undo()
    bench.undo()
    bench.wait()
    np.testing.assert_array_equal(bench.viewer.layers["a strokes"].data, scene[2])
    assert error(bench.viewer.layers["a segmentation"].data, scene[1]) < 0.05


def test_a_refused_merge_changes_nothing(bench, scene):
    image, strokes = bench.viewer.add_image(scene[0]), bench.viewer.add_labels(np.minimum(scene[2], 2))
    bench.segment(image, bench.train(image, strokes))
    before = bench.project.study
    with pytest.raises(ts.InputError, match="two classes"):
        bench.merge_classes(2, 1)
    assert bench.project.study is before
    np.testing.assert_array_equal(strokes.data, np.minimum(scene[2], 2))


def test_the_result_follows_the_gain(bench, model, scene):
    image = bench.viewer.add_image(scene[0])
    result = bench.segment(image, model)
    bench.edit(lambda study: study.with_choices(0, gain=30))
    bench.wait()
    np.testing.assert_array_equal(result.data, model.predict(scene[0], gain=30))
    assert error(result.data, model.predict(scene[0])) > 0.1


@pytest.mark.parametrize("planes", [1, 2300])  # the second is over 128 MB
def test_pixels_that_change_in_place_are_noticed(bench, model, scene, planes):
    image = bench.viewer.add_image(np.repeat(scene[0][None], planes, 0), axis_labels=("t", "y", "x"))
    bench.viewer.dims.set_point(0, 0)
    result = bench.segment(image, model)
    bench.wait()
    node = bench.project.views.results[0].node
    before = node.version
    image.data[0] = scene[0][:, ::-1]
    image.refresh()
    while bench.poll() or bench.project.busy:  # as the viewer's timer does
        time.sleep(0.005)
    with drawing():
        np.testing.assert_array_equal(result.data[0], model.predict(scene[0][:, ::-1]))
    image.refresh()
    bench.wait()
    assert node.version == before + 1


def test_a_file_whose_layer_was_edited_is_no_longer_that_file(bench, model, scene, tmp_path):
    tifffile.imwrite("a.tif", scene[0])
    (image,) = bench.viewer.open(tmp_path / "a.tif", plugin="napari")
    bench.segment(image, model)
    assert bench.study[0].path == tmp_path / "a.tif"
    image.data[:] = image.data[:, ::-1]
    image.refresh()
    (written,) = bench.run("out").written
    np.testing.assert_array_equal(ts.open_labels(written), model.predict(scene[0][:, ::-1]))
    bench.save_strokes("work.strokes")
    assert "was an array" in texseg("run work.strokes -o again", status=1)


def test_a_path_with_dots_or_a_second_opening_is_the_same_image(bench, painted, scene):
    layers = bench.open("study/../study/a.tif")
    bench.wait()
    assert (len(bench.study.images), bench.project.views.on_screen.source.layers) == (3, tuple(layers))
    np.testing.assert_array_equal(bench.add_strokes(layers).data, scene[2])


def test_a_changed_file_that_is_opened_does_not_get_the_old_strokes(bench, painted, scene):
    bench.show(1)
    tifffile.imwrite("study/a.tif", scene[0][:, ::-1])
    assert not bench.add_strokes(bench.open("study/a.tif")).data.any()
    assert len(bench.study.problems()) == 1


def test_typed_axes_reach_the_run_and_keep_the_strokes(bench, scene):
    planes = np.stack([[scene[0]], [scene[0][::-1]]])
    tifffile.imwrite("a.ome.tif", planes, metadata={"axes": "ZCYX"})
    layers = bench.open("a.ome.tif")
    bench.add_strokes(layers).data[0] = scene[2]
    layers[0].axis_labels = ("t", "y", "x")
    bench.save_strokes("work.strokes")
    texseg("run work.strokes -o out")
    assert [row["time"] for row in table("out/areas.csv")] == list("000111")
    bench.open_study("work.strokes")
    view = bench.project.views.on_screen
    assert view.source.grid.axes == "TYX"
    np.testing.assert_array_equal(view.painting.strokes.layer.data, [scene[2], 0 * scene[2]])


def test_touch_ups_on_clusters_are_saved_and_stay_apart(bench, painted):
    bench.touch_up(painted).paint((50, 50), 3)
    result = bench.segment(painted, bench.cluster(painted, 2))
    assert result.data.max() == 2
    bench.touch_up(painted).paint((150, 50), 3 - result.data[150, 50])
    bench.save_strokes("work.strokes")
    texseg("run work.strokes -o out")
    np.testing.assert_array_equal(ts.open_labels("out/a-labels.ome.tif"), result.data)
    assert ts.Study.load("work.strokes")[0].touch_ups.ids == {3}


def test_recovery_is_the_study_and_opens_what_it_can(bench, painted, scene, monkeypatch):
    monkeypatch.setattr(recovery, "QUIET_SECONDS", 0)
    bench.add_strokes(bench.viewer.add_image(scene[0][:99], name="crop")).paint((9, 9), 1)
    keeper = recovery.Recovery.of(bench.project)
    bench.wait()
    bench.wait()
    later = Workbench(ViewerModel())
    with pytest.warns(UserWarning, match="crop was an array"):
        pairs, study = later.load_strokes(keeper.release())
    assert (len(pairs), study.titles) == (1, ["a.tif", "b.tif", "c.tif", "crop"])
    assert later.add_strokes(later.viewer.add_image(scene[0][:99], name="again")).data[9, 9] == 1


def test_the_last_change_before_closing_can_be_recovered(bench, painted):
    recovery.Recovery.of(bench.project)
    bench.edit_class(1, name="late")
    bench.close()
    (copy,) = recovery.left_behind()
    assert ts.Study.load(copy).classes[0].name == "late"


@pytest.mark.parametrize("name", ["format-1/default.strokes", "format-2/default.strokes", "format-2/project.strokes"])
def test_earlier_strokes_open_on_their_array(bench, name):
    stored = np.load((FIXTURES / name).with_name("grey.npz"))["image"]
    image = bench.viewer.add_image(stored, name="plane")
    ((layers, strokes),), _ = bench.load_strokes(FIXTURES / name)
    np.testing.assert_array_equal(strokes.data, np.load((FIXTURES / name).with_name("strokes.npz"))["plane"])
    assert layers == [image]
    assert follow(bench, image, strokes).data.min() > 0
