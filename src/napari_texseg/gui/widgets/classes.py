"""The list of classes: a swatch that picks the brush, a name, and a menu."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from magicgui.widgets import Container, LineEdit, PushButton
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QMenu

from ...data.classes import TextureClass
from .. import editing
from ..graph.models import ModelNode
from .panel import Panel, row, set_quietly


class ClassList(Container):
    def __init__(self, panel: Panel, head: Callable[[], ModelNode], pick: Callable[[int], None]) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self._panel, self._head, self._pick = panel, head, pick
        self._shown: dict[int, tuple[PushButton, LineEdit]] = {}
        self._last: Any = None

    def name_field(self, class_id: int) -> LineEdit:
        return self._shown[class_id][1]

    def display(self, classes: Sequence[TextureClass], selected: int) -> None:
        hidden = set(self._head().classes.hidden)
        if (classes, selected, hidden) == self._last:
            return
        self._last = classes, selected, hidden
        for gone in sorted(self._shown.keys() - {c.id for c in classes}, reverse=True):
            del self[sorted(self._shown).index(gone)], self._shown[gone]
        for position, texture in enumerate(classes):
            if texture.id not in self._shown:
                self.insert(position, self._row(texture.id))
            swatch, name = self._shown[texture.id]
            ink = "black" if QColor(texture.colour).lightness() > 80 else "white"
            fill = (
                f"background: transparent; color: {texture.colour}"
                if texture.id in hidden
                else f"background: {texture.colour}; color: {ink}"
            )
            border = "white" if texture.id == selected else "transparent"
            swatch.native.setStyleSheet(f"{fill}; border: 2px solid {border}; padding: 1px")
            name.native.setStyleSheet("text-decoration: line-through" * texture.ignored)
            set_quietly(name, texture.name)

    def menu(self, class_id: int) -> QMenu:
        classes, menu = self._head().classes, QMenu(self.native)

        def add(parent: Any, text: str, action: Callable[[], Any], checked: bool | None = None) -> None:
            entry = parent.addAction(text.replace("&", "&&"))
            entry.setCheckable(checked is not None)
            entry.setChecked(bool(checked))
            entry.triggered.connect(lambda *_: self._panel.guarded(action)())

        hidden, ignored = class_id in classes.hidden, classes[class_id].ignored
        add(menu, "Colour…", partial(self._ask_colour, class_id))
        add(menu, "Hide", partial(classes.hide, class_id, not hidden), hidden)
        add(menu, "Ignore in tables and in 3-D", partial(classes.edit, class_id, ignored=not ignored), ignored)
        others = menu.addMenu("Merge into")
        for other in (c for c in self._last[0] if c.id != class_id):
            add(others, other.name, partial(self._merge, class_id, other.id))
        add(menu, "Delete", partial(self._merge, class_id, 0))
        return menu

    def _row(self, class_id: int) -> Container:
        swatch = PushButton(text=str(class_id), tooltip="Paint this class.")
        name = LineEdit(tooltip="The class's name, which goes into the model and its results.")
        more = PushButton(text="…", tooltip="Colour, hide, ignore, merge or delete.")
        swatch.min_width = more.min_width = 34
        swatch.clicked.connect(self._panel.guarded(partial(self._pick, class_id)))
        name.changed.connect(lambda text: self._head().classes.edit(class_id, name=text))
        more.clicked.connect(lambda: self.menu(class_id).exec(more.native.mapToGlobal(more.native.rect().bottomLeft())))
        self._shown[class_id] = swatch, name
        return row(swatch, name, more)

    def _ask_colour(self, class_id: int) -> None:
        classes = self._head().classes
        if (chosen := QColorDialog.getColor(QColor(classes[class_id].colour), self.native)).isValid():
            classes.edit(class_id, colour=chosen.name())

    def _merge(self, class_id: int, into: int) -> None:
        classes, project = self._head().classes, self._panel.project
        name = classes[class_id].name
        if self._panel.confirm(
            f"Merge {name} into {classes[into].name}?" if into else f"Delete {name}, with its strokes on every image?"
        ):
            editing.merge_class(project, self._head(), class_id, into)
            for layer in (node.layer for node in project.trained.strokes if node.layer.selected_label == class_id):
                layer.selected_label = into or min(classes.known, default=1)
