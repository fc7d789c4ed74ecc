import io
import json
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile

import napari_texseg as ts
from napari_texseg.io.formats.archive import fingerprint
from napari_texseg.io.metadata import class_fields
from napari_texseg.study.member import StudyImage
from napari_texseg.study.paint import Paint

FIXTURES = Path(__file__).parents[1] / "fixtures"
LOADERS = {"v1.texseg": ts.Model.load, "v1.strokes": ts.Study.load}
STORED_MODELS = sorted(FIXTURES.glob("format-*/*.texseg"))


@pytest.mark.parametrize("settings", [None, "xiao", ts.Settings(downsample=2, relaxation=1)])
def test_a_model_comes_back_whole(tmp_path, scene, settings):
    image = ts.as_image(np.dstack([scene[0], scene[0][::-1], scene[0]]), pixel_size={"Y": 0.3, "X": 0.3})
    model = ts.train(image, scene[2], settings, class_names={2: "α <b>"})
    model.save(tmp_path / "é m.TEXSEG")
    loaded = ts.Model.load(tmp_path / "é m.TEXSEG")
    assert fingerprint(loaded) == fingerprint(model)
    np.testing.assert_array_equal(loaded.predict_proba(image), model.predict_proba(image))


@pytest.mark.parametrize("seed", range(5))
def test_sparse_labels_behave_like_an_array_and_come_back(tmp_path, seed):
    random = np.random.default_rng(seed)
    shape = (*random.integers(1, 4, seed % 3), *random.integers(1, 400, 2))
    dense, sparse = np.zeros(shape, np.uint32), ts.SparseLabels(shape)
    for _ in range(12):
        box = tuple(slice(*sorted(random.integers(0, n + 1, 2).tolist())) for n in shape)
        dense[box] = sparse[box] = random.choice([0, 1, 70_000])
    ts.Study((StudyImage("a", strokes=Paint(sparse)),), settings=ts.PRESETS["xiao"]).save(tmp_path / "s")
    loaded = ts.Study.load(tmp_path / "s")
    np.testing.assert_array_equal(loaded[0].strokes.labels, dense)
    assert loaded.settings == ts.PRESETS["xiao"]


def test_files_of_format_1_open_with_their_result():
    image, strokes, probabilities = (
        tifffile.imread(FIXTURES / f"v1-{name}.tif") for name in ("image", "strokes", "result")
    )
    model = ts.Model.load(FIXTURES / "v1.texseg")
    np.testing.assert_allclose(model.predict_proba(image), probabilities / 255, atol=0.004)
    assert [c.name for c in model.classes] == ["fine", "wide µ"]
    saved = ts.Study.load(FIXTURES / "v1.strokes")
    np.testing.assert_array_equal(saved[0].strokes.labels, strokes)
    assert (saved.classes, saved.settings) == (model.classes, ts.Settings(levels=3, smoothing=4))


def test_every_released_format_has_its_models():
    assert Counter(path.parent.name for path in STORED_MODELS) == {"format-1": 10, "format-2": 11}


