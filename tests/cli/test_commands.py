import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from scenes import matched_error
from studies import table, texseg

import napari_texseg as ts
from napari_texseg.cli import main
from napari_texseg.engine.job import Job


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, scene, model):
    monkeypatch.chdir(tmp_path)
    for name, array in zip(("image", "truth", "strokes"), scene, strict=True):
        tifffile.imwrite(f"{name}.tif", array)
    model.save("m.texseg")


def test_train_segment_measure_equals_the_library(model, scene):
    assert "held-out" in texseg("train -i image.tif -l strokes.tif --name 1=fine --pixel-size 0.5 -o new.texseg")
    texseg("segment new.texseg image.tif --pixel-size 0.5 -o out.png --also overlay --also probabilities")
    np.testing.assert_array_equal(Image.open("out.png"), model.predict(scene[0]))
    assert tifffile.imread("out-probabilities.ome.tif").shape == (3, 200, 300)
    texseg("measure out.png -r truth.tif -o t.csv")
    first = next(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert (first["name"], float(first["area_um2"])) == ("fine", np.sum(model.predict(scene[0]) == 1) / 4)
    assert json.loads(texseg("info out.png --json"))["pixel_size_um"] == {"Y": 0.5, "X": 0.5}
    assert json.loads(texseg("info new.texseg --json"))["classes"][0]["name"] == "fine"


def test_cluster_and_features(scene):
    texseg("cluster image.tif -k 3 -o c.texseg")
    assert matched_error(ts.Model.load("c.texseg").predict(scene[0]), scene[1]) < 0.05
    texseg("features image.tif --preset xiao --set order=3 --set bank=geometric -o f.ome.tif")
    assert ts.open_image("f.ome.tif").channel_names[-1] == "geometric x0 y3"
    assert "beta" in texseg("features image.tif --preset unser --reduce fisher -l truth.tif -o r.ome.zarr")
    assert ts.open_image("r.ome.zarr").shape == (2, 200, 300)


def test_features_are_by_default_those_of_a_model(model):
    texseg("features image.tif -o f.ome.tif")
    assert list(ts.open_image("f.ome.tif").channel_names) == model.feature_names


def test_training_from_a_strokes_file_whose_image_moved_with_it(model, scene):
    Path("gone").mkdir()
    study = ts.Study().with_images(shutil.copy("image.tif", "gone")).with_settings(ts.Settings(smoothing=3))
    study.with_strokes(0, scene[2], {c.id: c.name for c in model.classes}).save("a.strokes")
    shutil.rmtree("gone")
    texseg("train -l a.strokes -o s.texseg")
    trained = ts.Model.load("s.texseg")
    assert (trained.classes, trained.refinement.smoothing) == (model.classes, 3)


def test_one_bad_file_does_not_stop_the_rest_and_equal_names_stay_apart(scene):
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Image.fromarray(scene[0]).save(f"{folder}/x.png")
    Path("a/bad.tif").write_text("not an image")
    assert "bad.tif" in texseg("segment m.texseg a b image.tif -o out", status=1)
    assert sorted(p.name.removesuffix("-labels.ome.tif") for p in Path("out").iterdir()) == [
        "a_x_png",
        "b_x_png",
        "image",
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train -i image.tif -l blank.tif -o new", "no strokes"),
        ("train -i image.tif -l one.tif -o new", "Only one class"),
        ("train -i image.tif -l small.tif -o new", "shape"),
        ("train -i image.tif -i image.tif -l strokes.tif -o new", "2 image"),
        ("train -i image.tif -l strokes.tif -o strokes.tif --overwrite", "an input"),
        ("train -i image.tif -l strokes.tif -o m.texseg", "exists"),
        ("train -i image.tif -l strokes.tif -o no/folder/new", "no folder"),
        ("train -i image.tif -l strokes.tif -o new --set smoothing=much", "smoothing"),
        ("train -i image.tif -l strokes.tif -o new --set colour=red", "setting"),
        ("segment m.texseg rgb.tif -o new.tif", "channel"),
        ("segment m.texseg deep.tif -o new.zarr", "--gain"),
        ("segment cut.texseg image.tif -o new.tif", "damaged"),
        ("segment m.texseg missing.tif -o new.tif", "no file"),
        ("segment m.texseg image.tif -o new.bmp", ".ome.tif"),
        ("segment m.texseg image.tif truth.tif -o new.tif", "folder"),
        ("segment m.texseg image.tif -o image.tif/out", "Cannot write"),
        ("segment m.texseg image.tif -o new.tif --pixel-size 0,5", "decimal points"),
        ("info cut.texseg", "damaged"),
    ],
)
def test_bad_input_names_the_cause_and_leaves_nothing(scene, line, cause):
    image, _, strokes = scene
    arrays = {
        "blank": 0 * image,
        "one": strokes & 1,
        "small": strokes[1:],
        "rgb": np.dstack([image, image[::-1], image]),
        "deep": image * np.uint16(257),
    }
    for name, array in arrays.items():
        tifffile.imwrite(f"{name}.tif", array)
    Path("cut.texseg").write_bytes(Path("m.texseg").read_bytes()[:900])
    before = set(Path().iterdir())
    assert cause in texseg(line, status=1)
    assert set(Path().iterdir()) == before


def test_demo():
    printed = texseg("demo --no-viewer -o d")
    assert float(printed.split("truth: ")[1].split("%")[0]) < 4
    assert Image.open("d/demo-overlay.png").size == (512, 512)


