"""The widgets in a real window, with real mouse events."""

import json
import os
import sys
import threading
from pathlib import Path

import napari
import numpy as np
import pytest
import tifffile
from scenes import Recorded, error
from studies import table, texseg, write_images

import napari_texseg as ts
from napari_texseg.gui import Workbench, recovery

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
    monkeypatch.setattr("napari_texseg.gui.widgets.panel.Panel.confirm", lambda *_: True)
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
    for label, x in [(1, 50), (2, 150), (3, 250)]:
        (widget.classes[label - 1][0] if label < 3 else widget.add_class).native.click()
        strokes = viewer.layers[-1]
        driving.settle(widget)
        driving.drag(viewer, corner + np.array([30, x - 20]), corner + np.array([170, x + 20]))
    driving.settle(widget)
    assert widget.state.value.startswith("Final model")
    assert (viewer.layers.selection.active, strokes.mode) == (strokes, "paint")
    result = viewer.layers[-2].data
    assert (
        error((result[0] if huge else result)[corner[0] : corner[0] + 200, corner[1] : corner[1] + 300], truth) < 0.06
    )
    for texture, x in zip(widget.workbench.study.model().classes, (80, 180, 280), strict=True):
        assert shows_colour(viewer, corner + np.array([40, x]), texture.rgb)
    strokes.undo()
    driving.settle(widget)
    assert widget.workbench.study.model().class_ids == (1, 2)


def test_the_whole_job_on_the_sample(viewer, driving, tmp_path):
    image, strokes = viewer.open_sample("napari-texseg", "textures")
    widget = opened(viewer, "Segment")
    driving.settle(widget)
    widget.classes.name_field(1).value = "<b>wall</b>"
    widget.extras["uncertainty"].value = True
    strokes.paint((300, 60), 1)
    widget.outputs.measure()  # before the model is final
    widget.outputs.export(tmp_path / "l.ome.tif")
    driving.settle(widget)
    expected = ts.train(image.data, strokes.data).predict(image.data)
    np.testing.assert_array_equal(ts.open_labels(tmp_path / "l.ome.tif"), expected)
    table = widget.outputs.table
    assert table.table.to_dict("list")["class"] == ["<b>wall</b>", "grass", "gravel"]
    assert (table.rows[0]["image"], table.table.native.verticalScrollBar().maximum()) == ("textures", 0)
    assert "<b>wall</b>: " in widget.report.value
    assert "textures uncertainty" in viewer.layers

    widget.touch_up.native.click()
    driving.settle(widget)
    viewer.layers.selection.active.selected_label = 3
    driving.drag(viewer, (20, 20), (60, 90))
    driving.settle(widget)
    assert table.rows[2]["pixels"] == np.sum(viewer.layers["textures segmentation"].data == 3) > np.sum(expected == 3)

    widget.files.save_model(tmp_path / "m.texseg")
    driving.settle(widget)
    other = viewer.add_image(image.data[::-1], name="other")
    widget.files.load_model(tmp_path / "m.texseg")
    driving.settle(widget)
    assert not (widget.live.value or table.rows)
    loaded = ts.Model.load(tmp_path / "m.texseg")
    np.testing.assert_array_equal(viewer.layers["other segmentation"].data, loaded.predict(other.data))


def typed(field, text):
    field.native.setText(text)
    field.native.setModified(True)
    field.native.editingFinished.emit()


def answering(monkeypatch, *paths):
    answers = iter(map(str, paths))
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: next(answers))
    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(f"qtpy.QtWidgets.QFileDialog.{dialog}", lambda *_: (next(answers), ""))


