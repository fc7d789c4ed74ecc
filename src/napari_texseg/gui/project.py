"""A viewer's study, with its layers and its background work. Scripts and widgets share it."""

import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from napari.layers import Labels
from napari.utils.notifications import show_error

from ..errors import InputError
from ..study.choices import Choices
from ..study.study import Study
from ..study.touring import Tour, Visit
from . import reader
from .graph.flow import Flow
from .graph.tasks import Tasks
from .guide import Guide
from .history import History
from .layers import private
from .layers.context import Context
from .views import Views

_TICK_MILLISECONDS = 10
_projects: WeakValueDictionary[int, "Project"] = WeakValueDictionary()


class Project:
    """Only commands change the study. Layers and widgets are drawn from it."""

    def __init__(self, viewer: Any) -> None:
        self.viewer, self.history = viewer, History()
        self.on_error: Callable[[Exception], None] = lambda error: show_error(str(error))
        self.flow = Flow(self.history, self._report)
        self.tasks = Tasks(self.flow)
        self.views = Views(Context(viewer, self.history, self.flow, self._report, self.undo, self.redo))
        self.guide = Guide(self.flow, self.views)
        self.listeners: list[Callable[[], None]] = []  # the one signal: called when anything that widgets show changes
        self.timers: list[Callable[[], None]] = []  # called at every tick
        self.on_close: list[Callable[[], None]] = []
        self.is_attended = False  # the Segment widget is open, so layers join and results appear by themselves
        self.file: Path | None = None
        self.saved = self.study
        self._drawn = self.study
        self._announced: Any = None
        self._layers_seen: Any = None
        self._offered: Any = None
        viewer.dims.events.ndisplay.connect(lambda _: self._free_the_mouse())  # this also keeps it alive
        reader.leave_plain_files_to_napari()
        if hasattr(viewer, "window"):
            private.keep_calling(viewer, lambda: self.tick(), self.close, _TICK_MILLISECONDS)

    @classmethod
    def of(cls, viewer: Any) -> "Project":
        viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands plugins a proxy
        return _projects.get(id(viewer)) or _projects.setdefault(id(viewer), cls(viewer))

    @property
    def study(self) -> Study:
        return self.history.study

    @property
    def is_unsaved(self) -> bool:
        """Images that were only opened are no work."""
        study = self.study
        was_set = any(one.has_work or one.group or (one.path and one.choices != Choices()) for one in study.images)
        return study is not self.saved and bool(was_set or study.fixed or study.audit or study.exclusions)

    # Commands

    def do(self, command: Callable[[Study], Study], gesture: Hashable = None) -> None:
        """Swap in the study that a command gives. One that raises changes nothing."""
        self.take()
        self.history.record(command(self.study), gesture)
        self.draw()

    def undo(self) -> None:
        self._turn(self.history.undo)

    def redo(self) -> None:
        self._turn(self.history.redo)

    def show(self, key: int) -> None:
        self.take()
        try:
            self.views.show(key)
        finally:
            self.draw()

    def arrive(self, tour: Tour) -> Visit:
        self.take()
        try:
            return self.guide.arrive(tour)
        finally:
            self.draw()

    def begin(self, study: Study, file: Path | None = None) -> None:
        """Put another study in place of this one, and show its first painted image."""
        self.take()
        self.views.close_all()
        self.history.restart(study)
        self.guide.close()
        self.guide.tour = Tour()
        self.views.meet_again()
        self.file, self.saved = file, self.study
        self.draw()
        present = (image for image in (*study.lesson.painted, *study.images) if not self.study[image].is_missing)
        if first := next(present, None):
            with suppress(InputError):  # the widget names what is wrong with it
                self.show(first.key)

    def take_up(self, study: Study) -> None:
        """Swap in a study that has other members for some of the same pictures. Users' layers go over to those."""
        for view in [view for view in self.views.open.values() if view.key not in study.places]:
            self.views.close(view, with_image=view.is_ours)
        self.history.record(study)
        self.views.meet_again()
        self.draw()

    def save(self, path: Path) -> None:
        self.take()
        self.flow.finished_study.save(path)
        self.file, self.saved = path, self.study

    # Keeping up

    def take(self) -> None:
        """Record all that was done to the layers, even what sent no event."""
        self.views.take(everything=True)
        self.draw()

    def draw(self) -> None:
        self._drawn = self.study
        self.views.draw()

    def tick(self) -> None:
        """Called many times a second, on the viewer's thread."""
        self.flow.graph.executor.deliver()
        self.views.take(everything=False)
        if self.is_attended and self._layers_seen != list(self.viewer.layers):
            self.views.take_in_new_layers(is_first_look=self._layers_seen is None)
            self._layers_seen = list(self.viewer.layers)
        if self._drawn is not self.study:
            self.draw()
        if self.is_attended:
            self._offer_labels()
        self.tasks.start_those_ready()
        for result in self.views.results:
            if result.wanted:
                self.flow.graph.pull(result.node)
        for view in list(self.views.open.values()):
            view.follow_view()
        self.flow.finish_when_paused(on_screen=not any(result.busy for result in self.views.results))
        self.guide.look_over(is_idle=self.is_attended and not self.busy)
        for timer in self.timers:
            timer()
        if (state := self._state()) != self._announced:
            self._announced = state
            for listener in list(self.listeners):
                listener()

    @property
    def busy(self) -> bool:
        results, flow = self.views.results, self.flow
        shows_draft = flow.is_draft and any(one.wanted and not one.node.bands for one in results)
        is_working = self.tasks.progress or flow.graph.executor.busy or any(result.busy for result in results)
        return bool(is_working or (shows_draft and not flow.draft.error) or self._drawn is not self.study)

    def wait(self) -> None:
        """Until the background work is done, and all that is on screen is final."""
        self.take()
        self.tick()
        while self.busy:
            self.flow.hurry()
            time.sleep(0.002)
            self.tick()

    def close(self) -> None:
        for owner in self.tasks.progress:
            self.tasks.cancel(owner)
        for display in filter(None, (result.display for result in self.views.results)):
            display.close()
        for last_step in self.on_close:
            last_step()
        self.guide.close()
        self.flow.graph.executor.close()

    def _turn(self, turn: Callable[[], None]) -> None:
        """Undo or redo. If that changes one image, the user gets to see it."""
        self.take()
        before = set(self.study.images)
        turn()
        self.draw()
        changed = [image for image in self.study.images if image not in before]
        if self.is_attended and len(changed) == 1 and changed[0].key != self.views.current:
            with suppress(InputError):
                self.show(changed[0].key)

    def _offer_labels(self) -> None:
        """Labels that the user closed come back with the next model."""
        view, study = self.views.on_screen, self.study
        offer = view, study.fixed.model if study.fixed else study.lesson.key
        if view and offer != self._offered and (study.fixed or study.lesson.painted):
            view.result("labels")
        self._offered = offer

    def _free_the_mouse(self) -> None:
        """In 3-D, dragging should turn the volume."""
        active = self.viewer.layers.selection.active
        if self.viewer.dims.ndisplay == 3 and isinstance(active, Labels) and self.views.owner_of(active):
            active.mode = "pan_zoom"

    def _state(self) -> Any:
        model, active = self.flow.model, self.viewer.layers.selection.active
        results = [(r, r.layer, r.node.version, r.outdated, r.busy, r.wanted) for r in self.views.results]
        layers = [(layer, layer.name, layer.visible) for layer in self.viewer.layers]
        in_hand = active, getattr(active, "selected_label", None)
        work = model, model.version, self.tasks.progress, self.flow.graph.executor.busy, id(self.guide.tour)
        return self.study, self.saved, self.views.current, self.views.on_screen, results, layers, in_hand, work

    def _report(self, error: Exception) -> None:
        self.on_error(error)
