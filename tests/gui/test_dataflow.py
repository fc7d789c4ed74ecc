"""What is on screen is what is measured, exported and saved."""

from copy import deepcopy
from dataclasses import replace
from threading import Event

import dask.array as da
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from napari.components import ViewerModel
from PIL import Image
from scenes import error, matched_error, stripes
from viewers import follow, huge_layer, look_at, on_screen

import napari_texseg as ts
from napari_texseg.cli import main
from napari_texseg.gui import Workbench
from napari_texseg.gui.layers import colours, geometry, painting
from napari_texseg.gui.layers.lazy_display import drawing
from napari_texseg.io.formats.archive import fingerprint
from napari_texseg.training import Training


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check_one_truth(bench, image, layer):
    bench.wait()
    shown = np.squeeze(on_screen(layer))
    bench.export(image, None, "out.ome.tif", overwrite=True)
    for other in (ts.open_labels("out.ome.tif"), bench.array(layer), layer.data):
        np.testing.assert_array_equal(np.squeeze(other), shown)
    assert all(row["pixels"] == np.sum(shown == row["class"]) for row in bench.measure(image).rows)
    assert sum(row["pixels"] for row in bench.measure(image).rows) == np.count_nonzero(shown)
    assert not bench.outdated(layer)
    return shown


def noisy_channels(truth):
    markers = np.stack([0 * truth, truth == 1, truth == 2])
    return np.random.default_rng(0).normal(50 + 100.0 * markers, 10).clip(0).astype(np.uint16)


def test_a_change_flows_to_every_layer_in_place(bench, scene):
    image, strokes = bench.viewer.add_image(scene[0].copy()), bench.viewer.add_labels(scene[2].copy())
    features = bench.add_features(image, "unser")
    components = bench.add_components(features, n_components=2)
    colour, result, layers = (
        bench.add_false_colour(components),
        follow(bench, components, strokes),
        list(bench.viewer.layers),
    )
    bench.wait()
    image.data[:] = scene[0][::-1]
    image.refresh()
    bench.change(features, ts.PyramidFeatures(levels=2))
    bench.change(components, method="klt", n_components=4)
    assert all(map(bench.outdated, (features, components, colour, result)))
    bench.viewer.dims.set_point(0, 1)
    bench.wait()
    expected = ts.reduce_features(ts.compute_features(image.data, ts.PyramidFeatures(levels=2)), "klt", n_components=4)
    np.testing.assert_allclose(on_screen_band(components, 1), expected[1], atol=1e-3)
    assert any("overlap" in name for name in bench.array(components).dask.layers)
    assert bench.array(colour).shape == colour.data.shape
    np.testing.assert_array_equal(result.data, ts.train(image.data, scene[2], features=expected).predict(image.data))
    assert list(bench.viewer.layers) == layers


def on_screen_band(layer, band):
    with drawing():
        return layer.data[band]


def test_looking_around_computes_nothing_again(bench, scene):
    image = bench.viewer.add_image(np.stack([scene[0]] * 3), rgb=False)
    strokes = bench.viewer.add_labels(np.stack([scene[2], *[0 * scene[2]] * 2]))
    follow(bench, image, strokes)
    bench.wait()
    version = bench.project.flow.final.version
    bench.viewer.dims.set_point(0, 2)
    image.translate, image.blending = (0, 5, 5), "additive"
    bench.wait()
    assert (bench.project.flow.final.version, bench.project.flow.draft.version) == (version, 0)
    assert list(strokes.translate) == [0, 5, 5]


def test_asking_for_the_final_model_during_a_draft_gives_that_of_the_newest_strokes(bench, scene, monkeypatch):
    started, go_on, draft = Event(), Event(), Training.draft
    monkeypatch.setattr(
        Training, "draft", lambda *given, **named: started.set() or (go_on.wait() and draft(*given, **named))
    )
    image, strokes = bench.viewer.add_image(scene[0]), bench.viewer.add_labels(scene[2].copy())
    result = follow(bench, image, strokes)
    strokes.paint((100, 20), 4)
    while not started.is_set():
        bench.poll()
    bench.project.flow.hurry()
    bench.poll()
    go_on.set()
    bench.wait()
    np.testing.assert_array_equal(result.data, ts.train(scene[0], strokes.data).predict(scene[0]))
    assert bench.project.flow.trained.report