def test_a_folder_takes_the_gain_can_be_repeated_and_names_what_it_skips(
    viewer, driving, scene, model, tmp_path, monkeypatch
):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "in/notes.txt").touch()
    tifffile.imwrite(tmp_path / "in/a.tif", scene[0] * np.uint16(257))
    model.save(tmp_path / "m.texseg")
    widget = opened(viewer, "Segment")
    answering(monkeypatch, tmp_path / "in", *[tmp_path / "out"] * 2)
    widget.images.add_folder.native.click()
    driving.settle(widget)
    assert "notes.txt" in widget.status.value
    widget.files.load_model(tmp_path / "m.texseg")
    driving.settle(widget)
    assert "intensity scale" in widget.state.value
    typed(widget.image_settings.gain, "257")
    for said in ("Wrote 1 result", "Wrote 0 result(s) to out, and kept 1"):
        widget.outputs.running.native.click()
        driving.settle(widget)
        assert widget.status.value.startswith(said)
        assert (tmp_path / "out/report.html").exists()
    assert error(ts.open_labels(tmp_path / "out/a-labels.ome.tif"), model.predict(scene[0])) < 1e-3


def test_every_image_stays_in_the_model_and_one_is_shown(viewer, driving, scene, tmp_path, monkeypatch):
    widget, images = opened(viewer, "Segment"), []
    for ids, flip in (([1, 2], 1), ([3], -1)):
        images.append(viewer.add_image(scene[0][::flip].copy()))
        driving.settle(widget)
        widget.classes[0][0].native.click()
        viewer.layers[-1].data = np.where(np.isin(scene[2], ids), scene[2], 0)[::flip]
        driving.settle(widget)
    widget.images.earlier.native.click()
    viewer.reset_view()
    driving.settle(widget)
    assert widget.workbench.study.model().class_ids == (1, 2, 3)
    assert [layer.visible for layer in viewer.layers] == [True] * 3 + [False] * 3
    assert shows_colour(viewer, (40, 280), widget.workbench.study.model().classes[2].rgb)
    answering(monkeypatch, tmp_path / "day 1.5")
    widget.files.save.native.click()
    assert len(ts.Study.load(tmp_path / "day 1.5.strokes").lesson.painted) == 2
    typed(widget.image_settings.pixel_size, "0,5")
    widget.outputs.measure()
    driving.settle(widget)
    assert sum(row["area_um2"] for row in widget.outputs.table.rows) == scene[0].size / 4


def test_the_widget_carries_on_from_a_script(viewer, driving, scene):
    viewer.add_image(scene[0][::-1, ::-1])
    image, strokes, bench = viewer.add_image(scene[0], name="b"), viewer.add_labels(scene[2].copy()), Workbench(viewer)
    model = bench.train(bench.add_components(bench.add_features(image)), strokes, class_names={2: "wide"})
    result, count = bench.segment(image, model), len(viewer.layers)
    widget = opened(viewer, "Segment")
    driving.settle(widget)
    assert (widget.workbench.study.model().stages, len(viewer.layers)) == (model.stages, count)
    assert (widget.classes.name_field(2).value, widget.source.current_choice) == ("wide", "b components")
    strokes.paint((100, 20), 4)
    driving.settle(widget)
    assert result.data[100, 20] == 4


def test_unsaved_work_is_offered_after_a_crash(viewer, driving, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "QUIET_SECONDS", 0)
    tifffile.imwrite(tmp_path / "a.tif", scene[0])
    Workbench(viewer).open(tmp_path / "a.tif")
    widget = opened(viewer, "Segment")
    widget.classes[0][0].native.click()
    viewer.layers[-1].data = scene[2].copy()
    driving.settle(widget)
    assert not recovery.left_behind()
    widget.recovery.release()  # as when the process dies
    after = napari.Viewer()
    again = opened(after, "Segment")
    again.files.recover.native.click()
    driving.settle(again)
    np.testing.assert_array_equal(after.layers["a strokes"].data, scene[2])
    again.files.save_study(tmp_path / "a.strokes")
    after.close()
    assert not recovery.left_behind()


def test_closing_widgets_leaves_one_copy_until_the_study_is_saved(viewer, driving, scene, tmp_path):
    viewer.add_image(scene[0])
    viewer.add_labels(scene[2].copy())
    widget, other = opened(viewer, "Segment"), opened(viewer, "Measure")
    driving.settle(widget)
    other.close()
    assert not recovery.left_behind()
    widget.close()
    assert len(recovery.left_behind()) == 1
    widget.workbench.save_strokes(tmp_path / "a.strokes")
    driving.until(lambda: not recovery.left_behind(), 20)


