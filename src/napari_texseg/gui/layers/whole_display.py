"""Labels that fit in memory, as an array that napari's tools paint on."""

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels

from ...data.touch_ups import touched, touches
from ..graph.results import Result
from .editing import Dragging, swap_data

if TYPE_CHECKING:
    from .result_layer import ResultLayer


class WholeDisplay:
    busy = banded = shows_older = False
    problem = None

    def __init__(self, owner: "ResultLayer", result: Result, **looks: Any) -> None:
        self._owner, self._result, self._edited = owner, result, False
        self._shown = self._with_touch_ups()
        self.layer = Labels(self._for_layer(), **looks)
        self.dragging = Dragging(self.layer)
        for event in (self.layer.events.paint, self.layer.events.set_data, self.layer.events.data):
            event.connect(self._note_edit)

    def show(self, result: Result) -> bool:
        """False if it takes another layer."""
        if result.whole is None or result.whole.ndim != self._shown.ndim:
            return False
        self._result = result
        self.redraw()
        return True

    def take_paint(self) -> None:
        """Whatever differs from what was shown is a touch-up; what is back at the model's label is none."""
        self._edited, touch_ups = False, self._owner.touch_ups
        if self.layer.data.size != self._shown.size or touch_ups.paint.shape != self._shown.shape:
            return
        now = np.reshape(self.layer.data, self._shown.shape)
        if (changed := now != self._shown).any():
            box = tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.nonzero(changed))
            paint = touch_ups.paint.copy()
            paint[box] = np.where(changed[box], touches(now[box], self._whole[box]), paint[box])
            self._shown = now.copy()
            touch_ups.replace(paint)

    def redraw(self) -> None:
        shown = self._with_touch_ups()
        if not np.array_equal(shown, self._shown):
            self._shown = shown
            swap_data(self.layer, self._for_layer())

    def poll(self) -> None:
        if self._edited and not self.dragging.now:
            self.take_paint()

    def close(self) -> None:
        """It holds nothing but the layer."""

    def sample(self) -> np.ndarray:
        return self._shown.ravel()[::61]

    @property
    def _whole(self) -> np.ndarray:
        assert self._result.whole is not None
        return self._result.whole

    def _with_touch_ups(self) -> np.ndarray:
        paint = self._owner.touch_ups.paint
        labels = self._whole.astype(
            np.result_type(self._whole, np.min_scalar_type(max(self._owner.touch_ups.ids, default=0)))
        )
        for box in paint.painted() if paint.shape == labels.shape else ():
            labels[box] = touched(labels[box], paint[box])
        return labels

    def _for_layer(self) -> np.ndarray:
        return self._shown.reshape(self._owner.grid.in_layer(self._shown.shape, 1)).copy()

    def _note_edit(self, event: Any) -> None:
        self._edited = True
