import csv

import dask.array as da
import numpy as np
import pytest

import napari_texseg as ts

RANDOM = np.random.default_rng(0)


def test_counts_and_scores_match_numpy():
    found, truth = RANDOM.choice([0, 2, 700], (2, 2, 30, 2100))
    result = ts.measure(da.from_array(found, 500), truth, axes="TYX", pixel_size={"Y": 0.5, "X": 2.5})
    for row in result.rows:
        frame = found[row["time"]]
        assert row["pixels"] == np.sum(frame == row["class"])
        assert row["area_um2"] == 1.25 * row["pixels"]
        assert row["fraction"] == row["pixels"] / np.count_nonzero(frame)
    a, b = found[found * truth > 0], truth[found * truth > 0]
    assert len(result.rows) == 4
    assert result.error == pytest.approx(np.mean(a != b))
    assert result.iou[2] == pytest.approx(np.sum((a == 2) & (b == 2)) / np.sum((a == 2) | (b == 2)))
    assert result.confusion[0, 1] == np.sum((b == 2) & (a == 700))


def test_a_calibrated_stack_has_a_volume():
    (row,) = ts.measure(np.ones((2, 3, 4), int), pixel_size={"Z": 2, "Y": 1, "X": 0.25}).rows
    assert row["volume_um3"] == 12


def test_names_stay_text_in_the_table(tmp_path):
    ts.measure(np.array([[1, 2]]), class_names={1: "=1+1", 2: 'a, "µ"\nb'}).to_csv(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1", 'a, "µ"\nb']
