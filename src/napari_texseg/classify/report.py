"""What a model knows about itself: how well its strokes agree with each other, and which features matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.classes import TextureClass
from ..errors import InputError

_WORTH_MENTIONING = 0.1
_AGREEMENT = "Agreement of held-out strokes with the others (not the map's accuracy, which is often far lower):"


@dataclass(frozen=True, eq=False)
class Report:
    """confusion[i, j]: the painted pixels of class i that its first network gives class j, without their stroke.
    importance: each feature's share in separating the classes.
    jittered: whether it learnt to ignore changes of gain and light.
    """

    confusion: np.ndarray
    importance: np.ndarray
    jittered: bool

    def check(self, classes: int, features: int) -> None:
        if self.confusion.shape != (classes, classes) or self.importance.shape != (features,):
            raise InputError("The report does not fit the model.")

    @property
    def accuracy(self) -> np.ndarray:
        """For each class, the share of held-out paint that is recognised; NaN with too few strokes to hold any out.

        It shows which classes look alike. It is no measure of the map, since strokes avoid the hard places.
        """
        return np.diag(self._shares)

    def lines(self, classes: Sequence[TextureClass], features: Sequence[str]) -> list[str]:
        light = "ignores moderate changes" if self.jittered else "relies on them; keep them as in training"
        lines = [f"Gain and light: {light}", _AGREEMENT]
        for own, (texture, shares) in enumerate(zip(classes, self._shares, strict=True)):
            confused = [
                f"{share:.0%} as {other.name}"
                for index, (other, share) in enumerate(zip(classes, shares, strict=True))
                if index != own and share >= _WORTH_MENTIONING
            ]
            figure = "too few strokes to tell" if np.isnan(shares[own]) else f"{shares[own]:.0%}"
            lines.append(f"  {texture.name}: {figure}" + (f" (confused: {', '.join(confused)})" if confused else ""))
        top = np.argsort(-self.importance, kind="stable")[:5]
        return [*lines, "Features that matter most:", *(f"  {features[i]}: {self.importance[i]:.0%}" for i in top)]

    @property
    def _shares(self) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.confusion / self.confusion.sum(axis=1, keepdims=True)
