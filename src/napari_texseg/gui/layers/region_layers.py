"""Shapes layers as views of an image's regions, and of what is left out."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

from napari.layers import Shapes

from ...data.regions import Region
from ...study.study import Study
from . import private, shapes
from .context import Context
from .editing import insert_quietly
from .geometry import Grid

REGIONS, LEFT_OUT, LEFT_OUT_OF_ALL = "regions", "left out", "left out of all"
_COLOURS = {REGIONS: "yellow", LEFT_OUT: "red", LEFT_OUT_OF_ALL: "magenta"}


class Purpose(NamedTuple):
    """Each has a layer of its own."""

    use: str
    on_planes: bool = False  # its shapes hold for the plane that they lie on, and not for all


class _Shown(NamedTuple):
    layer: Shapes
    regions: tuple[Region, ...]
    shape_count: int


class RegionLayers:
    def __init__(self, context: Context, key: int, grid: Grid) -> None:
        self._context, self._key, self.grid = context, key, grid
        self._shown: dict[Purpose, _Shown] = {}
        self._edited: set[Purpose] = set()

    @property
    def layers(self) -> list[Shapes]:
        return [shown.layer for shown in self._shown.values() if shown.layer in self._context.viewer.layers]

    def layer_for(self, purpose: Purpose) -> Shapes:
        """To draw on."""
        if purpose not in self._shown or self._shown[purpose].layer not in self._context.viewer.layers:
            self._show(purpose, self._by_purpose(self._context.study).get(purpose, ()))
        return self._shown[purpose].layer

    def take(self) -> None:
        """Record what was drawn, moved or deleted."""
        for purpose in [one for one in self._edited if not private.is_drawing(self._shown[one].layer)]:
            layer, earlier, _ = self._shown[purpose]
            self._name_new_shapes(purpose)
            kinds = {region.name: region for region in earlier}
            regions = tuple(
                kinds.get(one.name, one)._replace(shape=one.shape, plane=one.plane, excluded=purpose.use != REGIONS)
                for one in shapes.drawn(self.grid, layer)
            )
            self._edited.discard(purpose)
            self._shown[purpose] = _Shown(layer, regions, len(layer.data))
            if regions != earlier:
                self._context.history.record(self._with(self._context.study, purpose, regions))

    def draw(self) -> None:
        """A layer that the user closed comes back when its regions change."""
        wanted = self._by_purpose(self._context.study)
        for purpose in sorted(wanted.keys() | self._shown.keys()):
            if purpose not in self._shown or self._shown[purpose].regions != wanted.get(purpose, ()):
                self._show(purpose, wanted.get(purpose, ()))

    def place(self, grid: Grid) -> None:
        same_axes, self.grid = grid.axes == self.grid.axes, grid
        if not same_axes:
            self.close()
            return
        for purpose, shown in self._shown.items():
            shapes.placement(grid, purpose.on_planes).move(shown.layer)

    def close(self) -> None:
        for layer in self.layers:
            private.remove(self._context.viewer, layer)
        self._shown, self._edited = {}, set()

    @property
    def _size(self) -> tuple[int, ...]:
        return self.grid.layout.grid()[3:]

    def _by_purpose(self, study: Study) -> dict[Purpose, tuple[Region, ...]]:
        found: dict[Purpose, list[Region]] = {}
        for region in study.image(self._key).regions:
            use = LEFT_OUT if region.excluded else REGIONS
            found.setdefault(Purpose(use, region.plane is not None), []).append(region)
        for region in study.excluded_from(self._size):
            found.setdefault(Purpose(LEFT_OUT_OF_ALL, region.plane is not None), []).append(region)
        return {purpose: tuple(regions) for purpose, regions in found.items()}

    def _with(self, study: Study, purpose: Purpose, regions: Sequence[Region]) -> Study:
        by_purpose = self._by_purpose(study) | {purpose: tuple(regions)}
        shared = purpose.use == LEFT_OUT_OF_ALL
        kept = [one for other, own in by_purpose.items() if (other.use == LEFT_OUT_OF_ALL) == shared for one in own]
        return study.excluding(self._size, kept) if shared else study.with_changed(self._key, regions=tuple(kept))

    def _show(self, purpose: Purpose, regions: tuple[Region, ...]) -> None:
        viewer, earlier = self._context.viewer, self._shown.get(purpose)
        name = f"{purpose.use} on single planes" if purpose.on_planes else purpose.use
        layer = shapes.layer_of(self.grid, regions, purpose.on_planes, name, _COLOURS[purpose.use])
        active = viewer.layers.selection.active
        if earlier:
            private.remove(viewer, earlier.layer)
        insert_quietly(viewer, len(viewer.layers), layer)
        if earlier and active is earlier.layer:
            viewer.layers.selection.active = layer
        layer.bind_key("Control-Z", lambda _: self._context.undo())
        layer.bind_key("Control-Shift-Z", lambda _: self._context.redo())
        for event in (layer.events.data, layer.events.features, layer.events.properties):
            event.connect(lambda _: self._edited.add(purpose))
        self._shown[purpose] = _Shown(layer, regions, len(layer.data))
        self._edited.discard(purpose)

    def _name_new_shapes(self, purpose: Purpose) -> None:
        """Napari gives a new shape the name of the last one that was selected."""
        layer, _, earlier_count = self._shown[purpose]
        names: list[Any] = list(layer.features["name"][:earlier_count])
        taken = {*names, *(region.name for region in self._context.study.image(self._key).regions)}
        word = "region" if purpose.use == REGIONS else "left out"
        free = (name for number in count(1) if (name := f"{word} {number}") not in taken)
        if len(names) < len(layer.data):
            shapes.rename(layer, names + [next(free) for _ in layer.data[len(names) :]])
