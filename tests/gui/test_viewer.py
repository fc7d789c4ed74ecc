"""The widgets in a real window, with real mouse events."""

import os
import sys
import threading

import napari
import numpy as np
import pytest
import tifffile
from scenes import Recorded, error

import napari_texseg as ts

if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
    pytestmark = pytest.mark.skip(reason="there is no display; run the tests under xvfb-run")


@pytest.fixture
def driving():
    import driving

    return driving


@pytest.fixture
def viewer(monkeypatch, driving):
    uncaught = []
    monkeypatch.setattr(sys, "excepthook", lambda *error: uncaught.append(error))
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield viewer
    viewer.close()
    driving.until(lambda: not [thread for thread in threading.enumerate() if "texseg" in thread.name], 20)
    assert not uncaught


def opened(viewer, name):
    return viewer.window.add_plugin_dock_widget("napari-texseg", name)[1]


def shows_colour(viewer, point, colour):
    camera, picture = viewer.scene.camera, viewer.screenshot(flash=False)
    y, x = ((np.array(point) - camera.center[-2:]) * camera.zoom + np.array(viewer.canvas.size) / 2).astype(int)
    seen = picture[y - 3 : y + 4, x - 3 : x + 4, :3].mean(axis=(0, 1))
    return np.corrcoef(seen, colour)[0, 1] > 0.95


@pytest.mark.parametrize("huge", [False, True])
def test_painting_with_the_mouse_segments_the_view(viewer, driving, scene, huge):
    image, truth, _ = scene
    corner = np.array([50_000, 60_000]) * huge
    if huge:
        viewer.add_image([Recorded(image, (100_000 >> i,) * 2) for i in range(8)], contrast_limits=(0, 255))
    else:
        viewer.add_image(image)
    widget = opened(viewer, "Segment")
    driving.settle(widget)
    viewer.scene.camera.center, viewer.scene.camera.zoom = (0, *(corner + np.array([100, 150]))), 2
    widget.new_strokes.native.click()
    strokes = viewer.layers[-1]
    for label, x in [(1, 50), (2, 150), (3, 250)]:
        strokes.selected_label = label
        driving.settle(widget)
        driving.drag(viewer, corner + np.array([30, x - 20]), corner + np.array([170, x + 20]))
    driving.settle(widget)
    assert widget.state.value.startswith("Final model")
    assert (viewer.layers.selection.active, strokes.mode) == (strokes, "paint")
    result = viewer.layers[-2].data
    assert (
        error((result[0] if huge else result)[corner[0] : corner[0] + 200, corner[1] : corner[1] + 300], truth) < 0.06
    )
    for texture, x in zip(widget.session.model.classes, (80, 180, 280), strict=True):
        assert shows_colour(viewer, corner + np.array([40, x]), texture.rgb)
    strokes.undo()
    driving.settle(widget)
    assert widget.session.model.class_ids == (1, 2)


def test_the_whole_job_on_the_sample(viewer, driving, tmp_path):
    image, strokes = viewer.open_sample("napari-texseg", "textures")
    widget = opened(viewer, "Segment")
    driving.settle(widget)
    widget.classes.name_field(1).value = "<b>wall</b>"
    widget.extras["uncertainty"].value = True
    widget.outputs.measure()
    widget.outputs.export(tmp_path / "l.ome.tif")
    widget.save_strokes(tmp_path / "a.strokes")
    driving.settle(widget)
    np.testing.assert_array_equal(
        ts.open_labels(tmp_path / "l.ome.tif"), ts.train(image.data, strokes.data).predict(image.data)
    )
    assert widget.outputs.table.to_dict("list")["class"] == ["<b>wall</b>", "grass", "gravel"]
    assert "<b>wall</b>: " in widget.report.value
    assert "textures uncertainty" in viewer.layers
    assert viewer.window._qt_window.height() <= 768

    widget.final_model().save(tmp_path / "m.texseg")
    other = viewer.add_image(image.data[::-1], name="other")
    widget.image.value = other
    widget.load_model(tmp_path / "m.texseg")
    driving.settle(widget)
    np.testing.assert_array_equal(viewer.layers["other segmentation"].data, widget.final_model().predict(other.data))
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/a.tif", other.data)
    widget.outputs.export_folder(tmp_path / "in", tmp_path / "out")
    driving.settle(widget)
    assert (tmp_path / "out/a-labels.ome.tif").exists()


def test_several_images_in_one_model(viewer, driving, scene):
    widget = opened(viewer, "Segment")
    for ids in ([1, 2], [3]):
        widget.image.value = viewer.add_image(scene[0].copy())
        widget.new_strokes.native.click()
        viewer.layers[-1].data = np.where(np.isin(scene[2], ids), scene[2], 0)
        widget.keep.native.click()
        driving.settle(widget)
    assert widget.session.model.class_ids == (1, 2, 3)


def test_strokes_that_were_there_first_go_with_the_chosen_image(viewer, driving, model, scene):
    viewer.add_image(scene[0][::-1, ::-1])
    image, _ = viewer.add_image(scene[0], name="b"), viewer.add_labels(scene[2].copy())
    widget = opened(viewer, "Segment")
    widget.image.value = image
    driving.settle(widget)
    np.testing.assert_array_equal(viewer.layers["b segmentation"].data, model.predict(scene[0]))


def test_features_reduce_threshold_and_cluster(viewer, driving, scene):
    viewer.add_image(scene[0], name="a")
    features, reduce = opened(viewer, "Texture features"), opened(viewer, "Reduce")
    reduce.reduce.native.click()
    assert "one channel" in reduce.status.value
    features.preset.value, features.controls["window"].value = "Xiao et al.", 8
    features.add.native.click()
    assert "odd window" in features.status.value
    features.preset.value = "Legendre pyramid"
    features.add.native.click()
    driving.settle(features)
    assert reduce.source.value is viewer.layers["a features"]
    reduce.reduce.native.click()
    driving.settle(reduce)
    assert not reduce.plot.native.pixmap().isNull()
    reduce.to_labels.native.click()
    driving.settle(reduce)
    assert (
        error(viewer.layers["a segmentation"].data, 1 + (viewer.layers["a components"].data[0] > reduce.cut.value))
        < 1e-3
    )
    reduce.n_classes.value = 3
    reduce.cluster.native.click()
    driving.settle(reduce)
    assert viewer.layers["a segmentation"].data.max() == 3


def test_cancelling_or_closing_ends_the_work(viewer, driving, model, scene, tmp_path):
    viewer.add_image([Recorded(scene[0], (100_000 >> i,) * 2) for i in range(8)], contrast_limits=(0, 255))
    dock, widget = viewer.window.add_plugin_dock_widget("napari-texseg", "Segment")
    widget.session.adopt(model)
    for end in (widget.outputs.cancel.native.click, lambda: viewer.window.remove_dock_widget(dock)):
        widget.outputs.export(tmp_path / "l.ome.zarr")
        driving.pause(0.3)
        end()
        driving.until(lambda: not widget.workbench.tasks.busy, 20)
        assert not list(tmp_path.iterdir())
