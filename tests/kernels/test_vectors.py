import numba
import numpy as np
import pytest

from napari_texseg.kernels.vectors import WIDTH, add_scaled, load, prefetch, store, zeros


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
