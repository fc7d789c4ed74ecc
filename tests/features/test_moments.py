from math import ceil, factorial

import numpy as np
import pytest
from scipy import fft, ndimage

import napari_texseg as ts
from napari_texseg.features import banks, cascade

IMAGE = np.random.default_rng(0).integers(0, 256, (70, 90), np.uint8)


def printed_legendre(n, x):
    terms = (
        (-1) ** m
        * factorial(2 * n - 2 * m)
        / (factorial(m) * factorial(n - m) * factorial(n - 2 * m))
        * x ** (n - 2 * m)
        for m in range(n // 2 + 1)
    )
    return sum(terms) / 2**n


def printed_mask(bank, p, q, window):
    y, x = (np.indices((window, window)) - window // 2) / ceil(window / 2)
    if bank == "geometric":
        return x**p * y**q
    return (2 * p + 1) * (2 * q + 1) / 4 * printed_legendre(p, x) * printed_legendre(q, y)


@pytest.mark.parametrize("bank", ["legendre", "geometric"])
@pytest.mark.parametrize(("window", "order"), [(3, 2), (9, 2), (11, 5)])
def test_moments_equal_the_printed_formulas(bank, window, order):
    raw = ts.MomentFeatures(bank, window, order, mean="none", nonlinearity="none", box=1, rescale=False)
    stack = ts.compute_features(IMAGE, raw)
    assert len(stack) == (order + 1) * (order + 2) // 2
    for p in range(order + 1):
        for q in range(order + 1 - p):
            expected = ndimage.correlate(IMAGE.astype(float), printed_mask(bank, p, q, window))
            np.testing.assert_allclose(stack[f"{bank} x{p} y{q}"], expected, atol=0.02)


def test_xiao_preset_is_the_papers_feature():
    moment = ndimage.correlate(IMAGE.astype(float), printed_mask("legendre", 2, 0, 9))
    expected = ndimage.uniform_filter(np.abs(np.tanh(0.01 * (moment - ndimage.uniform_filter(moment, 9)))), 49)
    np.testing.assert_allclose(ts.compute_features(IMAGE, "xiao")["legendre x2 y0"], expected, atol=1e-5)


def test_unser_preset_is_rectified_hadamard_after_three_half_octaves():
    padded = np.pad(IMAGE.astype(float), [(0, 1), (0, 1)], "edge")
    expected = np.abs(padded[:-1, :-1] - padded[:-1, 1:] + padded[1:, :-1] - padded[1:, 1:]) / 2
    for taps in ([1, 4, 6, 4, 1], [1, 4, 6, 4, 1], [1, 0, 2, 0, 1]):
        expected = ndimage.correlate(expected, np.outer(taps, taps) / sum(taps) ** 2)
    np.testing.assert_allclose(ts.compute_features(IMAGE, "unser")["hadamard x1 y0"], expected, atol=1e-3)


@pytest.mark.parametrize("size", [2, 4, 8])
def test_transforms_are_the_standard_ones(size):
    np.testing.assert_allclose(banks.cosine(size, size - 1), fft.dct(np.eye(size), norm="ortho", axis=0), atol=1e-12)
    np.testing.assert_allclose(banks.sine(size, size - 1), fft.dst(np.eye(size), 1, norm="ortho", axis=0), atol=1e-12)
    for rows in (banks.hadamard(size, size - 1), banks.orthonormal(size + 1, size)):
        np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-12)
        assert [np.count_nonzero(np.diff(np.sign(r[np.abs(r) > 1e-9]))) for r in rows] == list(range(len(rows)))


def test_each_cascade_level_doubles_the_variance():
    for level in range(1, 10):
        weights = cascade.window(level)
        assert weights @ (np.arange(len(weights)) - len(weights) // 2) ** 2 == pytest.approx(2 ** (level - 1))


def test_squared_3d_moments_match_scipy():
    volume = np.random.default_rng(1).random((9, 20, 22))
    features = ts.MomentFeatures("geometric", 3, 2, mean="none", nonlinearity="square", box=3, rescale=False)
    ramp = np.array([-0.5, 0, 0.5])
    expected = ndimage.uniform_filter(ndimage.correlate(volume, np.einsum("i,j,k", ramp, np.ones(3), ramp)) ** 2, 3)
    stack = ts.compute_features(volume, ts.Settings(moments=features, volumetric=True))
    np.testing.assert_allclose(stack["geometric x1 y0 z1"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"window": 4}, "odd"),
        ({"window": 1001}, "window"),
        ({"window": 31, "order": 30}, "order"),
        ({"window": 3, "order": 3}, "orders up to 2"),
        ({"bank": "hadamard", "window": 6}, "power of two"),
        ({"bank": "gabor"}, "bank"),
        ({"box": 10}, "odd"),
    ],
)
def test_bad_settings_name_the_cause(settings, cause):
    with pytest.raises(ts.InputError, match=cause):
        ts.MomentFeatures(**settings)
