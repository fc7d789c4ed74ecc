import json

import dask.array as da
import numpy as np
import pytest
import shapely
from scenes import Recorded, error, grain
from shapely.geometry import mapping, shape
from skimage.measure import label

import napari_texseg as ts
from napari_texseg.data.classes import named_classes
from napari_texseg.io.writers import geojson
from napari_texseg.io.writers.result_file import ResultFile

LABELS = np.digitize(grain((2300, 2100), 9), [-0.6, 0.1, 1.5]).astype(np.uint8)
RING = shapely.Point(1200, 1300).buffer(1090.3).difference(shapely.box(900, 900, 1300.5, 1200))
WEDGE = shapely.Polygon([(-50, -50), (700, 100), (100, 700)])
FOLD = shapely.LineString([(0, 0), (2100, 2300)]).buffer(30)


def feature(geometry, name=None, kind=None, **more):
    properties = {"name": name, "classification": kind and {"name": kind, "color": [len(kind), 2, 3]}}
    return {"type": "Feature", "geometry": mapping(geometry) | more, "properties": properties}


@pytest.fixture
def regions(tmp_path):
    def opened(*features, **options):
        (path := tmp_path / "r.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return ts.open_regions(path, **options)

    return opened


def inside(geometry, size=LABELS.shape):
    y, x = np.indices(size) + 0.5
    shapely.prepare(geometry)
    return shapely.contains_xy(geometry, x, y)


@pytest.mark.parametrize("chunks", [None, 333])
def test_regions_count_what_shapely_says_is_inside(regions, chunks):
    light = np.stack([LABELS * 10.0, grain(LABELS.shape, 0)])
    light[1, ::7] = np.nan
    found = ts.measure(
        da.from_array(LABELS, chunks) if chunks else LABELS,
        regions=regions(feature(RING, "ring"), feature(WEDGE, kind="Tumor"), feature(FOLD, kind="Ignore*")),
        ignore=[1],
        intensity=ts.as_image(light, "CYX", channel_names=["a", "b"]),
    )
    assert [(row["region"], row["class"]) for row in found.rows] == [(r, c) for r in ("ring", "Tumor") for c in (2, 3)]
    masks = {name: inside(one) & ~inside(FOLD) for name, one in {"ring": RING, "Tumor": WEDGE}.items()}
    for row in found.rows:
        own = masks[row["region"]] & (row["class"] == LABELS)
        assert (row["pixels"], row["fraction"]) == (own.sum(), own.sum() / np.sum(masks[row["region"]] & (LABELS > 1)))
        assert (row["mean_a"], row["mean_b"]) == pytest.approx((10 * row["class"], np.nanmean(light[1][own])))


def test_only_the_tiles_of_a_region_are_read_or_segmented(regions, model, scene):
    box = regions(feature(shapely.box(30_000, 20_000, 30_300, 20_200)))
    source = Recorded(scene[1], (50_000, 50_000))
    assert [row["pixels"] for row in ts.measure(source, regions=box).rows] == [20_000] * 3
    assert source.pixels_read < 1e7
    labels = model.predict(scene[0], mask=regions(feature(WEDGE)))
    np.testing.assert_array_equal(labels, model.predict(scene[0]) * inside(WEDGE, labels.shape))


def test_geojson_as_people_save_it(tmp_path):
    square = {"type": "Polygon", "coordinates": [[[0, 0, 5], [10, 0, 5], [10, 10, 5], [0, 10, 5]]]}
    one = {"type": "Feature", "geometry": square, "properties": None}
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0], [20, 10.001], [20, 0], [0, 10.001], [0, 0]]]}
    mixed = {"type": "GeometryCollection", "geometries": [square, {"type": "Point", "coordinates": [1, 1]}]}
    for document, encoding in [
        (square, "utf-8"),
        (one, "utf-8-sig"),
        ([one], "utf-16"),
        (bow_tie, "ascii"),
        (mixed, "ascii"),
    ]:
        (tmp_path / "a.json").write_text(json.dumps(document, indent=1), encoding, newline="\r\n")
        (row,) = ts.measure(np.ones((30, 30), int), regions=ts.open_regions(tmp_path / "a.json")).rows
        assert (row["region"], row["pixels"]) == ("region 1", 100)


