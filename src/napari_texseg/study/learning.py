"""From a study's strokes to its model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..data.image import Image
from ..errors import InputError
from ..model import Model
from ..settings import Settings
from ..stack import Bands
from ..training import Training
from .derived import Derived
from .legend import Legend
from .member import StudyImage


@dataclass(frozen=True, eq=False)
class Lesson:
    """The part of a study that training reads."""

    painted: tuple[StudyImage, ...]
    settings: Settings
    source: tuple[StudyImage, Derived] | None  # the features or components to learn from

    @classmethod
    def of(cls, images: Sequence[StudyImage], settings: Settings) -> "Lesson":
        sources = ((image, derived) for image in images for derived in image.derived if derived.trains)
        return cls(tuple(image for image in images if image.strokes), settings, next(sources, None))

    @cached_property
    def content(self) -> Any:
        """Lessons of equal content give the same model, wherever their files are."""
        source = self.source and (self.source[0].picture, self.source[1].recipe(self.source[0].strokes))
        return [(image.picture, image.strokes) for image in self.painted], self.settings, source

    @cached_property
    def key(self) -> Any:
        """The content, and where its images are."""
        return self.content, [image.source for image in self.painted]

    def training(self, seen: Callable[[StudyImage], Image], bands: Bands | None = None) -> Training:
        """`seen` opens the channels that the model sees. `bands` are those of the source, if they are at hand."""
        if not self.painted:
            raise InputError("Paint a few strokes for each class, the background too.")
        images = [seen(member) for member in self.painted]
        strokes = [
            member.strokes and member.strokes.on(image) for member, image in zip(self.painted, images, strict=True)
        ]
        if self.source and bands is None:
            member, derived = self.source
            bands = derived.bands(seen(member), member.strokes)
        return Training(images, strokes, self.settings, (), bands)


class Learnt(NamedTuple):
    """The model that a lesson gave. With it, a study runs with no training, and without its painted images."""

    content: Any
    model: Model


class FixedModel(NamedTuple):
    """A model that does not follow the strokes."""

    origin: str  # "frozen", "loaded" or "clustered"
    model: Model
    legend: Legend | None = None  # a frozen model has that of the strokes

    @classmethod
    def of(cls, origin: str, model: Model) -> "FixedModel":
        return cls(origin, model, None if origin == "frozen" else Legend(model.classes, model.cleanup))
