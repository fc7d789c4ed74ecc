import pickle
import sys

import imagecodecs
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image, ImageOps
from pylibCZIrw import czi

import napari_texseg as ts
from napari_texseg.io.readers import tiff

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(0, 65536, (70, 90), np.uint16)
RGB = RANDOM.integers(0, 256, (70, 90, 3), np.uint8)
STACK = RANDOM.integers(0, 65536, (2, 5, 3, 70, 90), np.uint16)
IDS = RANDOM.integers(0, 4, (70, 90), np.uint8)
COLOURS = np.array([[0, 0, 0], [0, 0, 255], [0, 200, 0], [255, 0, 0]], np.uint8)


def check(path, pixels, axes, sizes=None, **options):
    image = ts.open_image(path, **options)
    assert (image.axes, image.dtype) == (axes, pixels.dtype)
    assert image.pixel_size == pytest.approx(sizes or {}, rel=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image)), pixels)
    np.testing.assert_array_equal(image.data[..., 1:40:3], pixels[..., 1:40:3])
    return image


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True, "tile": (32, 32), "compression": "zlib"},
        {"compression": "lzw", "rowsperstrip": 8},
    ],
)
def test_ways_to_store_a_tiff(tmp_path, monkeypatch, options, in_parts):
    monkeypatch.setattr(tiff, "_SMALL_BYTES", 0 if in_parts else 10**9)
    tifffile.imwrite(path := tmp_path / "é a.TIF", GREY, resolution=(72, 72), resolutionunit="INCH", **options)
    check(path, GREY, "YX")


@pytest.mark.parametrize(
    ("unit", "size"), [("um", 1), ("micron", 1), ("Microns", 1), (r"\u00B5m", 1), ("nm", 1e-3), ("pixel", 0)]
)
def test_imagej_hyperstack(tmp_path, unit, size):
    metadata = {"axes": "TZCYX", "unit": unit, "spacing": 2}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 4), metadata=metadata)
    check(tmp_path / "a.tif", STACK, "TZCYX", size and {"Z": 2 * size, "Y": size / 4, "X": size / 4})


def test_planar_rgb_alpha_and_many_samples(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate")
    assert check(tmp_path / "a.tif", np.moveaxis(RGB, 2, 0), "SYX").colour
    tifffile.imwrite(tmp_path / "b.tif", rgba := np.dstack([RGB, IDS]), photometric="rgb")
    assert check(tmp_path / "b.tif", rgba, "YXS").channels == 3
    tifffile.imwrite(tmp_path / "c.tif", rgba, photometric="minisblack", planarconfig="contig", metadata=None)
    assert check(tmp_path / "c.tif", rgba, "YXC").channels == 4


def test_ome_tiff_scenes_and_levels(tmp_path):
    sizes = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as writer:
        writer.write(RGB)
        writer.write(GREY, subifds=1, metadata=sizes)
        writer.write(GREY[::2, ::2], subfiletype=1)
    assert len(check(path, GREY, "YX", {"Y": 0.5, "X": 0.5}, scene=1).levels) == 2
    check(path, GREY[::2, ::2], "YX", {"Y": 1, "X": 1}, scene=1, level=1)
    with pytest.raises(ts.InputError, match="no scene 2"):
        ts.open_image(path, scene=2)


def test_svs(tmp_path):
    text = "Aperio Image Library v12\r\n90x70 (32x32) |AppMag = 20|MPP = 0.4990|"
    tifffile.imwrite(tmp_path / "a.svs", RGB, description=text, metadata=None, tile=(32, 32))
    check(tmp_path / "a.svs", RGB, "YXS", {"Y": 0.499, "X": 0.499})


def test_pictures(tmp_path):
    deep = np.moveaxis(STACK[0, 0], 0, 2).copy()
    for stored, pixels, axes in [(GREY, GREY, "YX"), (deep, deep, "YXS"), (deep[..., :2].copy(), deep[..., 0], "YX")]:
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(stored))
        check(tmp_path / "a.png", pixels, axes)
    paletted = Image.fromarray(IDS)
    paletted.putpalette(COLOURS.tobytes())
    paletted.save(tmp_path / "p.png", dpi=(72, 72))
    check(tmp_path / "p.png", COLOURS[IDS], "YXS")
    Image.fromarray(RGB).save(tmp_path / "a.JPG")
    check(tmp_path / "a.JPG", np.array(Image.open(tmp_path / "a.JPG")), "YXS")
    Image.fromarray(RGB).save(tmp_path / "misnamed.jpg", "PNG")
    check(tmp_path / "misnamed.jpg", RGB, "YXS")


