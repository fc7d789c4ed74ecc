import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
import tifffile
import yaozarrs
import zarr
from distributed import Client, LocalCluster
from filelock import FileLock
from PIL import Image

import napari_texseg as ts
from napari_texseg.engine import job, tiles
from napari_texseg.io.writers import exporting, staging
from napari_texseg.io.writers.resuming import claimed

SIZES = {"Y": 0.5, "X": 0.5}


@pytest.fixture
def slide(tmp_path, scene, monkeypatch):
    """A calibrated file of many tiles."""
    monkeypatch.setattr(tiles, "_LARGEST_EDGE", 256)
    pixels = np.tile(scene[0], (3, 4))[:-1, :-1]
    tifffile.imwrite(path := tmp_path / "slide.ome.tif", pixels, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
    return path, pixels


@pytest.fixture
def computed(monkeypatch):
    """The boxes that jobs are asked for."""
    boxes, call = [], job.Job.tile
    monkeypatch.setattr(job.Job, "tile", lambda self, box, *more: boxes.append(repr(box)) or call(self, box, *more))
    return boxes


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def stop_halfway(done, total):
    if done > total / 2:
        raise KeyboardInterrupt


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr", ".PNG", ".tif"])
def test_labels_come_back_with_size_names_and_colours(tmp_path, model, slide, suffix):
    ts.segment(model, slide[0], out := tmp_path / f"a b{suffix}")
    labels = ts.open_labels(out)
    np.testing.assert_array_equal(labels, model.predict(slide[1]))
    assert (labels.pixel_size, labels.classes) == (SIZES, model.classes)
    assert len(list(tmp_path.iterdir())) == 2


def test_other_readers_agree(tmp_path, model, slide, computed):
    from napari_ome_zarr import napari_get_reader

    paths = {
        "probabilities": tmp_path / "p.ome.zarr",
        "uncertainty": tmp_path / "u.ome.tif",
        "overlay": tmp_path / "o.png",
    }
    ts.segment(model, slide[0], tmp_path / "l.ome.zarr", **paths)
    assert len(computed) == len(set(computed)) == 15
    for store in (tmp_path / "l.ome.zarr", paths["probabilities"]):
        yaozarrs.validate_zarr_store(store)
    ((levels, details, kind),) = napari_get_reader(str(tmp_path / "l.ome.zarr"))(str(tmp_path / "l.ome.zarr"))
    assert (kind, list(details["scale"])) == ("labels", [0.5, 0.5])
    np.testing.assert_array_equal(levels[1], model.predict(slide[1])[::2, ::2])
    np.testing.assert_allclose(zarr.open(paths["probabilities"])["0"], model.predict_proba(slide[1]), atol=1e-6)
    fine, coarse = (tifffile.imread(paths["uncertainty"], level=level) for level in (0, 1))
    np.testing.assert_allclose(fine, model.predict_uncertainty(slide[1]), atol=1e-6)
    np.testing.assert_allclose(coarse[:-1, :-1], fine[:-1, :-1].reshape(299, 2, 599, 2).mean(axis=(1, 3)), atol=1e-6)
    assert Image.open(paths["overlay"]).size == (1199, 599)


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr", ".tif"])
def test_series_and_features(tmp_path, model, scene, suffix):
    axes = "TZYX"
    series = np.stack([np.roll(scene[0], 40 * i, axis=1) for i in range(6)]).reshape(2, 3, 200, 300)
    ts.segment(model, series, tmp_path / f"l{suffix}", axes=axes)
    np.testing.assert_array_equal(
        np.reshape(ts.open_labels(tmp_path / f"l{suffix}"), series.shape), model.predict(series, axes=axes)
    )
    stack = ts.compute_features(series[0], "unser", axes="TYX")
    ts.export(stack, tmp_path / f"f{suffix}")
    written = ts.open_image(tmp_path / f"f{suffix}")
    assert (written.axes, list(written.channel_names)) == ("TCYX", stack.names)
    np.testing.assert_allclose(np.swapaxes(written, 0, 1), stack, atol=1e-5)


def test_inputs_and_earlier_results_are_safe(tmp_path, model, slide):
    (tmp_path / "link.tif").symlink_to(slide[0])
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "old.tif").write_text("earlier")
    for name, overwrite, cause in [
        (slide[0], True, "an input"),
        ("link.tif", True, "an input"),
        ("old.tif", False, "exists"),
        ("notes.zarr", True, "holds no image"),
        ("old.tif/x.tif", False, "no folder"),
        ("x.bmp", False, "End its name"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            ts.segment(model, slide[0], tmp_path / name, overwrite=overwrite)
    assert (tmp_path / "old.tif").read_text() == "earlier"


def test_an_interrupted_export_resumes_only_the_same_job(tmp_path, model, scene, slide, computed):
    out, other = tmp_path / "l.ome.zarr", ts.train(scene[0], (4 - scene[2]) % 4)
    for first, most in [(model, 8), (other, 15)]:
        with pytest.raises(KeyboardInterrupt):
            ts.segment(first, slide[0], out, progress=stop_halfway, overwrite=True)
        assert out.exists() == (first is other)
        computed.clear()
        ts.segment(model, slide[0], out, overwrite=True)
        assert len(computed) <= most
        np.testing.assert_array_equal(ts.open_labels(out), model.predict(slide[1]))
    assert len(list(tmp_path.iterdir())) == 2


def test_a_killed_run_leaves_nothing_that_looks_finished(tmp_path, model, slide):
    model.save(tmp_path / "m")
    script = (
        "import os, napari_texseg as ts; ts.engine.tiles._LARGEST_EDGE = 256; "
        "ts.segment(ts.Model.load('m'), 'slide.ome.tif', 'l.zarr', progress=lambda a, b: a > b / 2 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 9
    assert visible(tmp_path) == ["m", "slide.ome.tif"]
    shares = []
    ts.segment(model, slide[0], tmp_path / "l.zarr", progress=lambda done, total: shares.append(done / total))
    assert shares[0] > 0.5
    np.testing.assert_array_equal(ts.open_labels(tmp_path / "l.zarr"), model.predict(slide[1]))


@pytest.mark.parametrize("name", ["l.ome.tif", "l.ome.zarr"])
def test_a_full_disk_leaves_the_earlier_result(tmp_path, model, slide, monkeypatch, name):
    def full(*_):
        raise OSError(28, "No space left on device")

    ts.segment(model, slide[1][:50], tmp_path / name)
    monkeypatch.setattr(exporting, "_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(staging.StagedResult, "shrink", full)
    with pytest.raises(ts.InputError, match="No space"):
        ts.segment(model, slide[0], tmp_path / name, overwrite=True)
    assert ts.open_labels(tmp_path / name).shape[0] == 50
    assert visible(tmp_path) == [name, "slide.ome.tif"]


def test_a_cluster_gives_the_same_labels_even_if_a_worker_dies(tmp_path, model, scene, computed):
    pixels = np.tile(scene[0], (22, 28))
    zarr.create_array(tmp_path / "in.zarr", data=pixels, chunks=(1024, 1024))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(done, total):
            if done and victims:
                psutil.Process(victims.pop()).kill()

        ts.segment(model, tmp_path / "in.zarr", tmp_path / "l.ome.zarr", progress=kill_one)
        assert not victims
        model.save(tmp_path / "m")
        command = f"segment m in.zarr -o l.ome.tif --scheduler {cluster.scheduler_address}"
        subprocess.run(
            [sys.executable, "-c", "from napari_texseg.cli import main; main()", *command.split()],
            cwd=tmp_path,
            check=True,
        )
        assert not computed
        corner = model.predict(ts.open_image(tmp_path / "in.zarr"))[:100, :100].compute()
    expected = model.predict(pixels)
    np.testing.assert_array_equal(ts.open_labels(tmp_path / "l.ome.zarr"), expected)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "l.ome.tif"), expected)
    np.testing.assert_array_equal(corner, expected[:100, :100])


def test_results_of_one_pass_do_not_change_each_other(tmp_path, scene):
    model = ts.train(scene[0], scene[2], "unser")  # on cells of one pixel, where results are views of the same cells
    image = scene[0].copy()
    image[50:150, 50:150] = 255 * (np.indices((100, 100)).sum(axis=0) % 2)  # unfamiliar, so that it fades
    ts.segment(model, image, tmp_path / "l.tif", probabilities=tmp_path / "p.tif", uncertainty=tmp_path / "u.tif")
    np.testing.assert_allclose(tifffile.imread(tmp_path / "p.tif"), model.predict_proba(image), atol=1e-6)
    np.testing.assert_allclose(tifffile.imread(tmp_path / "u.tif"), model.predict_uncertainty(image), atol=1e-6)


def test_a_run_that_ends_never_removes_the_folder_of_the_next(tmp_path, monkeypatch):
    release, waiting, folders = FileLock.release, [True], []

    def release_to_another(lock, force=False):
        release(lock, force)
        if waiting and waiting.pop():
            folders.append(second.enter_context(claimed(tmp_path / "a.tif", "second")))

    monkeypatch.setattr(FileLock, "release", release_to_another)
    with ExitStack() as second:
        with claimed(tmp_path / "a.tif", "first"):
            pass
        assert (folders[0] / "done").is_dir()
    assert not list(tmp_path.iterdir())