def test_class_menus_and_starting_afresh(viewer, driving, scene):
    viewer.add_image(scene[0], name="a")
    strokes, widget = viewer.add_labels(scene[2].copy()), opened(viewer, "Segment")
    driving.settle(widget)
    widget.complain(ts.InputError("old news"))
    menu = widget.classes.menu(3)
    menu.actions()[3].menu().actions()[1].trigger()
    driving.settle(widget)
    assert (strokes.data.max(), viewer.layers["a segmentation"].data.max(), widget.status.value) == (2, 2, "")
    widget.classes.name_field(1).value = "old"
    widget.files.new.native.click()
    viewer.add_image(scene[0], name="b")
    driving.settle(widget)
    assert ("a segmentation" in viewer.layers, widget.classes.name_field(1).value) == (False, "class 1")


def test_features_reduce_threshold_and_cluster(viewer, driving, scene):
    viewer.add_image(scene[0], name="a")
    viewer.add_labels(np.minimum(scene[2], 2))
    segment, features, reduce = (opened(viewer, name) for name in ("Segment", "Texture features", "Reduce"))
    driving.settle(segment)
    docks = [widget.native.parent() for widget in (segment, features, reduce)]
    assert set(viewer.window._qt_window.tabifiedDockWidgets(docks[0])) == set(docks[1:])
    assert viewer.window._qt_window.height() <= 768
    features.add.native.click()
    driving.settle(features)
    layer = viewer.layers["a features"]
    features.preset.value, features.controls["window"].value = "Xiao et al.", 8
    assert "odd window" in features.status.value
    features.controls["window"].value = 7
    driving.settle(features)
    assert layer.data.shape[0] == 6
    features.preset.value = "Legendre pyramid"
    assert reduce.source.value is layer
    layer.name = "renamed"
    driving.settle(reduce)
    assert reduce.source.value is layer
    layer.name = "a features"
    reduce.reduce.native.click()
    driving.settle(reduce)
    assert not reduce.plot.native.pixmap().isNull()
    reduce.to_labels.native.click()
    driving.settle(reduce)
    reduce.cut.value += 0.2
    driving.settle(reduce)
    result = viewer.layers["a segmentation"]
    assert error(result.data, 1 + (viewer.layers["a components"].data[0] > reduce.cut.value)) < 1e-3
    reduce.n_classes.value = 3
    reduce.cluster.native.click()
    driving.settle(reduce)
    segment.outputs.measure()
    driving.settle(segment)
    assert [row["pixels"] for row in segment.outputs.table.rows] == np.bincount(result.data.ravel())[1:].tolist()
    segment.refine.native.click()
    driving.settle(segment)
    assert (segment.live.value, segment.workbench.study.model().class_ids) == (True, (1, 2, 3))


def test_the_feature_layer_starts_as_the_model(viewer, driving, scene, model):
    viewer.add_image(scene[0], name="a")
    widget = opened(viewer, "Texture features")
    bench, settings = widget.workbench, ts.Settings(levels=2, oriented=False, downsample=2)
    assert (widget.preset.value, widget.controls["levels"].value) == ("As the model", 3)
    bench.edit(lambda study: study.with_settings(settings))
    driving.settle(widget)
    assert (widget.controls["levels"].value, widget.controls["oriented"].value) == (2, False)
    widget.add.native.click()
    driving.settle(widget)
    layer = viewer.layers["a features"]
    np.testing.assert_allclose(bench.array(layer), ts.compute_features(scene[0], settings), atol=1e-4)
    assert widget.preset.value == "As the model"

    bench.edit(lambda study: study.with_model(model))
    driving.settle(widget)
    assert (widget.preset.value, widget.controls["levels"].value) == ("Energies and shapes", 2)
    widget.preset.value = "As the model"
    driving.settle(widget)
    np.testing.assert_allclose(bench.array(layer), ts.compute_features(scene[0]), atol=1e-4)
    widget.controls["levels"].value = 1
    driving.settle(widget)
    assert widget.preset.value == "Energies and shapes"
    assert len(bench.array(layer)) == len(ts.compute_features(scene[0], ts.Settings(levels=1)))


