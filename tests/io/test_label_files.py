import pickle
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scenes import error
from scipy import ndimage

import napari_texseg as ts

IDS = np.random.default_rng(0).integers(0, 4, (70, 90), np.uint8)
COLOURS = np.array([[0, 0, 0], [0, 0, 255], [0, 200, 0], [255, 0, 0]], np.uint8)
WHITE = [255, 255, 255]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, pixels, palette=None, **options):
    picture = Image.fromarray(np.asarray(pixels, np.uint8))
    if palette is not None:
        picture.putpalette(np.asarray(palette, np.uint8).tobytes())
    picture.save(name, **options)
    return name


def opened(*arguments, **options):
    return np.asarray(pickle.loads(pickle.dumps(ts.open_labels(*arguments, **options))))


def test_label_files_as_people_save_them():
    clear = np.dstack([np.where(IDS[..., None], COLOURS[IDS], 99), 255 * (IDS > 0)])
    Image.fromarray(IDS.astype(np.float32)).save("floats.tif")
    tifffile.imwrite("inverted.tif", IDS, photometric="miniswhite")
    for name in [
        saved("palette.png", IDS, 255 - COLOURS),
        saved("colours.png", COLOURS[IDS]),
        saved("colours.tif", COLOURS[IDS]),
        saved("colours.bmp", COLOURS[IDS]),
        saved("transparent.png", clear),
        saved("keyed.png", clear[..., :3], transparency=(99, 99, 99)),
        saved("grey.png", np.dstack([IDS] * 3)),
        saved("shuffled ids.png", (IDS + 1) % 4, np.repeat([3, 0, 1, 2], 3)),
        saved("transparent entry.png", (IDS + 3) % 4, [*COLOURS[1:], WHITE], transparency=3),
        "floats.tif",
        "inverted.tif",
    ]:
        np.testing.assert_array_equal(opened(name), IDS, name)


def test_four_bits_keep_their_values():
    packed = IDS[:, ::2] << 4 | IDS[:, 1::2]
    data = bytearray(imagecodecs.png_encode(packed))
    data[16:20], data[24] = (90).to_bytes(4, "big"), 4
    data[29:33] = imagecodecs.zlib_crc32(bytes(data[12:29])).to_bytes(4, "big")
    Path("a.png").write_bytes(data)
    np.testing.assert_array_equal(opened("a.png"), IDS)
    np.testing.assert_array_equal(ts.open_image("a.png"), Image.open("a.png"))


def test_a_white_canvas_is_not_painted_and_a_doubtful_one_is_asked_about(scene):
    _, truth, strokes = scene
    on_white = np.array([WHITE, *COLOURS[:3]])
    np.testing.assert_array_equal(opened(saved("a.png", on_white[strokes])), strokes)
    np.testing.assert_array_equal(opened(saved("p.png", (strokes + 3) % 4, np.roll(on_white, -1, 0))), strokes)
    doubtful = np.where(np.arange(200)[:, None] < 60, truth, 0)
    saved("b.png", np.array([WHITE, *COLOURS[1:]])[doubtful])
    with pytest.raises(ts.InputError, match=r"70% white.*unpainted"):
        ts.open_labels("b.png")
    np.testing.assert_array_equal(opened("b.png", unpainted="white"), doubtful)
    np.testing.assert_array_equal(opened("b.png", unpainted="none"), np.where(doubtful, doubtful, 4))


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("kind", ["colours", "palette", "quantised"])
def test_a_colour_is_one_class_in_all_files(scene, kind, together):
    image, truth, strokes = scene
    colours, names = np.array([*COLOURS[:3], WHITE], np.uint8), []
    for index, part in enumerate([strokes * (strokes == 3), strokes * (strokes < 3), strokes * (strokes == 2)]):
        used, indices = np.unique(part, return_inverse=True)
        picture = Image.fromarray(colours[part])
        (picture.quantize() if kind == "quantised" else picture).save(name := f"{index}.png")
        names.append(saved(name, indices, colours[used]) if kind == "palette" else name)
    model = ts.train([image] * 3, ts.open_labels(names) if together else [ts.open_labels(name) for name in names])
    assert [c.colour for c in model.classes] == ["#0000ff", "#00c800", "#ffffff"]
    assert error(model.predict(image), truth) < 0.03


