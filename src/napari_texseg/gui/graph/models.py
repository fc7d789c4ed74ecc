"""Where a result's model comes from: the strokes, a clustering or threshold, or elsewhere."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...engine.paint import OneClassError
from ...errors import InputError
from ...model import Model
from ...settings import Settings
from ...training import Training
from ...training.cache import FeatureCache
from .bands import BandsNode
from .classes import Classes
from .images import ImageNode, StrokesNode
from .node import Node

PAUSE_SECONDS = 0.25  # after a draft is on screen


class ModelNode(Node[Model]):
    def __init__(self, classes: Classes) -> None:
        super().__init__()
        self.classes = classes

    @property
    def model(self) -> Model:
        """The value, with the classes as the user has them now."""
        return replace(self.value, classes=self.classes.of(self.value.class_ids), cleanup=self.classes.cleanup)

    @property
    def final(self) -> bool:
        return True

    def hurry(self) -> None:
        """The final model is wanted now."""

    def gave(self, model: Model) -> bool:
        own = self.model if self.has_value else None
        return bool(own and own.stages is model.stages and (own.classes, own.cleanup) == (model.classes, model.cleanup))


class FixedModel(ModelNode):
    """A given model, or one made from another node. That one follows its source until the user edits its classes."""

    def __init__(self, make: Callable[..., Model], source: Node | None = None, classes: Classes | None = None) -> None:
        super().__init__(classes or Classes())
        self.make, self.source, self._owns_classes = make, source, classes is None
        self.found_its_classes = source is not None
        self._unedited: int | None = None

    @classmethod
    def of(cls, model: Model, classes: Classes | None = None) -> "FixedModel":
        node = cls(lambda: model, None, classes)
        node.accept(node.key, model)
        return node

    @property
    def upstream(self) -> Sequence[Node]:
        return (self.source,) if self.source and self._unedited in (None, self.classes.version) else ()

    @property
    def parameters(self) -> Any:
        return self.make

    @property
    def stale(self) -> bool:
        return super().stale if self.upstream else False

    def merge(self, absorbed: int, into: int) -> None:
        if len(self.value.classes) < 3:
            raise InputError("A model needs two classes. Ignore one of them instead.")
        self.classes.remove(absorbed)
        super().accept(self.key, self.value.merging(absorbed, into))

    def request(self) -> Callable[[], Model]:
        return partial(self.make, *(node.value for node in self.upstream))

    def accept(self, key: Any, value: Model) -> None:
        if self._owns_classes:
            self.classes.reset(value.classes, value.cleanup)
        self._unedited = self.classes.version
        super().accept(key, value)


class TrainedModel(ModelNode):
    """A draft after each change, and then the model that `train` gives for the same strokes."""

    reports_errors = False  # that only one class is painted so far is no news

    def __init__(self, images: list[ImageNode]) -> None:
        super().__init__(Classes())
        self.settings, self.cache = Settings(), FeatureCache()
        self.source: BandsNode | None = None
        self._images, self._hurried = images, False
        self._paused_on: Any = None
        self._shown_at: float | None = None
        self._last_final: tuple[Any, Model] | None = None  # drafts keep its grey levels, and so its cached features

    @property
    def strokes(self) -> list[StrokesNode]:
        return [image.strokes for image in self._images if image.strokes]

    @property
    def upstream(self) -> Sequence[Node]:
        return [*self.strokes, *(node.image for node in self.strokes), *filter(None, [self.source])]

    @property
    def parameters(self) -> Any:
        return self.settings

    @property
    def key(self) -> Any:
        inputs = super().key
        return inputs, self._hurried or inputs == self._paused_on

    @property
    def final(self) -> bool:
        return self._made_from is not None and self._made_from[1]

    def hurry(self) -> None:
        self._hurried = self._hurried or not self.final or self.outdated

    def forget(self) -> None:
        self.classes.reset()
        self.source, self.cache, self._last_final = None, FeatureCache(), None

    def finish_when_paused(self, on_screen: bool) -> None:
        """Call it often, and say whether the draft's result is on screen."""
        self._hurried = self._hurried and self.outdated
        if self.outdated or self.final or self.error:
            self._shown_at = None
        elif self._shown_at is None:
            self._shown_at = time.monotonic()
        elif time.monotonic() - self._shown_at > PAUSE_SECONDS * (1 if on_screen else 4):
            self._paused_on = self.key[0]

    def request(self) -> Callable[[], Model]:
        painted = [node for node in self.strokes if node.value.patches]
        if not painted:
            raise InputError("Paint a few strokes for each class, the background too.")
        images, source = [node.image.value for node in painted], self.source.value if self.source else None
        training = Training(images, [node.value for node in painted], self.settings, (), source, self.cache)
        earlier = self._last_final[1] if self._last_final and self._last_final[0] == self._task else None
        return training.run if self.key[1] else partial(training.draft, earlier)

    def accept(self, key: Any, value: Model) -> None:
        if key[1]:
            self._last_final = self._task, value
        self._settle(key)
        super().accept(key, value)

    def fail(self, key: Any, error: Exception) -> None:
        self._settle(key)
        super().fail(
            key,
            InputError("Now paint a second class, such as the background.")
            if isinstance(error, OneClassError)
            else error,
        )

    def _settle(self, key: Any) -> None:
        self._hurried, self._paused_on, self._shown_at = False, key[0] if key[1] else None, None

    @property
    def _task(self) -> Any:
        return (
            [node.image.value for node in self.strokes],
            self.settings,
            self.source and (self.source, self.source.version),
        )
