"""The list of classes: a swatch that picks the brush, a name, and a menu."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from magicgui.widgets import Container, LineEdit, PushButton
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QMenu

from ...data.classes import TextureClass
from ...study import editing
from .controls import add_entry, row, set_quietly
from .panel import Panel


class ClassList(Container):
    def __init__(self, panel: Panel, pick: Callable[[int], None]) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self._panel, self._pick = panel, pick
        self._shown: dict[int, tuple[PushButton, LineEdit]] = {}
        self._last: Any = None

    def name_field(self, class_id: int) -> LineEdit:
        return self._shown[class_id][1]

    def display(self, classes: Sequence[TextureClass], selected: int) -> None:
        hidden = self._panel.study.legend.hidden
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
        legend, menu = self._panel.study.legend, QMenu(self.native)

        def add(parent: Any, text: str, action: Callable[[], Any], checked: bool | None = None) -> None:
            add_entry(parent, text, self._panel.guarded(action), checked)

        hidden, ignored = class_id in legend.hidden, legend[class_id].ignored
        add(menu, "Colour…", partial(self._ask_colour, class_id))
        add(menu, "Hide", partial(self._edit, class_id, hidden=not hidden), hidden)
        add(menu, "Ignore in tables and in 3-D", partial(self._edit, class_id, ignored=not ignored), ignored)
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
        name.changed.connect(lambda text: self._edit(class_id, name=text))
        more.clicked.connect(lambda: self.menu(class_id).exec(more.native.mapToGlobal(more.native.rect().bottomLeft())))
        self._shown[class_id] = swatch, name
        return row(swatch, name, more)

    def _edit(self, class_id: int, **changes: Any) -> None:
        """A class that was only offered keeps the colour that it was shown in."""
        colour = next(texture.colour for texture in self._last[0] if texture.id == class_id)
        typing = (self, class_id) if "name" in changes else None
        self._panel.do(lambda study: study.with_class(class_id, **{"colour": colour} | changes), typing)

    def _ask_colour(self, class_id: int) -> None:
        chosen = QColorDialog.getColor(QColor(self._panel.study.legend[class_id].colour), self.native)
        if chosen.isValid():
            self._edit(class_id, colour=chosen.name())

    def _merge(self, class_id: int, into: int) -> None:
        legend, project = self._panel.study.legend, self._panel.project
        name = legend[class_id].name
        question = f"Merge {name} into {legend[into].name}?" if into else f"Delete {name}, with its strokes everywhere?"
        if self._panel.confirm(question):
            project.do(lambda study: editing.with_classes_merged(study, class_id, into))
            for layer in (layer for view in project.views.open.values() for layer in view.painting.layers):
                if layer.selected_label == class_id:
                    layer.selected_label = into or min(project.study.legend.ids, default=1)