def test_names_exclusions_planes_and_levels(regions):
    left, right, labels = shapely.box(0, 0, 10, 10), shapely.box(8, 0, 20, 10), np.ones((3, 10, 20), int)

    def pixels(found, image=labels):
        return {row["region"]: row["pixels"] for row in ts.measure(image, regions=found).rows}

    assert pixels(regions(feature(left, "a"), feature(right, "a"))) == {"a": 300, "a (2)": 360}
    assert pixels(regions(feature(left, "a"), feature(right, "ink"), exclude=["Ink"])) == {"a": 240}
    assert pixels(regions(feature(left, "exclude fold"))) == {"whole image": 300}
    assert pixels(regions(feature(left, "a"), feature(right, "b", plane={"z": 2, "t": 0}))) == {"a": 100, "b": 120}
    with pytest.warns(UserWarning, match="'ruler'"):
        assert pixels(regions(feature(left, "a"), feature(left.exterior.interpolate(1), "ruler"))) == {"a": 300}


def test_bad_regions_are_named(regions, tmp_path):
    flat = shapely.Polygon([(0, 0), (5, 5), (9, 9)])
    for call, cause in [
        (
            lambda: ts.measure(LABELS, regions=regions(feature(shapely.box(5e3, 0, 6e3, 9), "far"))),
            "'far' lies outside",
        ),
        (lambda: regions(feature(flat, "flat")), "'flat' has no area"),
        (lambda: regions(feature(shapely.Polygon(), "none")), "'none' has no area"),
        (lambda: regions(feature(WEDGE, "two", coordinates=[[[0, 0], [1, 1]]])), "'two' is not a shape"),
        (lambda: regions(feature(WEDGE), exclude=["fold"]), "fold"),
        (lambda: regions(), "no polygons"),
        (lambda: ts.open_regions(tmp_path / "missing.geojson"), "Cannot read"),
        (lambda: ts.measure(LABELS, regions="r.geojson"), "open_regions"),
        (lambda: ts.measure(LABELS, ignore=["glass"]), "no class 'glass'"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            call()


@pytest.mark.parametrize(("sigma", "tile"), [(0, 7), (0.7, 16), (3, 25), (3, 1000)])
def test_outlines_are_valid_seamless_and_rasterise_back(tmp_path, monkeypatch, model, sigma, tile):
    monkeypatch.setattr(geojson, "_TILE", tile)
    labels = np.digitize(grain((70, 90), sigma), [-1.5, -0.8, 0.7]).astype(np.uint8)
    job = model.job(labels, ["labels"], gain=1)
    geojson.write(path := tmp_path / "a.geojson", labels, ResultFile(job.image, job.outputs[0]))
    ids, painted, count = {c.name: c.id for c in model.classes}, np.zeros_like(labels), 0
    for one in json.loads(path.read_text())["features"]:
        polygon = shape(one["geometry"])
        assert polygon.is_valid and polygon.area == inside(polygon, labels.shape).sum()
        painted[inside(polygon, labels.shape)] += ids[one["properties"]["classification"]["name"]]
        count += 1
    np.testing.assert_array_equal(painted, labels)
    assert count == label(labels, connectivity=1).max()


def test_outlines_of_a_coarse_level_are_in_pixels_of_the_full_image(tmp_path, model, scene):
    ts.segment(model, np.tile(scene[0], (6, 4)), tmp_path / "a.ome.tif", uncertainty=tmp_path / "u.ome.tif")
    level = ts.open_image(tmp_path / "u.ome.tif", level=1)
    ts.segment(model, level, tmp_path / "a.geojson", gain=1)
    assert sum(region.shape.area for region in ts.open_regions(tmp_path / "a.geojson").items) == 1200**2


def test_classified_polygons_train_and_score(regions, scene, model, tmp_path):
    image, truth, _ = scene
    boxes = [feature(shapely.box(x, 20, x + 40, 180), kind=kind) for x, kind in ((30, "a"), (130, "bb"), (230, "c"))]
    trained = ts.train(image, regions(*boxes, feature(shapely.box(0, 0, 300, 200), kind="Region*"), feature(WEDGE)))
    assert trained.classes == named_classes(
        [1, 2, 3], {1: "a", 2: "bb", 3: "c"}, {1: "#010203", 2: "#020203", 3: "#010203"}
    )
    assert error(trained.predict(image), truth) < 0.03
    ts.segment(model, image, tmp_path / "a.geojson")
    outlines = ts.open_labels(tmp_path / "a.geojson")
    assert ts.measure(model.predict(image), outlines).error == 0
    assert ts.train(image, outlines).classes == model.classes
