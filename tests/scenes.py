"""Seeded synthetic images with known regions."""

import numpy as np
from scipy import ndimage

GRAINS = [(0.4, 0.4), (0.5, 3), (3, 0.5), (2, 2)]


def grain(shape, sigma, seed=0):
    """Noise of one texture, with mean 0 and variance 1."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), sigma)
    return noise / noise.std()


def as_uint8(values):
    return np.clip(128 + 36 * values, 0, 255).round().astype(np.uint8)


def stripes(shape=(200, 300), count=3, seed=0):
    """Upright bands that differ in texture alone; their truth; and two strokes on each."""
    truth = np.broadcast_to(1 + np.arange(shape[1]) * count // shape[1], shape).astype(np.uint8)
    image = as_uint8(np.choose(truth - 1, [grain(shape, GRAINS[c], seed + c) for c in range(count)]))
    strokes = np.zeros_like(truth)
    for c in range(count):
        x = (2 * c + 1) * shape[1] // (2 * count)
        strokes[shape[0] // 10 : 4 * shape[0] // 10, x - 12 : x - 8] = c + 1
        strokes[6 * shape[0] // 10 : 9 * shape[0] // 10, x + 8 : x + 12] = c + 1
    return image, truth, strokes


def error(found, truth):
    return np.mean(np.asarray(found) != truth)


def matched_error(found, truth):
    from scipy.optimize import linear_sum_assignment

    table = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(table, (found.ravel(), truth.ravel()), 1)
    return 1 - table[linear_sum_assignment(-table)].sum() / truth.size


class Recorded:
    """A tile repeated to any size, as a lazy array that counts the pixels read from it."""

    def __init__(self, tile, shape=None):
        self.tile, self.shape, self.dtype, self.pixels_read = tile, shape or tile.shape, tile.dtype, 0
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __array__(self, dtype=None, copy=None):
        return self[:, :]

    def __getitem__(self, index):
        index = (*index, slice(None))[:2] if isinstance(index, tuple) else (index, slice(None))
        rows, columns = (np.arange(*s.indices(n)) % t for s, n, t in zip(index, self.shape, self.tile.shape))
        self.pixels_read += len(rows) * len(columns)
        return self.tile.take(rows, 0).take(columns, 1)


def phases(share, seed=0, shape=(400, 400)):
    """Blobs of class 2, which take this share of a matrix of class 1."""
    field = grain(shape, 10, seed)
    return (field > np.quantile(field, 1 - share)).astype(np.uint8) + 1


def alloy(levels, truth, seed=0):
    """Phases that differ only in grey level."""
    ideal = ndimage.gaussian_filter(np.take(levels, truth - 1).astype(float), 1)
    return np.clip(ideal + 12 * grain(truth.shape, 0, seed + 100), 0, 255).astype(np.uint8)


def dabs(truth, count=60):
    strokes, random = np.zeros_like(truth), np.random.default_rng(0)
    for label in np.unique(truth):
        for y, x in random.choice(np.argwhere(ndimage.binary_erosion(truth == label, iterations=3)), count):
            strokes[y - 2 : y + 3, x - 2 : x + 3] = label
    return strokes
