"""The part of the Measure widget that steps through an audit's points, and shows its estimate."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from magicgui.widgets import CheckBox, SpinBox

from ...analysis.audit import UNANSWERED, Audit
from ...analysis.strata import MOST_POINTS
from ...data.regions import Regions
from ...errors import InputError
from .. import outputs, recovery
from ..auditing import Auditor
from ..layers.result_layer import ResultLayer
from .panel import Panel, column, form, row, show_if, text_label
from .table import RowTable

_MORE = 100


class AuditControls:
    def __init__(self, panel: Panel, result: Callable[[], ResultLayer], regions: Callable[[], Regions | None]) -> None:
        self._panel, self._result, self._regions = panel, result, regions
        self.auditor: Auditor | None = None
        self.count = SpinBox(
            label="Points", value=200, min=20, max=MOST_POINTS, tooltip="More give narrower intervals."
        )
        self.every = CheckBox(text="On all images", tooltip="One estimate for all the project's images together.")
        self.start = panel.button("Start", self._start, "Class random points by eye, with the map hidden.")
        self.pausing = panel.button("Pause", self._pause_or_go_on, "The answers so far are kept.")
        self.more = panel.button(f"{_MORE} more", self._extend, "For narrower intervals.")
        self.choices, self.progress, self.table = column(), text_label(), RowTable(panel, "audit.csv")
        self._going = row(self.pausing, self.more, panel.button("Save…", self._ask_save, "The points and answers."))
        load = panel.button("Load…", self._ask_load, "Go on with a saved audit.")
        self.recover = panel.button("Recover unsaved answers", self._recover, "Go on with the last unsaved audit.")
        self.widgets = [
            form(self.count),
            row(self.every, self.start, load),
            self.recover,
            self.progress,
            self.choices,
            self._going,
            self.table,
        ]
        self._seen: Any = None
        self._saved: Audit | None = None
        self._copy = Path()
        self._going.visible, self.recover.visible = False, bool(recovery.audits())

    def poll(self) -> None:
        if not (auditor := self.auditor) or self._seen == (auditor.audit, auditor.stepping):
            return
        if not auditor.stepping:
            auditor.pause()  # the user may have removed the point's layer
        self._seen, answers = (auditor.audit, auditor.stepping), auditor.audit.answers
        self._keep_copy()
        show_if(self.choices, auditor.stepping)
        self._going.visible, self.pausing.enabled = True, auditor.next is not None
        self.pausing.text = "Pause" if auditor.stepping else "Go on"
        text = f"{sum(answers != UNANSWERED)} of {len(answers)} points classed."
        if auditor.stepping or not any(answers > 0):
            self.table.display([])  # it would sway the answers
            self.progress.value = text + " What lies at the centre of the ring?" * auditor.stepping
            return
        estimate = auditor.audit.estimate()
        low, high = estimate.accuracy_interval
        accuracy = f"The audited map is right on {estimate.accuracy:.0%} of the pixels ({low:.0%} to {high:.0%})."
        self.table.display(estimate.rows, estimate.to_csv)
        self.progress.value = f"{text} {accuracy}"

    def pause(self) -> None:
        if self.auditor:
            self.auditor.pause()

    def save(self, path: Path) -> None:
        assert self.auditor
        self._saved = self.auditor.audit
        self._saved.save(path)
        self._copy.unlink(missing_ok=True)
        self._panel.say(f"Saved {path.name}.")

    def load(self, path: Path) -> None:
        self._saved = Audit.load(path)
        self._begin(Auditor.resumed(self._panel.project, self._saved, path))

    def _unsaved(self) -> Audit | None:
        audit = self.auditor.audit if self.auditor else None
        return audit if audit and audit is not self._saved and any(audit.answers != UNANSWERED) else None

    def _keep_copy(self) -> None:
        if audit := self._unsaved():
            with suppress(OSError, InputError):  # a home folder that is read-only must not stop the audit
                self._copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                audit.save(self._copy)

    def _recover(self) -> None:
        for path in recovery.audits()[-1:]:
            self.load(path)
            self._saved, self._copy = None, path

    def _may_discard(self) -> bool:
        return not self._unsaved() or self._panel.confirm("The answers so far are not saved. Discard them?")

    def _start(self) -> None:
        project, shown, regions, count = self._panel.project, self._result(), self._regions(), self.count.value
        if regions and self.every.value:
            raise InputError("Regions belong to one image. Choose the whole image, or audit this image alone.")
        if not self._may_discard():
            return
        results = (
            [project.show(image, shown.node.head, "labels") for image in project.images]
            if self.every.value
            else [shown]
        )
        images = [result.node.image for result in results]

        def request() -> Callable[[], Audit]:
            return outputs.auditing({result.node.image: result.truth() for result in results}, count, 0, regions)

        self._panel.in_background(
            "Drawing points",
            request,
            lambda audit: self._begin(Auditor(project, audit, images)),
            [r.node for r in results],
        )

    def _begin(self, auditor: Auditor) -> None:
        self.pause()
        if self.auditor:
            self._copy.unlink(missing_ok=True)
        self.auditor, self._copy = auditor, recovery.folder() / f"{uuid4().hex}.audit"
        self.recover.visible = False
        self.choices.clear()
        actions: list[tuple[str, Callable[[], Any]]] = [
            (f"{n}  " * (n < 10) + c.name, partial(auditor.answer, c.id))
            for n, c in enumerate(auditor.audit.classes, 1)
        ]
        actions += [("0  cannot tell", partial(auditor.answer, 0)), ("Backspace  go back", auditor.back)]
        for text, action in actions:
            self.choices.append(self._panel.button(text, action, "Press its key on the canvas, or click."))
        auditor.step()

    def _pause_or_go_on(self) -> None:
        if self.auditor:
            self.auditor.pause() if self.auditor.stepping else self.auditor.step()

    def _extend(self) -> None:
        if self.auditor:
            self.auditor.audit = self.auditor.audit.extended(_MORE)
            self.auditor.step()

    def _ask_save(self) -> None:
        if path := self._panel.ask_path("Save audit", "*.audit", "untitled.audit"):
            self.save(path)

    def _ask_load(self) -> None:
        if self._may_discard() and (path := self._panel.ask_path("Load audit", "*.audit")):
            self.load(path)
