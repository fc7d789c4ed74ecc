"""The images of a study that are open: those in the viewer, and those that training reads."""

from collections.abc import Collection
from threading import Lock
from typing import Any, NamedTuple

from ...data.image import Image
from ...study.member import StudyImage


class Opened(NamedTuple):
    source: Any
    picture: Image  # as its file describes it
    chosen: Image  # with the user's choices
    seen: Image  # the channels that the model sees


class OpenImages:
    """An image stays the same object while its source does, since features are cached by it."""

    def __init__(self) -> None:
        self._opened: dict[int, Opened] = {}
        self._lock = Lock()

    def of(self, member: StudyImage, picture: Image | None = None) -> Opened:
        """`picture` is the member's, if the caller has it open."""
        with self._lock:
            earlier = self._opened.get(member.key)
        if earlier and earlier.source == member.source:
            return earlier
        picture = picture or member.found()[1]
        chosen = member.chosen(picture)
        opened = Opened(member.source, picture, chosen, member.choices.seen(chosen))
        with self._lock:
            self._opened[member.key] = opened
        return opened

    def seen(self, member: StudyImage) -> Image:
        return self.of(member).seen

    def in_passing(self, member: StudyImage) -> Image:
        """With the user's choices. One that is not open is not kept."""
        with self._lock:
            earlier = self._opened.get(member.key)
        return earlier.chosen if earlier and earlier.source == member.source else member.chosen(member.found()[1])

    def keep_only(self, keys: Collection[int]) -> None:
        with self._lock:
            self._opened = {key: opened for key, opened in self._opened.items() if key in keys}
