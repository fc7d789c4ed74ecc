"""The features of both papers: one filter bank, a nonlinearity and an average."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf
from typing import Literal

import numpy as np

from ..errors import InputError, check_choice, check_range
from ..kernels.filters import IDENTITY
from . import cascade
from .banks import BANKS
from .intensity import IntensityRule
from .planes import Feature, FeatureMaps, Planes, Triple

MAX_FEATURES = 4096
MAX_WINDOW = 255
MAX_ORDER = 15
MAX_BOX = 1023

NONLINEARITIES: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "tanh": lambda m, slope: np.abs(np.tanh(np.multiply(m, slope, out=m), out=m), out=m),
    "abs": lambda m, slope: np.abs(m, out=m),
    "square": lambda m, slope: np.square(m, out=m),
    "none": lambda m, slope: m,
}
MEANS = ("local", "global", "none")


@dataclass(frozen=True)
class MomentFeatures:
    """Local moments, or a local linear transform, of every channel.

    Parameters
    ----------
    bank : {"orthonormal", "legendre", "geometric", "hadamard", "sine", "cosine", "none"}
        The family of masks; "none" gives the channels themselves.
    window, order : int
        The masks' width, and their highest order (p + q for moments, each of p and q for transforms).
    mean : {"local", "global", "none"}
        What is subtracted before the nonlinearity: each moment's mean over the window, the image's, or nothing.
    nonlinearity : {"tanh", "abs", "square", "none"}
        "tanh" is ``abs(tanh(slope * moment))``; "none" leaves the moment images themselves.
    slope : float
    box, cascade : int
        The width of a box average, then the level of the Gaussian cascade (two levels an octave).
    rescale : bool
        Stretch the training image's range to 255 grey levels first. If False the values are taken as they are,
        except that "tanh", whose slope presumes 8 bits, still stretches other types.
    stride : {1, 2, 4}
        Pool this many pixels before the cascade, and interpolate.
    """

    bank: str = "orthonormal"
    window: int = 5
    order: int = 2
    mean: str = "local"
    nonlinearity: str = "tanh"
    slope: float = 0.01
    box: int = 21
    cascade: int = 0
    rescale: bool = True
    stride: int = 1
    kind: Literal["moments"] = "moments"

    def __post_init__(self) -> None:
        check_choice("bank", self.bank, [*BANKS, "none"])
        check_choice("mean", self.mean, MEANS)
        check_choice("nonlinearity", self.nonlinearity, NONLINEARITIES)
        check_choice("stride", self.stride, (1, 2, 4))
        check_range("window", self.window, 1, MAX_WINDOW)
        check_range("order", self.order, 0, MAX_ORDER)
        check_range("slope", self.slope, 1e-9, 1e9)
        check_range("box", self.box, 1, MAX_BOX)
        check_range("cascade", self.cascade, 0, cascade.MAX_LEVEL)
        if self.box % 2 == 0:
            raise InputError(f"box must be odd, so that it has a centre, not {self.box}.")
        if self.bank == "none":
            return
        if self.order >= self.window:
            raise InputError(f"A window of {self.window} holds orders up to {self.window - 1}, not {self.order}.")
        if BANKS[self.bank].polynomial and self.window % 2 == 0:
            raise InputError(f"Moments need an odd window, not {self.window}.")
        if self.bank == "hadamard" and self.window.bit_count() != 1:
            raise InputError(f"The Hadamard transform needs a window that is a power of two, not {self.window}.")

    @property
    def textured(self) -> bool:
        return True

    @property
    def region_smoothing(self) -> float:
        return 0.0

    def intensity_rule(self, dtype: np.dtype) -> IntensityRule:
        stretch = self.rescale or (self.nonlinearity == "tanh" and dtype != np.uint8)
        return IntensityRule(stretch, centre=self.mean != "none", mix=False)

    def check_size(self, channels: int, aspect: float) -> None:
        check_range("The number of features", channels * len(self._orders(aspect)), 1, MAX_FEATURES)

    def extract(self, tile: Planes) -> FeatureMaps:
        return FeatureMaps([self._averaged(self._rectified(moments)) for moments in self._moments(tile)])

    def averaging_window(self) -> np.ndarray:
        cells = max(self.box // self.stride, 1)
        return np.full(cells, 1 / cells)

    def mklt_levels(self) -> tuple[int, int]:
        """Two that double the averaging window."""
        variance = (len(self.averaging_window()) ** 2 - 1) / 12
        return 0, int(np.clip(round(np.log2(max(variance, 1))) + 1, 2, cascade.MAX_LEVEL))

    def _depth(self, aspect: float) -> int:
        """The window along Z: as deep as it is wide, as far as the spacing and the bank allow."""
        if aspect == inf:
            return 1
        depth = max(round(self.window / aspect), min(self.window, 3))
        return 1 << (depth.bit_length() - 1) if self.bank == "hadamard" else depth | self.window % 2

    def _orders(self, aspect: float) -> Sequence[Triple]:
        if self.bank == "none":
            return [(0, 0, 0)]
        lateral = range(self.order + 1)
        orders = product(range(min(self.order + 1, self._depth(aspect))), lateral, lateral)
        return sorted((o for o in orders if sum(o) <= self.order or not BANKS[self.bank].polynomial), key=sum)

    def _moments(self, tile: Planes) -> Iterator[Planes]:
        if self.bank == "none":
            yield tile.with_values(tile.values.copy(), tile.features)
            return
        bank, depth, flat = BANKS[self.bank].kernels, self._depth(tile.aspect), tile.aspect == inf
        lateral = bank(self.window, self.order)
        axial = [IDENTITY] if flat else bank(depth, min(self.order, depth - 1))
        for r, q, p in self._orders(tile.aspect):
            moments = tile.filtered([axial[r], lateral[q], lateral[p]])
            name = f"{self.bank} x{p} y{q}" + ("" if flat else f" z{r}")
            yield moments.with_values(
                moments.values, (Feature(f"{c.name} {name}".strip(), c.channel) for c in tile.features)
            )

    def _rectified(self, moments: Planes) -> Planes:
        if self.mean == "local":
            local = moments.box_averaged(_cube(self.window | 1, moments.aspect))
            moments = local.with_values(np.subtract(moments.values, local.values, out=local.values), moments.features)
        return moments.with_values(NONLINEARITIES[self.nonlinearity](moments.values, self.slope), moments.features)

    def _averaged(self, energies: Planes) -> Planes:
        if self.box > 1:
            energies = energies.box_averaged(_cube(self.box, energies.aspect))
        return cascade.descend(energies.averaged(0, self.stride) if self.stride > 1 else energies, 0, self.cascade)


def _cube(size: int, aspect: float) -> Triple:
    return (int(size / aspect) | 1, size, size)
