"""Filter banks. Each is a function (window, order) -> 1-D kernels, one a row; their products are the 2-D masks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander


def _coordinates(window: int) -> np.ndarray:
    """Xiao et al. divide by ceil(W / 2), so the window stops short of -1 and 1."""
    return (np.arange(window) - window // 2) / np.ceil(window / 2)


def legendre(window: int, order: int) -> np.ndarray:
    return (np.arange(order + 1) + 0.5)[:, None] * legvander(_coordinates(window), order).T


def geometric(window: int, order: int) -> np.ndarray:
    return _coordinates(window) ** np.arange(order + 1)[:, None]


def orthonormal(window: int, order: int) -> np.ndarray:
    """Legendre polynomials made orthonormal on the window's grid, so that no brightness leaks into higher moments."""
    basis, triangle = np.linalg.qr(legendre(window, order).T)
    return (basis * np.sign(np.diag(triangle))).T


def hadamard(window: int, order: int) -> np.ndarray:
    from scipy.linalg import hadamard as matrix

    rows = matrix(window) / np.sqrt(window)
    return rows[np.argsort(np.count_nonzero(np.diff(rows), axis=1))][: order + 1]


def sine(window: int, order: int) -> np.ndarray:
    phases = np.outer(np.arange(1, order + 2), np.arange(1, window + 1)) * np.pi / (window + 1)
    return np.sqrt(2 / (window + 1)) * np.sin(phases)


def cosine(window: int, order: int) -> np.ndarray:
    rows = np.cos(np.outer(np.arange(order + 1), np.arange(window) + 0.5) * np.pi / window)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class Bank(NamedTuple):
    kernels: Callable[[int, int], np.ndarray]
    polynomial: bool  # moments, whose orders p + q are limited together; a transform limits each of them


BANKS = {
    "orthonormal": Bank(orthonormal, polynomial=True),
    "legendre": Bank(legendre, polynomial=True),
    "geometric": Bank(geometric, polynomial=True),
    "hadamard": Bank(hadamard, polynomial=False),
    "sine": Bank(sine, polynomial=False),
    "cosine": Bank(cosine, polynomial=False),
}
