"""Files that the tests write by each format's layout; for ND2, a stand-in for the reader."""

import struct
from types import SimpleNamespace

import mrcfile
import nd2
import numpy as np
import pytest
from nd2 import structures
from pylibCZIrw import czi
from scenes import alloy, dabs, phases

import napari_texseg as ts

RANDOM = np.random.default_rng(0)


def pixels(*shape, dtype=np.uint8):
    return RANDOM.integers(0, np.iinfo(dtype).max, shape, dtype)


def write_lif(path, images):
    """images: name -> (bytes, channels as (tag, bits, start), dimensions as (id, count, length, unit, stride))."""
    elements, blocks = "", b""
    for name, (data, channels, dimensions) in images.items():
        described = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="{bits}" BytesInc="{start}"/>'
            for tag, bits, start in channels
        )
        along = "".join(
            f'<DimensionDescription DimID="{i}" NumberOfElements="{n}" Origin="0" Length="{length}" Unit="{unit}" '
            f'BytesInc="{stride}"/>'
            for i, n, length, unit, stride in dimensions
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{described}</Channels><Dimensions>{along}'
            f"</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{len(data)}" MemoryBlockID="{name}"/></Element>'
        )
        header = struct.pack("<IIBQBI", 0x70, 14 + 2 * len(name), 0x2A, len(data), 0x2A, len(name))
        blocks += header + name.encode("utf-16-le") + data
    xml = f'<Element Name="all"><Children>{elements}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="2">{xml}</LMSDataContainerHeader>'
    path.write_bytes(struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks)


def test_lif_layouts(tmp_path):
    series, colour, lines, sweep = pixels(3, 2, 9, 11, dtype="u2"), pixels(9, 11, 3), pixels(9, 2, 11), pixels(4, 9, 11)
    padded = np.pad(colour[..., ::-1].reshape(9, 33), [(0, 0), (0, 7)])

    def plane(step, row):
        return [(1, 11, 5e-6, "m", step), (2, 9, 4e-6, "m", row)]

    images = {
        "series": (series.tobytes(), [(0, 12, 0), (0, 12, 198)], [*plane(2, 22), (4, 3, 8, "s", 396)]),
        "colour": (padded.tobytes(), [(3, 8, 0), (2, 8, 1), (1, 8, 2)], plane(3, 40)),
        "lines": (lines.tobytes(), [(0, 8, 0), (0, 8, 11)], plane(1, 22)),
        "sweep": (sweep.tobytes(), [(0, 8, 0)], [*plane(1, 11), (9, 4, 3e-8, "m", 99)]),
    }
    write_lif(path := tmp_path / "a.lif", images)
    expected = {
        "series": (series, "TCYX"),
        "colour": (colour, "YXS"),
        "lines": (lines.swapaxes(0, 1), "CYX"),
        "sweep": (sweep, "CYX"),
    }
    for name, (values, axes) in expected.items():
        image = ts.open_image(path, scene=name)
        assert (image.axes, image.name, image.scenes) == (axes, name, 4)
        assert image.pixel_size == pytest.approx({"Y": 0.5, "X": 0.5})
        np.testing.assert_array_equal(image, values)
        np.testing.assert_array_equal(image.data[..., 1:, 2:], values[..., 1:, 2:])
    assert ts.open_image(path).frame_interval == 4
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ts.InputError, match="incomplete"):
        ts.open_image(path, scene="sweep")


def fake_nd2(monkeypatch, values, axes, channels, loops=()):
    frames = values.reshape(-1, *values.shape[sum(axis not in "CYXS" for axis in axes) :])
    volume = SimpleNamespace(axesCalibrated=(True, True, False))
    file = SimpleNamespace(
        sizes=dict(zip(axes, values.shape)),
        shape=values.shape,
        dtype=values.dtype,
        is_legacy=False,
        experiment=loops,
        metadata=SimpleNamespace(
            channels=[SimpleNamespace(channel=SimpleNamespace(name=n), volume=volume) for n in channels]
        ),
        voxel_size=lambda: (0.3, 0.4, 1.0),
        read_frame=frames.__getitem__,
        close=lambda: None,
    )
    monkeypatch.setattr(nd2, "ND2File", lambda path: file)


def test_nd2_positions_become_results_with_their_own_names(tmp_path, monkeypatch, scene):
    values = np.stack([np.roll(scene[0], 50 * n, 1) for n in range(12)]).reshape(3, 2, 2, 200, 300)
    points = [structures.Position((10.0 * n, 5.0, 1.0), name=name) for n, name in enumerate(["A/1", "B2"])]
    loops = [
        structures.TimeLoop(3, 0, structures.TimeLoopParams(0, 2000, 0, structures.PeriodDiff(2500))),
        structures.XYPosLoop(2, 1, structures.XYPosLoopParams(False, points)),
    ]
    fake_nd2(monkeypatch, values, "TPCYX", ["DAPI", "GFP"], loops)
    (path := tmp_path / "a.nd2").touch()
    image = ts.open_image(path)
    assert (image.axes, image.channel_names, image.pixel_size) == ("TPCYX", ("DAPI", "GFP"), {"Y": 0.4, "X": 0.3})
    np.testing.assert_array_equal(image, values)
    model = ts.train(values[0, 0], scene[2], axes="CYX")
    written = ts.segment(model, path, tmp_path / "a-labels.ome.tif", overlay=tmp_path / "a-overlay.png")
    assert [path.name for path in written] == ["a-A_1-labels.ome.tif", "a-B2-labels.ome.tif"]
    second = ts.open_labels(written[1])
    assert (second.axes, second.name, second.origin, second.frame_interval) == (
        "TYX",
        "B2",
        {"Z": 1, "Y": 5, "X": 10},
        2.5,
    )
    np.testing.assert_array_equal(second, model.predict(values[:, 1], axes="TCYX"))
    assert (tmp_path / "a-B2-overlay.png").exists()


