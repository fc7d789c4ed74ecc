import numba
import numpy as np
import pytest

from napari_texseg.kernels.vectors import (
    WIDTH,
    add_scaled,
    add_squares,
    divided,
    filled,
    load,
    maximum,
    minimum,
    prefetch,
    store,
    zeros,
)


@numba.njit
def scaled_copy(source, index, count, target, room):
    prefetch(source, index + 1000)
    store(target, index, room, add_scaled(zeros(), np.float32(3), load(source, index, count)))


@pytest.mark.parametrize("count", [-3, 0, 1, WIDTH - 1, WIDTH, 40])
@pytest.mark.parametrize("room", [0, 7, WIDTH, 40])
def test_intrinsics_equal_their_plain_reference(count, room):
    source, found = np.arange(1, 60, dtype=np.float32), np.full(59, -1, np.float32)
    loaded, stored, expected = np.clip(count, 0, WIDTH), min(room, WIDTH), found.copy()
    expected[5 : 5 + stored] = 3 * np.pad(source[5 : 5 + loaded], (0, WIDTH - loaded))[:stored]
    scaled_copy(source, 5, count, found, room)
    np.testing.assert_array_equal(found, expected)


@numba.njit
def combined(first, second, out):
    a, b = load(first, 0, WIDTH), load(second, 0, WIDTH)
    store(out, 0, WIDTH, maximum(a, b))
    store(out, WIDTH, WIDTH, minimum(a, b))
    store(out, 2 * WIDTH, WIDTH, divided(a, b))
    store(out, 3 * WIDTH, WIDTH, add_squares(filled(np.float32(7)), b))


def test_arithmetic_equals_its_plain_reference():
    a, b = np.random.default_rng(0).standard_normal((2, WIDTH), np.float32)
    combined(a, b, found := np.empty((4, WIDTH), np.float32))
    np.testing.assert_allclose(found, [np.maximum(a, b), np.minimum(a, b), a / b, 7 + b**2], rtol=1e-6)