def test_cancelling_or_closing_ends_the_work(viewer, driving, model, scene, tmp_path):
    image = viewer.add_image([Recorded(scene[0], (100_000 >> i,) * 2) for i in range(8)], contrast_limits=(0, 255))
    viewer.scene.camera.zoom = 1
    Workbench(viewer).segment(image, model)
    dock, widget = viewer.window.add_plugin_dock_widget("napari-texseg", "Segment")
    for end in (widget.stop.native.click, lambda: viewer.window.remove_dock_widget(dock)):
        widget.outputs.export(tmp_path / "l.ome.zarr")
        driving.until(lambda: list(tmp_path.iterdir()))
        end()
        driving.until(lambda: not widget.project.busy, 20)
        assert not list(tmp_path.iterdir())


def test_regions_objects_and_clean_up_in_the_measure_widget(viewer, driving, scene, model, tmp_path):
    image = viewer.add_image(scene[0], scale=(0.5, 0.5), translate=(7, 3), units=("um", "um"))
    result, widget = Workbench(viewer).segment(image, model), opened(viewer, "Measure")
    rings = [[[0, 0], [200, 0], [200, 100], [0, 100], [0, 0]], [[10, 10], [30, 10], [30, 30], [10, 30], [10, 10]]]
    (tmp_path / "r.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": rings}))
    widget.regions.load_file(tmp_path / "r.geojson")
    widget.regions.leave_out.native.click()
    viewer.layers["left out"].add_ellipses(np.array([(60, 110), (20, 30)]))
    widget.intensity.value = True
    widget.areas.native.click()
    driving.settle(widget)
    y, x = np.ogrid[-20:21, -30:31]
    assert sum(row["pixels"] for row in widget.table.rows) == 20_000 - 400 - np.sum(9 * y**2 + 4 * x**2 < 3600)
    widget.workbench.edit(lambda study: study.with_regions(0, None))
    driving.settle(widget)
    widget.areas.native.click()
    driving.settle(widget)
    assert widget.table.rows
    result.paint((100, 20), 3)
    driving.settle(widget)
    assert not widget.table.rows
    widget.min_size.value = 400
    widget.objects.native.click()
    driving.settle(widget)
    assert [row["objects"] for row in widget.table.rows] == [1, 1, 2]
    assert sum(row["pixels"] for row in widget.found.rows if row["class"] == 3) == np.sum(result.data == 3)


def test_an_audit_by_the_keyboard(viewer, driving, scene, model, tmp_path):
    from qtpy.QtTest import QTest

    bench = Workbench(viewer)
    image = viewer.add_image(scene[0], name="a", scale=(2, 2))
    result, widget = bench.segment(image, model), opened(viewer, "Measure")
    widget.audit.count.value = 24
    widget.audit.start.native.click()
    driving.settle(widget)

    def press_keys(count):
        for _ in range(count):
            assert not result.visible
            y, x = np.round(np.array(viewer.scene.camera.center[-2:]) / 2).astype(int)
            QTest.keyClicks(viewer.window._qt_viewer.canvas.native, str(scene[1][y, x]))
            driving.pause(0.02)

    press_keys(10)
    widget.audit.pausing.native.click()
    driving.settle(widget)
    assert np.sum(bench.study.audit.audit.answers > 0) == 10
    bench.study.audit.audit.save(tmp_path / "a.audit")
    assert result.visible
    widget.audit.load(tmp_path / "a.audit")
    press_keys(14)
    driving.settle(widget)
    sample = bench.audit(image, 24)
    assert widget.audit.table.rows == sample.estimate(scene[1][tuple(sample.points.T)]).rows
    assert (result.visible, len(viewer.layers), bench.study[0].strokes) == (True, 2, None)


