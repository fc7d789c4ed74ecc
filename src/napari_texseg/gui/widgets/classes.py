"""The list of classes: a swatch that picks the brush, a name, and a colour."""

from collections.abc import Callable, Sequence

from magicgui.widgets import Container, LineEdit, PushButton
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog

from ...data.classes import TextureClass
from .panel import row


class ClassList(Container):
    def __init__(
        self, pick: Callable[[int], None], rename: Callable[[int, str], None], recolour: Callable[[int, str], None]
    ) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self._actions = pick, rename, recolour
        self._shown: dict[int, tuple[PushButton, LineEdit]] = {}
        self._last: tuple[Sequence[TextureClass], int] | None = None

    def name_field(self, class_id: int) -> LineEdit:
        return self._shown[class_id][1]

    def display(self, classes: Sequence[TextureClass], selected: int) -> None:
        if (classes, selected) == self._last:
            return
        self._last = classes, selected
        for gone in sorted(self._shown.keys() - {c.id for c in classes}, reverse=True):
            del self[sorted(self._shown).index(gone)], self._shown[gone]
        for position, texture in enumerate(classes):
            if texture.id not in self._shown:
                self.insert(position, self._row(texture.id))
            swatch, name = self._shown[texture.id]
            ink = "black" if QColor(texture.colour).lightness() > 80 else "white"
            border = "white" if texture.id == selected else "transparent"
            swatch.native.setStyleSheet(
                f"background: {texture.colour}; color: {ink}; border: 2px solid {border}; padding: 1px"
            )
            if not name.native.hasFocus():
                with name.changed.blocked():
                    name.value = texture.name

    def _row(self, class_id: int) -> Container:
        pick, rename, _ = self._actions
        swatch = PushButton(text=str(class_id), tooltip="Paint this class.")
        name = LineEdit(tooltip="The class's name, which goes into the model and its results.")
        colour = PushButton(text="colour…", tooltip="Choose the class's colour.")
        swatch.min_width = 34
        swatch.clicked.connect(lambda: pick(class_id))
        name.changed.connect(lambda text: rename(class_id, text))
        colour.clicked.connect(lambda: self._ask_colour(class_id))
        self._shown[class_id] = swatch, name
        return row(swatch, name, colour)

    def _ask_colour(self, class_id: int) -> None:
        assert self._last
        now = next(c.colour for c in self._last[0] if c.id == class_id)
        if (chosen := QColorDialog.getColor(QColor(now), self.native)).isValid():
            self._actions[2](class_id, chosen.name())
