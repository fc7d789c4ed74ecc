import numpy as np
from scipy import special

from napari_texseg.classify.refinement import Refinement
from napari_texseg.features.planes import Planes


def refined(refinement, truth, noise):
    second = special.expit(2.0 * truth - 1 + noise * np.random.default_rng(0).standard_normal(truth.shape))
    planes = refinement(Planes(np.array([1 - second, second], np.float32)[:, None], (1, *truth.shape)))
    np.testing.assert_allclose(planes.values.sum(axis=0), 1, atol=1e-5)
    return np.mean(planes.values.argmax(axis=0)[0] != truth)


def test_relaxation_removes_isolated_errors():
    halves = np.indices((80, 80))[1] > 40
    assert refined(Refinement(relaxation=4), halves, 1) < refined(Refinement(), halves, 1) / 2


def test_coarse_to_fine_borders_restore_corners_that_smoothing_rounds():
    square = np.pad(np.ones((40, 40), bool), 30)
    assert refined(Refinement(8, borders=3), square, 0.5) < refined(Refinement(8), square, 0.5) / 2
