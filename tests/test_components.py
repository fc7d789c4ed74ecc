import dask.array as da
import numpy as np
import pytest
from scenes import error, grain, matched_error, stripes
from scipy import linalg, ndimage

import napari_texseg as ts
from napari_texseg.classify.partition import distinct_count
from napari_texseg.reduction import linear
from napari_texseg.reduction.scatter import Scatter
from napari_texseg.samples import textures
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


def test_the_klt_of_the_default_features_is_that_of_their_correlations(scene):
    stack = ts.compute_features(scene[0], ts.Settings(levels=1, stride=1))
    expected = np.linalg.eigvalsh(np.corrcoef(stack.data.reshape(len(stack), -1)))[::-1]
    np.testing.assert_allclose(ts.reduce_features(stack, "klt").eigenvalues[:5], expected[:5], rtol=1e-3)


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


@pytest.mark.parametrize("reduced", [False, True])
def test_the_sample_clusters_into_its_three_textures(reduced):
    sample = textures()
    stack = ts.compute_features(sample.image)
    model = ts.cluster(ts.reduce_features(stack) if reduced else sample.image)
    assert (len(model.classes), model.feature_names) == (3, stack.names)
    assert matched_error(model.predict(sample.image), sample.truth) < 0.05


@pytest.mark.parametrize("settings", [ts.Settings(reduction=name) for name in ("mklt", "klt", "none")])
def test_clustering_with_other_reductions(settings):
    image, truth, _ = stripes((128, 256), 2)
    assert matched_error(ts.cluster(image, 2, settings).predict(image), truth) < 0.05


def test_clustering_a_pyramid_that_the_user_chose(scene):
    model = ts.cluster(ts.compute_features(scene[0], ts.PyramidFeatures(levels=2)), 3)
    assert model.extractor.features == ts.PyramidFeatures(levels=2)
    assert matched_error(model.predict(scene[0]), scene[1]) < 0.03


@pytest.mark.parametrize(("count", "gap", "expected"), [(3, 6, 3), (7, 6, 7), (7, 3, 2), (1, 0, 2)])
def test_only_distinct_clusters_are_counted(count, gap, expected):
    """Normal clusters of unit variance, every two of them `gap` apart."""
    random = np.random.default_rng(0)
    centres = gap / 2**0.5 * np.eye(8)[random.integers(count, size=3000)]
    assert distinct_count(centres + random.standard_normal(centres.shape)) == expected


def test_the_mklt_within_components_matches_scipy():
    random = np.random.default_rng(0)
    fine, coarse = (Scatter.of(random.standard_normal((50, 6)) @ random.standard_normal((6, 6))) for _ in range(2))
    matrix = random.standard_normal((6, 3))
    values, vectors = linalg.eigh(*(matrix.T @ scatter.covariance @ matrix for scatter in (coarse, fine)))
    found = linear.mklt_within(fine, coarse, matrix)
    np.testing.assert_allclose(found.eigenvalues, values[::-1])
    np.testing.assert_allclose(np.abs(found.matrix), np.abs(matrix @ vectors[:, ::-1]))


@pytest.mark.parametrize("sigma", [0, 1, 3])
def test_one_texture_has_no_significant_component_of_the_default_features(sigma):
    assert ts.reduce_features(ts.compute_features(grain((512, 512), sigma))).n_significant == 0


@pytest.mark.parametrize("count", [2, 3, 4])
def test_r_textures_have_r_less_one_significant_components_of_the_default_features(count):
    image = stripes((512, 160 * count), count)[0]
    assert ts.reduce_features(ts.compute_features(image)).n_significant == count - 1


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
