"""One run, with honest tables, that does again only what has changed."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import stripes
from studies import boxes, table, texseg, write_images

import napari_texseg as ts
from napari_texseg.engine.job import Job
from napari_texseg.study import auditing
from napari_texseg.study.paint import Paint


@pytest.fixture
def tiles(monkeypatch):
    """The names of the files whose tiles are computed."""
    names, tile = [], Job.tile
    monkeypatch.setattr(Job, "tile", lambda job, *rest: names.append(job.image.path.name) or tile(job, *rest))
    return names


def page():
    return Path("out/report.html").read_text("utf-8")


def touched_up(study, image, label):
    labels = ts.SparseLabels((200, 300))
    labels[0:200, 0:10] = label
    return study.with_changed(study[image].key, touch_ups=Paint(labels, "YX"))


def test_python_and_the_command_line_give_the_same_with_further_images(study, scene):
    write_images("later", "x.tif", "day 2/y.tif")
    study = touched_up(study, 1, 3).with_choices(pixel_size=0.5).with_cleanup(40).with_groups()
    study = study.with_exclusions(0, boxes(bar=(0, 180, 300, 200)))
    study.save("work.strokes")
    outcome = study.run("python", "later")
    texseg("run work.strokes later -o out")
    for name in ("areas.csv", "groups.csv", "objects.csv", "report.html"):
        assert Path("python", name).read_bytes() == Path("out", name).read_bytes()
    model = ts.train(ts.as_image(scene[0], pixel_size=0.5), scene[2]).cleaned(40)
    sources = [*(member.path for member in study), "later/day 2/y.tif", "later/x.tif"]
    for source, written in zip(sources, outcome.written, strict=True):
        expected = model.predict(tifffile.imread(source), mask=np.indices((200, 300))[0] < 180)
        expected[:, :10] = 3 if Path(source).name == "b.tif" else expected[:, :10]
        expected[180:] = 0
        np.testing.assert_array_equal(ts.open_labels(Path("out", written.name)), expected)
    assert sum(float(row["area_um2"]) for row in table("out/areas.csv") if row["image"] == "y.tif") == 180 * 300 / 4
    assert sum(int(row["pixels"]) for row in table("out/objects.csv")) == 6 * 180 * 300


def test_only_what_has_changed_is_done_again(study, model, tiles):
    study = study.with_model(model)

    def redone(changed):
        tiles.clear()
        outcome = changed.run("out")
        fresh = list(tiles)
        shutil.rmtree("fresh", ignore_errors=True)
        changed.run("fresh")
        for name in ("areas.csv", "groups.csv", "objects.csv"):
            assert Path("out", name).read_bytes() == Path("fresh", name).read_bytes()
        assert len(outcome.written) == len(fresh) == 4 - len(outcome.kept)
        return sorted(fresh)

    study, names = study.with_choices(pixel_size=1 / 3), ["a.tif", "a.tif", "b.tif", "c.tif"]
    for change, expected in [
        (lambda study: study, names),
        (lambda study: study, []),
        (lambda study: study.with_groups(), []),
        (lambda study: study.with_measurements(intensities=True, object_classes=[2]), []),
        (lambda study: touched_up(study, 3, 2), ["c.tif"]),
        (lambda study: study.with_regions(3, boxes(core=(0, 0, 150, 100))), ["c.tif"]),
        (lambda study: study.with_regions(3, boxes(core=(0, 0, 151, 100))), ["c.tif"]),
        (lambda study: study.with_choices(1, gain=1.1), ["b.tif"]),
        (lambda study: study.with_cleanup(30), names),
    ]:
        study = change(study)
        assert redone(study) == expected
    tifffile.imwrite("study/control/b.tif", stripes(seed=99)[0][::-1])
    Path("out/c-labels.ome.tif").unlink()
    assert redone(study) == ["b.tif", "c.tif"]
    assert "b.tif has changed" in page()


def test_a_killed_run_resumes_within_a_region(model, scene, tiles):
    tifffile.imwrite("slide.tif", np.tile(scene[0], (16, 11)), tile=(512, 512))
    regions = boxes(core=(10, 10, 3200, 3100))
    study = ts.Study().with_images("slide.tif").with_model(model).with_regions(0, regions)
    study = study.with_measurements(format="ome.zarr", objects=False)

    def kill(share):
        if share > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.run("out", progress=kill)
    before = len(tiles)
    study.run("out")
    resumed, _ = len(tiles) - before, tiles.clear()
    study.run("fresh")
    assert resumed <= 0.6 * len(tiles)
    assert table("out/areas.csv")[0]["pixels"] == table("fresh/areas.csv")[0]["pixels"]
    np.testing.assert_array_equal(*(ts.open_labels(f"{name}/slide-labels.ome.zarr") for name in ("out", "fresh")))


def test_segment_goes_on_from_what_a_killed_run_left(study, model):
    model.save("m.texseg")
    texseg("segment m.texseg study/control/a.tif -o out")
    assert "1 were up to date" in texseg("segment m.texseg study/control -o out")
    texseg("segment m.texseg study/control -o out --report")
    assert {row["image"] for row in table("out/areas.csv")} == {"a.tif", "b.tif"}
    assert "exists" in texseg("segment m.texseg study/control -o out --min-size 30", status=1)


def test_a_report_never_outlives_its_labels_and_nothing_of_the_users_is_lost(study, model):
    model.save("m.texseg")
    study.with_measurements(objects=False).run("out")
    for name in ("objects.csv", "audit.csv", "groups.csv"):
        Path("out", name).write_text("mine")
    with pytest.raises(ts.InputError, match="exists"):
        study.run("out")
    assert "Removed areas.csv, report.html" in texseg("segment m.texseg study/control/b.tif -o out --overwrite")
    assert {path.name: path.read_text() for path in Path("out").glob("*.csv")} == dict.fromkeys(
        ("objects.csv", "audit.csv", "groups.csv"), "mine"
    )
    assert not Path("out/report.html").exists()
    Path("other").mkdir()
    tifffile.imwrite("other/b-labels.ome.tif", np.ones((9, 9), np.uint8))
    with pytest.warns(UserWarning, match="exists"):
        assert len(study.run("other").failures) == 1
    assert tifffile.imread("other/b-labels.ome.tif").shape == (9, 9)


def test_groups_get_their_mean_sd_and_n_and_a_blank_field_enters_none(study, model, scene):
    tifffile.imwrite("study/treated/blank.tif", np.tile(scene[0][:, :60], (1, 2)))
    study = study.with_images("study").with_groups().with_model(model).with_class(1, ignored=True).with_cleanup(3000)
    study.run("out")
    rows = [row for row in table("out/areas.csv") if row["class"] == "3"]
    assert [row["image"] for row in rows] == ["control/a.tif", "b.tif", "treated/a.tif", "c.tif", "blank.tif"]
    assert (rows[-1]["pixels"], rows[-1]["fraction"]) == ("0", "nan")
    for group, members in (("control", study.images[:2]), ("treated", study.images[2:4])):
        labels = [model.cleaned(3000).predict(tifffile.imread(member.path)) for member in members]
        fractions = [np.mean(one[one > 1] == 3) for one in labels]
        summed = [row for row in table("out/groups.csv") if (row["group"], row["class"]) == (group, "3")]
        for row in summed + [row for row in rows if row["group"] == group]:
            found = [float(row[f"fraction_{key}"]) for key in ("mean", "sd", "n")]
            assert found == pytest.approx([np.mean(fractions), np.std(fractions, ddof=1), 2])
        assert len(summed) == 1
    assert "by group" in page() and "enters no mean" in page()


def test_a_class_that_is_only_in_one_images_touch_ups_is_0_in_the_others(study, model):
    touched_up(study.with_model(model), 1, 7).run("out")
    rows = table("out/groups.csv")
    assert {int(row["fraction_n"]) for row in rows} == {len(study.images)}
    assert float(rows[-1]["fraction_mean"]) == pytest.approx(10 / 300 / len(study.images))
    assert sum(float(row["fraction_mean"]) for row in rows) == pytest.approx(1)


def test_an_image_counts_once_however_its_regions_overlap(study, model, scene):
    study = study.with_model(model).with_regions(0, boxes(left=(0, 0, 200, 100), right=(100, 0, 300, 100)))
    study.without_images(2, 3).run("out")
    fractions = [
        np.mean(model.predict(scene[0])[:100] == 2),
        np.mean(model.predict(tifffile.imread(study[1].path)) == 2),
    ]
    means = {row["region"]: row for row in table("out/groups.csv") if row["class"] == "2"}
    assert float(means["all regions"]["fraction_mean"]) == pytest.approx(np.mean(fractions))
    assert {name: row["fraction_n"] for name, row in means.items()} == {
        "all regions": "2",
        "left": "1",
        "right": "1",
        "whole image": "1",
    }


def test_an_exclusion_holds_for_every_image_of_its_size(study, model, scene):
    tifffile.imwrite("study/small.tif", scene[0][:190])
    study.with_model(model).with_exclusions(0, boxes(bar=(0, 180, 300, 200))).run("out", "study/small.tif")
    pixels = dict.fromkeys((row["image"] for row in table("out/areas.csv")), 0)
    for row in table("out/areas.csv"):
        pixels[row["image"]] += int(row["pixels"])
    assert list(pixels.values()) == [180 * 300] * 4 + [190 * 300]
    assert "Parts of 4 images of 5 were left out" in page()


def test_some_channels_are_segmented_and_all_are_measured_at_each_position(scene):
    marker = (10 * scene[1]).astype(np.uint8)
    positions = np.stack([np.stack([marker + offset, scene[0]]) for offset in (0, 100)])
    tifffile.imwrite("a.tif", positions, photometric="minisblack")
    study = ts.Study().with_images("a.tif").with_choices(0, axes="PCYX", channel_names=["marker", "texture"])
    study = study.with_choices(0, channels=[1]).with_strokes(0, np.stack([scene[2], 0 * scene[2]]))
    assert study.model().extractor.channels == 1
    study.with_measurements(intensities=True).run("out")
    assert [float(row["mean_marker"]) for row in table("out/areas.csv")] == pytest.approx(
        [10, 20, 30, 110, 120, 130], abs=1
    )


def test_the_report_holds_no_full_path(study, model, tmp_path):
    study = study.with_model(model).with_regions(1, boxes(core=(0, 0, 50, 50)))
    Path("study/treated/c.tif").unlink()
    tifffile.imwrite("study/control/b.tif", stripes(seed=77)[0])
    Path("more/deep").mkdir(parents=True)
    for name in ("more/broken.png", "more/deep/notes.txt"):
        Path(name).touch()
    with pytest.warns(UserWarning):
        assert len(study.run(tmp_path / "out", tmp_path / "more").failures) == 3
    assert all(name in page() for name in ("c.tif is missing", "b.tif is not", "broken.png", "notes.txt"))
    for text in (page(), Path("out/areas.csv").read_text("utf-8"), Path("out/objects.csv").read_text("utf-8")):
        assert str(tmp_path.parent) not in text


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ("xiao", ["legendre masks of 9 pixels", "Xiao"], ["reduced", "Unser", "by hand", "gain", "regions", "µm a"]),
        ("unser", ["hadamard masks", "Unser"], ["Xiao", "Legendre"]),
        (ts.Settings(levels=0, downsample=2), ["local brightness", "1/2 of"], ["Legendre"]),
    ],
)
def test_the_methods_say_only_what_was_done(study, settings, said, unsaid):
    study.without_images(1, 2, 3).with_settings(settings).run("out")
    methods = page().split("<h2>Methods")[1].split("<details>")[0]
    assert [words for words in [*said, "strokes painted in 1 image"] if words not in methods] == []
    assert [words for words in unsaid if words in methods] == []


def test_the_methods_own_up_to_touch_ups_and_the_report_has_the_audit(study, model, scene):
    study = touched_up(study, 1, 3).with_model(model).with_regions(0, boxes(a=(0, 0, 150, 200), b=(150, 0, 300, 200)))
    drawn = auditing.drawn(study, study.model(), [study[0].key], 60, 0)
    answered = drawn.audit.answered(scene[1][tuple(drawn.audit.points.T)])
    study = replace(study, audit=drawn._replace(audit=answered))
    study.run("out")
    assert "The labels of 1 image were corrected by hand" in page() and "strokes painted" not in page()
    assert "60 random points" in page() and "changed since" not in page()
    assert [row["region"] for row in table("out/audit.csv")[::3]] == ["all regions", "a", "b"]
    study.with_class(1, ignored=True).run("out")
    assert {row["class"] for row in table("out/audit.csv")} == {"2", "3"} and "changed since" in page()


def test_results_among_the_images_are_not_taken_for_images(study):
    study.with_measurements(also=["overlay", "uncertainty"]).run("study/results")
    assert study.with_images("study").titles == study.titles


def test_scenes_are_images_of_their_own(model, scene):
    with tifffile.TiffWriter("plate.ome.tif") as file:
        for name, pixels in {"A1": scene[0], "A 2": scene[0][::-1] // 2 + 64}.items():
            file.write(pixels, metadata={"axes": "YX", "Name": name})
    study = ts.Study().with_images("plate.ome.tif").with_model(model)
    assert study.titles == ["plate.ome.tif A1", "plate.ome.tif A 2"]
    assert [path.name for path in study.run("out").written] == ["plate-A1-labels.ome.tif", "plate-A_2-labels.ome.tif"]
    texseg("measure out/plate-A_2-labels.ome.tif --intensity plate.ome.tif -o means.csv")
    labels = np.asarray(ts.open_labels("out/plate-A_2-labels.ome.tif"))
    assert float(table("means.csv")[0]["mean_intensity"]) == pytest.approx(pixels[labels == 1].mean())


def test_bad_commands_name_the_cause(study, scene):
    for command, cause in [
        (lambda: ts.Study().run("out"), "no images"),
        (lambda: study.with_images("nowhere"), "no file or folder"),
        (lambda: study.with_strokes(0, scene[2][1:]), "shape"),
        (lambda: study.with_strokes("a.tif", scene[2]), "no image 'a.tif'"),
        (lambda: study.with_choices(0, axes="ZYX"), "axes"),
        (lambda: study.with_choices(0, colour="red"), "choice"),
        (lambda: study.with_measurements(format="bmp"), "format"),
        (lambda: study.with_regions(0, boxes(far=(900, 900, 950, 950))), "outside"),
        (lambda: study.run("study/control/a.tif"), "is a file"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            command()
