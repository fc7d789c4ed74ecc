"""A model that follows the strokes: a quick draft after each change, and the final model when painting pauses."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from napari.layers import Layer

from ..data.classes import named_classes
from ..errors import InputError
from ..model import Model
from ..settings import Settings
from ..training import Training
from ..training.cache import FeatureCache
from .layers import listed
from .sources import Pair
from .workbench import Workbench

Outcome = tuple[Training, Model | InputError, list[Callable[[], Layer]]]  # the last are the layers' updates
PAUSE_SECONDS = 0.7


class Session:
    """Trains on `pairs` in the background, and shows `kinds` of result on the image of the last pair.

    Only a model with `final` set is the one that `train` gives for the same strokes.
    """

    def __init__(self, workbench: Workbench) -> None:
        self.workbench = workbench
        self.settings, self.kinds, self.live = Settings(), ["labels"], True
        self.names: dict[int, str] = {}
        self.model: Model | None = None
        self.final = False
        self.problem: Exception | None = None
        self.pairs: Sequence[Pair] = []
        self._cache = FeatureCache()
        self._trained: Training | None = None  # what the model, or the problem, comes from
        self._chosen: Model | None = None  # the last final model, whose grey levels drafts keep
        self._touched, self._changed_at = False, 0.0
        workbench.watchers.append(self._poll)

    def watch(self, pairs: Sequence[Pair]) -> None:
        """Train on these (image layer, labels layer) from now on."""
        for event in self._events():
            event.disconnect(self.touch)
        self.pairs = list(pairs)
        for event in self._events():
            event.connect(self.touch)
        self.touch()

    def touch(self, event: Any = None) -> None:
        """Something may have changed."""
        self._touched = True

    def train(self) -> None:
        """Make the final model now."""
        self._touched = False
        self._start("final", Training.run)

    def adopt(self, model: Model) -> None:
        """Take a model from elsewhere; training pauses until it is asked for again."""
        self._cancel()
        self.live, self._trained = False, None
        self.model, self.final, self.problem = model, True, None
        self.names |= {c.id: c.name for c in model.classes}

    def restyle(self, colours: Mapping[int, str] | None = None) -> None:
        """Give the model the current names, and these colours."""
        if self.model:
            colours = {c.id: c.colour for c in self.model.classes} | dict(colours or {})
            self.model = replace(self.model, classes=named_classes(self.model.class_ids, self.names, colours))

    @property
    def follows_strokes(self) -> bool:
        return self._trained is not None

    @property
    def busy(self) -> bool:
        waiting = (
            self.live
            and bool(self.pairs)
            and (self._touched or (self._trained is not None and not self.final and not self.problem))
        )
        return waiting or any(self.workbench.tasks.running((self, stage)) for stage in ("draft", "final"))

    def wait(self) -> None:
        """Poll until the final model is on screen."""
        self.workbench.wait()
        while self.busy:
            time.sleep(0.005)
            self.workbench.wait()

    def close(self) -> None:
        self.watch([])
        self._cancel()
        self._cache = FeatureCache()
        if self._poll in self.workbench.watchers:
            self.workbench.watchers.remove(self._poll)

    def _events(self) -> list[Any]:
        # Undo and redo announce themselves only through set_data.
        return [
            event
            for _, labels in self.pairs
            for event in (labels.events.paint, labels.events.set_data, labels.events.data)
        ]

    def _cancel(self) -> None:
        for stage in ("draft", "final"):
            self.workbench.tasks.cancel((self, stage))

    def _poll(self) -> None:
        tasks, layers = self.workbench.tasks, self.workbench.viewer.layers
        present = [pair for pair in self.pairs if all(layer in layers for layer in (*listed(pair[0]), pair[1]))]
        if len(present) < len(self.pairs):
            self._cancel()
            self.watch(present)
        if not (self.live and self.pairs) or tasks.running((self, "draft")):
            return
        if self._touched:
            self._touched = False
            self._start("draft", self._draft)
        elif self.busy and not tasks.running((self, "final")) and time.monotonic() - self._changed_at > PAUSE_SECONDS:
            self.train()

    def _draft(self, training: Training) -> Model:
        same_task = self._trained is not None and _same_task(training, self._trained)
        return training.draft(self._chosen if same_task else None)

    def _start(self, stage: str, learn: Callable[[Training], Model]) -> None:
        tasks, trained, force = self.workbench.tasks, self._trained, stage == "final"
        try:
            if not self.pairs:
                raise InputError("Choose an image and a strokes layer first.")
            labels = self.pairs[-1][1]
            prepare = self.workbench.sources.training(self.pairs, self.settings, self._cache)
            shows = [self.workbench.segmentation(self.pairs[-1][0], kind) for kind in self.kinds]
        except InputError as error:
            self._fail(error)
            return

        def work() -> Outcome | None:
            training = prepare()
            if not force:
                if trained and _same_task(training, trained) and _same_strokes(training, trained):
                    return None
                tasks.cancel((self, "final"))
            try:
                model = learn(training)
                model = replace(model, classes=self.workbench.classes(labels, model.class_ids, self.names))
                return training, model, [show(model) for show in shows]
            except InputError as error:
                return training, error, []

        def then(outcome: Outcome | None) -> None:
            if outcome is None:
                return
            tasks.cancel((self, "final"))  # never a draft: one that runs has newer strokes
            if not (self._trained and _same_task(outcome[0], self._trained)):
                self._chosen = None
            self._trained, model, updates = outcome
            self._changed_at, self.final = time.monotonic(), force and isinstance(model, Model)
            self.model, self.problem = (model, None) if isinstance(model, Model) else (None, model)
            self._chosen = self.model if self.final else self._chosen
            self.restyle()
            for update in updates:
                update()

        if force:
            self._cancel()
        tasks.start((self, stage), work, then, self._fail)

    def _fail(self, error: Exception) -> None:
        self.problem, self.final, self._trained = error, False, None


def _same_strokes(first: Training, second: Training) -> bool:
    return all(a.same_as(b) for a, b in zip(first.labels, second.labels, strict=True))


def _same_task(first: Training, second: Training) -> bool:
    return (first.images, first.settings) == (second.images, second.settings) and first.source is second.source
