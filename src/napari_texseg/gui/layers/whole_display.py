"""Labels that fit in memory, as an array that napari's tools paint on."""

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels

from ...data.touch_ups import ERASED, touched, touches
from ..graph.results import Result
from .editing import Dragging, swap_data

if TYPE_CHECKING:
    from .result_layer import ResultLayer


class WholeDisplay:
    busy = banded = shows_older = False
    problem = None

    def __init__(self, owner: "ResultLayer", result: Result, **looks: Any) -> None:
        self._owner, self._whole, self.was_edited = owner, owner.layout.native(result.whole), False
        self._shown = self._with_touch_ups()
        self.layer = Labels(self._for_layer(), **looks)
        self.dragging = Dragging(self.layer)
        self.layer.events.paint.connect(self._on_paint)
        for event in (self.layer.events.set_data, self.layer.events.data):
            event.connect(self._note_edit)

    def show(self, result: Result) -> bool:
        """False if it takes another layer."""
        if result.whole is None:
            return False
        self._whole = self._owner.layout.native(result.whole)
        self.redraw()
        return True

    def take_paint(self) -> None:
        """Whatever differs from what was shown is a touch-up; what is back at the model's label is none."""
        self.was_edited = False
        if self.layer.data.size != self._shown.size:
            return
        now = np.reshape(self.layer.data, self._shown.shape)
        if (changed := now != self._shown).any():
            box = tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.nonzero(changed))
            self._shown = now.copy()
            self._owner.retouch(box, changed[box], touches(now[box], self._whole[box]), None)

    def redraw(self) -> None:
        shown = self._with_touch_ups()
        if not np.array_equal(shown, self._shown):
            self._shown = shown
            swap_data(self.layer, self._for_layer())

    def follow_view(self) -> None:
        """All of it is there."""

    def close(self) -> None:
        """It holds nothing but the layer."""

    def sample(self) -> np.ndarray:
        return self._shown.ravel()[::61]

    def _with_touch_ups(self) -> np.ndarray:
        paint = self._owner.shown_touch_ups
        highest = max(set(paint.ids) - {ERASED}, default=0)
        labels = self._whole.astype(np.result_type(self._whole, np.min_scalar_type(highest)))
        for box in paint.painted():
            labels[box] = touched(labels[box], paint[box])
        return labels

    def _for_layer(self) -> np.ndarray:
        return self._shown.reshape(self._owner.grid.in_layer(self._shown.shape, 1)).copy()

    def _on_paint(self, event: Any) -> None:
        self.take_paint()  # so that each stroke is a step of its own
        self.was_edited = True

    def _note_edit(self, event: Any) -> None:
        self.was_edited = True
