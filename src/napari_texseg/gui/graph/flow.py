"""From the study to its features, components and model. A node's key is the part of the study that it reads."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...engine.paint import OneClassError
from ...errors import InputError
from ...model import Model
from ...stack import Bands
from ...study.derived import Derived
from ...study.learning import Learnt
from ...study.member import StudyImage
from ...study.study import Study
from ...training import Training
from ...training.cache import FeatureCache
from ..history import History
from .node import Graph, Node
from .open_images import OpenImages

PAUSE_SECONDS = 0.25  # after a draft is on screen


class Flow:
    def __init__(self, history: History, on_error: Callable[[Exception], None]) -> None:
        self.history, self.graph = history, Graph(on_error)
        self.images, self.cache = OpenImages(), FeatureCache()
        self.fixed, self.draft, self.final = FixedNode(self), DraftNode(self), FinalNode(self)
        self._bands: dict[int, BandsNode] = {}
        self._final_wanted_for: Any = None
        self._drafted_at: float | None = None

    @property
    def study(self) -> Study:
        return self.history.study

    @property
    def model(self) -> Node[Model]:
        """The node that results come from: after a change a draft, and then the final model."""
        if self.study.fixed:
            return self.fixed
        is_wanted = self._final_wanted_for == self.study.lesson.key or self.study.learnt_model
        return self.final if is_wanted or not self.final.stale else self.draft

    @property
    def is_draft(self) -> bool:
        return self.model is self.draft

    @property
    def trained(self) -> Model | None:
        """The final model of the present strokes, if it is there."""
        return None if self.final.outdated or self.final.error else self.final.value

    @property
    def finished_study(self) -> Study:
        """With what has been learnt, which saves a run from training."""
        model = self.trained
        return replace(self.study, learnt=Learnt(self.study.lesson.content, model)) if model else self.study

    def final_model(self) -> Model:
        """At once, with the classes as the user has them."""
        self.hurry()
        return self.study.legend.applied(self.graph.evaluate(self.model))

    def hurry(self) -> None:
        """The final model is wanted now."""
        self._final_wanted_for = self.study.lesson.key

    def finish_when_paused(self, on_screen: bool) -> None:
        """Call it often, and say whether the draft's result is on screen."""
        if not self.is_draft or self.draft.outdated or self.draft.error:
            self._drafted_at = None
        elif self._drafted_at is None:
            self._drafted_at = time.monotonic()
        elif time.monotonic() - self._drafted_at > PAUSE_SECONDS * (1 if on_screen else 4):
            self.hurry()

    def bands(self, member: StudyImage, derived: Derived) -> "BandsNode":
        if derived.key not in self._bands:
            self._bands[derived.key] = BandsNode(self, member, derived)
        return self._bands[derived.key]

    def keep_only(self, on_screen: Collection[int]) -> None:
        """Let go of the images that are neither on screen nor learnt from."""
        lesson = self.study.lesson
        taught = [*lesson.painted, lesson.source[0]] if lesson.source else lesson.painted
        keys = {*on_screen, *(image.key for image in taught)}
        self.images.keep_only(keys)
        layers = {derived.key for key in keys for derived in self.study.image(key).derived}
        self._bands = {key: node for key, node in self._bands.items() if key in layers}


class MemberNode(Node):
    """A node that reads one image of the study. Once that is removed, it keeps what it last saw."""

    def __init__(self, flow: Flow, member: StudyImage) -> None:
        super().__init__()
        self.flow, self._member = flow, member

    @property
    def member(self) -> StudyImage:
        if self._member.key in self.flow.study.places:
            self._member = self.flow.study.image(self._member.key)
        return self._member


class BandsNode(MemberNode):
    """Features, or their components."""

    def __init__(self, flow: Flow, member: StudyImage, derived: Derived) -> None:
        super().__init__(flow, member)
        self._derived = derived

    @property
    def derived(self) -> Derived:
        self._derived = next((one for one in self.member.derived if one.key == self._derived.key), self._derived)
        return self._derived

    @property
    def parameters(self) -> Any:
        return self.member.source, self.derived.recipe(self.member.strokes)

    def request(self) -> Callable[[], Bands]:
        member, derived, images = self.member, self.derived, self.flow.images
        return lambda: derived.bands(images.seen(member), member.strokes)


class FixedNode(Node[Model]):
    def __init__(self, flow: Flow) -> None:
        super().__init__()
        self.flow = flow

    @property
    def parameters(self) -> Any:
        return self.flow.study.fixed and self.flow.study.fixed.model

    def request(self) -> Callable[[], Model]:
        model = self.parameters
        return lambda: model


class _TrainingNode(Node[Model]):
    reports_errors = False  # that only one class is painted so far is no news

    def __init__(self, flow: Flow) -> None:
        super().__init__()
        self.flow = flow

    @property
    def upstream(self) -> Sequence[Node]:
        study = self.flow.study
        return [self.flow.bands(*study.lesson.source)] if study.lesson.source and not study.learnt_model else []

    @property
    def parameters(self) -> Any:
        return self.flow.study.lesson.key

    @property
    def setting(self) -> Any:
        """All that a model depends on but the strokes."""
        lesson = self.flow.study.lesson
        return [image.source for image in lesson.painted], lesson.settings, [node.value for node in self.upstream]

    def work(self, learn: Callable[[Training], Model]) -> Callable[[], Model]:
        flow, lesson, bands = self.flow, self.flow.study.lesson, [node.value for node in self.upstream]
        return lambda: learn(replace(lesson.training(flow.images.seen, *bands), cache=flow.cache))

    def fail(self, key: Any, error: Exception) -> None:
        hint = InputError("Now paint a second class, such as the background.")
        super().fail(key, hint if isinstance(error, OneClassError) else error)


class FinalNode(_TrainingNode):
    """The model that `train` gives for the same strokes."""

    made_in: Any = None  # the `setting` of its value

    def request(self) -> Callable[[], Model]:
        learnt = self.flow.study.learnt_model
        return (lambda: learnt) if learnt else self.work(Training.run)

    def accept(self, key: Any, value: Model) -> None:
        self.made_in = self.setting
        super().accept(key, value)


class DraftNode(_TrainingNode):
    """It keeps the grey levels of the last final model, and so its cached features."""

    def request(self) -> Callable[[], Model]:
        final = self.flow.final
        return self.work(partial(Training.draft, earlier=final.value if final.made_in == self.setting else None))