def test_a_study_by_its_buttons_and_keys(viewer, driving, scene, tmp_path, monkeypatch):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    from napari_texseg.gui.widgets.panel import Panel

    monkeypatch.chdir(tmp_path)
    write_images("study", "control/a.tif", "control/b.tif", "treated/a.tif")
    widget, measure = opened(viewer, "Segment"), opened(viewer, "Measure")
    images, rows = widget.images, widget.images.table.rows
    answering(monkeypatch, tmp_path / "study", tmp_path / "study/work", tmp_path / "viewer", "backup/a.tif")
    images.add_folder.native.click()
    driving.settle(widget)
    widget.classes[0][0].native.click()
    viewer.layers.selection.active.data = scene[2].copy()
    images.groups_menu().actions()[0].trigger()
    rows.setData(rows.index(1, 1), "<b>odd</b>")
    typed(widget.image_settings.pixel_size, "0.5")
    widget.image_settings.share.native.click()
    viewer.window._qt_window.activateWindow()
    QTest.qWaitForWindowActive(viewer.window._qt_window)
    QTest.keyClick(measure.areas.native, Qt.Key.Key_PageDown)
    driving.settle(widget)
    assert [layer.name for layer in viewer.layers] == ["b", "b segmentation", "b strokes"]

    measure.regions.draw_region.native.click()
    viewer.layers["regions"].add_rectangles(np.array([[19.5, 19.5], [99.5, 279.5]]))
    driving.settle(widget)
    measure.regions.names.item(0).setText("core")
    widget.classes[2][0].native.click()
    widget.touch_up.native.click()
    driving.settle(widget)
    assert (viewer.layers.selection.active.name, viewer.layers.selection.active.selected_label) == ("b segmentation", 3)
    driving.drag(viewer, (15, 15), (40, 30))
    for button in (widget.files.save, widget.outputs.running):
        button.native.click()
        driving.settle(widget)
    images.earlier.native.click()
    images.later.native.click()
    widget.outputs.areas.native.click()  # after a run, and on another image
    driving.settle(widget)
    assert list(viewer.layers["regions"].text.values) == ["core"]

    Path("study").rename("moved")
    texseg("run moved/work.strokes -o out")
    for name in ("areas.csv", "groups.csv", "objects.csv", "report.html"):
        assert Path("out", name).read_bytes() == Path("viewer", name).read_bytes()
    written = [row for row in table("out/areas.csv") if row["group"] == "<b>odd</b>"]
    assert [float(row["area_um2"]) for row in written] == [row["area_um2"] for row in widget.outputs.table.rows]
    np.testing.assert_array_equal(ts.open_labels("out/b-labels.ome.tif"), viewer.layers["b segmentation"].data)
    assert viewer.layers["b segmentation"].data[30, 30] == 3

    Path("moved/control").rename("backup")
    widget.files.open_study(tmp_path / "moved/work.strokes")
    driving.settle(widget)
    assert "a.tif is missing" in images.problem.value and rows.data(rows.index(1, 2)) == "⚠ not found"
    assert viewer.layers["a segmentation"].data.min() == 1  # the rest opens, with the saved model
    images.relink.native.click()
    driving.settle(widget)
    assert not images.problems and Panel.last_folder == "backup"
    np.testing.assert_array_equal(viewer.layers["a strokes"].data, scene[2])


def test_the_buttons_lead_through_a_study_and_learn_a_view(viewer, driving, scene, tmp_path):
    write_images(tmp_path, "a.tif", "b.tif", "c.tif")
    widget = opened(viewer, "Segment")
    widget.where_next.next.native.click()
    assert "Paint a few strokes" in widget.status.value
    widget.workbench.edit(lambda study: study.with_images(tmp_path).with_strokes(0, scene[2]))
    widget.workbench.show(0)
    widget.extras["unfamiliarity"].value = True
    widget.where_next.next.native.click()
    driving.until(lambda: widget.where_next.account.value.startswith("Visit 1."))
    driving.settle(widget)
    view, earlier = widget.view(), widget.view().member.strokes
    assert view.find("unfamiliarity").layer.visible
    widget.where_next.right.native.click()
    driving.until(lambda: "Fractions moved by" in widget.where_next.account.value)
    strokes = np.asarray(widget.study.image(view.key).strokes.labels)
    assert np.count_nonzero(strokes) > 500 + (np.count_nonzero(earlier.labels) if earlier else 0)
    assert error(strokes[strokes > 0], scene[1][strokes > 0]) < 0.02