def test_train_refuses_strokes_files_that_disagree_on_a_class(tmp_path, scene):
    tifffile.imwrite(image := tmp_path / "image.tif", scene[0])
    for file, name in {"a": "grain", "b": "pore", "unnamed": ""}.items():
        ts.Study().with_images(image).with_strokes(0, scene[2], {1: name}).save(tmp_path / f"{file}.strokes")

    def train(*files):
        words = [word for file in files for word in ("-l", str(tmp_path / f"{file}.strokes"))]
        return CliRunner().invoke(main, ["train", *words, "-o", str(tmp_path / "m")]).output

    assert "both 'grain' and 'pore'" in train("a", "b")
    assert "grain (1)" in train("unnamed", "a")


def test_a_folder_report_in_one_pass(model, scene, monkeypatch):
    Path("in").mkdir()
    strange = np.where(np.arange(300) < 150, scene[0], 255 * (np.indices((200, 300)).sum(axis=0) // 4 % 2)).astype("u1")
    for name, pixels in {"a": scene[0], "<i>odd": strange, "b": scene[0][:, :250]}.items():
        tifffile.imwrite(f"in/{name}.tif", pixels)
    Path("in/bad.tif").touch()
    tiles, tile = [], Job.tile
    monkeypatch.setattr(Job, "tile", lambda *given: tiles.append(given[1]) or tile(*given))
    texseg("segment m.texseg in -o out --report --ignore fine", status=1)
    assert len(tiles) == 3
    rows, page = (
        [row for row in table("out/areas.csv") if row["class"] == "3"],
        Path("out/report.html").read_text("utf-8"),
    )
    fractions = [
        np.mean(labels[labels > 1] == 3) for labels in map(model.predict, (strange, scene[0], scene[0][:, :250]))
    ]
    assert [float(row["fraction"]) for row in rows] == pytest.approx(fractions)
    assert [float(rows[0][f"fraction_{key}"]) for key in ("mean", "sd")] == pytest.approx(
        [np.mean(fractions), np.std(fractions, ddof=1)]
    )
    assert float(rows[1]["uncertainty"]) == pytest.approx(model.predict_uncertainty(scene[0]).mean(), abs=0.01)
    assert page.index("bad.tif") < page.index("&lt;i&gt;odd.tif") < page.index("<b>a.tif")
    assert "<b>flat" not in page and "http" not in page
    assert all(word in page for word in ("Xiao", "Unser", ts.open_labels("out/a-labels.ome.tif").made_by["model"]))
    texseg("measure out -o t.csv")
    assert len(table("t.csv")) == 6


def test_regions_objects_outlines_and_audit(model, scene):
    square = {"type": "Polygon", "coordinates": [[[50, 0], [250, 0], [250, 100], [50, 100]]]}
    Path("r.geojson").write_text(json.dumps({"type": "Feature", "geometry": square, "properties": {"name": "top"}}))
    texseg("measure truth.tif --regions r.geojson --ignore 1 --intensity image.tif -o a.csv --plot a.svg")
    assert [(row["region"], row["pixels"]) for row in table("a.csv")] == [("top", "10000"), ("top", "5000")]
    assert float(table("a.csv")[0]["mean_intensity"]) == pytest.approx(scene[0][:100, 100:200].mean())
    assert "2 of class 2" in texseg("measure strokes.tif --objects --class 2 --min-size 5 -o o.csv --plot o.png")
    texseg("segment m.texseg image.tif --regions r.geojson --min-size 50 -o outlines.geojson")
    assert sum(region.shape.area for region in ts.open_regions("outlines.geojson").items) == 20_000
    assert "fine (1)" in texseg("train -i image.tif -l outlines.geojson -o new.texseg")
    texseg("audit m.texseg image.tif -o a.audit")
    texseg("measure a.audit -r truth.tif -o audit.csv")
    assert all(float(row["low"]) < 1 / 3 < float(row["high"]) for row in table("audit.csv"))


def test_a_series_has_real_time_and_a_plot(scene):
    tifffile.imwrite("s.ome.tif", np.stack([scene[0]] * 2), metadata={"axes": "TYX", "TimeIncrement": 90})
    texseg("segment m.texseg s.ome.tif -o out --report")
    assert [row["time_s"] for row in table("out/areas.csv")[::3]] == ["0.0", "90.0"]
    assert "Area over time" in Path("out/report.html").read_text("utf-8")


def test_an_audits_reference_is_checked_as_any_other(scene):
    tifffile.imwrite("mask.tif", (scene[1] == 1).astype(np.uint8))
    tifffile.imwrite("larger.tif", np.tile(scene[1], (2, 2)))
    texseg("audit m.texseg image.tif -o a.audit")
    assert "whether 0 is a class" in texseg("measure a.audit -r mask.tif -o e.csv", status=1)
    assert "shape" in texseg("measure a.audit -r larger.tif -o e.csv", status=1)
    assert "takes only" in texseg("measure a.audit -r truth.tif --min-size 9 -o e.csv", status=1)
    texseg("measure a.audit -r truth.tif --ignore fine -o e.csv")
    assert [float(row["fraction"]) for row in table("e.csv")] == pytest.approx([0.5, 0.5], abs=0.02)


def test_a_mask_that_is_all_background_has_none_of_the_phase():
    Path("masks").mkdir()
    tifffile.imwrite("masks/negative.tif", np.zeros((10, 10), np.uint8))
    tifffile.imwrite("masks/positive.tif", np.tri(10, dtype=np.uint8) * 255)
    texseg("measure masks -o areas.csv")
    assert [(row["class"], row["fraction"]) for row in table("areas.csv")] == [
        ("0", "1.0"),
        ("255", "0.0"),
        ("0", "0.45"),
        ("255", "0.55"),
    ]
