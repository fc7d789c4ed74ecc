"""The part of the Segment widget that leads the user through the study."""

from collections.abc import Callable

from magicgui.widgets import PushButton
from qtpy.QtGui import QKeySequence, QShortcut

from ...errors import InputError
from ...study.touring import Tour
from .controls import row, set_quietly, show_if, text_label
from .panel import Panel

_MOVES_SHOWN = 5


class WhereNext:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._project = panel, panel.project
        self.next = self._button("Where next?", self.go, "N", "Go to the place where paint will help most")
        self.right = self._button(
            "Looks right", self.confirm, "Y", "Learn the labels in view, and go to the next place"
        )
        self.account = text_label()
        self.widgets = [row(self.next, self.right), self.account]

    def refresh(self) -> None:
        set_quietly(self.account, _account(self._project.guide.tour))
        show_if(self.account, self.account.value)

    def go(self) -> None:
        project = self._project
        project.take()
        if not (project.study.fixed or project.study.lesson.painted):
            raise InputError("Paint a few strokes for each class first.")
        self._panel.in_background(
            "Finding a place", project.guide.request, project.arrive, lambda: [project.flow.model]
        )

    def confirm(self) -> None:
        self._project.take()
        self._project.do(self._project.guide.confirming())
        self.go()

    def _button(self, text: str, action: Callable[[], None], key: str, tooltip: str) -> PushButton:
        button = self._panel.button(text, action, f"{tooltip} ({key}).")
        QShortcut(QKeySequence(key), button.native).activated.connect(self._panel.guarded(action))
        return button


def _account(tour: Tour) -> str:
    if not tour.visits:
        return ""
    task = (
        "This is unlike anything painted."
        if tour.visits[-1].place.is_unfamiliar
        else "Paint what is wrong, until it looks right."
    )
    moves = [f"{visit.moved:.1f}" for visit in tour.visits if visit.moved is not None][-_MOVES_SHOWN:]
    moved = f"\nFractions moved by {', '.join(moves)} points a visit." if moves else ""
    return f"Visit {len(tour.visits)}. {task}{moved}"
