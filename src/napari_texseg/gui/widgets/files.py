"""The part of the Segment widget that saves and loads work, and brings it back after a crash."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import PushButton

from ...errors import InputError
from ...model import Model
from .. import editing
from ..graph.models import FixedModel, ModelNode
from ..recovery import Recovery
from .panel import Panel, column, row, show_if, text_label


class Files:
    def __init__(self, panel: Panel, head: Callable[[], ModelNode]) -> None:
        self._panel, self._head, self._project = panel, head, panel.project
        self.recovery = Recovery(panel.project)
        self.widgets = [
            row(
                self._asking("Save strokes", "strokes", self.save_strokes),
                self._asking("Load strokes", "strokes", self.load_strokes),
            ),
            row(
                self._asking("Save model", "texseg", self.save_model),
                self._asking("Load model", "texseg", self.load_model),
            ),
            panel.button("Start afresh", self._start_afresh, "Forget the strokes, touch-ups, classes and model."),
        ]
        self._offer = text_label()
        self.recover = panel.button("Recover", self._recover, "Open it, with its images.")
        self.banner = column(self._offer, row(self.recover, panel.button("Discard", self._discard, "Delete it.")))
        self._offered: list[Path] = []
        self.banner.visible = False

    def poll(self) -> None:
        self.recovery.poll()

    def close(self) -> None:
        with suppress(InputError, OSError):
            self.recovery.copy_now()
        self.recovery.release()

    def save_strokes(self, path: Path) -> None:
        self._panel.workbench.save_strokes(path)
        self.recovery.mark_saved()
        self._panel.say(f"Saved {path.name}.")

    def load_strokes(self, path: Path, saved: bool = True) -> None:
        unsaved = self.recovery.unsaved
        self._panel.workbench.load_strokes(path)
        self._project.use(self._project.trained)
        for strokes in self._project.trained.strokes:
            self._project.graph.evaluate(strokes)
        if saved and not unsaved:
            self.recovery.mark_saved()

    def save_model(self, path: Path) -> None:
        head = self._head()
        self._panel.in_background(
            "Saving", lambda: partial(head.model.save, path), lambda _: self._panel.say(f"Saved {path.name}."), [head]
        )

    def load_model(self, path: Path) -> None:
        self._panel.in_background(
            "Loading", lambda: partial(Model.load, path), lambda model: self._project.use(FixedModel.of(model))
        )

    def _asking(self, title: str, kind: str, action: Callable[[Path], Any]) -> PushButton:
        def ask() -> None:
            if path := self._panel.ask_path(title, f"*.{kind}", f"untitled.{kind}" if "Save" in title else None):
                action(path)

        return self._panel.button(f"{title}…", ask, f"A .{kind} file, which the command line reads too.")

    def _start_afresh(self) -> None:
        if not self.recovery.unsaved or self._panel.confirm("The strokes are not saved. Start afresh all the same?"):
            self.close()
            editing.start_afresh(self._project)
            self._panel.say("")

    def offer_next(self) -> None:
        self._offered = self.recovery.left_behind()
        show_if(self.banner, self._offered)
        if self._offered:
            when = time.strftime("%Y-%m-%d at %H:%M", time.localtime(self._offered[0].stat().st_mtime))
            self._offer.value = f"There is unsaved work from {when}."

    def _recover(self) -> None:
        self.load_strokes(self._offered[0], saved=False)
        self.recovery.copy_now()
        self._discard()

    def _discard(self) -> None:
        self.recovery.discard(self._offered[0])
        self.offer_next()
