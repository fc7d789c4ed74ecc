"""What the three widgets share: one workbench for each viewer, layer choosers, and a line for messages."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from magicgui.widgets import ComboBox, Container, Label, PushButton, Widget
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QFileDialog, QScrollArea, QSizePolicy

from ...errors import InputError
from ..layers import KEY
from ..workbench import Workbench

_WIDTH = 340
_workbenches: WeakValueDictionary[int, Workbench] = WeakValueDictionary()


def kind_of(layer: Layer) -> str:
    """ "image" or "strokes" for the user's layers, and what it shows for one of ours."""
    if KEY in layer.metadata:
        return str(layer.metadata[KEY].kind)
    return "image" if isinstance(layer, ImageLayer) else "strokes" if isinstance(layer, Labels) else ""


class Panel(Container):
    def __init__(self, viewer: Any) -> None:
        super().__init__(labels=False)
        self.viewer = viewer = getattr(viewer, "__wrapped__", viewer)
        self.workbench = _workbenches.get(id(viewer)) or _workbenches.setdefault(id(viewer), Workbench(viewer))
        self.status = text_label()
        self._choosers: list[ComboBox] = []
        self._keys: set[Any] = set()
        self._attached = False
        self.attach()
        self.native_parent_changed.connect(self._on_parent_changed)

    def attach(self) -> None:
        self._attached = True
        for event in self._layer_events():
            event.connect(self._refresh_choosers)
        self.workbench.watchers.append(self.poll)

    def detach(self) -> None:
        """The widget is closed: end what it started."""
        self._attached = False
        for key in self._keys:
            self.workbench.tasks.cancel(key)
        for event in self._layer_events():
            event.disconnect(self._refresh_choosers)
        if self.poll in self.workbench.watchers:
            self.workbench.watchers.remove(self.poll)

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

    def chooser(self, label: str, kinds: Sequence[str], tooltip: str, optional: bool = False) -> ComboBox:
        def choices(_: Any) -> list[tuple[str, Layer]]:
            return [(layer.name, layer) for layer in self.viewer.layers if kind_of(layer) in kinds]

        box = ComboBox(label=label, choices=choices, tooltip=tooltip, nullable=optional)
        box.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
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

    def in_background(self, doing: str, work: Callable[[], Any], then: Callable[[Any], Any]) -> None:
        """A second task that is `doing` the same replaces the first."""

        def finish(result: Any) -> None:
            self.say("")
            then(result)

        self._keys.add((id(self), doing))
        self.say(f"{doing}…")
        self.workbench.tasks.start((id(self), doing), work, finish, self.complain)

    def cancel(self, doing: str) -> None:
        self.workbench.tasks.cancel((id(self), doing))

    def running(self, doing: str) -> bool:
        return self.workbench.tasks.running((id(self), doing))

    def say(self, text: str) -> None:
        self.status.value = text

    def complain(self, error: Exception) -> None:
        self.say(f"⚠ {error}" if isinstance(error, InputError | OSError) else f"⚠ That failed: {error!r}")

    def ask_path(self, title: str, filters: str = "", name: str | None = None) -> Path | None:
        """To save under `name`; without it to open, or with no filters a folder. The dialog asks before replacing."""
        if name is not None:
            path = QFileDialog.getSaveFileName(self.native, title, name, filters)[0]
        else:
            path = (
                QFileDialog.getOpenFileName(self.native, title, "", filters)[0]
                if filters
                else QFileDialog.getExistingDirectory(self.native, title)
            )
        return Path(path) if path else None

    def _layer_events(self) -> list[Any]:
        events = self.viewer.layers.events
        return [events.inserted, events.removed, events.moved, events.renamed]

    def _refresh_choosers(self, event: Any = None) -> None:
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


def form(*widgets: Widget) -> Container:
    return _tight(Container(widgets=widgets))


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
