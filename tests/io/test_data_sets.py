"""A data set may span many files, and hold many images."""

import csv
import os
import shlex
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import tifffile
import zarr
from click.testing import CliRunner
from PIL import Image

import napari_texseg as ts
from napari_texseg.cli import main
from napari_texseg.engine import tiles
from napari_texseg.io.readers import tiff


@pytest.fixture(autouse=True)
def planes(tmp_path, monkeypatch, scene, model):
    monkeypatch.chdir(tmp_path)
    model.save("m.texseg")
    Path("in").mkdir()
    return np.stack([np.roll(scene[0], 40 * n, axis=1) for n in range(4)])


def texseg(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def listed(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def write_linked(images, companion=False, **options):
    """images: name -> planes, each of which gets a file of its own."""
    start = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">'
    files, body = {}, ""
    for index, (name, planes) in enumerate(images.items()):
        data = ""
        for z, plane in enumerate(planes):
            files[file := f"{name}{z}.ome.tif"] = uuid4().urn, plane
            data += f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{file}">{files[file][0]}</UUID></TiffData>'
        body += (
            f'<Image ID="Image:{index}" Name="{name}"><Pixels DimensionOrder="XYZCT" Type="uint8" SizeC="1" SizeT="1" '
            f'SizeZ="{len(planes)}" SizeY="200" SizeX="300" PhysicalSizeX="{index + 1}" PhysicalSizeY="{index + 1}">'
            f"{data}</Pixels></Image>"
        )
    if companion:
        Path("in/all.companion.ome").write_text(f"{start.format(uuid4().urn)}{body}</OME>")
        body = '<BinaryOnly MetadataFile="all.companion.ome"/>'
    for file, (own, plane) in files.items():
        tifffile.imwrite(f"in/{file}", plane, description=f"{start.format(own)}{body}</OME>", metadata=None, **options)


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (64, 64)}])
@pytest.mark.parametrize("companion", [False, True])
def test_any_file_of_a_linked_set_opens_all_of_it(planes, monkeypatch, companion, options, in_parts):
    monkeypatch.setattr(tiff, "_SMALL_BYTES", 0 if in_parts else 10**9)
    write_linked({"left": planes[:3], "right": planes[3:]}, companion, **options)
    for path in ["in", *Path("in").iterdir()]:
        left, right = (ts.open_image(path, scene=scene) for scene in (0, "right"))
        assert (left.name, left.pixel_size["X"], right.pixel_size["X"]) == ("left", 1, 2)
        np.testing.assert_array_equal(left.data.rechunk(100), planes[:3])
        np.testing.assert_array_equal(right, planes[3])


def test_a_missing_file_is_named_and_shifts_no_scene(planes):
    write_linked({"a": planes[:1], "b": planes[1:2], "c": planes[2:]})
    Path("in/b0.ome.tif").unlink()
    image = ts.open_image("in/a0.ome.tif", scene=2)
    assert (image.name, image.pixel_size["X"], image.shape[0]) == ("c", 3, 2)
    assert "scene 1 is missing" in texseg("segment m.texseg in -o out", status=1)
    assert listed("out") == ["a0-a-labels.ome.tif", "a0-c-labels.ome.tif"]
    Path("in/c1.ome.tif").unlink()
    with pytest.raises(ts.InputError, match="planes are missing"):
        ts.open_image("in/a0.ome.tif", scene="c")


def test_a_linked_set_is_segmented_once_under_its_names(planes, model):
    write_linked({"left": planes[:3], "right": planes[3:]}, companion=True)
    assert "left2.ome.tif: it is part of all.companion.ome" in texseg("segment m.texseg in -o out")
    assert listed("out") == ["all-left-labels.ome.tif", "all-right-labels.ome.tif"]
    np.testing.assert_array_equal(ts.open_labels("out/all-left-labels.ome.tif"), model.predict(planes[:3]))
    assert ts.open_labels("out/all-right-labels.ome.tif").name == "right"
    assert "2 scenes" in texseg("segment m.texseg in/left0.ome.tif -o one.tif")


def test_no_file_of_a_set_is_overwritten_or_goes_stale(planes, model, monkeypatch):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    write_linked({"a": planes})
    with pytest.raises(ts.InputError, match="an input"):
        ts.segment(model, "in/a0.ome.tif", "in/a3.ome.tif", overwrite=True)
    monkeypatch.setattr(tiles, "_LARGEST_EDGE", 256)
    with pytest.raises(KeyboardInterrupt):
        ts.segment(model, "in/a3.ome.tif", "out.zarr", progress=stop)
    tifffile.memmap("in/a0.ome.tif", page=0)[:] = planes[0] = planes[2]
    os.utime("in/a0.ome.tif", (0, 0))
    ts.segment(model, "in/a3.ome.tif", "out.zarr")
    np.testing.assert_array_equal(ts.open_labels("out.zarr"), model.predict(planes))


