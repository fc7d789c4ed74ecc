"""What the widgets share: the viewer's project, layer choosers, background work, and a line for messages."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox, Container, PushButton, Widget
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Shapes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QProgressBar, QScrollArea, QSizePolicy

from ...errors import InputError
from ...io.writers.names import stem
from ...study.study import Study
from ..graph.executor import Request
from ..graph.node import Node
from ..graph.tasks import Task
from ..layers.image_view import ImageView
from ..layers.result_layer import ResultLayer
from ..recovery import Recovery
from ..workbench import Workbench
from .controls import column, compact, holding, row, set_quietly, show_if, text_label

_WIDTH = 340
Work = Callable[[], Any]  # it may run on any thread


class Panel(Container):
    """A widget keeps nothing of the user's. It gives commands, and `refresh` draws it from the project."""

    last_folder = ""  # of any dialog

    def __init__(self, viewer: Any) -> None:
        super().__init__(labels=False)
        self.workbench = Workbench(viewer)
        self.project, self.viewer = self.workbench.project, self.workbench.viewer
        self.recovery = Recovery.of(self.project)
        self.status, self._bar = text_label(), QProgressBar()
        self.stop = self.button("Cancel", self._stop, "Stop; nothing half-written is left.")
        self._doing = text_label()
        self.progress = column(self._doing, holding(row(self.stop), 0, self._bar))
        self.progress.visible = False
        self._choosers: list[ComboBox] = []
        self._layers: Any = None
        self._attached = False
        self.native_parent_changed.connect(self._on_parent_changed)

    @property
    def study(self) -> Study:
        return self.project.study

    def refresh(self) -> None:
        """Called when anything that it may show has changed."""

    def attach(self) -> None:
        self._attached = True
        self.project.listeners.append(self._on_changed)

    def detach(self) -> None:
        """The widget is closed: end what it started."""
        if self._attached:
            self._attached = False
            self._cancel_all()
            self.project.listeners.remove(self._on_changed)
            with suppress(InputError, OSError):
                self.recovery.copy_now()
            if not self.project.listeners:
                self.recovery.release()

    def close(self) -> None:
        self.detach()
        super().close()

    def lay_out(self, *widgets: Widget) -> None:
        """In a column that scrolls, so that open sections never push the window off a small screen."""
        self.column, area = column(*widgets), QScrollArea()
        self.column.native.layout().addStretch()
        area.setWidget(self.column.native)
        area.setWidgetResizable(True)
        area.setFrameShape(QScrollArea.Shape.NoFrame)
        area.setMinimumWidth(_WIDTH)
        self.native.layout().addWidget(area)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.attach()
        self._on_changed()

    def view(self) -> ImageView:
        """The image on screen or, without the Segment widget, the topmost one."""
        if view := self.on_screen:
            return view
        raise InputError("Choose an image in the Segment widget first.")

    @property
    def on_screen(self) -> ImageView | None:
        views = self.project.views
        return views.on_screen or (None if views.current else next(reversed(views.open.values()), None))

    @property
    def labels_on_screen(self) -> ResultLayer | None:
        return self.on_screen.find() if self.on_screen else None

    def kind_of(self, layer: Layer) -> str:
        """What one of our results shows; or "image", "labels" or "shapes" for a layer that the user added."""
        if result := self.project.views.result_of(layer):
            return f"our {result.node.kind}"
        if isinstance(layer, ImageLayer):
            return "image"
        if self.project.views.owner_of(layer):
            return ""
        return "labels" if isinstance(layer, Labels) else "shapes" if isinstance(layer, Shapes) else ""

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
        """Refusals and warnings go to the line for messages."""

        def run() -> None:
            try:
                with warnings.catch_warnings(record=True) as caught:
                    action()
            except (InputError, OSError) as error:
                self.complain(error)
            else:
                for warning in (one for one in caught if one.category is UserWarning):
                    self.say(f"Note: {warning.message}")

        return run

    def do(self, command: Callable[[Study], Study], gesture: Hashable = None) -> None:
        """Give a command. If it is refused, the controls go back to what the study holds."""
        self.guarded(partial(self.project.do, command, gesture))()
        self._on_changed()

    def in_background(
        self,
        doing: str,
        request: Callable[[], Work],
        then: Callable[[Any], Any],
        after: Callable[[], Sequence[Node]] = list,
    ) -> None:
        """Once the nodes `after` are final, `request` gives the work. It replaces any that is `doing` the same."""

        def finish(answer: Future) -> None:
            try:
                then(answer.result())
            except Exception as error:
                self.complain(error)

        if self.status.value.startswith("⚠"):
            self.say("")
        self.project.take()
        self.project.tasks.start((id(self), doing), Task(request, finish, after))

    def quietly(self, doing: str, work: Work, then: Callable[[Any], None]) -> None:
        """Work that the user did not ask for, and is not told of."""
        request = Request(doing, work, lambda answer: then(answer.result()))
        self.project.flow.graph.executor.submit((id(self), doing), request)

    def when_ready(self, doing: str, after: Callable[[], Sequence[Node]], then: Callable[[], Any]) -> None:
        self.in_background(doing, lambda: _no_work, lambda _: then(), after)

    def reporter(self, doing: str) -> Callable[[float], None]:
        """What the work calls with the share that is done."""
        return partial(self.project.tasks.advance, (id(self), doing))

    @property
    def running(self) -> dict[str, float | None]:
        """What this widget is doing, with the share that is done where that is known."""
        tasks: dict[Any, float | None] = self.project.tasks.progress
        return {doing: share for (owner, doing), share in tasks.items() if owner == id(self)}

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

    def ask_files(self, title: str, filters: str) -> list[Path]:
        return self._noted(QFileDialog.getOpenFileNames(self.native, title, Panel.last_folder, filters)[0])

    def ask_file(self, title: str, filters: str) -> Path | None:
        return next(
            iter(self._noted([QFileDialog.getOpenFileName(self.native, title, Panel.last_folder, filters)[0]])), None
        )

    def ask_folder(self, title: str) -> Path | None:
        return next(iter(self._noted([QFileDialog.getExistingDirectory(self.native, title, Panel.last_folder)])), None)

    def ask_to_save(self, title: str, filters: str, name: str) -> Path | None:
        """The suffix of the proposed `name` is added if none is typed."""
        proposed = Path(Panel.last_folder, name)
        if not (typed := self._noted([QFileDialog.getSaveFileName(self.native, title, str(proposed), filters)[0]])):
            return None
        if f"*{typed[0].suffix.lower()}" in filters.replace("(", " ").replace(")", " ").split():
            return typed[0]
        path = Path(f"{typed[0]}{proposed.name.removeprefix(stem(proposed))}")  # the dialog asked about it as typed
        return path if not path.exists() or self.confirm(f"Replace {path.name}?") else None

    @staticmethod
    def _noted(answers: Sequence[str]) -> list[Path]:
        """The next dialog opens where this one ended."""
        paths = [Path(answer) for answer in answers if answer]
        Panel.last_folder = str(paths[0].parent) if paths else Panel.last_folder
        return paths

    def _on_changed(self) -> None:
        if (layers := [(layer, layer.name, self.kind_of(layer)) for layer in self.viewer.layers]) != self._layers:
            self._layers = layers
            for chooser in self._choosers:
                chosen = chooser.value
                chooser.reset_choices()
                if chosen in chooser.choices:  # magicgui goes by the name, which changes while a layer is outdated
                    set_quietly(chooser, chosen)
        shares = list(self.running.values())
        show_if(self.progress, shares)
        self._doing.value = f"{', '.join(self.running)}…"
        known = [share for share in shares if share is not None]
        self._bar.setRange(0, 1000 if known else 0)  # with no range, it only shows that work goes on
        self._bar.setValue(round(1000 * min(known, default=0)))
        self.refresh()

    def _cancel_all(self) -> None:
        for doing in self.running:
            self.project.tasks.cancel((id(self), doing))

    def _stop(self) -> None:
        self._cancel_all()
        self.say("Cancelled.")

    def _on_parent_changed(self) -> None:
        docked = self.native.parent() is not None
        if docked != self._attached:
            (self.attach if docked else self.detach)()


def _no_work() -> None:
    """For a task that only waits."""
