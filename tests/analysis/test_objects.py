import csv

import dask.array as da
import numpy as np
import pytest
import shapely
from scenes import as_uint8, grain
from scipy import ndimage
from skimage import measure, morphology

import napari_texseg as ts
from napari_texseg.analysis import objects
from napari_texseg.data.regions import Region


@pytest.fixture(params=[5, 16, 1000])
def any_tiles(request, monkeypatch):
    tiles = objects.tiles
    monkeypatch.setattr(objects, "tiles", lambda grid, _: tiles(grid, (1, 1, *[request.param] * 3)))


@pytest.mark.parametrize("shape", [(60, 70), (17, 22, 26)])
@pytest.mark.parametrize("sigma", [0, 1.2])
def test_objects_are_scikit_images(any_tiles, shape, sigma):
    labels, sizes = np.digitize(grain(shape, sigma), [1.0, 1.6]), (2.0, 0.5, 0.25)[-len(shape) :]
    found = ts.measure_objects(da.from_array(labels, 13), pixel_size=sizes).rows
    numbered = measure.label(labels)
    expected = {
        (*np.round(np.divide(one.centroid, sizes), 6), one.num_pixels): one
        for one in measure.regionprops(numbered, labels, spacing=sizes)
    }
    assert len(found) == numbered.max() > 5
    for row in found:
        one = expected[(*(round(row[f"centroid_{axis}"], 6) for axis in "zyx"[-len(shape) :]), row["pixels"])]
        assert (row["class"], row["touches_edge"]) == (
            one.intensity_max,
            0 in one.bbox or any(np.equal(one.bbox[len(shape) :], shape)),
        )
        assert (row.get("area_um2") or row["volume_um3"], row["diameter_um"]) == pytest.approx(
            (one.area, one.equivalent_diameter_area)
        )
        if one.num_pixels > 20 and one.axis_minor_length > 0.5:
            assert row["elongation"] == pytest.approx(one.axis_major_length / one.axis_minor_length)


def test_regions_cut_objects_and_time_points_are_apart(any_tiles, tmp_path):
    labels = np.zeros((2, 40, 40), int)
    labels[:, 5:10, 5:10], labels[:, 12:18, 15:35], labels[1, 30:, :] = 2, 2, 1
    regions = ts.Regions.of([Region("=left", shapely.box(0, 0, 20, 25)), Region("right", shapely.box(20, 0, 40, 25))])
    found = ts.measure_objects(ts.as_image(labels, "TYX", frame_interval=30), regions=regions, classes=[2])
    expected = [("=left", 25, False), ("=left", 30, True), ("right", 90, True)]
    assert sorted((r["time_s"], r["region"], r["pixels"], r["touches_edge"]) for r in found.rows) == [
        (t, *e) for t in (0, 30) for e in expected
    ]
    found.to_csv(tmp_path / "a.csv")
    assert next(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))["region"] == "'=left"
    assert ts.measure_objects(0 * labels).rows == []


@pytest.mark.parametrize("shape", [(150, 170), (30, 40, 50)])
def test_cleaning_a_mask_is_scikit_images_under_any_chunks(shape):
    mask = grain(shape, 1.2) > 1.2
    small = morphology.remove_small_objects(mask, max_size=19, connectivity=len(shape))
    np.testing.assert_array_equal(ts.clean(mask.astype("u1"), 20).chunked(0, 23), small)
    gaps = ndimage.binary_fill_holes(~mask) & mask
    holes = gaps & ~morphology.remove_small_objects(gaps, max_size=20)
    assert holes.any() and (small != mask).any()
    np.testing.assert_array_equal(ts.clean((~mask).astype("u1"), max_hole=20).chunked(0, 23), ~mask | holes)


def test_a_cleaned_model_gives_one_map_everywhere(tmp_path):
    truth = np.digitize(grain((300, 330), 2), [-0.5, 0.8]) + 1
    image = as_uint8(truth - 2.0)
    model = ts.train(image, truth * (np.arange(300)[:, None] % 20 == 0), class_names={3: "pore"})
    cleaned = model.cleaned(30, 15)
    labels = cleaned.predict(image)
    assert (
        ts.measure_objects(model.predict(image)).columns["pixels"].min()
        < 30
        <= ts.measure_objects(labels).columns["pixels"].min()
    )
    np.testing.assert_array_equal(labels, ts.clean(model.predict(image), 30, 15))
    np.testing.assert_array_equal(cleaned.predict(da.from_array(image, 70), tile=64), labels)
    np.testing.assert_array_equal(cleaned.predict(image, tile=64), labels)
    cleaned.save(tmp_path / "m")
    ts.segment(ts.Model.load(tmp_path / "m"), image, tmp_path / "a.png")
    np.testing.assert_array_equal(ts.open_labels(tmp_path / "a.png"), labels)
    assert ts.open_labels(tmp_path / "a.png").made_by["model"] == cleaned.digest != model.digest
    changed = model.cleaned(30, classes=["pore"]).predict(image) != model.predict(image)
    assert set(model.predict(image)[changed]) == {3}