def test_a_folder_of_planes_is_a_stack(planes, model):
    for number, plane in zip((8, 9, 10, 11), planes):
        Image.fromarray(plane).save(f"in/scan2_{number}.png")
    Path("in/log.txt").touch()
    texseg("segment m.texseg in -o out.ome.tif")
    np.testing.assert_array_equal(ts.open_labels("out.ome.tif"), model.predict(planes))
    with pytest.raises(ts.InputError, match="an input"):
        ts.segment(model, "in", "in/scan2_9.png", overwrite=True)
    Image.fromarray(planes[0, 1:]).save("in/scan2_12.png")
    with pytest.raises(ts.InputError, match=r"scan2_12\.png is"):
        np.asarray(ts.open_image("in"))
    Path("in/scan2_10.png").unlink()
    with pytest.raises(ts.InputError, match="missing after 9"):
        ts.open_image("in")
    Image.fromarray(planes[0]).save("in/other.png")
    with pytest.raises(ts.InputError, match="not planes of one stack"):
        ts.open_image("in")


def test_the_names_of_planes_give_their_axes(planes):
    for (t, c), plane in zip(np.ndindex(2, 2), planes):
        tifffile.imwrite(f"in/a_t{t}_ch{c}.tif", plane)
    assert ts.open_image("in").axes == "TCYX"
    np.testing.assert_array_equal(ts.open_image("in"), planes.reshape(2, 2, 200, 300))


def add_image(group, path, pixels, name):
    member = group.create_group(path)
    member.create_array("0", data=pixels)
    member.update_attributes({"multiscales": [{"name": name, "axes": ["y", "x"], "datasets": [{"path": "0"}]}]})


def test_wells_keep_their_names_and_a_slides_label_is_left_out(planes):
    plate, slide = (zarr.open_group(f"in/{name}.zarr", zarr_format=2) for name in ("plate", "slide"))
    plate.update_attributes({"plate": {}})
    for group, path, name in [
        (plate, "A/1/0", "x"),
        (plate, "B/3/0", "y"),
        (slide, "0", ""),
        (slide, "1", "label image"),
    ]:
        add_image(group, path, planes[0], name)
    assert "slide's label image" in texseg("segment m.texseg in -o out --format png")
    assert listed("out") == ["plate-A_1_0-labels.png", "plate-B_3_0-labels.png", "slide-labels.png"]
    assert ts.open_labels("out/plate-B_3_0-labels.png").name == "B/3/0"


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr", ".tif"])
def test_results_keep_the_origin_and_the_frame_interval(planes, model, suffix):
    fields = {"axes": "TYX", "PhysicalSizeX": 2e-6, "PhysicalSizeY": 2e-6, "Name": "well <B3>"}
    fields["Plane"] = {"PositionX": [7.0] * 4, "PositionY": [-3.0] * 4, "DeltaT": [0, 1.4, 3.1, 4.5]}
    tifffile.imwrite("a.ome.tif", planes, metadata=fields, photometric="minisblack")
    (written,) = ts.segment(model, "a.ome.tif", f"out{suffix}")
    labels = ts.open_labels(written)
    assert (labels.axes, labels.name, labels.origin, labels.frame_interval) == (
        "TYX",
        "well <B3>",
        {"Y": -3, "X": 7},
        1.5,
    )
    assert labels.pixel_size == pytest.approx({"Y": 2e-6, "X": 2e-6})


def test_plain_results_are_as_other_programs_read_them(planes, model):
    ts.segment(model, ts.as_image(planes, pixel_size=(3, 0.5, 0.5)), "a.tif", probabilities="p.tif")
    with tifffile.TiffFile("p.tif") as file:
        assert not any(page.is_tiled or page.subifds for page in file.pages)
        assert [file.imagej_metadata[key] for key in ("slices", "channels", "spacing", "unit")] == [4, 3, 3, "um"]
    ts.segment(model, ts.as_image(planes[0], pixel_size=0.5), "a.png")
    assert Image.open("a.png").info["dpi"] == pytest.approx((50_800, 50_800))


def test_a_folder_run_names_what_it_skips_and_can_be_repeated_in_place(planes):
    latin = os.fsdecode(b"caf\xe9")
    for name in ("a", "m" * 245, latin):
        tifffile.imwrite(f"in/{name}.tif", planes[0])
    Path("in/scan.vsi").touch()
    Path("in/more").mkdir()
    texseg("segment m.texseg in -o in --also overlay")
    before = listed("in")
    said = texseg("segment m.texseg in -o in --also overlay --overwrite")
    assert listed("in") == before
    assert len(before) == 11
    assert all(f"Skipped in/{name}:" in said for name in ("scan.vsi", "more", "a-labels.ome.tif", "a-overlay.png"))
    texseg(f"measure in/{latin}-labels.ome.tif -o t.csv")
    assert next(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))["image"].startswith("in/caf")


def test_two_runs_cannot_both_claim_one_output(planes, model):
    def second_run(done, total):
        with pytest.raises(ts.InputError, match="Another run"):
            ts.segment(model, planes[1], "out.ome.tif")

    ts.segment(model, planes[0], "out.ome.tif", progress=second_run)
    np.testing.assert_array_equal(ts.open_labels("out.ome.tif"), model.predict(planes[0]))
