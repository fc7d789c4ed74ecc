"""The names, colours and clean-up of a model's classes. Changing them takes no training."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ...data.classes import TextureClass, named_classes
from ...data.cleanup import Cleanup


class Classes:
    def __init__(self, classes: Iterable[TextureClass] = ()) -> None:
        self.known = {c.id: c for c in classes}
        self.hidden: set[int] = set()
        self.cleanup = Cleanup()
        self.version = 0

    def __getitem__(self, class_id: int) -> TextureClass:
        return self.known.get(class_id) or named_classes([class_id])[0]

    @property
    def all(self) -> tuple[TextureClass, ...]:
        return self.of(self.known)

    def of(self, ids: Iterable[int]) -> tuple[TextureClass, ...]:
        return tuple(self[i] for i in sorted(ids))

    def edit(self, class_id: int, **changes: Any) -> None:
        edited = replace(self[class_id], **changes)
        edited = edited if edited.name else replace(edited, name=f"class {class_id}")
        if edited != self.known.get(class_id):
            self.known[class_id] = edited
            self.version += 1

    def meet(self, colours: Mapping[int, str]) -> None:
        """Classes that are new take the colours that they were painted in."""
        for class_id in colours.keys() - self.known.keys():
            self.edit(class_id, colour=colours[class_id])

    def hide(self, class_id: int, hidden: bool) -> None:
        (self.hidden.add if hidden else self.hidden.discard)(class_id)
        self.version += 1

    def remove(self, class_id: int) -> None:
        self.known.pop(class_id, None)
        self.hide(class_id, False)

    def clean(self, cleanup: Cleanup) -> None:
        self.cleanup = cleanup
        self.version += 1

    def reset(self, classes: Iterable[TextureClass] = (), cleanup: Cleanup | None = None) -> None:
        self.known, self.hidden, self.cleanup = {c.id: c for c in classes}, set(), cleanup or Cleanup()
        self.version += 1
