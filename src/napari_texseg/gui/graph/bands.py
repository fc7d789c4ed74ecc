"""Features, and their components."""

from collections.abc import Callable, Sequence
from typing import Any

from ...components import as_stack
from ...errors import InputError
from ...features import Features
from ...stack import Bands, FeatureStack
from ...training.strokes import Reduction, reduced
from .images import ImageNode, StrokesNode
from .node import Node


class FeaturesNode(Node[FeatureStack]):
    def __init__(
        self, image: ImageNode, features: Features, downsample: float = 1.0, volumetric: bool | None = None
    ) -> None:
        super().__init__()
        self.image, self.settings = image, (features, downsample, volumetric)

    @property
    def upstream(self) -> Sequence[Node]:
        return (self.image,)

    @property
    def parameters(self) -> Any:
        return self.settings

    def request(self) -> Callable[[], FeatureStack]:
        stack = FeatureStack(self.image.value, *self.settings)
        stack.geometry  # noqa: B018  # refuses settings that do not suit the image
        return lambda: stack


class ComponentsNode(Node[Bands]):
    """Of features, or of an image's own channels."""

    def __init__(self, source: FeaturesNode | ImageNode, reduction: Reduction, strokes: StrokesNode | None) -> None:
        super().__init__()
        self.source, self.reduction, self.strokes = source, reduction, strokes
        self.image = source if isinstance(source, ImageNode) else source.image

    @property
    def upstream(self) -> Sequence[Node]:
        return (self.source, self.strokes) if self.strokes and self.reduction.with_strokes else (self.source,)

    @property
    def parameters(self) -> Any:
        return self.reduction

    def request(self) -> Callable[[], Bands]:
        if self.source is self.image and self.image.value.channels == 1:
            raise InputError(
                "This image has one channel, so there is nothing to reduce. Add its texture features first."
            )
        stack, reduction = as_stack(self.source.value, None), self.reduction
        strokes = self.strokes.value if self.strokes and reduction.with_strokes else None
        return lambda: reduced(stack, reduction, strokes)


BandsNode = FeaturesNode | ComponentsNode
