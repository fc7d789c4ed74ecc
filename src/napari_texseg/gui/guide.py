"""Takes the user to where paint helps most. While nothing else goes on, it looks the study over."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..errors import InputError
from ..study import editing
from ..study.paint import Paint
from ..study.study import Study
from ..study.touring import Looking, Tour, Visit
from ..training.seeds import confirming_strokes
from .graph.executor import Executor, Request
from .graph.flow import Flow
from .layers.geometry import look_closely
from .views import Views

_VIEW = 1.3  # times the place's width


class Guide:
    """Its work has an executor of its own, since nobody waits for it."""

    def __init__(self, flow: Flow, views: Views) -> None:
        self.tour, self._flow, self._views, self._executor = Tour(), flow, views, Executor()
        self._last: tuple[Any, Looking] | None = None
        self._is_done_with: Looking | None = None

    def look_over(self, is_idle: bool) -> None:
        """Call it often. A single image is looked over quickly enough when a place is asked for."""
        self._executor.deliver()
        if not is_idle:
            self._executor.cancel(self)
        elif len(self._flow.study.images) > 1 and not self._executor.busy and self._has_final_model:
            looking = self._looking()
            if self._is_done_with is not looking:
                self._look_at_next(looking)

    def request(self) -> Callable[[], Tour]:
        """The work of finding the next place. The model must be final."""
        return partial(self.tour.onwards, self._looking())

    def arrive(self, tour: Tour) -> Visit:
        """Show the place of a tour's last visit."""
        self.tour, visit = tour, tour.visits[-1]
        if visit.patch[0] in self._flow.study.places:
            self._views.viewer.dims.ndisplay = 2
            view = self._views.show(visit.patch[0])
            along = dict(zip(self._flow.images.of(view.member).chosen.label_roles, visit.place.centre, strict=True))
            grid = view.source.grid
            pixel = [along.get(axis, 0) for axis in grid.label_axes]
            look_closely(self._views.viewer, grid, pixel, _VIEW * visit.width)
        return visit

    def confirming(self) -> Callable[[Study], Study]:
        """The command that makes strokes of the labels in view, just as the user sees them."""
        view = self._views.on_screen
        result, index = (view.find(), view.source.grid.visible(self._views.viewer)) if view else (None, None)
        if not (view and result and index and result.wanted) or result.layer is None or result.problem:
            raise InputError("There are no labels in view to confirm.")
        if not self._flow.study.has_classes_of_strokes:
            raise InputError("This model is not from the strokes. Press Refine with strokes first.")
        if result.busy:
            raise InputError("The labels are still being updated. Look at them again, and then confirm.")
        job = result.segmentation().job(["labels"])
        strokes = confirming_strokes(job, view.source.grid.layout.label_box(index))
        return lambda study: editing.with_strokes_beneath(study, view.key, Paint(strokes, job.image.label_roles))

    def close(self) -> None:
        self._executor.close()

    @property
    def _has_final_model(self) -> bool:
        node = self._flow.model
        return node.has_value and not (self._flow.is_draft or node.outdated or node.error)

    def _looking(self) -> Looking:
        """The same object until the study or its model changes."""
        study, model, last = self._flow.study, self._flow.model.value, self._last
        if last and last[1].study is study and last[0][0] is model:
            return last[1]
        facts = (
            model,
            study.exclusions,
            {image.key: (image.source, image.choices.gain, image.regions) for image in study.images},
        )
        number = last[1].number + (facts != last[0]) if last else 1
        self._last = facts, Looking(study, study.legend.applied(model), number, self._flow.images.in_passing)
        return self._last[1]

    def _look_at_next(self, looking: Looking) -> None:
        key = self.tour.next_to_look_over(looking.study, looking.number)
        if key is None:
            self._is_done_with = looking
            return

        def note(answer: Future) -> None:
            self.tour = self.tour.with_impression(key, None if answer.exception() else answer.result(), looking.number)

        self._executor.submit(self, Request(key, partial(looking.at, key), note))
