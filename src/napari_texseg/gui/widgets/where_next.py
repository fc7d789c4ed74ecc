"""The part of the Segment widget that leads the user through the study."""

from qtpy.QtGui import QKeySequence, QShortcut

from ...errors import InputError
from ...study.touring import Tour
from .controls import set_quietly, show_if, text_label
from .panel import Panel

_KEY = "N"
_MOVES_SHOWN = 5


class WhereNext:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._project = panel, panel.project
        tooltip = f"Go to the place in the study where paint will help most ({_KEY})."
        self.button, self.account = panel.button("Where next?", self.go, tooltip), text_label()
        QShortcut(QKeySequence(_KEY), self.button.native).activated.connect(panel.guarded(self.go))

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


def _account(tour: Tour) -> str:
    if not tour.visits:
        return ""
    task = "This is unlike anything painted." if tour.visits[-1].place.is_unfamiliar else "Paint what is wrong here."
    moves = [f"{visit.moved:.1f}" for visit in tour.visits if visit.moved is not None][-_MOVES_SHOWN:]
    moved = f"\nFractions moved by {', '.join(moves)} points a visit." if moves else ""
    return f"Visit {len(tour.visits)}. {task}{moved}"