def test_the_same_ids_under_other_lookup_tables_stay_the_same():
    files = ts.open_labels([saved("a.png", IDS, COLOURS), saved("b.png", IDS, COLOURS // 2)])
    np.testing.assert_array_equal(files, [IDS, IDS])


def test_a_full_mask_with_a_shrunk_palette_keeps_its_first_colour(scene):
    np.testing.assert_array_equal(opened(saved("a.png", 3 - scene[1], COLOURS[:0:-1])), scene[1])


def test_a_reference_is_matched_by_colour_or_refused(scene):
    image, truth, strokes = scene
    model = ts.train(image, ts.open_labels(saved("strokes.png", COLOURS[strokes])))
    ts.segment(model, image, "labels.ome.tif")
    partial = ts.open_labels(saved("reference.png", COLOURS[truth * (truth != 1)]))
    expected = error(model.predict(image)[truth != 1], truth[truth != 1])
    assert ts.measure(ts.open_labels("labels.ome.tif"), partial).error == pytest.approx(expected)
    with pytest.raises(ts.InputError, match="together"):
        ts.measure(model.predict(image), partial)
    _, partial = ts.open_labels(["strokes.png", "reference.png"])
    assert ts.measure(model.predict(image), partial).error == pytest.approx(expected)
    with pytest.raises(ts.InputError, match="colours"):
        ts.train([image, image], [strokes, ts.open_labels("strokes.png")])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("value", [1, 255])
def test_zero_is_a_class_in_a_full_mask(scene, name, value):
    image, phase = scene[0], scene[1] == 2
    saved(name, value * phase)
    with pytest.raises(ts.InputError, match="unpainted"):
        ts.train(image, ts.open_labels(name))
    mask = ts.open_labels(name, unpainted="none")
    labels = ts.train(image, mask).predict(image)
    assert ts.measure(labels, mask).error == pytest.approx(error(labels > 1, phase))
    assert error(labels > 1, phase) < 0.02
    assert [row["fraction"] for row in ts.measure(ts.open_labels(name)).rows] == pytest.approx([2 / 3, 1 / 3])
    assert ts.measure(ts.open_labels(name), ts.open_labels(name)).confusion.tolist() == [[40_000, 0], [0, 20_000]]
    with pytest.raises(ts.InputError, match="whether 0 is a class"):
        ts.measure(labels, ts.open_labels(name))


def test_soft_and_compressed_paint_is_refused(scene):
    image, _, strokes = scene
    tifffile.imwrite("jpeg.tif", strokes * 85, compression="jpeg")
    Image.open(saved("a.jpg", COLOURS[strokes])).save("was a jpeg.png")
    soft = saved("soft.png", ndimage.gaussian_filter(strokes * 85.0, 0.6).round())
    for name in (soft, "jpeg.tif", "a.jpg", "was a jpeg.png"):
        with pytest.raises(ts.InputError, match="PNG or TIFF"):
            ts.train(image, ts.open_labels(name))


def test_another_programs_label_group_keeps_its_classes():
    group = zarr.open_group("a.zarr", zarr_format=2)
    group.create_array("0", data=IDS)
    label = {
        "colors": [{"label-value": 2, "rgba": [1, 2, 3, 255]}, {"label-value": 0, "rgba": [0] * 4}],
        "properties": [{"label-value": 1, "class": "stroma"}, {"label-value": 2, "name": "tumour"}],
    }
    group.update_attributes({"multiscales": [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}], "image-label": label})
    first, second = ts.open_labels("a.zarr").classes
    assert (first.name, second.name, second.colour) == ("stroma", "tumour", "#010203")
