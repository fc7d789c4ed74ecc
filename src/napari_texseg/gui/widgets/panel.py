"""What the widgets share: the viewer's project, layer choosers, background work, and a line for messages."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container, Label, LineEdit, PushButton, Widget
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Shapes
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QComboBox, QFileDialog, QMessageBox, QScrollArea, QSizePolicy

from ...errors import InputError
from ...io.writers.names import stem
from ..graph.node import Node
from ..project import Task
from ..workbench import Workbench

_WIDTH = 340


class Panel(Container):
    def __init__(self, viewer: Any) -> None:
        super().__init__(labels=False)
        self.workbench = Workbench(viewer)
        self.project, self.viewer = self.workbench.project, self.workbench.viewer
        self.status = text_label()
        self._choosers: list[ComboBox] = []
        self._doing: set[str] = set()
        self._attached = False
        self.native_parent_changed.connect(self._on_parent_changed)

    def attach(self) -> None:
        self._attached = True
        for event in self._layer_events():
            event.connect(self.refresh_choosers)
        self.project.watchers.append(self.poll)

    def detach(self) -> None:
        """The widget is closed: end what it started."""
        self._attached = False
        for doing in self._doing:
            self.cancel(doing)
        for event in self._layer_events():
            event.disconnect(self.refresh_choosers)
        if self.poll in self.project.watchers:
            self.project.watchers.remove(self.poll)

    def close(self) -> None:
        self.detach()
        super().close()

    def poll(self) -> None:
        """Called many times a second, on the viewer's thread."""

    def lay_out(self, *widgets: Widget) -> None:
        """In a column that scrolls, so that open sections never push the window off a small screen."""
        self.column, area = _tight(Container(widgets=widgets, labels=False)), QScrollArea()
        self.column.native.layout().addStretch()
        area.setWidget(self.column.native)
        area.setWidgetResizable(True)
        area.setFrameShape(QScrollArea.Shape.NoFrame)
        area.setMinimumWidth(_WIDTH)
        self.native.layout().addWidget(area)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.attach()

    def kind_of(self, layer: Layer) -> str:
        """ "image", "strokes" or "shapes" for the user's layers, and what it shows for one of ours."""
        if result := self.project.result_of(layer):
            return result.node.kind
        if isinstance(layer, Shapes):
            return "shapes"
        ours = any(one.layer is layer for one in self.project.touch_up_layers)
        return "image" if isinstance(layer, ImageLayer) else "strokes" if isinstance(layer, Labels) and not ours else ""

    def chooser(self, label: str, kinds: Sequence[str], tooltip: str, nothing: str = "") -> ComboBox:
        """`nothing` names the choice of no layer, if that is one."""

        def choices(_: Any) -> list[tuple[str, Any]]:
            layers = [(layer.name, layer) for layer in self.viewer.layers if self.kind_of(layer) in kinds]
            return [(nothing, "")] * bool(nothing) + layers

        box = compact(ComboBox(label=label, choices=choices, tooltip=tooltip))
        self._choosers.append(box)
        return box

    def image_from(self, chooser: ComboBox) -> list[ImageLayer]:
        if chooser.value is None:
            raise InputError("Open an image first.")
        return self.workbench.channels(chooser.value)

    def button(self, text: str, action: Callable[[], Any], tooltip: str) -> PushButton:
        button = PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(self.guarded(action))
        return button

    def guarded(self, action: Callable[[], Any]) -> Callable[[], None]:
        def run() -> None:
            try:
                action()
            except (InputError, OSError) as error:
                self.complain(error)

        return run

    def in_background(
        self,
        doing: str,
        request: Callable[[], Callable[[], Any]],
        then: Callable[[Any], Any],
        after: Sequence[Node] = (),
    ) -> None:
        """Once the nodes `after` are final, `request` gives the work. It replaces any that is `doing` the same."""

        def finish(answer: Future) -> None:
            self.say("")
            try:
                then(answer.result())
            except Exception as error:
                self.complain(error)

        self._doing.add(doing)
        self.say(f"{doing}…")
        self.project.start((id(self), doing), Task(after, request, finish))

    def cancel(self, doing: str) -> None:
        self.project.cancel((id(self), doing))

    def running(self, doing: str) -> bool:
        return self.project.is_running((id(self), doing))

    def confirm(self, question: str) -> bool:
        buttons = QMessageBox.StandardButton
        box = QMessageBox(
            QMessageBox.Icon.Question, "Texture segmentation", question, buttons.Yes | buttons.No, self.native
        )
        box.setTextFormat(Qt.TextFormat.PlainText)
        return bool(box.exec() == buttons.Yes)

    def say(self, text: str) -> None:
        self.status.value = text

    def complain(self, error: Exception) -> None:
        self.say(f"⚠ {error}" if isinstance(error, InputError | OSError) else f"⚠ That failed: {error!r}")

    def ask_path(self, title: str, filters: str = "", name: str | None = None) -> Path | None:
        """To save under `name`, whose suffix is added if none is typed; else to open a file, or a folder."""
        if name is None:
            opened = (
                QFileDialog.getOpenFileName(self.native, title, "", filters)[0]
                if filters
                else QFileDialog.getExistingDirectory(self.native, title)
            )
            return Path(opened) if opened else None
        if not (typed := QFileDialog.getSaveFileName(self.native, title, name, filters)[0]):
            return None
        if f"*{Path(typed).suffix.lower()}" in filters.replace("(", " ").replace(")", " ").split():
            return Path(typed)
        path = Path(typed + name[len(stem(Path(name))) :])  # the dialog asked about the name as typed
        return path if not path.exists() or self.confirm(f"Replace {path.name}?") else None

    def _layer_events(self) -> list[Any]:
        events = self.viewer.layers.events
        return [events.inserted, events.removed, events.moved, events.renamed]

    def refresh_choosers(self, event: Any = None) -> None:
        for chooser in self._choosers:
            chooser.reset_choices()

    def _on_parent_changed(self) -> None:
        docked = self.native.parent() is not None
        if docked != self._attached:
            (self.attach if docked else self.detach)()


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