def test_nd2_colour_is_stored_blue_first(tmp_path, monkeypatch):
    fake_nd2(monkeypatch, stored := pixels(2, 9, 11, 3), "ZYXS", ["colour"])
    (tmp_path / "a.nd2").touch()
    np.testing.assert_array_equal(ts.open_image(tmp_path / "a.nd2"), stored[..., ::-1])


def test_czi_scenes_names_and_channels_of_different_types(tmp_path):
    planes = [pixels(9, 11, 1), pixels(9, 11, 1, dtype="u2")]
    with czi.create_czi(str(path := tmp_path / "a.czi")) as writer:
        for scene, left in enumerate((0, 100)):
            for channel, plane in enumerate(planes):
                writer.write(plane[::-1].copy() if scene else plane, (left, 0), {"C": channel}, scene=scene)
        writer.write_metadata(channel_names={0: "BF", 1: "GFP"}, scale_x=2e-7, scale_y=2e-7)
    image = ts.open_image(path, scene=1)
    assert (image.axes, image.channel_names, image.scenes) == ("CYX", ("BF", "GFP"), 2)
    assert image.origin == pytest.approx({"Y": 0, "X": 20})
    np.testing.assert_array_equal(image, np.stack(planes)[:, ::-1, :, 0])


def test_gaps_in_a_czi_mosaic_get_no_label_though_black_is_a_class(tmp_path):
    truth = phases(0.4, shape=(200, 200))
    tile = alloy((0, 160), truth)
    with czi.create_czi(str(path := tmp_path / "a.czi")) as writer:
        for corner in ((0, 0), (230, 0), (0, 200)):
            writer.write(tile[..., None], location=corner)
    image, model = ts.open_image(path), ts.train(tile, dabs(truth))
    labels = np.asarray(model.predict(image, tile=128))
    scanned = np.zeros(labels.shape, bool)
    scanned[:, :200] = scanned[:200, 230:] = True
    np.testing.assert_array_equal(labels > 0, scanned)
    assert np.mean(labels[:200, 230:] != truth) < 0.03
    np.testing.assert_array_equal(np.asarray(image)[:200, :200], tile)
    ts.segment(model, image, tmp_path / "labels.tif", overlay=tmp_path / "overlay.png")
    np.testing.assert_array_equal(ts.open_labels(tmp_path / "labels.tif"), labels)


def test_czi_views_are_scenes(tmp_path, monkeypatch):
    with czi.create_czi(str(path := tmp_path / "a.czi")) as writer:
        writer.write(pixels(9, 11, 1))
    box = czi.CziReader.total_bounding_box.fget
    monkeypatch.setattr(czi.CziReader, "total_bounding_box", property(lambda self: box(self) | {"V": (0, 2)}))
    monkeypatch.setattr(
        czi.CziReader, "read", lambda _, roi, plane, scene, **__: np.full((roi[3], roi[2], 1), plane.get("V", 0), "u1")
    )
    assert ts.open_image(path).scene_names == ("V0", "V1")
    assert np.asarray(ts.open_image(path, scene="V1")).all()


@pytest.mark.parametrize(("flags", "dtype"), [(0, np.uint8), (1, np.int8)])
def test_imod_says_whether_bytes_are_signed(tmp_path, flags, dtype):
    mrcfile.write(path := tmp_path / "a.mrc", values := pixels(9, 11).view(np.int8))
    content = path.read_bytes()
    path.write_bytes(content[:152] + struct.pack("<2i", 1146047817, flags) + content[160:])
    np.testing.assert_array_equal(ts.open_image(path), values.view(dtype))


def dm3_group(tags):
    """A dict or list is a group, an array or text is an array of 16 bits, and a number is one of 32."""
    body = b""
    for name, value in tags.items() if isinstance(tags, dict) else (("", one) for one in tags):
        label = struct.pack(">H", len(name)) + name.encode()
        if isinstance(value, dict | list):
            body += b"\x14" + label + dm3_group(value)
            continue
        if isinstance(value, int | float):
            info, data = ([5], struct.pack("<I", value)) if isinstance(value, int) else ([6], struct.pack("<f", value))
        else:
            data = value.encode("utf-16-le") if isinstance(value, str) else value.tobytes()
            info = [20, 4, len(data) // 2]
        body += b"\x15" + label + b"%%%%" + struct.pack(f">{len(info) + 1}I", len(info), *info) + data
    return struct.pack(">BBI", 0, 1, len(tags)) + body


def test_dm3(tmp_path):
    values = pixels(9, 11, dtype="u2")
    along = [{"Origin": 0.0, "Scale": scale, "Units": "nm"} for scale in (2.0, 4.0)]
    calibrations = {"Brightness": {"Origin": 0.0, "Scale": 1.0, "Units": "e-"}, "Dimension": along}
    data = {"Calibrations": calibrations, "Data": values, "DataType": 10, "Dimensions": [11, 9], "PixelDepth": 2}
    body = dm3_group({"ImageList": [{"ImageData": data, "ImageTags": {"Note": 1}, "Name": "a"}]})
    (path := tmp_path / "a.dm3").write_bytes(struct.pack(">3I", 3, len(body), 1) + body + bytes(8))
    image = ts.open_image(path)
    assert image.pixel_size == pytest.approx({"Y": 0.004, "X": 0.002})
    np.testing.assert_array_equal(image, values)
