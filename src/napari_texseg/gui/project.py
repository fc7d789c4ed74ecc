"""The one graph of a viewer, with its images, model and result layers. Scripts and widgets share it."""

import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakSet, WeakValueDictionary

from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from napari.utils.notifications import show_error

from ..data.sparse_labels import SparseLabels
from ..errors import InputError
from ..model import RESULTS, Model
from . import reader
from .graph.bands import BandsNode
from .graph.executor import Request
from .graph.images import ImageNode, StrokesNode
from .graph.models import FixedModel, ModelNode, TrainedModel
from .graph.node import Graph, Node
from .graph.results import ResultNode, Truth
from .layers import channels, colours, paint_layers, private
from .layers.editing import take_brush
from .layers.geometry import TRANSFORM, Placement
from .layers.paint_layers import TouchUpLayer
from .layers.result_layer import LOOKS, ResultLayer
from .layers.stroke_window import StrokeWindow

_POLL_MILLISECONDS = 10
_projects: WeakValueDictionary[int, "Project"] = WeakValueDictionary()


class Task(NamedTuple):
    """Work that starts once some nodes are final, and then no longer follows them."""

    after: Sequence[Node]
    request: Callable[[], Callable[[], Any]]
    then: Callable[[Future], None]


class Project:
    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.on_error: Callable[[Exception], None] = lambda error: show_error(str(error))
        self.graph = Graph(lambda error: self.on_error(error))
        self.images: list[ImageNode] = []
        self.current: ImageNode | None = None  # the one that the widgets work on
        self.results: list[ResultLayer] = []
        self.touch_up_layers: list[TouchUpLayer] = []
        self.trained = TrainedModel(self.images)
        self.active: ModelNode = self.trained  # the model for an image that has no result yet
        self.clustered: FixedModel | None = None
        self.watchers: list[Callable[[], None]] = []  # called at each poll
        self.put_away: WeakSet[Layer] = WeakSet()  # hidden because another image is chosen
        self.once_strokes: WeakSet[Layer] = WeakSet()
        self._tasks: dict[Hashable, Task] = {}
        self._removed: set[Layer] = set()
        self._placed: dict[ImageNode, Placement] = {}
        self._styled: Any = None
        viewer.layers.events.removed.connect(lambda event: self._removed.add(event.value))  # this also keeps it alive
        reader.leave_plain_files_to_napari()
        if hasattr(viewer, "window"):
            private.keep_calling(viewer, lambda: self.poll(), self.close, _POLL_MILLISECONDS)

    @classmethod
    def of(cls, viewer: Any) -> "Project":
        viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands plugins a proxy
        return _projects.get(id(viewer)) or _projects.setdefault(id(viewer), cls(viewer))

    # Images and strokes

    def image_layers(self) -> list[ImageLayer]:
        """Those that are not results."""
        ours = {result.layer for result in self.results}
        return [layer for layer in self.viewer.layers if isinstance(layer, ImageLayer) and layer not in ours]

    def channels(self, layer: ImageLayer) -> list[ImageLayer]:
        self._forget_removed()
        if joined := next((image for image in self.images if layer in image.layers and len(image.layers) > 1), None):
            return list(joined.layers)
        taken = {one for image in self.images if len(image.layers) > 1 for one in image.layers}
        free = [one for one in self.image_layers() if one not in taken]
        return channels.fellows(free, layer) if layer in free else [layer]

    def image(self, layers: Layer | Sequence[Layer]) -> ImageNode:
        """The image that these layers are, or that a result comes from. It joins the graph if it is new."""
        self._forget_removed()
        layers = [layers] if isinstance(layers, Layer) else list(layers)
        if not layers or not all(isinstance(layer, ImageLayer) or self.result_of(layer) for layer in layers):
            raise InputError("Choose an image layer, or a list of the layers that are its channels.")
        if result := self.result_of(layers[0]):
            return result.node.image
        if known := next((image for image in self.images if set(image.layers) == set(layers)), None):
            return known
        image = ImageNode(layers)
        self.images.append(image)
        self._placed[image] = image.grid.placement()
        for name in TRANSFORM:
            getattr(layers[0].events, name).connect(partial(self._on_moved, image))
        return image

    def attach(self, image: ImageNode, layer: Labels) -> StrokesNode:
        """These are the image's strokes from now on, and no other's."""
        if not isinstance(layer, Labels):
            raise InputError("The strokes must be a Labels layer.")
        if not (image.strokes and image.strokes.layer is layer):
            owner = next((other for other in self.images if other.strokes and other.strokes.layer is layer), None)
            image.strokes = StrokesNode(image, layer, owner.strokes.window if owner and owner.strokes else None)
            if owner:
                owner.strokes = None
            self._welcome(layer)
        return image.strokes

    def add_strokes(self, image: ImageNode, strokes: SparseLabels | None = None) -> Labels:
        image.strokes = paint_layers.new_strokes(self.viewer, image, strokes)
        self._welcome(layer := self.viewer.add_layer(image.strokes.layer))
        self._follow_view()
        layer.mode = "paint"
        return layer

    def layers_of(self, image: ImageNode) -> list[Layer]:
        results = [result for result in self.results if result.node.image is image]
        touch_ups = [one.layer for one in self.touch_up_layers if one.result in results]
        every = [
            *image.layers,
            *(result.layer for result in results),
            image.strokes and image.strokes.layer,
            *touch_ups,
        ]
        return [layer for layer in every if layer is not None and layer in self.viewer.layers]

    # Models and results

    @property
    def live(self) -> bool:
        return self.active is self.trained and bool(self.watchers)

    def use(self, head: ModelNode) -> None:
        """All results show this model from now on."""
        self.active = head
        for result in self.results:
            if result.node.kind in RESULTS:
                result.take_paint()
                result.node.head = head

    def node_for(self, model: Model) -> ModelNode:
        """The node that gave this model, or a new one. Only a live result goes on following the strokes."""
        if not isinstance(model, Model):
            raise InputError(f"Expected a model, not {type(model).__name__}.")
        if self.trained.gave(model):
            return self.trained if self.live else FixedModel.of(self.trained.value, self.trained.classes)
        return next(
            (node for node in (self.active, self.clustered) if node and node.gave(model)), None
        ) or FixedModel.of(model)

    def result_of(self, layer: Layer) -> ResultLayer | None:
        return next((result for result in self.results if result.layer is layer), None)

    def find(self, image: ImageNode, kind: str) -> ResultLayer | None:
        self._forget_removed()
        return next((r for r in reversed(self.results) if (r.node.image, r.node.kind) == (image, kind)), None)

    def show(self, image: ImageNode, head: ModelNode | BandsNode, kind: str) -> ResultLayer:
        """A model's result takes the place of the image's earlier one. It is made in the background."""
        if not (result := self.find(image, kind) if kind in RESULTS else None):
            self.results.append(result := ResultLayer(self, ResultNode(image, head, kind)))
        result.take_paint()
        result.node.head = head
        return result

    def truth(self, result: ResultLayer) -> Truth:
        """Bring a result up to date at once."""
        self.take_paint()
        if isinstance(result.node.head, ModelNode):
            result.node.head.hurry()
        try:
            self.graph.evaluate(result.node)
        except Exception:
            if result.layer is None:
                self.results.remove(result)
            raise
        self._style_strokes()
        result.update()
        return result.truth()

    def touch_up(self, result: ResultLayer) -> Labels:
        """The layer to paint corrections on."""
        layer: Any = result.layer
        if result.node.value.whole is None:
            if not (own := next((one for one in self.touch_up_layers if one.result is result), None)):
                self.touch_up_layers.append(own := TouchUpLayer(result))
                self.viewer.add_layer(own.layer)
                self._follow_view()
            layer = own.layer
        take_brush(self.viewer, layer)
        return layer

    def insert(self, result: ResultLayer) -> None:
        """Just above what it comes from. A layer that is being painted stays selected."""
        layers, image, ranks = self.viewer.layers, result.node.image, list(LOOKS)
        lower = [
            r.layer
            for r in self.results
            if r.node.image is image and ranks.index(r.node.kind) <= ranks.index(result.node.kind)
        ]
        below = [layers.index(layer) for layer in (*image.layers, *lower) if layer is not None and layer in layers]
        active = layers.selection.active
        mode = active.mode if isinstance(active, Labels) else None
        layers.insert(max(below, default=len(layers) - 1) + 1, result.layer)
        if mode:
            layers.selection.active, active.mode = active, mode
        if image.layers[0] in self.put_away and result.layer is not None:
            result.layer.visible = False
            self.put_away.add(result.layer)

    # Keeping up

    def take_paint(self) -> None:
        """Look at every layer again, since writing to a layer's array sends no event."""
        self._forget_removed()
        for strokes in self.trained.strokes:
            strokes.touch()
        for painted in (*self.results, *self.touch_up_layers):
            painted.take_paint()  # type: ignore[attr-defined]

    def start(self, owner: Hashable, task: Task) -> None:
        self.cancel(owner)
        self.take_paint()
        self._tasks[owner] = task

    def cancel(self, owner: Hashable) -> None:
        self._tasks.pop(owner, None)
        self.graph.executor.cancel(owner)

    def is_running(self, owner: Hashable) -> bool:
        return owner in self._tasks or self.graph.executor.key(owner) is not None

    @property
    def busy(self) -> bool:
        wanted = any(result.wanted and result.node.head is self.trained for result in self.results)
        drafted = wanted and not (self.trained.final or self.trained.error)
        return bool(self._tasks) or self.graph.executor.busy or drafted or any(result.busy for result in self.results)

    def poll(self) -> None:
        self.graph.executor.poll()
        self._forget_removed()
        self._follow_view()
        self._start_tasks()
        for result in self.results:
            if result.wanted:
                self.graph.pull(result.node)
        self._style_strokes()
        for result in list(self.results):
            result.poll()
            if result.layer is None and result.node.error and result.node.kind not in RESULTS:
                self.results.remove(result)  # it was reported, and has nothing to come back to
        self.trained.finish_when_paused(not any(result.busy for result in self.results))
        for watcher in list(self.watchers):
            watcher()

    def wait(self) -> None:
        self.take_paint()
        self.poll()
        while self.busy:
            if self.active is self.trained:
                self.trained.hurry()
            time.sleep(0.002)
            self.poll()
        self.poll()

    def close(self) -> None:
        self._tasks.clear()
        for result in self.results:
            result.close()
        self.graph.executor.close()

    def _start_tasks(self) -> None:
        for owner, (after, request, then) in list(self._tasks.items()):
            for node in after:
                if isinstance(head := getattr(node, "head", node), ModelNode) and not head.error:
                    head.hurry()
            if not all([self.graph.pull(node) for node in after]):  # noqa: C419  # each must start
                continue
            del self._tasks[owner]
            try:
                self._style_strokes()
                for result in (result for result in self.results if result.node in after):
                    result.update()
                for error in (node.error for node in after if node.error):
                    raise error
                self.graph.executor.submit(owner, Request(owner, request(), then))
            except Exception as error:
                (failed := Future[Any]()).set_exception(error)
                then(failed)

    def _windows(self) -> list[tuple[ImageNode, StrokeWindow]]:
        strokes = [(node.image, node.window) for node in self.trained.strokes if node.window]
        return strokes + [(one.result.node.image, one.window) for one in self.touch_up_layers]

    def _follow_view(self) -> None:
        for step in (*(window.follow for _, window in self._windows()), *(one.poll for one in self.touch_up_layers)):
            try:
                step()
            except InputError as error:
                self.on_error(error)

    def _welcome(self, layer: Labels) -> None:
        self.once_strokes.add(layer)
        for class_id, name in layer.metadata.get("class names", {}).items():
            if not self.trained.classes[class_id].named:
                self.trained.classes.edit(class_id, name=name)

    def _style_strokes(self) -> None:
        trained, layers = self.trained, [node.layer for node in self.trained.strokes]
        if self._styled != (trained.version, trained.classes.version, layers):
            if trained.has_value and layers and not trained.error and not trained.outdated:
                trained.classes.meet(colours.of_layer(layers[-1], trained.value.class_ids))
            for layer in layers:
                colours.apply(layer, trained.classes.all)
            self._styled = trained.version, trained.classes.version, layers

    def _on_moved(self, image: ImageNode, event: Any = None) -> None:
        """What lay on the image stays on it."""
        image.touch()
        with suppress(InputError):  # axes that make no sense are reported when the image is made
            grid, earlier, strokes = image.grid, self._placed[image], image.strokes
            self._placed[image] = grid.placement()
            for result in self.results:
                if result.node.image is image:
                    result.place()
            for owner, window in self._windows():
                if owner is image and len(window.grid.layer_axes) == len(grid.layer_axes):
                    window.place(grid)
            plain = strokes and not strokes.window and strokes.layer.ndim == len(earlier.scale) == len(grid.layer_axes)
            if strokes and plain and Placement.of(strokes.layer).lies_like(earlier):
                grid.placement().move(strokes.layer)
        if image.strokes:
            image.strokes.touch()

    def _forget_removed(self) -> None:
        gone, self._removed = {layer for layer in self._removed if layer not in self.viewer.layers}, set()
        if not gone:
            return
        for result in [result for result in self.results if result.layer in gone]:
            result.take_paint()
            result.close()
            self.results.remove(result)
        for one in [one for one in self.touch_up_layers if one.layer in gone or one.result not in self.results]:
            one.take_paint()
            self.touch_up_layers.remove(one)
            private.remove(self.viewer, one.layer)
        for image in list(self.images):
            if image.strokes and image.strokes.layer in gone:
                image.strokes = None
            if not any(layer in self.viewer.layers for layer in image.layers) and gone & set(image.layers):
                self._leave(image)
            else:
                image.unused |= {index for index, layer in enumerate(image.layers) if layer in gone}
        if self.trained.source and not any(
            r.node.head is self.trained.source and r.node.image in self.images for r in self.results
        ):
            self.trained.source = None

    def _leave(self, image: ImageNode) -> None:
        self.images.remove(image)
        self.current = None if self.current is image else self.current
        self.results[:] = [
            result for result in self.results if result.layer is not None or result.node.image is not image
        ]
        if not self.images:  # a loaded model stays, for the next image
            self.trained.forget()
            if self.active.classes is self.trained.classes or self.active is self.clustered:
                self.active = self.trained
            self.clustered = None