def test_a_tiff_palette_of_colours_is_the_picture_and_a_lookup_table_is_not(tmp_path):
    table = np.zeros((3, 256), np.uint16)
    table[:, :4] = 257 * COLOURS.T.astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", IDS, photometric="palette", colormap=table)
    check(tmp_path / "a.tif", COLOURS[IDS], "YXS")
    np.testing.assert_array_equal(ts.open_labels(tmp_path / "a.tif"), IDS)
    tifffile.imwrite(
        tmp_path / "b.tif", IDS, photometric="palette", colormap=np.outer([0, 257, 0], range(256)).astype("u2")
    )
    check(tmp_path / "b.tif", IDS, "YX")


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_in_a_bioformats2raw_layout(tmp_path, version):
    series = zarr.open_group(tmp_path / "a.zarr", zarr_format=version).create_group("0")
    series.create_array("s0", data=STACK[0, 0], chunks=(1, 32, 32))
    axes = [{"name": "c", "type": "channel"}, *({"name": a, "type": "space", "unit": "nanometer"} for a in "yx")]
    datasets = [{"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 200, 200]}]}]
    fields = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    series.update_attributes(fields if version == 2 else {"ome": fields})
    check(tmp_path / "a.zarr", STACK[0, 0], "CYX", {"Y": 0.2, "X": 0.2})


def test_plain_zarr_mrc_and_czi(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=GREY)
    check(tmp_path / "a.zarr", GREY, "YX")
    mrcfile.write(tmp_path / "a.mrc", STACK[0, 0], voxel_size=20)
    check(tmp_path / "a.mrc", STACK[0, 0], "ZYX", dict.fromkeys("ZYX", 0.002))
    with czi.create_czi(str(tmp_path / "a.czi")) as writer:
        writer.write(RGB[..., ::-1].copy(), location=(-20, 5))
        writer.write_metadata(scale_x=2e-7, scale_y=2e-7)
    check(tmp_path / "a.czi", RGB, "YXS", {"Y": 0.2, "X": 0.2})


def test_a_missing_reader_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    (tmp_path / "a.nd2").touch()
    with pytest.raises(ts.InputError, match=r"\[vendor\]"):
        ts.open_image(tmp_path / "a.nd2")


@pytest.mark.parametrize("share", [0, 0.3, 0.9])
@pytest.mark.parametrize("kind", ["plain", "pages", "imagej", "ome", "png"])
def test_truncated_files_are_refused(tmp_path, kind, share):
    path = tmp_path / ("a.png" if kind == "png" else "a.tif")
    options = {"pages": {"compression": "zlib", "metadata": None}, "imagej": {"imagej": True}, "ome": {"ome": True}}
    Image.fromarray(RGB).save(path) if kind == "png" else tifffile.imwrite(
        path, STACK[0, :, 0], **options.get(kind, {})
    )
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ts.InputError, match=r"truncated|damaged"):
        ts.cluster(ts.open_image(path), 2)


@pytest.mark.parametrize("turn", range(1, 9))
@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg"])
def test_a_picture_opens_as_it_is_displayed(tmp_path, name, turn):
    exif = Image.Exif()
    exif[274] = turn
    Image.fromarray(RGB).save(tmp_path / name, exif=exif)
    check(tmp_path / name, np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name))), "YXS")


def test_tiffs_that_store_something_else_than_they_show(tmp_path):
    grey, ramp = RGB[..., 0], np.outer([257] * 3, range(256)).astype("u2")
    tifffile.imwrite(path := tmp_path / "a.tif", ~GREY, photometric="miniswhite")
    check(path, GREY, "YX")
    tifffile.imwrite(path, ~grey, photometric="palette", colormap=ramp[:, ::-1])
    check(path, grey, "YX")
    ramp[:, :2] = [[65535, 0], [0, 65535], [0, 0]]
    tifffile.imwrite(path, grey.clip(2), photometric="palette", colormap=ramp)
    check(path, grey.clip(2), "YX")
    Image.fromarray(RGB).convert("YCbCr").save(path)
    check(path, np.asarray(Image.fromarray(RGB).convert("YCbCr").convert("RGB")), "YXS")
    with tifffile.TiffWriter(path) as writer:
        writer.write(RGB[:20, :20], subfiletype=1, metadata=None)
        writer.write(GREY, metadata=None)
    assert check(path, GREY, "YX").scenes == 1


