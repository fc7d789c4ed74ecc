"""When a frame is stretched to the model's grey levels, and how that is recorded."""

import pickle

import dask.array as da
import numpy as np
import pytest
import tifffile
from scenes import Recorded, alloy, dabs, error, phases, stripes
from studies import table

import napari_texseg as ts


@pytest.mark.parametrize("levels", [(120, 160), (120, 80), (180, 60)])
def test_a_phase_that_differs_only_in_brightness_is_found_in_any_amount(levels):
    rare = phases(0.03)
    model = ts.train(alloy(levels, rare), dabs(rare))
    for truth in (phases(0.7, seed=1), np.full_like(rare, 1), np.full_like(rare, 2)):
        image = alloy(levels, truth, seed=1)
        assert not model.stretches(image)
        assert error(model.predict(image), truth) < 0.03


@pytest.mark.parametrize(("factor", "addend"), [(0.3, 0), (0.4, 130), (3, 10)])
def test_a_stretch_undoes_another_exposure(scene, factor, addend):
    model, (image, truth, _) = ts.train(scene[0].astype(np.uint16), scene[2]), stripes(seed=10)
    exposed = (image * float(factor) + addend).round().astype(np.uint16)
    (stretch,) = model.stretches(exposed).values()
    np.testing.assert_allclose(stretch(exposed), image, atol=8)
    assert not model.stretches(exposed, gain=1)
    assert error(model.predict(exposed), truth) < 0.03


def test_a_file_an_array_and_any_tiles_get_the_same_labels(tmp_path, model, scene):
    dim = np.tile(scene[0] // 2, (13, 9))
    tifffile.imwrite(tmp_path / "dim.tif", dim, tile=(256, 256))
    expected = model.predict(dim)
    assert model.stretches(dim)
    np.testing.assert_array_equal(model.predict(ts.open_image(tmp_path / "dim.tif")), expected)
    np.testing.assert_array_equal(model.predict(da.from_array(dim, 700), tile=512), expected)


def test_a_model_of_format_2_follows_the_same_rule(request):
    folder = request.path.parent / "fixtures/format-2"
    model, image = ts.Model.load(folder / "grey.texseg"), np.load(folder / "grey.npz")["image"]
    assert not model.stretches(image)
    assert error(model.predict(image // 3), model.predict(image)) < 0.02


def test_results_record_a_stretch_and_only_then(tmp_path, model, scene):
    for name, image in (("plain", scene[0]), ("dim", scene[0] // 2), ("series", np.stack([scene[0], scene[0] // 2]))):
        tifffile.imwrite(tmp_path / f"{name}.tif", image, imagej=True, metadata={"axes": "TYX"[-image.ndim :]})
    ts.Study().with_images(tmp_path).with_model(model).run(out := tmp_path / "out")
    recorded = {row["image"]: row["stretch"] for row in table(out / "areas.csv")}
    assert recorded["plain.tif"] == ""
    assert float(recorded["dim.tif"].split()[1]) == pytest.approx(2, rel=0.02)
    assert recorded["series.tif"].endswith("in 1 of 2 frames")
    assert ts.open_image(out / "dim-labels.ome.tif").made_by["stretch"] == recorded["dim.tif"]
    assert "stretch" not in ts.open_image(out / "plain-labels.ome.tif").made_by
    assert "grey levels of 2 images were stretched" in (out / "report.html").read_text("utf-8")


def test_copies_of_a_job_on_one_worker_judge_a_frame_once(model, scene):
    job = model.job(Recorded(scene[0] // 2, (5000, 5000)), ["labels"])
    packed, box = pickle.dumps(job), (*(slice(0, 1),) * 3, slice(0, 8), slice(0, 8))
    first, second = pickle.loads(packed), pickle.loads(packed)
    np.testing.assert_array_equal(first(box), second(box))
    assert first.image.arrays[0].pixels_read > 1e6 > 10 * second.image.arrays[0].pixels_read


def test_one_pixel_in_a_hundred_may_be_hot(scene):
    clean = scene[0] * np.uint16(2) + 100
    hot = np.where(np.random.default_rng(0).random(clean.shape) < 0.01, 4095, clean).astype(np.uint16)
    assert error(ts.train(clean, scene[2]).predict(hot), scene[1]) < 0.03
