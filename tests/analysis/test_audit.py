from dataclasses import replace

import numpy as np
import pytest
from scenes import stripes
from studies import boxes

import napari_texseg as ts
from napari_texseg.analysis import strata


@pytest.fixture(scope="module")
def biased(scene):
    """A truth that the map misses by a strip."""
    return np.where(np.arange(300) < 118, 1, scene[1])


def answers(sample, truth):
    return truth[tuple(sample.points.T)]


def test_intervals_hold_the_truth_where_the_map_does_not(model, scene, biased):
    truth, accuracy = np.bincount(biased.ravel())[1:] / biased.size, np.mean(model.predict(scene[0]) == biased)
    estimates = [
        (sample := ts.audit(model, scene[0], seed=seed)).estimate(answers(sample, biased)) for seed in range(40)
    ]
    low, found, high, mapped = (
        np.array([[row[key] for row in e.rows] for e in estimates])
        for key in ("low", "fraction", "high", "map_fraction")
    )
    assert abs(mapped[0, 0] - truth[0]) > 0.04
    assert np.abs(found.mean(axis=0) - truth).max() < 0.01
    assert np.mean((low <= truth) & (truth <= high)) > 0.9
    assert np.mean(high - low) < 0.75 * np.mean(3.92 * np.sqrt(truth * (1 - truth) / 200))
    assert np.mean([e.accuracy for e in estimates]) == pytest.approx(accuracy, abs=0.01)


def test_the_estimate_is_the_stratified_mean(model, scene, biased):
    sample = ts.audit(model, scene[0], 90)
    given, drawn_from = answers(sample, biased), sample.draw.strata[:90]
    expected = sum(weight * np.mean(given[drawn_from == h] == 1) for h, weight in enumerate(sample.draw.weights))
    assert sample.estimate(given).rows[0]["fraction"] == pytest.approx(expected)
    assert len(np.unique(sample.points, axis=0)) == 90
    np.testing.assert_array_equal(model.predict(scene[0])[tuple(sample.points.T)], sample.draw.labels[drawn_from])


def test_an_audit_is_paused_saved_and_extended(model, scene, biased, tmp_path):
    sample = ts.audit(model, scene[0], 60)
    sample.answered(answers(sample, biased)[:25]).save(tmp_path / "a")
    paused = ts.Audit.load(tmp_path / "a")
    more = paused.extended(300)
    np.testing.assert_array_equal(more.points[:60], sample.points)
    widths = [
        (row := e.rows[0])["high"] - row["low"] for e in (paused.estimate(), more.estimate(answers(more, biased)))
    ]
    assert widths[1] < widths[0] / 2
    assert ts.measure(model.predict(scene[0])).rows[0]["fraction"] == pytest.approx(
        paused.estimate().rows[0]["map_fraction"]
    )


def test_several_stacks_ignored_classes_and_points_that_cannot_be_told(model, scene):
    model = replace(model, classes=(replace(model.classes[0], ignored=True), *model.classes[1:]))
    images = [np.stack([scene[0]] * 2), stripes(seed=5)[0][None, :, :200]]
    sample = ts.audit(model, images, 300)
    given = np.where(sample.points[:, 1] < 20, 0, scene[1][tuple(sample.points[:, 1:].T)])
    assert set(sample.images) == {0, 1}
    assert [row["fraction"] for row in sample.estimate(given).rows] == pytest.approx([0.6, 0.4], abs=0.04)


def test_bad_answers_name_the_cause(model, scene):
    sample = ts.audit(model, scene[0], 20)
    for given, cause in [
        ([9], "one of the classes"),
        (["stone"], "one of the classes"),
        ([1] * 21, "21 answers"),
        ([0], "No point"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            sample.estimate(given)
    assert sample.estimate(["fine", None, 2]).rows[0]["points"] == 2


def test_each_region_gets_intervals_that_hold_however_small_it_is(model, scene, biased, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(strata, "_CANDIDATES", 6000)  # as on a slide, where few of the pixels are looked at
    corners = {"large": (0, 0, 300, 150), "small": (95, 160, 135, 180), "across": (90, 100, 210, 170)}
    regions, held = boxes(**corners), []
    masks = {
        name: np.pad(np.ones((b - t, r - x)), [(t, 200 - b), (x, 300 - r)]) > 0
        for name, (x, t, r, b) in corners.items()
    }
    masks["all regions"] = np.any(list(masks.values()), axis=0)
    for seed in range(30):
        sample = ts.audit(model, scene[0], 240, seed, mask=regions)
        sample.answered(answers(sample, biased)).save("a.audit")
        rows = [row for row in ts.Audit.load("a.audit").estimate().all_rows if row["class"] == 1]
        truths = [np.mean(biased[masks[row["region"]]] == 1) for row in rows]
        held.append([(row["low"] <= truth <= row["high"], row["fraction"] - truth) for row, truth in zip(rows, truths)])
    inside, bias = np.mean(held, axis=0).T
    assert len(inside) == 4 and inside.min() >= 0.85
    assert np.abs(bias).max() < 0.03
    assert not ts.audit(model, scene[0], 50, mask=regions).estimate([1]).region_rows
