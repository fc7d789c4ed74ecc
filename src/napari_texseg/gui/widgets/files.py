"""The part of the Segment widget that saves and opens studies and models, and brings work back after a crash."""

import time
from functools import partial
from pathlib import Path

from ...model import Model
from ...study.study import Study
from .. import recovery
from .controls import column, row, show_if, text_label
from .panel import Panel

_STUDIES, _MODELS = "Study (*.strokes)", "Model (*.texseg)"


class Files:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._project = panel, panel.project
        self.save = panel.button("Save study…", self._ask_save, "All your work, in one file that points to the images.")
        self.open = panel.button("Open study…", self._ask_open, "In place of this one.")
        self.new = panel.button("New study", self._new, "Start again, with no images, strokes or classes.")
        self.studies = row(self.save, self.open, self.new)
        self.models = row(
            panel.button("Save model…", self._ask_save_model, "What is needed to segment other images."),
            panel.button("Load model…", self._ask_load_model, "Segment with it, in place of the strokes."),
        )
        self._offer = text_label()
        self.recover = panel.button("Recover", self._recover, "Open it, with its images.")
        self.banner = column(self._offer, row(self.recover, panel.button("Discard", self._discard, "Delete it.")))
        self._offered: list[Path] = []

    def refresh(self) -> None:
        self.save.text = "Save study… •" if self._project.is_unsaved else "Save study…"

    def save_study(self, path: Path) -> None:
        self._project.save(path)
        arrays = [image.name for image in self._project.study.images if image.path is None]
        note = f" It does not hold the pixels of {', '.join(arrays[:3])}, which are in no file." if arrays else ""
        self._panel.say(f"Saved {path.name}.{note}")

    def open_study(self, path: Path) -> None:
        self._begin(Study.load(path), path)

    def save_model(self, path: Path) -> None:
        flow = self._project.flow
        self._panel.in_background(
            "Saving",
            lambda: partial(flow.final_model().save, path),
            lambda _: self._panel.say(f"Saved {path.name}."),
            lambda: [flow.model],
        )

    def load_model(self, path: Path) -> None:
        def use(model: Model) -> None:
            self._project.do(lambda study: study.with_model(model))

        self._panel.in_background("Loading", lambda: partial(Model.load, path), use)

    def offer_next(self) -> None:
        self._offered = recovery.left_behind()
        show_if(self.banner, self._offered)
        if self._offered:
            when = time.strftime("%Y-%m-%d at %H:%M", time.localtime(self._offered[0].stat().st_mtime))
            self._offer.value = f"There is unsaved work from {when}."

    def _begin(self, study: Study, path: Path | None) -> None:
        self._panel.recovery.leave()
        self._project.begin(study, path)
        self._panel.say("")

    def _may_leave(self) -> bool:
        self._project.take()
        return not self._project.is_unsaved or self._panel.confirm("This study is not saved. Leave it all the same?")

    def _new(self) -> None:
        if self._may_leave():
            self._begin(Study(), None)

    def _recover(self) -> None:
        if self._may_leave():
            self._begin(Study.load(self._offered[0]), None)
            self._project.saved = Study()
            self._panel.recovery.copy_now()
            self._discard()

    def _discard(self) -> None:
        recovery.discard(self._offered[0])
        self.offer_next()

    def _ask_save(self) -> None:
        if path := self._panel.ask_to_save("Save study", _STUDIES, str(self._project.file or "study.strokes")):
            self.save_study(path)

    def _ask_open(self) -> None:
        if self._may_leave() and (path := self._panel.ask_file("Open study", f"{_STUDIES};;All files (*)")):
            self.open_study(path)

    def _ask_save_model(self) -> None:
        if path := self._panel.ask_to_save("Save model", _MODELS, "model.texseg"):
            self.save_model(path)

    def _ask_load_model(self) -> None:
        if path := self._panel.ask_file("Load model", _MODELS):
            self.load_model(path)
