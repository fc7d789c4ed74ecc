import dask.array as da
import numpy as np
import pytest
from scenes import error, matched_error, stripes
from scipy import ndimage

import napari_texseg as ts
from napari_texseg.training.clustering import threshold_model

TRUTH = np.broadcast_to(1 + (np.arange(600) >= 300), (300, 600))


def noisy_bands(count, seed=0):
    """White noise of unit variance; the two regions lie 2 apart along one direction, so that β is 1."""
    random = np.random.default_rng(seed)
    direction = random.standard_normal(count)
    return random.standard_normal((count, *TRUTH.shape)) + np.multiply.outer(
        direction / np.linalg.norm(direction), 2 * TRUTH
    )


def best_separability(bands, level):
    """Fisher's β in plain numpy. The first two levels of the cascade are each one binomial of five taps."""
    for axis in (1, 2) * level:
        bands = ndimage.correlate1d(bands, np.array([1, 4, 6, 4, 1]) / 16, axis)
    first, second = bands[:, TRUTH == 1], bands[:, TRUTH == 2]
    gap = (first.mean(axis=1) - second.mean(axis=1)) / 2
    return gap @ np.linalg.solve((np.cov(first) + np.cov(second)) / 2, gap)


@pytest.mark.parametrize(("count", "levels"), [(5, (0, 1)), (100, (0, 2)), (4, (2, 3))])
def test_eigenvalues_obey_equation_9(count, levels):
    found = ts.reduce_features(noisy_bands(count), levels=levels, labels=TRUTH)
    beta = found.beta[0]
    assert found.eigenvalues[0] == pytest.approx((beta + found.alpha) / (beta + 1), abs=0.01)
    assert np.median(found.eigenvalues[1:]) == pytest.approx(found.alpha, rel=0.05)
    assert found.n_significant == 1
    assert beta == pytest.approx(best_separability(noisy_bands(count), levels[0]), rel=0.02)


def test_a_half_octave_halves_the_energy_of_noise():
    assert ts.reduce_features(noisy_bands(2), levels=(7, 8)).alpha == pytest.approx(0.5, abs=0.03)


def test_mklt_finds_the_regions_that_klt_misses():
    bands = noisy_bands(5)
    bands[0] = 10 * np.random.default_rng(9).standard_normal(TRUTH.shape)
    beta = {method: ts.reduce_features(bands, method, labels=TRUTH).beta[0] for method in ("klt", "mklt", "fisher")}
    assert beta["klt"] < 0.01 < 0.98 * beta["fisher"] < beta["mklt"] <= beta["fisher"] * 1.0001
    assert ts.reduce_features(bands, levels=(0, 1, 2, 3), labels=TRUTH).beta[0] > 0.98 * beta["fisher"]


def test_klt_matches_numpy():
    bands = noisy_bands(6) * np.arange(1, 7)[:, None, None]
    found = ts.reduce_features(bands, "klt")
    expected = np.linalg.eigvalsh(np.cov(bands.reshape(6, -1), bias=True))[::-1]
    np.testing.assert_allclose(found.eigenvalues, expected, rtol=1e-4)
    np.testing.assert_allclose(found.data.var(axis=(1, 2)), expected, rtol=1e-3)
    np.testing.assert_array_equal(found.apply(bands[:, :50]), found.data[:, :50])
    np.testing.assert_allclose(found.eta, expected / expected.sum(), rtol=1e-4)
    np.testing.assert_allclose(found.feature_eta, bands.var(axis=(1, 2)) / expected.sum(), rtol=1e-4)


def test_lazy_input_gives_the_same_components_lazily_and_they_apply_elsewhere(scene):
    eager, lazy = (ts.reduce_features(ts.compute_features(i, "unser")) for i in (scene[0], da.from_array(scene[0], 70)))
    assert isinstance(lazy.data, da.Array)
    np.testing.assert_allclose(lazy, eager, atol=1e-5)
    np.testing.assert_allclose(eager.apply(scene[0][:, :150]).data[..., :100], eager.data[..., :100], atol=1e-5)


def test_a_grey_picture_saved_as_rgb_has_one_component(scene):
    assert len(ts.reduce_features(np.dstack([scene[0]] * 3))) == 1


def test_a_threshold_model_cuts_its_component(scene):
    components = ts.reduce_features(ts.compute_features(scene[0], "unser"))
    assert error(threshold_model(components, 1, 0.3).predict(scene[0]), 1 + (components[1] > 0.3)) < 1e-3


@pytest.mark.parametrize("count", [2, 3, 4])
def test_clustering_finds_the_regions_and_their_number(count):
    image, truth, _ = stripes((256, 160 * count), count)
    other = stripes((256, 160 * count), count, seed=10)[0]
    assert matched_error(ts.cluster(image, count).predict(other), truth) < 0.03
    assert ts.cluster(image).class_ids == tuple(range(1, count + 1))


def test_clustering_with_the_papers_settings():
    image, truth, _ = stripes((128, 256), 2)
    assert matched_error(ts.cluster(image, 2, "unser").predict(image), truth) < 0.05


def test_bad_requests_name_the_cause(scene):
    for request, cause in [
        (lambda: ts.cluster(np.ones((64, 64)), 2), "constant"),
        (lambda: ts.cluster(np.full((64, 64), np.nan), 2), "NaN"),
        (lambda: ts.reduce_features(np.ones((3, 9, 9)), "klt"), "constant"),
        (lambda: ts.cluster(scene[0], 1), "n_classes"),
        (lambda: ts.cluster(scene[0][:6, :6], 9), "fewer"),
        (lambda: ts.reduce_features(noisy_bands(2), "fisher"), "labels"),
        (lambda: ts.reduce_features(noisy_bands(2), levels=(3, 2)), "rising"),
        (lambda: ts.reduce_features(np.zeros((513, 5, 5))), "limit"),
    ]:
        with pytest.raises(ts.InputError, match=cause):
            request()
