"""One file holds the whole study, and finds its images again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import Recorded, stripes
from studies import boxes, texseg, write_images

import napari_texseg as ts
from napari_texseg.study import auditing, editing
from napari_texseg.study.derived import Derived, Reduction
from napari_texseg.study.fingerprint import fingerprint_of
from napari_texseg.study.learning import FixedModel, Learnt
from napari_texseg.study.paint import Paint

FIXTURES = Path(__file__).parents[1] / "fixtures"


def dab(label):
    labels = ts.SparseLabels((200, 300))
    labels[5:9, 140:150] = label
    return Paint(labels, "YX")


def pixels(member):
    return np.asarray(member.open())


def test_everything_comes_back(study, model, scene):
    features = Derived(ts.PyramidFeatures(levels=2))
    components = Derived(features.features, reduction=Reduction("klt", 3), false_colour=True, reduces=features.key)
    for derived in (features, components):
        study = editing.with_derived(study, study[1].key, derived)
    study = study.with_groups().with_regions(2, boxes(core=(10, 20, 200, 90), ignore=(30, 30, 40, 40)))
    study = study.with_exclusions(0, boxes(bar=(0, 180, 300, 200))).with_choices(pixel_size=0.5).with_choices(3, gain=2)
    study = study.with_measurements(intensities=True, also=["overlay"], format="png", object_classes=["wide"])
    study = study.with_fixed(FixedModel.of("clustered", model)).with_class(2, name="<é>", hidden=True).with_cleanup(9)
    study = study.with_changed(study[1].key, touch_ups=dab(3), cluster_touch_ups=dab(1))
    audit = auditing.drawn(study, study.model(), [study[2].key, study[1].key], 30, 0)
    study = replace(study, audit=audit._replace(audit=audit.audit.answered([1, 2, 0])))
    study.save("work.any")
    loaded = ts.Study.load("work.any")
    for name in ("legend", "legend_of_strokes", "settings", "measurements", "shared_choices", "exclusions", "titles"):
        assert getattr(loaded, name) == getattr(study, name)
    for before, after in zip(study, loaded, strict=True):
        for name in ("path", "fingerprint", "group", "choices", "regions"):
            assert getattr(after, name) == getattr(before, name)
        assert [paint.labels.digest for paint in after.paints] == [paint.labels.digest for paint in before.paints]
    first, second = loaded[1].derived
    assert (second.reduces, second.reduction, second.false_colour) == (first.key, components.reduction, True)
    assert (loaded.fixed.origin, loaded.model().digest) == ("clustered", study.model().digest)
    assert loaded.audit.keys == (loaded[2].key, loaded[1].key)
    assert loaded.audit.audit.answers[:4].tolist() == [1, 2, 0, -1]
    assert "control/a.tif" in texseg("info work.any")


@pytest.mark.parametrize("file", ["work.strokes", "notes/deep/work.strokes"])
def test_a_folder_that_moves_keeps_its_images_apart(study, file):
    Path("study", file).parent.mkdir(parents=True, exist_ok=True)
    study.save(Path("study", file))
    expected = list(map(pixels, study))
    Path("study").rename("moved")
    write_images("study", "treated/a.tif", "control/a.tif")  # other pictures at the old paths
    np.testing.assert_array_equal(list(map(pixels, ts.Study.load(Path("moved", file)))), expected)


def test_the_file_alone_may_move_even_beside_a_namesake(study):
    study.save("study/work.strokes")
    write_images("elsewhere", "other.tif", "control/a.tif")
    shutil.move("study/work.strokes", "elsewhere")
    np.testing.assert_array_equal(pixels(ts.Study.load("elsewhere/work.strokes")[0]), pixels(study[0]))


def test_a_changed_or_missing_image_is_named_and_relinked(study, scene):
    study.save("work.strokes")
    Path("study/control").rename("backup")
    write_images("study", "other.tif", "control/a.tif")
    loaded = ts.Study.load("work.strokes")
    problems = loaded.problems()
    assert list(problems) == ["control/a.tif", "b.tif"]
    assert "changed" in problems["control/a.tif"] and "missing" in problems["b.tif"]
    assert "a.tif" in texseg("train -l work.strokes -o m.texseg", status=1)
    assert "a.tif" in texseg("run work.strokes -o out", status=1)
    with pytest.raises(ts.InputError, match="pixels differ"):
        loaded.relinked(0, "backup/b.tif")
    loaded.save("again.strokes")  # which loses nothing
    for mended in (ts.Study.load("again.strokes").relinked(0, "backup/a.tif"), loaded.with_images("backup")):
        assert (mended.problems(), len(mended.images)) == ({}, 4)
        np.testing.assert_array_equal(pixels(mended[0]), scene[0])
        np.testing.assert_array_equal(mended[0].strokes.labels, scene[2])
    assert "4 results" in texseg("run work.strokes backup -o out")


def test_another_picture_is_taken_at_the_users_word_if_the_paint_fits(study, scene):
    tifffile.imwrite("brighter.tif", scene[0] + 1)
    tifffile.imwrite("smaller.tif", scene[0][1:])
    assert study.relinked(0, "brighter.tif", even_if_changed=True).problems() == {}
    with pytest.raises(ts.InputError, match="does not fit"):
        study.relinked(0, "smaller.tif", even_if_changed=True)


def test_with_its_trained_model_a_study_runs_the_rest_when_a_painted_image_is_lost(study):
    model = study.model()
    replace(study, learnt=Learnt(study.lesson.content, model)).save("work.strokes")
    Path("study/control/a.tif").unlink()
    assert "a.tif is missing" in texseg("run work.strokes -o out", status=1)
    np.testing.assert_array_equal(ts.open_labels("out/b-labels.ome.tif"), model.predict(pixels(study[1])))
    with pytest.raises(ts.InputError, match="missing"):  # other strokes need the picture again
        ts.Study.load("work.strokes").with_strokes(1, stripes()[2]).model()


@pytest.mark.parametrize("shape", [(200, 300), (9000, 7000)])
def test_the_fingerprint_tells_apart_pictures_that_are_blank_in_the_middle(shape):
    pictures = [np.resize(stripes(seed=seed)[0], shape) for seed in (0, 0, 5)]
    for picture in pictures:
        picture[shape[0] // 8 : -shape[0] // 8, shape[1] // 8 : -shape[1] // 8] = 255
    first, same, other = (fingerprint_of(ts.as_image(picture)) for picture in pictures)
    assert first == same != other
    assert fingerprint_of(ts.as_image(pictures[0][None, :, :, None], "TYXC")) == first


def test_the_fingerprint_of_a_slide_reads_little(scene):
    slide = Recorded(scene[0], (100_000, 100_000))
    fingerprint_of(ts.as_image(slide))
    assert 0 < slide.pixels_read < 3e6


def test_a_study_is_never_saved_over_one_of_its_images(study, scene):
    with pytest.raises(ts.InputError, match="overwrite"):
        study.save("study/control/a.tif")
    np.testing.assert_array_equal(pixels(study[0]), scene[0])


def test_strokes_of_format_2_find_their_files_with_their_choices():
    shutil.copytree(FIXTURES / "format-2/with-files", "moved")
    ts.Study.load("moved/notes/work.strokes").save("moved/notes/new.strokes")
    painted = stripes((48, 156))[2]
    for study in map(ts.Study.load, ("moved/notes/work.strokes", "moved/notes/new.strokes")):
        assert (study.problems(), study.titles) == ({}, ["day1/field.tif", "day2/field.tif", "depth-first.ome.tif"])
        plane, series, stack = (member.open() for member in study)
        assert (plane.pixel_size, series.axes, stack.axes) == ({"Y": 0.5, "X": 0.5}, "TYX", "ZTCYX")
        assert study[2].choices.channels == (1,)
        for member, image, where in zip(study, (plane, series, stack), [(), (1,), (1, 2)]):
            strokes = np.asarray(member.strokes.on(image).arrays[0])
            np.testing.assert_array_equal(strokes[where], painted)
            assert strokes.sum() == painted.sum()
        assert study.model().classes[0].name == "fine"


def test_strokes_of_format_2_refuse_another_picture_and_wait_for_the_right_one():
    shutil.copytree(FIXTURES / "format-2/with-files", "moved")
    shutil.move("moved/images/day1/field.tif", "kept.tif")
    tifffile.imwrite("moved/images/day1/field.tif", stripes((48, 156), seed=7)[0])
    ts.Study.load("moved/notes/work.strokes").save("moved/notes/new.strokes")
    study = ts.Study.load("moved/notes/new.strokes")
    assert len(study.problems()) == 1
    assert study.with_images("kept.tif").problems() == {}
