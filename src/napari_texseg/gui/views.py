"""Which of the study's images are in the viewer, and which one is on screen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from napari.utils import resize_dask_cache

from ..errors import InputError
from ..model import RESULTS
from ..study import finding
from ..study.choices import Choices
from ..study.member import StudyImage
from ..study.study import Study
from . import reader
from .layers import channels
from .layers.context import Context
from .layers.editing import take_brush
from .layers.geometry import look_at
from .layers.image_view import ImageView
from .layers.result_layer import ResultLayer
from .layers.source import LayerSource

_LINK = ("name", "path", "scene", "scene_part", "fingerprint", "other_paths", "pixels", "clues")


class Brush(NamedTuple):
    """It stays in the user's hand from image to image."""

    label: int
    size: int | None  # None unless the user has set it
    mode: str


class Views:
    def __init__(self, context: Context) -> None:
        self.context, self.viewer = context, context.viewer
        self.open: dict[int, ImageView] = {}
        self.current: int | None = None  # the key of the image that the widgets work on
        self.brush: Brush | None = None
        self._met: WeakSet[Layer] = WeakSet()  # users' layers that do not join the study by themselves again
        self._arrays: WeakKeyDictionary[Layer, tuple[int, int]] = WeakKeyDictionary()  # their key and layer count
        self._cameras: dict[int, Any] = {}
        self._removed: set[Layer] = set()
        self.viewer.layers.events.removed.connect(lambda event: self._removed.add(event.value))

    @property
    def on_screen(self) -> ImageView | None:
        return self.open.get(self.current or 0)

    @property
    def results(self) -> list[ResultLayer]:
        return [result for view in self.open.values() for result in view.results.values()]

    def result_of(self, layer: Layer) -> ResultLayer | None:
        return next((result for result in self.results if result.layer is layer), None)

    def owner_of(self, layer: Layer) -> ImageView | None:
        return next((view for view in self.open.values() if layer in (*view.source.layers, *view.layers)), None)

    def image_layers(self) -> list[ImageLayer]:
        """Those that are not results."""
        return [layer for layer in self.viewer.layers if isinstance(layer, ImageLayer) and not self.result_of(layer)]

    def channels(self, layer: ImageLayer) -> list[ImageLayer]:
        """The layer, with its fellow channels."""
        split = [view.source.layers for view in self.open.values() if len(view.source.layers) > 1]
        if fellows := next((layers for layers in split if layer in layers), None):
            return list(fellows)
        free = [one for one in self.image_layers() if not any(one in layers for layers in split)]
        return channels.fellows(free, layer) if layer in free else [layer]

    def of(self, layers: Layer | Sequence[Layer]) -> ImageView:
        """The view of the image that these layers are, or that a result comes from. A new image joins the study."""
        layers = [layers] if isinstance(layers, Layer) else list(layers)
        if layers and (result := self.result_of(layers[0])):
            return self.open[result.node.member.key]
        if not layers or not all(isinstance(layer, ImageLayer) for layer in layers):
            raise InputError("Choose an image layer, or a list of the layers that are its channels.")
        known = next((view for view in self.open.values() if set(view.source.layers) == set(layers)), None)
        return known or self._join(LayerSource(layers))

    def adopt(self, view: ImageView, layer: Labels, keep_strokes: bool = False) -> None:
        """A Labels layer becomes one image's strokes. An image that it served before keeps the paint that it gave."""
        for other in self.open.values():
            if other is not view and other.painting.strokes and other.painting.strokes.layer is layer:
                other.painting.release_strokes(hide=False)
        view.painting.adopt(layer, keep_strokes)
        self._met.add(layer)

    def take_in_new_layers(self, is_first_look: bool) -> None:
        """Every image layer joins the study, and the newest is shown. A Labels layer goes with the image below it."""
        joined = []
        for layer in self.image_layers():
            if layer not in self._met and not self.owner_of(layer):
                self._met.add(layer)
                try:
                    joined.append(self.of(self.channels(layer)))
                except InputError as error:
                    self.context.on_error(error)
        self._adopt_strokes()
        if self.current is None and (is_first_look or not joined):
            joined += [view for view in self.open.values() if view not in joined]
            joined.sort(key=lambda view: bool(view.member.has_work or view.results))
        if joined:
            self.show(joined[-1].key)

    def show(self, key: int) -> ImageView:
        """Put one image on screen, alone. It stays the current one even if it cannot be opened."""
        camera, earlier = self.viewer.scene.camera, self.on_screen
        results = earlier.results.values() if earlier else ()
        extras = [result.node.kind for result in results if result.wanted and result.node.kind in RESULTS[1:]]
        if earlier:
            self._cameras[earlier.key] = camera.center, camera.zoom
            self._keep_brush(earlier)
        has_company, is_new = any(other != key for other in self.open), key not in self.open
        with self.viewer.layers.batched_update():  # or napari tidies up after each layer, which takes most of the time
            for view in [view for view in self.open.values() if view.key != key]:
                self.close(view) if view.is_ours else view.put_away()
        self.current = key
        view = self.opened(key, is_ours=True)
        view.bring_back()
        for kind in extras:
            view.result(kind)
        if view is not earlier and (has_company or is_new):
            look_at(self.viewer, view.source.layers[0])
            camera.center, camera.zoom = self._cameras.get(key, (camera.center, camera.zoom))
        self._hand_over_brush(view)
        return view

    def opened(self, key: int, is_ours: bool) -> ImageView:
        if key in self.open:
            return self.open[key]
        member, picture = self.context.study.image(key).found()
        if not member.fingerprint and member.pixels is None:
            member = member.as_picture(picture)
        self._link(member)
        image = picture
        with suppress(InputError):  # choices that do not suit it can be mended only once it is open
            image = self.context.flow.images.of(self.context.study.image(key), picture).chosen
        layers = reader.layers_of(picture, image, member.name)
        self.viewer.layers.extend(layers)
        self._met.update(layers)
        return self._view(key, LayerSource(layers, image), is_ours)

    def close(self, view: ImageView, with_image: bool = True) -> None:
        del self.open[view.key]
        view.close(with_image)
        if with_image:
            resize_dask_cache().cache.clear()  # napari keeps the pixels of layers that are gone

    def close_all(self) -> None:
        """Users' own image layers stay, hidden."""
        for view in list(self.open.values()):
            view.put_away()
            self.close(view, view.is_ours)
        self._met.update(self.viewer.layers)
        self.current, self._cameras = None, {}
        self._arrays.clear()

    def meet_again(self) -> None:
        """Users' layers that show pictures of the study, but have no view, get one."""
        for layer in self.image_layers():
            if self.owner_of(layer):
                continue
            with suppress(InputError):
                source = LayerSource(self.channels(layer))
                key = self._member_for(source).key
                if key in self.context.study.places and key not in self.open:
                    for channel in self._join(source).source.layers:
                        channel.visible = True

    def take(self, everything: bool) -> None:
        closed, self._removed = {layer for layer in self._removed if layer not in self.viewer.layers}, set()
        for view in list(self.open.values()):
            view.take(everything or bool(closed))
            images = set(view.source.layers)
            if closed & images and not any(layer in self.viewer.layers for layer in images):
                self._leave(view)
            elif closed:
                view.forget_closed(closed)

    def draw(self) -> None:
        study = self.context.study
        for view in list(self.open.values()):
            member = study.image(view.key) if view.key in study.places else None
            if member and view.shows(member):
                view.draw()
            else:  # it was removed, or relinked
                self.close(view, with_image=view.is_ours or not member)
        if self.current not in study.places:
            self.current = None
        self.context.flow.keep_only(self.open)

    def _leave(self, view: ImageView) -> None:
        """The user closed an image. It stays in the study, unless it is an array with nothing on it."""
        member = view.member
        self.close(view)
        self.current = None if self.current == view.key else self.current
        if member.path is None and not (member.has_work or member.group):
            self.context.history.record(self.context.study.without_images(member))

    def _member_for(self, source: LayerSource) -> StudyImage:
        study, (key, count) = self.context.study, self._arrays.get(source.layers[0], (0, 0))
        if source.picture.path is None and key in study.places and count == len(source.layers):
            return replace(study.image(key), pixels=source.picture, fingerprint="")
        return finding.member_for(study.images, source.picture, source.name)

    def _join(self, source: LayerSource) -> ImageView:
        member, study = self._member_for(source), self.context.study
        earlier = self.open.get(member.key)
        choices = member.choices.over(source.read_choices(Choices()))
        if source.used_channels or (earlier and earlier.source.used_channels):
            choices = replace(choices, channels=source.used_channels)
        if earlier:  # other layers of the same file
            self.close(earlier, earlier.is_ours)
        if member.key in study.places:
            self._link(member)
            self.context.history.amend(lambda any_study: any_study.with_changed(member.key, choices=choices))
        else:
            member = replace(member, choices=choices.over(study.shared_choices))
            self.context.history.amend(lambda any_study: any_study.with_member(member))
        self._met.update(source.layers)
        self._arrays[source.layers[0]] = member.key, len(source.layers)
        return self._view(member.key, source, is_ours=False)

    def _link(self, member: StudyImage) -> None:
        """Take in where a member's picture was found."""
        names = (*_LINK, "choices") if self.context.study.image(member.key).clues else _LINK

        def linked(study: Study) -> Study:
            return study.with_changed(member.key, **{name: getattr(member, name) for name in names})

        if linked(self.context.study) is not self.context.study:
            self.context.history.amend(linked)

    def _view(self, key: int, source: LayerSource, is_ours: bool) -> ImageView:
        self.open[key] = view = ImageView(self.context, key, source, is_ours)
        view.draw()
        return view

    def _adopt_strokes(self) -> None:
        below = None
        for layer in list(self.viewer.layers):
            if owner := self.owner_of(layer):
                below = owner if layer in owner.source.layers else below
            elif isinstance(layer, Labels) and layer not in self._met and below and _awaits(below, layer):
                self._met.add(layer)
                with suppress(InputError):  # choosing it by hand says what is wrong
                    self.adopt(below, layer)

    def _keep_brush(self, view: ImageView) -> None:
        if strokes := view.painting.strokes:
            layer, size = strokes.layer, strokes.brush_size
            self.brush = Brush(layer.selected_label, None if size == view.painting.usual_brush else size, layer.mode)

    def _hand_over_brush(self, view: ImageView) -> None:
        if self.brush and self.brush.mode != "pan_zoom":
            take_brush(self.viewer, view.painting.strokes_layer(), self.brush.mode)
        strokes = view.painting.strokes
        self.viewer.layers.selection.active = strokes.layer if strokes else next(iter(view.layers), None)
        if strokes and self.brush:
            strokes.layer.selected_label = self.brush.label
            strokes.brush_size = self.brush.size or strokes.brush_size


def _awaits(view: ImageView, layer: Labels) -> bool:
    """Whether an image has no strokes yet, and the size of this layer."""
    has_strokes = view.painting.strokes or view.member.strokes
    return not (has_strokes or layer.multiscale) and layer.data.shape[-2:] == view.source.grid.shape[-2:]