@pytest.mark.parametrize("lazy", [False, True])
def test_touch_ups_count_outlast_training_and_are_saved(bench, scene, model, lazy):
    tifffile.imwrite("a.tif", scene[0])
    (image,) = bench.open("a.tif") if lazy else [bench.viewer.add_image(scene[0])]
    strokes = bench.viewer.add_labels(scene[2].copy())
    result = follow(bench, image, strokes)
    for point, label in [((20, 20), 3), ((60, 20), 0), ((100, 20), 9), ((140, 20), 2)]:
        result.paint(point, label)
    result.undo()
    assert check_one_truth(bench, image, result)[20:141:40, 20].tolist() == [3, 0, 9, 1]
    strokes.paint((190, 150), 2)
    assert check_one_truth(bench, image, result)[20:141:40, 20].tolist() == [3, 0, 9, 1]
    assert bench.measure(image, model).rows[-1]["class"] == 9
    bench.save_strokes("a.strokes")
    other = Workbench(ViewerModel())
    other.viewer.add_image(scene[0], name="renamed") if not lazy else None
    (pair,), _ = other.load_strokes("a.strokes")
    np.testing.assert_array_equal(other.segment(pair[0], other.train(*pair)).data, result.data)


def test_a_huge_result_is_touched_up_on_a_layer_above_it(bench, scene, model):
    image, _ = huge_layer(bench, scene[0])
    result = bench.segment(image, model)
    layer = bench.touch_up(image)
    layer.paint(layer.world_to_data((50_000, 60_020)), 3)
    bench.wait()
    with drawing():
        assert result.data[0][50_000, 60_020] == result.data[2][12_500, 15_005] == 3
    assert bench.array(result)[50_000, 60_020] == 3
    look_at(bench, 10_000, 10_000)
    bench.viewer.layers.remove(layer)
    assert bench.array(result)[50_000, 60_020] == 3
    for too_much in (lambda: result.save("a.tif"), lambda: deepcopy(result.as_layer_data_tuple()[0])):
        with pytest.raises(MemoryError, match="Export"):
            too_much()


@pytest.mark.parametrize("edge", [2100, 4200])
def test_naparis_own_save_writes_the_true_values(bench, scene, model, edge):
    tifffile.imwrite("a.tif", pixels := np.tile(scene[0], (21, 14))[:edge, :edge])
    (image,) = bench.open("a.tif")
    bench.segment(image, model).save("labels.tif")
    np.testing.assert_array_equal(tifffile.imread("labels.tif"), model.predict(pixels))
    bench.segment(image, model, "uncertainty").save("doubt.tif")
    np.testing.assert_allclose(tifffile.imread("doubt.tif"), model.predict_uncertainty(pixels), atol=1e-6)
    strokes = bench.add_strokes(image)
    look_at(bench, edge - 50, edge - 50, 4)
    strokes.paint(strokes.world_to_data((edge - 50, edge - 50)), 2)
    strokes.save("strokes.tif")
    assert tifffile.imread("strokes.tif")[edge - 50, edge - 50] == 2


@pytest.mark.parametrize("axes", ["ZCYX", "YXC", "CYX", "TCYX"])
@pytest.mark.parametrize("lazy", [False, True])
def test_named_axes_work_as_they_are(bench, scene, axes, lazy):
    planes = noisy_channels(scene[1])
    pixels = {"YXC": np.moveaxis(planes, 0, 2), "CYX": planes}.get(axes, np.stack([planes] * 2))
    image = bench.viewer.add_image(da.from_array(pixels) if lazy else pixels, rgb=False, axis_labels=list(axes.lower()))
    bench.viewer.dims.order = sorted(range(len(axes)), key=lambda n: axes[n] in "YX")
    geometry.look_at(bench.viewer, image)
    strokes = bench.add_strokes(image)
    strokes.data[...] = np.expand_dims(scene[2], -1) if axes == "YXC" else scene[2]
    result = bench.segment(image, bench.train(image, strokes))
    assert bench.study.model().extractor.channels == 3
    for channel in range(3):
        bench.viewer.dims.set_point(axes.index("C"), channel)
        bench.wait()
        assert (
            result.get_value(
                [{"Y": 9, "X": 250, "C": channel}.get(a, bench.viewer.dims.point[0]) for a in axes], world=True
            )
            == 3
        )
    assert error(np.squeeze(bench.array(result)), scene[1]) < 0.01
    assert bench.array(features := bench.add_features(image)).shape == features.data.shape


