"""What a guard has decided about each frame: its stretch, or None."""

from collections.abc import Mapping
from threading import Lock
from typing import Any
from uuid import uuid4

from cachetools import LRUCache

from ..features.exposure import Stretch

Frame = tuple[int, ...]  # position, time and the first plane


class Verdicts(dict[Frame, Stretch | None]):
    """A worker unpacks a job anew for each tile. All those copies share one of these, and so judge a frame once."""

    def __init__(self, name: str = "") -> None:
        self.name = name or uuid4().hex

    def __reduce__(self) -> Any:
        return _unpacked, (self.name, dict(self))


_UNPACKED: LRUCache[str, Verdicts] = LRUCache(64)
_UNPACKING = Lock()


def _unpacked(name: str, known: Mapping[Frame, Stretch | None]) -> Verdicts:
    with _UNPACKING:
        verdicts = _UNPACKED.setdefault(name, Verdicts(name))
    verdicts.update(known)
    return verdicts
