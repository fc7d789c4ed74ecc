"""The part of the Measure widget that steps through the study's audit, and shows its estimate."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, SpinBox

from ...analysis.audit import UNANSWERED, Audit
from ...analysis.strata import LEAST_FOR_A_REGION, MOST_POINTS
from ...study import auditing
from ...study.study import StudyAudit
from ..auditing import Auditor
from .controls import column, form, row, show_if, text_label
from .panel import Panel
from .table import RowTable

_MORE = 100


class AuditControls:
    def __init__(self, panel: Panel) -> None:
        self._panel, self.auditor = panel, Auditor(panel.project)
        tooltip = f"More give narrower intervals. With {LEAST_FOR_A_REGION} for each region, each gets its own."
        self.count = SpinBox(label="Points", value=200, min=20, max=MOST_POINTS, tooltip=tooltip)
        self.every = CheckBox(text="On all images", tooltip="One estimate for all the study's images together.")
        self.start = panel.button("Start", self._start, "Class random points by eye, with the map hidden.")
        self.pausing = panel.button("Pause", self._pause_or_go_on, "The answers so far are kept in the study.")
        self.more = panel.button(f"{_MORE} more", self._extend, "For narrower intervals.")
        self.choices, self.progress, self.table = column(), text_label(), RowTable(panel, "audit.csv")
        save = panel.button("Save…", self._ask_save, "The points and answers, as a file of their own.")
        load = panel.button("Load…", self._ask_load, "Go on with an audit that was saved by itself.")
        self._going = row(self.pausing, self.more, save)
        self.widgets = [
            form(self.count),
            row(self.every, self.start, load),
            self.progress,
            self.choices,
            self._going,
            self.table,
        ]
        self._seen: Any = ()
        self._classes: Any = None

    def refresh(self) -> None:
        auditor = self.auditor
        auditor.keep_blind()
        if self._seen == (state := (auditor.audit, auditor.stepping)):
            return
        self._seen, audit = state, auditor.audit
        show_if(self.choices, auditor.stepping)
        show_if(self._going, audit)
        self.table.display([])  # it would sway the answers
        if audit is None:
            self.progress.value = ""
            return
        self._list_choices(audit)
        self.pausing.text, self.pausing.enabled = "Pause" if auditor.stepping else "Go on", auditor.next is not None
        text = f"{sum(audit.answers != UNANSWERED)} of {len(audit.answers)} points classed."
        if auditor.stepping:
            text += " What lies under the dot in the ring?"
        elif any(audit.answers > 0):
            estimate = audit.estimate()
            low, high = estimate.accuracy_interval
            text += f" The audited map is right on {estimate.accuracy:.0%} of the pixels ({low:.0%} to {high:.0%})."
            self.table.display(estimate.all_rows, estimate.to_csv)
        self.progress.value = text

    def load(self, path: Path) -> None:
        audit = Audit.load(path)
        self.auditor.pause()
        self._panel.project.do(lambda study: auditing.with_audit_from(study, audit, path.parent))
        self.auditor.step()

    def _list_choices(self, audit: Audit) -> None:
        if audit.classes == self._classes:
            return
        self._classes, auditor = audit.classes, self.auditor
        self.choices.clear()
        actions: list[tuple[str, Callable[[], Any]]] = [
            (f"{n}  {texture.name}" if n < 10 else texture.name, partial(auditor.answer, texture.id))
            for n, texture in enumerate(audit.classes, 1)
        ]
        actions += [("0  cannot tell", partial(auditor.answer, 0)), ("Backspace  go back", auditor.back)]
        for text, action in actions:
            self.choices.append(self._panel.button(text, action, "Press its key on the canvas, or click."))

    def _may_replace(self) -> bool:
        audit = self.auditor.audit
        is_answered = audit is not None and any(audit.answers != UNANSWERED)
        return not is_answered or self._panel.confirm("The study has an audit with answers. Replace it?")

    def _start(self) -> None:
        project, flow, count = self._panel.project, self._panel.project.flow, self.count.value
        keys = list(project.study.places) if self.every.value else [self._panel.view().key]

        def request() -> Callable[[], StudyAudit]:
            return partial(auditing.drawn, project.study, flow.final_model(), keys, count, 0)

        def begin(audit: StudyAudit) -> None:
            self.auditor.pause()
            project.do(lambda study: replace(study, audit=audit))
            self.auditor.step()

        if self._may_replace():
            self._panel.in_background("Drawing points", request, begin, lambda: [flow.model])

    def _pause_or_go_on(self) -> None:
        self.auditor.pause() if self.auditor.stepping else self.auditor.step()

    def _extend(self) -> None:
        if audit := self.auditor.audit:
            self.auditor.go_on_with(audit.extended(_MORE))

    def _ask_save(self) -> None:
        if (audit := self.auditor.audit) and (path := self._panel.ask_to_save("Save audit", "*.audit", "check.audit")):
            audit.save(path)
            self._panel.say(f"Saved {path.name}.")

    def _ask_load(self) -> None:
        if self._may_replace() and (path := self._panel.ask_file("Load audit", "*.audit")):
            self.load(path)