def test_channels_are_chosen_and_found_again_by_the_command_line(bench, scene):
    tifffile.imwrite("a.ome.tif", noisy_channels(scene[1]), metadata={"axes": "CYX"})
    layers = bench.open("a.ome.tif")
    bench.viewer.layers.reverse()
    assert bench.channels(layers[1]) == layers
    bench.use_channels(layers, [1, 2])
    bench.edit(lambda study: study.with_choices(0, pixel_size=0.5))
    strokes = bench.add_strokes(layers)
    strokes.data[:] = scene[2]
    model = bench.train(bench.add_components(bench.add_features(layers), n_components=5), strokes)
    assert (model.extractor.channels, model.extractor.spacing[2]) == (2, 0.5)
    assert error(model.predict(ts.open_image("a.ome.tif")), scene[1]) < 0.01
    bench.save_strokes("a.strokes")
    assert CliRunner().invoke(main, ["train", "-l", "a.strokes", "-o", "m"]).exit_code == 0
    np.testing.assert_allclose(ts.Model.load("m").stages[0].projection.matrix, model.stages[0].projection.matrix)
    other = Workbench(ViewerModel())
    other.load_strokes("a.strokes")
    other.wait()
    assert {layer.name for layer in other.viewer.layers} == {layer.name for layer in bench.viewer.layers}
    assert fingerprint(replace(other.study, learnt=None).model().stages[0]) == fingerprint(model.stages[0])


def test_work_returns_to_its_own_scene_and_image(bench, scene):
    with tifffile.TiffWriter("a.ome.tif") as writer:
        for name, pixels in {"first": scene[0], "second": scene[0][::-1]}.items():
            writer.write(pixels, metadata={"Name": name})
    same_name = [bench.viewer.add_image(pixels, name="array") for pixels in (scene[0][:, ::-1], 255 - scene[0])]
    for label, image in enumerate([*bench.open("a.ome.tif", "second"), *same_name], 1):
        bench.add_strokes(image).paint((9, 9), label)
    bench.save_strokes("a.strokes")
    other = Workbench(ViewerModel())
    other.open("a.ome.tif")
    for layer in reversed(same_name):
        other.viewer.add_image(layer.data, name="array")
    pairs, _ = other.load_strokes("a.strokes")
    for (image,), strokes in pairs:
        np.testing.assert_array_equal(
            image.data, [scene[0][::-1], scene[0][:, ::-1], 255 - scene[0]][strokes.data[9, 9] - 1]
        )


def test_a_side_view_of_a_large_stack_is_painted(bench, scene, monkeypatch):
    monkeypatch.setattr(painting, "_DENSE_PIXELS", 1000)
    image = bench.viewer.add_image(np.stack([scene[0]] * 40))
    strokes = bench.add_strokes(image)
    strokes.brush_size = 10
    bench.viewer.dims.order, bench.viewer.dims.point = (1, 0, 2), (0, 77, 0)
    look_at(bench, 20, 150)
    strokes.paint(strokes.world_to_data((20, 77, 150)), 2)
    bench.viewer.dims.order, bench.viewer.dims.point = (0, 1, 2), (23, 0, 0)
    look_at(bench, 100, 150)
    assert np.argwhere(strokes.data)[:, 1].tolist() == [77] * np.count_nonzero(strokes.data) != []


def test_classes_are_hidden_ignored_merged_and_deleted(bench, scene):
    image, strokes = bench.viewer.add_image(scene[0]), bench.viewer.add_labels(scene[2].copy())
    strokes.paint((100, 20), 4)
    result = follow(bench, image, strokes)
    result.show_selected_label = True
    bench.edit_class(1, name="ground", ignored=True)
    bench.edit_class(2, hidden=True, colour="#102030")
    bench.merge_classes(4, 0)
    bench.wait()
    assert (colours.of_layer(result, [1, 2, 3]).keys(), result.show_selected_label) == ({1, 3}, True)
    assert [(row["class"], round(row["fraction"], 1)) for row in bench.measure(image).rows] == [(2, 0.5), (3, 0.5)]
    bench.export(image, None, "a.png")
    assert [row["class"] for row in ts.measure(ts.open_labels("a.png")).rows] == [2, 3]
    assert Image.open("a.png").getpalette()[6:9] == [16, 32, 48]
    result.paint((100, 250), 3)
    bench.merge_classes(3, 2)
    bench.wait()
    np.testing.assert_array_equal(result.data, ts.train(scene[0], np.minimum(strokes.data, 2)).predict(scene[0]))