@pytest.mark.parametrize("path", STORED_MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_models_give_their_labels_before_and_after_saving(tmp_path, path):
    expected, stored = np.load(path.with_suffix(".npz")), ts.Model.load(path)
    facts = json.loads(expected["facts"].item())
    image = ts.as_image(expected["image"], facts["axes"], facts["pixel_size"])
    stored.save(tmp_path / "again")
    for model in (stored, ts.Model.load(tmp_path / "again")):
        np.testing.assert_allclose(255 * model.predict_proba(image), expected["probabilities"], atol=0.55)
        second, first = np.sort(expected["probabilities"], axis=0)[-2:]
        decided = first > second  # a tie may fall either way on another processor
        np.testing.assert_array_equal(model.predict(image)[decided], expected["labels"][decided])
        assert list(map(class_fields, model.classes)) == facts["classes"]
        assert model.feature_names == facts["feature_names"]
        assert (model.report and model.report.confusion.tolist()) == facts["confusion"]


def test_a_stored_audit_keeps_its_points_and_its_estimate():
    sample, expected = ts.Audit.load(FIXTURES / "format-2/half.audit"), np.load(FIXTURES / "format-2/project.npz")
    np.testing.assert_array_equal(sample.points, expected["points"])
    assert sample.estimate().rows == [pytest.approx(row) for row in json.loads(expected["estimate"].item())]
    assert np.sum(sample.answers == -1) == 10


def test_a_stored_project_opens_whole():
    saved = ts.Study.load(FIXTURES / "format-2/project.strokes")
    (sheet,), cleanup = saved.images, saved.legend.cleanup
    assert [c.ignored for c in saved.classes] == [False, True, False]
    assert (cleanup.min_size, cleanup.max_hole, sheet.choices.pixel_size) == (20, 10, {"Y": 0.5, "X": 0.5})
    assert np.unique(sheet.touch_ups.labels).tolist() == [0, 3]
    assert [one.reduction.n_components for one in sheet.derived if one.trains] == [4]


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_stored_strokes_open_with_their_settings(folder):
    pinned, expected = ts.Study.load(folder / "pinned.strokes"), np.load(folder / "strokes.npz")
    assert [sheet.name for sheet in pinned.images] == ["plane", "stack é"]
    for sheet, name in zip(pinned.images, ("plane", "stack"), strict=True):
        np.testing.assert_array_equal(sheet.strokes.labels, expected[name])
    assert [c.id for c in pinned.classes] == [1, 2, 3, 30_000, 60_000, 90_000]
    assert (pinned.classes[1].name, pinned.classes[1].colour) == ("wide µ", "#5bd5f8")
    network = ts.NetworkSettings("classic", 20, "lms", 1e-3)
    assert pinned.settings == ts.Settings(None, 2, False, 2, "klt", 5, network, False, 3.0, 1, 2, 2.0, False)
    for preset in ("default", "xiao"):
        assert ts.Study.load(folder / f"{preset}.strokes").settings == ts.PRESETS[preset]


def test_a_model_whose_features_are_not_the_stored_ones_is_refused(tmp_path, model):
    model.save(tmp_path / "m")
    swapped = rewritten(tmp_path / "m", tmp_path / "n", lambda header, _: header["content"]["feature_names"].reverse())
    with pytest.raises(ts.InputError, match="features"):
        ts.Model.load(swapped)


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    change(header, members)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, data)
    return target


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def opens_and_works_or_is_refused(load, path):
    try:
        loaded = load(path)
        if isinstance(loaded, ts.Model):
            loaded.describe()
            assert set(np.unique(loaded.predict(np.arange(400.0).reshape(20, 20) % 250))) <= set(loaded.class_ids)
        else:
            assert all(paint.labels[paint.labels.painted()[0]].size for one in loaded.images for paint in one.paints)
            loaded.problems()
    except ts.InputError:
        return False
    return True


@pytest.mark.parametrize("name", [*LOADERS, "current"])
def test_fuzzed_files_work_or_are_refused(tmp_path, name, model):
    model.save(tmp_path / "current")
    source, load = (FIXTURES / name, LOADERS[name]) if name in LOADERS else (tmp_path / name, ts.Model.load)
    random, original = np.random.default_rng(0), source.read_bytes()
    values = [None, -1, 0, 2, 10**30, 1e308, 1e-308, "x", [], {}, True, float("nan"), {"$array": "0.npy"}]
    arrays = [np.zeros(0), np.zeros((3, 3)), np.ones(2, np.int8), np.full(2, np.inf), np.zeros(()), np.zeros((1, 1, 1))]

    def mutate(header, members):
        if random.random() < 0.8:
            node, key = (found := list(places(header)))[random.integers(len(found))]
            node[key] = values[random.integers(len(values))]
        else:
            np.save(buffer := io.BytesIO(), arrays[random.integers(len(arrays))])
            members[random.choice([member for member in members if member.endswith(".npy")])] = buffer.getvalue()

    outcomes = set()
    for _ in range(400):
        outcomes.add(opens_and_works_or_is_refused(load, rewritten(source, tmp_path / "f", mutate)))
    for cut in random.integers(len(original), size=40):
        (tmp_path / "f").write_bytes(original[:cut] + random.bytes(3) + original[cut + random.choice([3, 10**9]) :])
        opens_and_works_or_is_refused(load, tmp_path / "f")
    assert outcomes == {True, False}


def test_loading_never_unpickles(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.save(buffer := io.BytesIO(), np.array([Trap()]))
    path = rewritten(
        FIXTURES / "v1.texseg", tmp_path / "m", lambda _, members: members.update({"0.npy": buffer.getvalue()})
    )
    with pytest.raises(ts.InputError, match="damaged"):
        ts.Model.load(path)
    assert not (tmp_path / "ran").exists()


def test_newer_oversized_and_other_files_are_refused(tmp_path):
    for change, cause in [
        (lambda header, _: header.update(version=99), "newer"),
        (lambda _, members: members.update(big=bytes(257 * 2**20)), "limit"),
        (lambda header, _: header.update(format="texseg-strokes"), "not a model"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            ts.Model.load(rewritten(FIXTURES / "v1.texseg", tmp_path / "m", change))


def test_a_failed_save_leaves_the_earlier_file(tmp_path, model, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m").write_text("earlier")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises(ts.InputError, match="No space"):
        model.save(tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
