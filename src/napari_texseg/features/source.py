"""What the rest of the pipeline asks of any kind of features."""

from typing import Any, ClassVar, Protocol

import numpy as np

from .intensity import IntensityRule
from .planes import FeatureMaps, Planes


class Features(Protocol):
    """A frozen dataclass of settings that turns a tile into feature planes."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def stride(self) -> int:
        """The width of a cell in pixels."""

    @property
    def cascade(self) -> int:
        """The level of the Gaussian cascade that the cells are smoothed to."""

    @property
    def textured(self) -> bool:
        """False if they see no more than each cell's own brightness and curvature."""

    @property
    def region_smoothing(self) -> float:
        """The sigma in pixels that components need before they can be split into regions."""

    def intensity_rule(self, dtype: np.dtype) -> IntensityRule: ...

    def check_size(self, channels: int, aspect: float) -> None:
        """Refuse an input that would give too many features."""

    def extract(self, tile: Planes) -> FeatureMaps: ...

    def averaging_window(self) -> np.ndarray:
        """The 1-D weights, over cells, of the widest average before the cascade. They set the MKLT's noise level."""

    def mklt_levels(self) -> tuple[int, int]:
        """The levels that the MKLT compares where the features have no cascade of their own."""
