"""The layers that one image is painted on: that of its strokes and, over a lazy result, that of its touch-ups."""

from functools import partial

import numpy as np
from napari.layers import Labels

from ...data.sparse_labels import SparseLabels
from ...errors import InputError
from ...study.editing import overlay
from ...study.paint import Paint
from ...study.study import Study
from . import colours, private
from .context import Context
from .geometry import Grid, Placement
from .paint_layer import PaintLayer, WholeStrokes
from .stroke_window import StrokeWindow

_DENSE_PLANE, _DENSE_PIXELS = 4096**2, 2**26  # past these, strokes go on a StrokeWindow
_ACROSS_THE_IMAGE, _FINEST_BRUSH, _COARSEST_BRUSH = 100, 2, 20  # a new brush's width


class Painting:
    def __init__(self, context: Context, key: int, grid: Grid, name: str) -> None:
        self._context, self._key, self.grid, self._name = context, key, grid, name
        self.strokes: PaintLayer | None = None
        self.touch_ups: PaintLayer | None = None
        self._drawn: Paint | None = None
        self._styled: object = None

    @property
    def layers(self) -> list[Labels]:
        return [one.layer for one in (self.strokes, self.touch_ups) if one]

    @property
    def usual_brush(self) -> int:
        return int(np.clip(max(self.grid.shape) // _ACROSS_THE_IMAGE, _FINEST_BRUSH, _COARSEST_BRUSH))

    def strokes_layer(self) -> Labels:
        """Over a huge image it is a window that follows the view."""
        if not self.strokes:
            paint, shape = self._context.study.image(self._key).strokes, self.grid.shape
            dtype = np.result_type(np.uint16, np.min_scalar_type(max(paint.ids) if paint else 0))
            looks = {"name": f"{self._name} strokes", "colormap": colours.colormap(), "opacity": 1.0}
            if np.prod(shape, dtype=float) > _DENSE_PIXELS or np.prod(sorted(shape)[-2:]) > _DENSE_PLANE:
                self.strokes = StrokeWindow(self._context.viewer, self.grid, dtype, **looks)
            else:
                layer = Labels(
                    np.zeros(self.grid.in_layer(shape, 1), dtype), **self.grid.placement()._asdict(), **looks
                )
                self.strokes = WholeStrokes(layer, self.grid, is_ours=True)
            self._add(self.strokes, paint)
        return self.strokes.layer

    def touch_up_layer(self, result: Labels) -> Labels:
        """Napari cannot paint on a pyramid, so the touch-ups of a lazy result go on a window above it."""
        if not self.touch_ups:
            looks = {"name": f"{self._name} touch-ups", "opacity": 0.4, "colormap": result.colormap}
            self.touch_ups = StrokeWindow(self._context.viewer, self.grid, np.uint32, **looks)
            self._add(self.touch_ups, getattr(self._context.study.image(self._key), self._context.study.touch_up_field))
        return self.touch_ups.layer

    def adopt(self, layer: Labels, keep_strokes: bool = False) -> None:
        """A user's layer becomes the strokes. Its paint replaces the earlier strokes, or goes on top of them."""
        if not isinstance(layer, Labels):
            raise InputError("The strokes must be a Labels layer.")
        if self.strokes and self.strokes.layer is layer:
            return
        strokes, history = WholeStrokes(layer, self.grid, is_ours=False), self._context.history
        strokes.take()
        earlier, paint = history.study.image(self._key).strokes, strokes.paint
        if keep_strokes and earlier:
            labels = earlier.forced_along(self.grid.label_axes, self.grid.shape).copy()
            overlay(labels, paint.labels if paint else SparseLabels(self.grid.shape))
            paint = Paint.of(labels, self.grid.label_axes)
        self.release_strokes()
        self.strokes, strokes.on_stroke = strokes, partial(self._take, strokes)
        if strokes.lies_on_image:
            self._context.share_history(layer)
        if earlier:
            history.record(self._with_strokes(layer, paint, history.study))
        else:  # undoing must not wipe what the layer came with
            history.amend(partial(self._with_strokes, layer, paint))

    def take(self, everything: bool) -> None:
        """Record what was painted. Writing to a layer's array sends no event, so `everything` looks anyway."""
        for one in filter(None, (self.strokes, self.touch_ups)):
            if everything or (one.was_edited and not one.dragging.now):
                self._take(one)

    def forget_closed(self, closed: set[Labels]) -> None:
        if self.strokes and self.strokes.layer in closed:
            self._drawn = self._context.study.image(self._key).strokes
            self.release_strokes()
        if self.touch_ups and self.touch_ups.layer in closed:
            self.touch_ups = None

    def draw(self) -> None:
        study = self._context.study
        member = study.image(self._key)
        is_new, self._drawn = member.strokes is not self._drawn, member.strokes
        if self.strokes and not self.strokes.show(member.strokes):
            self.release_strokes()
        if member.strokes and is_new and not self.strokes:  # a layer that was closed stays so until they change
            self.strokes_layer()
        if self.touch_ups:
            self.touch_ups.show(getattr(member, study.touch_up_field))
        if self._styled != (state := (study.legend_of_strokes, study.legend, self.layers)):
            self._styled = state
            for one, legend in ((self.strokes, study.legend_of_strokes), (self.touch_ups, study.legend)):
                if one:
                    colours.apply(one.layer, legend.classes)

    def follow_view(self) -> None:
        for one in filter(None, (self.strokes, self.touch_ups)):
            one.follow_view()

    def place(self, grid: Grid, earlier: Placement, same_shape: bool) -> None:
        """On an image of another shape, the paint takes new layers."""
        self.grid, had_strokes = grid, self.strokes is not None
        if not same_shape:
            self.close()
            if had_strokes:
                self.strokes_layer()
            return
        for one in filter(None, (self.strokes, self.touch_ups)):
            one.place(grid, earlier)

    def release_strokes(self, hide: bool = True) -> None:
        """Our layer goes. A user's stays, hidden, as an ordinary layer."""
        strokes, self.strokes = self.strokes, None
        if strokes is None:
            return
        strokes.on_stroke = None
        for name in ("undo", "redo"):
            vars(strokes.layer).pop(name, None)
        if hide and strokes.is_ours:
            private.remove(self._context.viewer, strokes.layer)
        elif hide:
            strokes.layer.visible = False

    def close(self) -> None:
        self.release_strokes()
        if self.touch_ups:
            private.remove(self._context.viewer, self.touch_ups.layer)
        self.touch_ups = None

    def _add(self, one: PaintLayer, paint: Paint | None) -> None:
        viewer = self._context.viewer
        one.brush_size, one.on_stroke = self.usual_brush, partial(self._take, one)
        one.show(paint)
        self._context.share_history(one.layer)
        viewer.add_layer(one.layer)
        one.follow_view()
        self.draw()

    def _take(self, one: PaintLayer) -> None:
        study, history = self._context.study, self._context.history
        try:
            if not one.take():
                return None
        except InputError as error:
            return self._context.on_error(error)
        if one is self.strokes:
            return history.record(self._with_strokes(one.layer, one.paint, study))
        return history.record(study.with_changed(self._key, **{study.touch_up_field: one.paint}))

    def _with_strokes(self, layer: Labels, paint: Paint | None, study: Study) -> Study:
        """New classes take the layer's colours, and the names that a sample brings."""
        legend = study.legend_of_strokes.with_new(colours.of_layer(layer, sorted(paint.ids)) if paint else {})
        for class_id, name in layer.metadata.get("class names", {}).items():
            if paint and class_id in paint.ids and class_id not in study.legend_of_strokes.ids:
                legend = legend.edited(class_id, name=name)
        return study.with_changed(self._key, strokes=paint).with_legend_of_strokes(legend)
