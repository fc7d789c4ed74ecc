import numpy as np
import pytest
from scipy import special

from napari_texseg.classify.fitting import NetworkSettings, fit_network, fit_wide_network, lms
from napari_texseg.classify.network import Network, softmax
from napari_texseg.classify.partition import partition

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-1, 1, (600, 2))
CLASSES = (POINTS[:, 0] * POINTS[:, 1] > 0).astype(int)


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize(("size", "units", "classes", "count"), [(1, 2, 2, 1), (7, 30, 5, 1000), (40, 161, 33, 97)])
def test_fused_network_matches_plain_float64(normalised, size, units, classes, count):
    random = np.random.default_rng(size)
    centres, widths = random.standard_normal((units, size)), np.sqrt(size) * random.uniform(0.5, 1, units)
    weights, bias, points = (random.standard_normal(shape) for shape in ((units, classes), classes, (count, size)))
    exponents = np.sum((points[:, None] - centres) ** 2, axis=2) / widths**2
    answers = special.softmax(-exponents, axis=1) if normalised else np.exp(-exponents)
    familiarity = 1 / (1 + (exponents.min(axis=1) / 2) ** 4)
    expected = np.column_stack([3 * answers @ weights + bias, familiarity])
    found = Network(centres, widths, weights, bias, normalised, 3.0, 2.0).scores(
        np.array_split(points.T, min(size, 2)), familiarity=True
    )
    np.testing.assert_allclose(found.T, expected, atol=3e-4)
    np.testing.assert_allclose(softmax(found[:-1]).T, special.softmax(expected[:, :-1], axis=1), atol=1e-4)


def test_lms_takes_the_papers_steps():
    answers, wanted, weights = RANDOM.random((50, 4)), RANDOM.random((50, 2)), np.zeros((4, 2))
    for _ in range(64):
        weights += 1e-3 * answers.T @ (wanted - answers @ weights)
    np.testing.assert_allclose(lms(answers.T @ answers, answers.T @ wanted, 1e-3, doublings=6), weights)


def fitted(**settings):
    return fit_network(POINTS, CLASSES, np.ones(len(POINTS)), 2, NetworkSettings("classic", 12, **settings))


def test_lms_converges_to_the_direct_solution():
    direct = fitted()
    np.testing.assert_allclose(fitted(solver="lms").weights, direct.weights, atol=1e-6)
    assert np.mean(direct.scores([POINTS.T]).argmax(axis=0) == CLASSES) > 0.85


def test_lms_says_when_it_would_diverge_and_converges_anyway():
    with pytest.warns(UserWarning, match="diverge"):
        network = fitted(solver="lms", learning_rate=1.0)
    np.testing.assert_allclose(network.weights, fitted().weights, atol=1e-6)


def test_classic_units_are_cluster_means_with_their_spreads():
    network = fitted()
    owners = np.sum((POINTS[:, None] - network.centres) ** 2, axis=2).argmin(axis=1)
    for unit, (centre, width) in enumerate(zip(network.centres, network.widths, strict=True)):
        np.testing.assert_allclose(centre, POINTS[owners == unit].mean(axis=0))
        assert width**2 == pytest.approx(np.mean(np.sum((POINTS[owners == unit] - centre) ** 2, axis=1)))


def test_a_wide_network_on_all_samples_is_kernel_ridge_regression():
    points, targets = POINTS[:40], np.eye(2)[CLASSES[:40]] - 0.5
    network = fit_wide_network(points, targets, np.ones(40), points, 0.5, 1e-2, NetworkSettings())
    kernel = np.exp(-np.sum((POINTS[:, None] - points) ** 2, axis=2) / 0.25)
    expected = kernel @ np.linalg.solve(kernel[:40] + 40 * 1e-2 * np.eye(40), targets)
    np.testing.assert_allclose(network.scores([POINTS.T]).T, expected, atol=5e-3)


def test_one_component_is_split_between_its_two_modes():
    values = np.r_[RANDOM.normal(0, 1, 4000), RANDOM.normal(6, 1, 2000)]
    assert np.mean(partition(values[:, None], 2) != (np.arange(6000) >= 4000)) < 0.005
