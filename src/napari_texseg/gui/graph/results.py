"""What a layer of ours shows, before any touch-ups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ...data.image import Image
from ...engine import overlap
from ...engine.job import Job, Output
from ...features.planes import Planes
from ...study.member import StudyImage
from ...study.segmentation import Segmentation
from .flow import BandsNode, Flow, MemberNode
from .node import Node

# Up to so many pixels, an image's labels are computed whole. A lazy array may be costly to read, so its never are.
_WHOLE_IN_MEMORY, _WHOLE_IN_A_FILE = 4096**2, 2048**2


@dataclass(frozen=True, eq=False)
class Result:
    job: Job
    segmentation: Segmentation | None = None  # of a model's result
    whole: np.ndarray | None = None  # small labels, along GRID


class ResultNode(MemberNode):
    """kind: one of a model's RESULTS or, of `bands`, "features", "components" or "false colour"."""

    value: Result

    def __init__(self, flow: Flow, member: StudyImage, kind: str, bands: BandsNode | None = None) -> None:
        super().__init__(flow, member)
        self.kind, self.bands = kind, bands

    @property
    def upstream(self) -> Sequence[Node]:
        return [self.bands or self.flow.model]

    @property
    def parameters(self) -> Any:
        member, study = self.member, self.flow.study
        if self.bands:
            return None
        return member.source, member.choices.gain, member.regions, study.exclusions, study.legend.cleanup

    def request(self) -> Callable[[], Result]:
        member, study, images, head = self.member, self.flow.study, self.flow.images, self.upstream[0].value
        if self.bands:
            return partial(_false_colour, head) if self.kind == "false colour" else lambda: Result(head.job())

        def result() -> Result:
            segmentation = study.segmentation(member.key, study.legend.applied(head), images.of(member).chosen)
            job = replace(segmentation, touch_ups=None).job([self.kind])
            whole = overlap.computed(job)[0] if self.kind == "labels" and _is_small(segmentation.image) else None
            return Result(job, segmentation, whole)

        return result


def _is_small(image: Image) -> bool:
    most = _WHOLE_IN_MEMORY if image.in_memory else _WHOLE_IN_A_FILE if image.path else 0
    return prod(image.grid()) <= most


def _false_colour(components: Any) -> Result:
    first = replace(components, projection=components.projection.first(3))
    render = partial(_as_colours, np.sqrt(components.variances[: len(first)]))
    return Result(first.job().with_outputs([Output("false colour", np.dtype("u1"), render, ("red", "green", "blue"))]))


def _as_colours(spreads: np.ndarray, cells: Planes, centres: Sequence[np.ndarray]) -> np.ndarray:
    """Up to three components, each over two standard deviations either way."""
    values = cells.at(centres)
    colours = np.full((3, *values.shape[1:]), 128, np.uint8)
    colours[: len(values)] = np.clip(128 + np.nan_to_num(values * (64 / spreads).reshape(-1, 1, 1, 1)), 0, 255)
    return colours
