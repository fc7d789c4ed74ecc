"""One image of a study, with the work on it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..data.image import Image
from ..data.regions import Region
from ..errors import InputError
from ..io.readers.images import open_image
from .choices import Choices
from .clues import Clues
from .derived import Derived, new_key
from .fingerprint import fingerprint_of, has_fingerprint
from .paint import Paint

Reader = Callable[[Path, Any], Image]  # from a path and a scene


def read_scene(path: Path, scene: int | str) -> Image:
    return open_image(path, scene=scene)


def is_there(path: Path) -> bool:
    """A path from another computer may lead through a folder that this user cannot read."""
    return os.path.exists(path)  # noqa: PTH110  # Path.exists would raise


class LostImageError(InputError):
    """An image is missing, or its file now holds another picture."""


@dataclass(frozen=True, eq=False)
class StudyImage:
    """An image of a study. It points to a file, and keeps none of it open.

    Attributes
    ----------
    name : str
        The file's name, and the scene's if it has several.
    path : Path or None
        None for an array.
    group : str
    """

    name: str
    path: Path | None = None
    scene: int | str = 0
    scene_part: str = ""  # what the scene adds to the names of its results
    fingerprint: str = ""  # empty until it is taken
    group: str = ""
    choices: Choices = field(default_factory=Choices)
    strokes: Paint | None = None
    touch_ups: Paint | None = None
    cluster_touch_ups: Paint | None = None  # apart, since the same ids are other classes there
    regions: tuple[Region, ...] = ()
    derived: tuple[Derived, ...] = ()
    other_paths: tuple[Path, ...] = ()  # where else the file may be
    pixels: Image | None = None  # of an array; they are not saved
    clues: Clues | None = None  # until the image of an earlier format is found
    key: int = field(default_factory=new_key)  # the same in every version of the study; not saved

    def __repr__(self) -> str:
        return f"StudyImage({self.name!r})"

    @property
    def paints(self) -> list[Paint]:
        return [paint for paint in (self.strokes, self.touch_ups, self.cluster_touch_ups) if paint]

    @property
    def has_work(self) -> bool:
        return bool(self.paints or self.regions)

    @property
    def is_missing(self) -> bool:
        return self.pixels is None and not (self.path and is_there(self.path))

    @cached_property
    def picture(self) -> Any:
        """All that decides the pixels which the model sees."""
        return self.fingerprint or self.pixels or self.clues, replace(self.choices, gain=None)

    @cached_property
    def source(self) -> Any:
        """All that `open` reads."""
        return self.picture, self.path, self.scene, self.pixels

    def with_paints(self, change: Callable[[Paint], Paint | None]) -> "StudyImage":
        """With its strokes and its touch-ups changed alike."""
        strokes, touch_ups, on_clusters = (
            change(paint) if paint else None for paint in (self.strokes, self.touch_ups, self.cluster_touch_ups)
        )
        return replace(self, strokes=strokes, touch_ups=touch_ups, cluster_touch_ups=on_clusters)

    def shows(self, image: Image) -> bool:
        """Whether this is the picture that the study knows."""
        return self.clues.suit(image) if self.clues else has_fingerprint(image, self.fingerprint)

    def recognises(self, image: Image, name: str) -> bool:
        """Whether a picture from elsewhere is this one. Format 1 knows only a shape, so there the name must agree."""
        return (not self.clues or bool(self.clues.digest) or name == self.name) and self.shows(image)

    def open(self, read: Reader = read_scene) -> Image:
        """The image as the user has it, with all its channels."""
        return self.chosen(self.found(read)[1])

    def chosen(self, picture: Image) -> Image:
        """Its picture, with the user's choices."""
        return (self.as_picture(picture) if self.clues else self).choices.applied(picture)

    def found(self, read: Reader = read_scene) -> tuple["StudyImage", Image]:
        """This member, with the path that holds its picture, and that picture as its file describes it.

        With no work on it, an image is whatever its file holds now.
        """
        if self.pixels is not None:
            return self, self.pixels
        if self.path is None:
            raise LostImageError(
                f"{self.name} was an array in the viewer, not a file. Open it there again, or relink it."
            )
        if not (self.fingerprint or self.clues):
            return self, read(self.path, self.scene)
        image = read(self.path, self.scene) if is_there(self.path) else None
        if image and self.shows(image):
            return (self.as_picture(image) if self.clues else self), image
        for path in filter(is_there, self.other_paths):
            if self.shows(other := read(path, self.scene)):
                return self.as_picture(other), other
        if image is None:
            raise LostImageError(f"{self.path} is missing. Relink it, or add it again from where it is now.")
        if self.has_work:
            raise LostImageError(
                f"{self.path} is not the picture that was worked on: its pixels have changed. "
                "Relink it, or add the right picture from where it is now."
            )
        return self.as_picture(image), image

    def as_picture(self, image: Image) -> "StudyImage":
        """The same work on this picture, which is a file's or an array."""
        choices = self.choices
        if self.clues:  # an earlier format may have named only the channels that had layers
            names = choices.channel_names if len(choices.channel_names) == image.channels else ()
            choices = replace(choices, axes=self.clues.axes_of(image), channel_names=names)
        member = replace(self, choices=choices, fingerprint=fingerprint_of(image), other_paths=(), clues=None)
        if image.path is None:
            return replace(member, pixels=image)
        scene_name = self.name.removeprefix(self.path.name) if self.path and self.scene_part else ""
        return replace(member, name=image.path.name + scene_name, path=image.path, scene=image.scene, pixels=None)
