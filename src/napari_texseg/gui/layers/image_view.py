"""All the layers of one image of the study. `take` goes from the layers to the study, and `draw` back."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari.layers import Labels, Layer

from ...errors import InputError
from ...model import RESULTS
from ...study import editing
from ...study.choices import Choices
from ...study.derived import Derived
from ...study.member import StudyImage
from ...study.paint import Paint
from ...study.study import Study
from ..graph.executor import Request
from ..graph.results import ResultNode
from . import private
from .context import Context
from .editing import insert_quietly, take_brush
from .geometry import TRANSFORM
from .painting import Painting
from .region_layers import RegionLayers
from .result_layer import LOOKS, ResultLayer
from .source import LayerSource


class ImageView:
    """With `is_ours`, the study opened the image, and closes it again. A user's own layers are only hidden."""

    def __init__(self, context: Context, key: int, source: LayerSource, is_ours: bool) -> None:
        self.context, self.key, self.source, self.is_ours = context, key, source, is_ours
        self._link = self.member.path, self.member.fingerprint
        self.painting = Painting(context, key, source.grid, source.name)
        self.regions = RegionLayers(context, key, source.grid)
        self.results: dict[tuple[str, int | None], ResultLayer] = {}  # by kind, and by the key of any features
        self._put_away: list[Layer] | None = None  # while another image is on screen: the layers that were visible
        self._placed = source.grid.placement(), source.grid.layout
        self._choices: Choices | None = None  # as the layers show them
        self._has_moved = False
        self._closed_layers: set[tuple[str, int | None]] = set()
        for name in TRANSFORM:
            getattr(source.layers[0].events, name).connect(self._on_moved)

    @property
    def member(self) -> StudyImage:
        return self.context.study.image(self.key)

    @property
    def layers(self) -> list[Layer]:
        results = [result.layer for result in self.results.values()]
        every = [*self.source.layers, *results, *self.painting.layers, *self.regions.layers]
        return [layer for layer in every if layer is not None and layer in self.context.viewer.layers]

    def shows(self, member: StudyImage) -> bool:
        """False once the member has been linked to another file or array."""
        picture = self.source.picture
        return member.pixels is picture if member.pixels else (member.path, member.fingerprint) == self._link

    def find(self, kind: str = "labels") -> ResultLayer | None:
        return self.results.get((kind, None))

    def result(self, kind: str = "labels", derived: Derived | None = None) -> ResultLayer:
        """One of the model's results or, given a recipe, its features or components. It is made in the background."""
        which, flow = (kind, derived.key if derived else None), self.context.flow
        if which not in self.results:
            node = ResultNode(flow, self.member, kind, flow.bands(self.member, derived) if derived else None)
            self.results[which] = ResultLayer(self.context, node, self.source.grid, self.source.name, self._insert)
        return self.results[which]

    def close_result(self, result: ResultLayer) -> None:
        result.close()
        self.results = {which: one for which, one in self.results.items() if one is not result}

    def touch_up_layer(self) -> Labels:
        """The layer to paint corrections on, with the brush in hand. The labels must be on screen."""
        result = self.result()
        layer = self.painting.touch_up_layer(result.layer) if result.node.value.whole is None else result.layer
        take_brush(self.context.viewer, layer)
        return layer

    # From the layers to the study

    def take(self, everything: bool) -> None:
        """Record what was done to the layers. `everything` also looks for changes that sent no event."""
        try:
            self._take_image(everything)
            self.regions.take()
        except InputError as error:
            self.context.on_error(error)
        self.painting.take(everything)
        for display in filter(None, (result.display for result in self.results.values())):
            if everything or (display.was_edited and not display.dragging.now):
                display.take_paint()

    def forget_closed(self, closed: set[Layer]) -> None:
        """Features and components leave the study with their layer, unless the model learns from them."""
        self.painting.forget_closed(closed)
        for (kind, derived_key), result in list(self.results.items()):
            if result.layer not in closed:
                continue
            self.close_result(result)
            study, derived = self.context.study, result.node.bands and result.node.bands.derived
            if derived and kind == "false colour":
                self.context.history.record(editing.with_derived(study, self.key, replace(derived, false_colour=False)))
            elif derived and derived.trains:
                self._closed_layers.add((kind, derived_key))
            elif derived:
                self.context.history.record(editing.without_derived(study, self.key, derived.key))

    def _take_image(self, everything: bool) -> None:
        source, history, executor = self.source, self.context.history, self.context.flow.graph.executor
        if source.sums and everything and (source.was_refreshed or executor.key(self) is not None):
            executor.cancel(self)
            source.was_replaced |= source.checksums() != source.sums
        elif source.sums and source.was_refreshed:
            executor.submit(self, Request("checksums", source.checksums, self._compare_pixels))
        source.was_refreshed = False
        if source.was_replaced:
            source.become_array()
            history.amend(self._with_new_pixels)
            self._has_moved = True
        if self._has_moved:
            self._has_moved, self._choices = False, source.read_choices(self.member.choices)
            history.record(
                self._place(self.context.study.with_changed(self.key, choices=self._choices)), (self, "moved")
            )

    def _compare_pixels(self, answer: Future) -> None:
        self.source.was_replaced |= answer.result() != self.source.sums

    def _with_new_pixels(self, study: Study) -> Study:
        if self.key not in study.places:
            return study
        picture, choices = self.source.picture, study.image(self.key).choices
        names = choices.channel_names if len(choices.channel_names) == picture.channels else ()
        channels = choices.channels if max(choices.channels, default=0) < picture.channels else ()
        choices = replace(choices, axes=picture.axes, channel_names=names, channels=channels)
        return study.with_changed(self.key, pixels=picture, path=None, fingerprint="", choices=choices)

    def _place(self, study: Study) -> Study:
        """Keep our layers on the image, and the study's paint on its axes."""
        grid, (placement, layout) = self.source.grid, self._placed
        self._placed, same_shape = (grid.placement(), grid.layout), grid.shape == layout.shape
        for result in self.results.values():
            result.place(grid)
        self.regions.place(grid)
        self.painting.place(grid, placement, same_shape)
        if (grid.label_axes, grid.shape) == (layout.axes, layout.shape):
            return study

        def refitted(paint: Paint) -> Paint | None:
            if same_shape:  # the axes have other names
                return Paint.of(paint.forced_along(layout.axes, layout.shape), grid.label_axes)
            return Paint.of(paint.forced_along(grid.label_axes, grid.shape), grid.label_axes)

        return study.with_member(study.image(self.key).with_paints(refitted))

    def _on_moved(self, event: Any) -> None:
        self._has_moved = True

    # From the study to the layers

    def draw(self) -> None:
        member = self.member
        if member.choices != self._choices:
            self._choices = member.choices
            with suppress(InputError):  # the result says why the choices do not suit the image
                self.source.show_choices(member.choices)
            self._has_moved = False
            self._place(self.context.study)
        wanted = {(derived.kind, derived.key): derived for derived in member.derived}
        wanted |= {("false colour", derived.key): derived for derived in member.derived if derived.false_colour}
        for which, result in list(self.results.items()):
            if which[0] not in RESULTS and which not in wanted:
                self.close_result(result)
        for which in wanted.keys() - self._closed_layers:
            self.result(which[0], wanted[which])
        self.painting.draw()
        self.regions.draw()
        for result in list(self.results.values()):
            result.update()

    def follow_view(self) -> None:
        self.painting.follow_view()
        for result in list(self.results.values()):
            result.update()
            if result.display:
                result.display.follow_view()

    def put_away(self) -> None:
        visible = [layer for layer in self.layers if layer.visible]
        self._put_away = (self._put_away or []) + visible
        for layer in visible:
            layer.visible = False

    def bring_back(self) -> None:
        for layer in self._put_away or ():
            layer.visible = True
        self._put_away = None

    def close(self, with_image: bool) -> None:
        self.context.flow.graph.executor.cancel(self)
        for result in self.results.values():
            result.close()
        self.results = {}
        self.painting.close()
        self.regions.close()
        for layer in reversed(self.source.layers) if with_image else ():
            private.remove(self.context.viewer, layer)

    def _insert(self, result: ResultLayer) -> None:
        """Just above the image and the results that belong below it."""
        layers, ranks = self.context.viewer.layers, list(LOOKS)
        lower = [r.layer for r in self.results.values() if ranks.index(r.node.kind) <= ranks.index(result.node.kind)]
        below = [
            layers.index(layer) for layer in (*self.source.layers, *lower) if layer is not None and layer in layers
        ]
        assert result.layer is not None
        if self._put_away is not None:
            result.layer.visible = False
            self._put_away.append(result.layer)
        insert_quietly(self.context.viewer, max(below, default=len(layers) - 1) + 1, result.layer)
