"""Small controls, and ways to lay them out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container, Label, LineEdit, PushButton, Widget
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QComboBox, QSizePolicy


def text_label() -> Label:
    """Names of classes and files stay text, whatever they look like."""
    label = Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return label


def compact(box: ComboBox) -> ComboBox:
    """A long name does not widen the dock."""
    box.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def set_quietly(widget: Any, value: Any) -> None:
    """Show what the project holds, unless the user is typing there."""
    if widget.value != value and not (isinstance(widget, LineEdit) and widget.native.hasFocus()):
        with widget.changed.blocked():
            widget.value = value


def show_if(widget: Widget, visible: Any) -> None:
    if widget.native.isHidden() == bool(visible):
        widget.visible = bool(visible)


def show_picture(label: Label, rgba: np.ndarray) -> None:
    picture = QImage(rgba.tobytes(), rgba.shape[1], rgba.shape[0], QImage.Format.Format_RGBA8888)
    label.native.setPixmap(QPixmap.fromImage(picture.copy()))


def add_entry(menu: Any, text: str, action: Callable[[], None], checked: bool | None = None) -> None:
    entry = menu.addAction(text.replace("&", "&&"))
    entry.setCheckable(checked is not None)
    entry.setChecked(bool(checked))
    entry.triggered.connect(lambda *_: action())


def holding(container: Container, index: int, native: Any) -> Container:
    """With a plain Qt widget among the others. It takes no more height than they need."""
    container.native.layout().insertWidget(index, native)
    container.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
    return container


def form(*widgets: Widget) -> Container:
    return _tight(Container(widgets=widgets))


def column(*widgets: Widget) -> Container:
    return _tight(Container(widgets=widgets, labels=False))


def row(*widgets: Widget) -> Container:
    return _tight(Container(widgets=widgets, layout="horizontal", labels=False))


def folded(title: str, *widgets: Widget) -> Container:
    """A section that opens at a click."""
    body, toggle = _tight(Container(widgets=widgets, labels=False, visible=False)), PushButton(text=f"▸ {title}")
    toggle.native.setStyleSheet("text-align: left; background: transparent")

    @toggle.clicked.connect
    def flip() -> None:
        body.visible = opening = body.native.isHidden()
        toggle.text = f"{'▾' if opening else '▸'} {title}"

    return _tight(Container(widgets=[toggle, body], labels=False))


def _tight(container: Container) -> Container:
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(4)
    return container