def test_the_background_of_a_volume_is_clear_in_3d(bench, scene, model):
    result = bench.segment(bench.viewer.add_image(np.stack([scene[0][:, :250]] * 5)), model)
    bench.viewer.dims.ndisplay = 3
    bench.wait()
    assert len(colours.of_layer(result, [1, 2, 3])) == 2
    bench.edit_class(3, ignored=True)
    bench.wait()
    assert colours.of_layer(result, [1, 2, 3]).keys() == {1, 2}
    bench.viewer.dims.ndisplay = 2
    bench.wait()
    assert len(colours.of_layer(result, [1, 2, 3])) == 3


def test_clusters_are_named_merged_and_refined(bench, scene):
    image = bench.viewer.add_image(scene[0])
    follow(bench, image, bench.viewer.add_labels(np.minimum(scene[2], 2))).paint((9, 9), 2)
    result = bench.segment(image, clusters := bench.cluster(image, 3))
    np.testing.assert_array_equal(check_one_truth(bench, image, result), clusters.predict(scene[0]))
    kept, absorbed = result.data[100, 150], result.data[100, 250]
    bench.edit_class(kept, name="coarse")
    bench.merge_classes(absorbed, kept)
    merged, truth = check_one_truth(bench, image, result), np.minimum(scene[1], 2)
    assert matched_error(merged, truth) < 0.03
    bench.study.model().save("m")
    np.testing.assert_array_equal(ts.Model.load("m").predict(scene[0]), merged)
    strokes = bench.refine(image)
    strokes.paint((100, 20), kept)
    refined = check_one_truth(bench, image, result)
    assert refined[100, 20] == kept
    assert error(refined, merged) < 0.05
    assert {row["name"] for row in bench.measure(image).rows} >= {"coarse"}


def test_a_second_workbench_shares_all_strokes_and_layers(bench, scene, model):
    image, _ = huge_layer(bench, scene[0])
    strokes, result = bench.add_strokes(image), bench.segment(image, model)
    for label, x in enumerate((20_050, 70_150), 1):
        look_at(bench, 5000, x)
        strokes.paint(strokes.world_to_data((5000, x)), label)
    second = Workbench(bench.viewer)
    assert second.segment(image, second.train(image, strokes)) is result


def test_a_new_study_starts_with_no_classes(bench, scene):
    bench.train(*bench.viewer.open_sample("napari-texseg", "textures"))
    bench.open_study()
    model = bench.train(bench.viewer.add_image(scene[0]), bench.viewer.add_labels(scene[2]))
    assert [c.name for c in model.classes] == ["class 1", "class 2", "class 3"]


def test_naparis_own_reader_keeps_its_files_and_loses_no_calibration(bench, scene, model, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", scene[0], imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    (image,) = bench.viewer.open(path, plugin=None)
    assert image.source.reader_plugin == "napari"
    rows = bench.measure(image, model).rows
    assert (sum(row["area_um2"] for row in rows), rows[0]["image"]) == (scene[0].size / 4, "a.tif")
    tifffile.imwrite(tmp_path / "other.tif", scene[0])
    assert len(bench.viewer.open(tmp_path, plugin="napari-texseg")) == 2


def test_channels_get_the_colours_of_their_dyes(bench, scene):
    names = {"Name": ["Brightfield", "DAPI", "FITC"]}
    tifffile.imwrite("a.ome.tif", noisy_channels(scene[1]), metadata={"axes": "CYX", "Channel": names})
    assert [layer.colormap.name for layer in bench.open("a.ome.tif")] == ["gray", "blue", "green"]


def test_default_components_show_thin_structures_and_segment_them(bench):
    pixels, truth, _ = stripes((256, 256), 1)
    truth = 1 + (np.indices(truth.shape).sum(axis=0) % 90 < 12)
    image = bench.viewer.add_image(np.where(truth == 2, 110 + pixels // 16, pixels).astype(np.uint8))
    components = bench.add_components(bench.add_features(image))
    first = np.column_stack([*components.data[:3].reshape(3, -1), np.ones(truth.size)])
    assert np.corrcoef(first @ np.linalg.lstsq(first, truth.ravel())[0], truth.ravel())[0, 1] > 0.5  # a blur gives 0
    strokes = bench.viewer.add_labels(truth * (np.indices(truth.shape)[0] % 100 < 3))
    on_image, on_components = (
        error(bench.train(one, strokes).predict(image.data), truth) for one in (image, components)
    )
    assert on_components < on_image + 0.01
