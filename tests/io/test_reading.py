import pickle
import sys

import imagecodecs
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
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


def test_label_files_as_people_save_them(tmp_path):
    paletted = Image.fromarray(IDS)
    paletted.putpalette((255 - COLOURS).tobytes())
    pictures = {
        "palette.png": paletted,
        "colours.png": Image.fromarray(COLOURS[IDS]),
        "colours.tif": Image.fromarray(COLOURS[IDS]),
        "transparent.png": Image.fromarray(
            np.dstack([np.where(IDS[..., None], COLOURS[IDS], 99), 255 * (IDS > 0)]).astype("u1")
        ),
        "grey.png": Image.fromarray(np.dstack([IDS] * 3)),
        "floats.tif": Image.fromarray(IDS.astype(np.float32)),
    }
    for name, picture in pictures.items():
        picture.save(tmp_path / name)
        np.testing.assert_array_equal(ts.open_labels(tmp_path / name), IDS, name)


def test_a_colour_is_one_class_in_all_files(tmp_path, scene):
    image, _, strokes = scene
    parts = np.where(strokes == 1, 0, strokes), np.where(strokes == 3, 0, strokes)
    for index, part in enumerate(parts):
        Image.fromarray(COLOURS[part]).save(tmp_path / f"{index}.png")
    paths = [tmp_path / f"{index}.png" for index in range(2)]
    with pytest.raises(ts.InputError, match="together"):
        ts.train([image, image], [ts.open_labels(path) for path in paths])
    files = ts.open_labels(paths)
    np.testing.assert_array_equal(files, parts)
    model = ts.train([image, image], files)
    assert [c.colour for c in model.classes] == ["#0000ff", "#00c800", "#ff0000"]
