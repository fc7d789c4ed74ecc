"""The workbench on a ViewerModel, with no Qt."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from scenes import Recorded, error
from viewers import follow, huge_layer, look_at

import napari_texseg as ts
from napari_texseg.gui import Workbench
from napari_texseg.gui.layers.lazy_display import drawing


@pytest.fixture
def layers(bench, scene):
    placement = {"scale": (0.5, 0.5), "translate": (7, -3), "units": "um", "axis_labels": ("y", "x")}
    return bench.viewer.add_image(scene[0], name="image", **placement), bench.viewer.add_labels(
        scene[2].copy(), **placement
    )


def test_the_viewer_gives_the_librarys_labels_in_the_images_place(bench, layers, model, scene):
    image, _ = layers
    result = bench.segment(image, bench.train(*layers))
    np.testing.assert_array_equal(result.data, model.predict(scene[0]))
    for name in ("scale", "translate", "units", "axis_labels"):
        assert list(getattr(result, name)) == list(getattr(image, name))
    assert bench.segment(image, model) is result
    assert bench.measure(image, model).rows[0]["area_um2"] == np.sum(result.data == 1) / 4


def test_strokes_are_paired_through_transforms(bench, layers, scene, tmp_path):
    coarse = np.pad(scene[2][::2, ::2], [(5, 0), (0, 0)])
    labels = bench.viewer.add_labels(coarse, scale=(1000, 1000), translate=(2250, -2750), units="nm")
    bench.save_strokes(tmp_path / "a", [(layers[0], labels)])
    np.testing.assert_array_equal(
        ts.Study.load(tmp_path / "a")[0].strokes.labels, scene[2][::2, ::2].repeat(2, 0).repeat(2, 1)
    )


def test_layers_form_a_dataflow(bench, layers, scene):
    features = bench.add_features(layers[0], "unser")
    stack = ts.compute_features(scene[0], "unser")
    np.testing.assert_allclose(features.data[:], stack, atol=1e-5)
    bench.viewer.dims.set_point(0, 2)
    bench.wait()
    assert bench.viewer.dims.axis_labels[0] == stack.names[2]
    assert (
        stack[2].min()
        < features.contrast_limits[0]
        < np.median(stack[2])
        < features.contrast_limits[1]
        < stack[2].max()
    )
    components = bench.add_components(features)
    np.testing.assert_allclose(components.data[1], ts.reduce_features(stack)[1], atol=1e-4)
    assert (
        np.corrcoef(bench.add_false_colour(components).data[:, :, 0].ravel(), components.data[0].ravel())[0, 1] > 0.95
    )
    trained = bench.train(components, layers[1])
    assert trained.extractor.features == stack.features
    assert error(bench.segment(components, trained).data, scene[1]) < 0.1
    assert bench.add_components(features, "fisher", layers[1]).data.shape == (2, 200, 300)


@pytest.mark.parametrize("kind", ["rgb", "split", "series"])
def test_colour_split_channels_and_series(bench, scene, kind):
    planes = np.stack([scene[0], scene[0][::-1], 255 - scene[0]])
    pixels, axes, options = {
        "rgb": (np.moveaxis(planes, 0, 2), "YXS", {"rgb": True}),
        "split": (planes, "CYX", {"channel_axis": 0}),
        "series": (np.stack([planes] * 2), "TZYX", {"scale": (1, 5, 1, 1)}),
    }[kind]
    bench.viewer.add_image(pixels, **options)
    image = bench.channels(bench.viewer.layers[-1])
    strokes = bench.add_strokes(image)
    strokes.data[(1, 0) if kind == "series" else ()] = scene[2]
    expected = ts.train(pixels, strokes.data, axes=axes)
    np.testing.assert_array_equal(
        bench.segment(image, bench.train(image, strokes)).data, expected.predict(pixels, axes=axes)
    )
    np.testing.assert_allclose(
        bench.segment(image, expected, "probabilities").data[:], expected.predict_proba(pixels, axes=axes), atol=1e-6
    )


def test_a_huge_result_computes_only_the_view_and_never_gives_placeholders_away(bench, model, scene):
    image, source = huge_layer(bench, scene[0])
    result = bench.segment(image, model)
    here, elsewhere = np.s_[49_900:50_100, 59_900:60_100], np.s_[100:200, 100:400]
    with drawing():
        assert not result.data[0][here].any()
    assert source.pixels_read == 0
    bench.wait()
    assert 0 < source.pixels_read < 2e7
    truth = model.predict(Recorded(scene[0], source.shape))
    with drawing():
        assert not result.data[0][elsewhere].any()
        assert not np.asarray(result.data[0]).strides[0]  # a request for the whole plane costs no memory
        coarse = result.data[-1][:, :]
    np.testing.assert_array_equal(coarse[390, 468], truth[390 * 128, 468 * 128])
    np.testing.assert_array_equal(result.data[0][elsewhere], truth[elsewhere])
    np.testing.assert_array_equal(result.data[1][50:100, 50:200], truth[elsewhere][::2, ::2])


def test_a_new_model_never_shows_the_old_ones_tiles(bench, model, scene):
    image = bench.viewer.add_image(da.from_array(scene[0], 100))
    result = bench.segment(image, model)
    bench.wait()
    other = ts.train(scene[0], (4 - scene[2]) % 4)
    assert bench.segment(image, other) is result
    assert bench.outdated(result)
    bench.wait()
    with drawing():
        np.testing.assert_array_equal(result.data, other.predict(scene[0]))


def test_painting_anywhere_on_a_huge_image(bench, scene, tmp_path):
    image, _ = huge_layer(bench, scene[0])
    strokes = bench.add_strokes(image)
    places = [(10, 99_990, 1), (50_000, 60_000, 1), (70_000, 20_000, 0.02)]
    for label, (y, x, zoom) in enumerate(places, start=1):
        look_at(bench, y, x, zoom)
        strokes.paint(strokes.world_to_data((y, x)), label)
        assert strokes.data.size <= 2048**2
    look_at(bench, 50_000, 60_000)
    strokes.undo()
    assert bench.study[0].strokes.ids == {1, 2}
    strokes.redo()
    assert strokes.data[tuple(np.round(strokes.world_to_data((50_000, 60_000))).astype(int))] == 2
    bench.save_strokes(tmp_path / "a.strokes", [(image, strokes)])
    ((_, again),), saved = bench.load_strokes(tmp_path / "a.strokes")
    for label, (y, x, _) in enumerate(places, start=1):
        assert saved[0].strokes.labels[y : y + 1, x : x + 1] == label
    np.testing.assert_array_equal(again.data, strokes.data)


def test_strokes_come_back_after_the_image_moved(bench, scene, tmp_path):
    (tmp_path / "old").mkdir()
    tifffile.imwrite(
        tmp_path / "old/a.ome.tif",
        np.stack([scene[0]] * 2),
        metadata={"axes": "CYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2},
    )
    image = bench.viewer.open(tmp_path / "old/a.ome.tif", plugin="napari-texseg")
    assert isinstance(image[0].data, da.Array)
    assert (list(image[0].scale), bench.channels(image[1])) == ([2, 2], image)
    strokes = bench.add_strokes(image)
    strokes.data[:] = scene[2]
    bench.save_strokes(tmp_path / "old/a.strokes", [(image, strokes)], {2: "wide"}, "xiao")
    (tmp_path / "old").rename(tmp_path / "new")
    ((_, again),), saved = Workbench(ViewerModel()).load_strokes(tmp_path / "new/a.strokes")
    np.testing.assert_array_equal(again.data, scene[2])
    assert (saved.classes[1].name, saved.settings) == ("wide", ts.PRESETS["xiao"])


def test_a_live_model_follows_paint_erase_and_undo(bench, layers, model, scene):
    result, strokes, flow = follow(bench, *layers), layers[1], bench.project.flow
    for action, ids in [
        (lambda: None, (1, 2, 3)),
        (lambda: strokes.paint((100, 20), 7), (1, 2, 3, 7)),
        (lambda: strokes.fill((100, 20), 0), (1, 2, 3)),
        (strokes.undo, (1, 2, 3, 7)),
        (strokes.undo, (1, 2, 3)),
    ]:
        action()
        bench.wait()
        assert (flow.trained.class_ids, flow.is_draft) == (ids, False)
    np.testing.assert_array_equal(result.data, model.predict(scene[0]))
    strokes.data = 0 * strokes.data
    bench.wait()
    assert result.name.endswith("(outdated)")
    with pytest.raises(ts.InputError, match="Paint a few strokes"):
        bench.measure(layers[0])


def test_removing_layers_mid_computation_is_safe(bench, layers, model, scene):
    follow(bench, *layers)
    image, _ = huge_layer(bench, scene[0])
    bench.segment(image, model)
    look_at(bench, 50_000, 50_000, 0.01)
    bench.viewer.layers.clear()
    bench.wait()
    assert not bench.viewer.layers


def test_filling_a_whole_slide_is_taken_back(bench, scene):
    errors, strokes = [], bench.add_strokes(huge_layer(bench, scene[0])[0])
    bench.project.on_error = errors.append
    look_at(bench, 50_000, 50_000, 0.005)
    strokes.fill((5, 5), 1)
    look_at(bench, 50_000, 50_000)
    assert "too much" in str(errors[0])
    assert not strokes.data.any()
    assert strokes.brush_size == 20


def test_lazy_strokes_and_a_layers_own_pyramid(bench, model, scene):
    image = bench.viewer.add_image([da.from_array(scene[0]), da.from_array(scene[0][::2, ::2])])
    trained = bench.train(image, bench.viewer.add_labels(da.from_array(scene[2], 64)))
    np.testing.assert_array_equal(trained.predict(image.data), model.predict(scene[0]))


def test_the_tissue_sample_segments(bench):
    image, strokes = bench.viewer.open_sample("napari-texseg", "tissue")
    assert bench.train(image, strokes).report.accuracy.min() > 0.7