def test_a_fourth_sample_that_is_not_alpha_is_a_channel(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", four := np.dstack([RGB, IDS]), photometric="rgb", extrasamples=["unspecified"])
    assert check(tmp_path / "a.tif", four, "YXC").channel_names == ("red", "green", "blue", "")


PHILIPS = (
    '<?xml version="1.0"?><DataObject ObjectType="DPUfsImport"><Array><DataObject ObjectType="PixelDataRepresentation">'
    '<Attribute Name="DICOM_PIXEL_SPACING">"0.00025" "0.0005"</Attribute></DataObject></Array></DataObject>'
)
TAGS = {
    "FEI": {"extratags": [(34682, "s", 0, "[Scan]\r\nPixelWidth=5e-007\r\nPixelHeight=2.5e-007\r\n")]},
    "Gatan": {"extratags": [(65003, "s", 0, "nm"), (65004, "s", 0, "nm"), (65009, "d", 1, 500), (65010, "d", 1, 250)]},
    "Philips": {"description": PHILIPS, "software": "Philips DP v1.0", "tile": (32, 32)},
    "inches": {"resolution": (50_800, 101_600), "resolutionunit": "INCH"},
    "ImageJ": {"imagej": True, "resolution": (50_800, 101_600), "metadata": {"unit": "inch"}},
}


@pytest.mark.parametrize("maker", TAGS)
def test_calibration_in_the_makers_tags(tmp_path, maker):
    tifffile.imwrite(tmp_path / "a.tif", GREY, **{"metadata": None} | TAGS[maker])
    check(tmp_path / "a.tif", GREY, "YX", {"Y": 0.25, "X": 0.5})


def test_calibration_that_takes_interpreting(tmp_path):
    zeiss = (34118, "s", 0, "0\r\n0\r\n0\r\n9.0e-008\r\nAP_WIDTH\r\nWidth = 92.16 um\r\n")
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, metadata=None, extratags=[zeiss])
    check(path, GREY, "YX", dict.fromkeys("YX", 92.16 / 90))
    tifffile.imwrite(
        path, STACK, imagej=True, resolution=(2, 2), metadata={"unit": "um", "finterval": 2, "tunit": "min"}
    )
    assert check(path, STACK, "TZCYX", {"Z": 1, "Y": 0.5, "X": 0.5}).frame_interval == 120
    tifffile.imwrite(path, GREY, imagej=True, resolution=(300, 300), metadata={"unit": "inch"})
    check(path, GREY, "YX")
    tifffile.imwrite(path := tmp_path / "a.svs", RGB, description="Aperio Image\r\n|MPP = 1,008", metadata=None)
    check(path, RGB, "YXS", dict.fromkeys("YX", 1.008))


@pytest.mark.parametrize("suffix", [".ndpi", ".qptiff", ".scn", ".lsm", ".stk", ".bif"])
def test_tiffs_by_other_suffixes(tmp_path, suffix):
    tifffile.imwrite(tmp_path / "a.tif", GREY)
    check((tmp_path / "a.tif").rename(tmp_path / f"a{suffix}"), GREY, "YX")


def test_ome_zarr_levels_origin_and_interval_are_read_not_guessed(tmp_path):
    group, series = zarr.open_group(tmp_path / "a.zarr", zarr_format=2), STACK[:, 0, 0, :, :89]
    group.create_array("0", data=series)
    group.create_array("1", data=series[:, :35, :44])
    axes = [{"name": "t", "unit": "minute"}, *({"name": a, "unit": "micrometer"} for a in "yx")]
    steps = [[{"type": "scale", "scale": [2, 1, 1]}, {"type": "translation", "translation": [0, -5, 7]}]]
    steps.append([{"type": "scale", "scale": [2, 2, 89 / 44]}])
    datasets = [{"path": str(n), "coordinateTransformations": own} for n, own in enumerate(steps)]
    group.update_attributes({"multiscales": [{"axes": axes, "datasets": datasets}]})
    image = check(tmp_path / "a.zarr", series[:, :35, :44], "TYX", {"Y": 2, "X": 89 / 44}, level=1)
    assert (image.origin, image.frame_interval) == ({"Y": -5, "X": 7}, 120)


@pytest.mark.parametrize(("orientation", "expected"), [(3, {"Y": 0.25, "X": 0.5}), (6, {"Y": 0.5, "X": 0.25})])
def test_a_turned_tiff_turns_its_pixel_sizes(tmp_path, orientation, expected):
    tags = {"resolution": (2e4, 4e4), "resolutionunit": "CENTIMETER", "extratags": [(274, "H", 1, orientation, True)]}
    tifffile.imwrite(tmp_path / "a.tif", np.eye(6, 9), **tags)
    assert ts.open_image(tmp_path / "a.tif").pixel_size == pytest.approx(expected)
