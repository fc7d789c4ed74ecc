"""The names, colours and clean-up of a model's classes. Changing them takes no training."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..data.classes import TextureClass, named_classes
from ..data.cleanup import Cleanup
from ..model import Model


@dataclass(frozen=True)
class Legend:
    classes: tuple[TextureClass, ...] = ()  # by rising id
    cleanup: Cleanup = field(default_factory=Cleanup)
    hidden: frozenset[int] = frozenset()  # on screen

    def __getitem__(self, class_id: int) -> TextureClass:
        """A class that is not listed has its default name and colour."""
        return next((one for one in self.classes if one.id == class_id), None) or named_classes([class_id])[0]

    @property
    def ids(self) -> set[int]:
        return {one.id for one in self.classes}

    def of(self, ids: Iterable[int]) -> tuple[TextureClass, ...]:
        return tuple(self[class_id] for class_id in sorted(ids))

    def applied(self, model: Model) -> Model:
        return replace(model, classes=self.of(model.class_ids), cleanup=self.cleanup)

    def gives(self, model: Model, other: Model) -> bool:
        """Whether one model is the other, with this legend applied."""
        same_networks = model.stages is other.stages and model.merged == other.merged
        return same_networks and (model.classes, model.cleanup) == (self.of(other.class_ids), self.cleanup)

    def with_classes(self, classes: Iterable[TextureClass]) -> "Legend":
        """These take the place of any with the same ids."""
        by_id = {one.id: one for one in (*self.classes, *classes)}
        return replace(self, classes=tuple(by_id[class_id] for class_id in sorted(by_id)))

    def edited(self, class_id: int, hidden: bool | None = None, **changes: Any) -> "Legend":
        texture = replace(self[class_id], **changes)
        legend = self.with_classes([replace(texture, name=texture.name or f"class {class_id}")])
        if hidden is None:
            return legend
        return replace(legend, hidden=self.hidden | {class_id} if hidden else self.hidden - {class_id})

    def named(self, names: Mapping[int, str]) -> "Legend":
        return self.with_classes(replace(self[class_id], name=name) for class_id, name in names.items() if name)

    def with_new(self, colours: Mapping[int, str]) -> "Legend":
        """Classes that are not listed yet take the colours that they were painted in."""
        new = colours.keys() - self.ids
        return self.with_classes(named_classes(new, None, colours)) if new else self

    def without(self, class_id: int) -> "Legend":
        kept = tuple(one for one in self.classes if one.id != class_id)
        cleaned = tuple(other for other in self.cleanup.classes if other != class_id)
        # A clean-up of no classes would be one of all.
        cleanup = replace(self.cleanup, classes=cleaned) if cleaned or not self.cleanup.classes else Cleanup()
        return Legend(kept, cleanup, self.hidden - {class_id})
