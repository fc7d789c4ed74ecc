"""All that the widgets do, for scripts too. It works on a ViewerModel, with no Qt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Shapes

from ..analysis.areas import Measurement
from ..analysis.audit import Audit
from ..analysis.objects import Objects
from ..components import Components
from ..data.classes import checked_names, chosen_ids
from ..data.cleanup import Cleanup
from ..data.regions import Regions
from ..data.sparse_labels import SparseLabels
from ..errors import InputError, check_choice
from ..features import Features
from ..model import RESULTS, Model
from ..settings import Settings, as_settings
from ..stack import stack_settings
from ..training import Training, clustering
from ..training.seeds import seed_strokes
from ..training.strokes import Reduction, Strokes
from . import editing, outputs, reader, saving
from .graph.bands import BandsNode, ComponentsNode, FeaturesNode
from .graph.images import ImageNode, StrokesNode
from .graph.models import FixedModel, ModelNode
from .graph.results import Result, ResultNode, Truth
from .layers import colours
from .layers.result_layer import ResultLayer
from .layers.shapes import regions_of
from .project import Project

if TYPE_CHECKING:
    import dask.array as da

Layers: TypeAlias = ImageLayer | Sequence[ImageLayer]  # one image; several layers are its channels
Pair: TypeAlias = tuple[Layers, Labels]


class Workbench:
    """All that the widgets do, for scripts. Every workbench and widget on a viewer shares one dataflow.

    Wherever an image layer is asked for, a list of layers stands for the channels of one image. Layers follow what
    they are made from as `poll` is called. In a real viewer a timer does that; without one, call `wait`.

    Parameters
    ----------
    viewer : napari.Viewer or napari.components.ViewerModel
        The latter needs no Qt.
    """

    def __init__(self, viewer: Any) -> None:
        self.project = Project.of(viewer)
        self.viewer = self.project.viewer

    def open(self, path: str | PathLike[str], scene: int | str = 0) -> list[Layer]:
        """Add a scene of a data set lazily, with a layer for each channel."""
        self.viewer.layers.extend(layers := reader.layers(Path(path), scene))
        return layers

    def channels(self, layer: ImageLayer) -> list[ImageLayer]:
        """The layer, with its fellow channels if napari split one image into several."""
        return self.project.channels(layer)

    def use_channels(self, image_layer: Layers, channels: Sequence[int | str]) -> None:
        """Work with only these channels of an image, by number or name."""
        image = self.project.image(image_layer)
        for channel in channels:
            check_choice("A channel", channel, [*range(image.channel_count), *filter(None, image.channel_names)])
        kept = {image.channel_names.index(c) if isinstance(c, str) else c for c in channels}
        image.unused = frozenset(range(image.channel_count)) - kept

    def add_features(self, image_layer: Layers, settings: Features | Settings | str | None = None) -> ImageLayer:
        """A lazy layer of texture features, with a slider that names them."""
        image = self.project.image(image_layer)
        return self._shown(image, FeaturesNode(image, *stack_settings(settings)), "features")

    def add_components(
        self, layer: Layers, method: str = "mklt", labels_layer: Labels | None = None, **options: Any
    ) -> ImageLayer:
        """Reduce a feature layer, or any multichannel image. Takes the options of `reduce_features`."""
        node = self.reduction(layer, method, labels_layer, **options)
        return self._shown(node.image, node, "components")

    def reduction(self, layer: Layers, method: str, labels: Labels | None, **options: Any) -> ComponentsNode:
        image, source = self.project.image(layer), self._bands(layer)
        if isinstance(source, ComponentsNode):
            raise InputError("These are components already. Choose the layer that they come from.")
        first, unnamed = image.layers[0], not any(str(label).isalpha() for label in image.layers[0].axis_labels[:-2])
        if source is None and len(image.layers) == 1 and image.grid.axes == "ZYX" and unnamed and not first.rgb:
            first.axis_labels = ("c", *first.axis_labels[1:])  # the bands of a multiband image
        own = image.strokes and image.strokes.layer is labels
        strokes = image.strokes if own else labels and StrokesNode(image, labels)
        return ComponentsNode(
            source or image, _changed(Reduction(method, with_strokes=labels is not None), options), strokes
        )

    def add_false_colour(self, components_layer: ImageLayer) -> ImageLayer:
        """The first three components as red, green and blue."""
        node = self._components(components_layer)
        return self._shown(node.image, node, "false colour")

    def components(self, layer: ImageLayer) -> Components:
        """The reduction that a layer shows, with its eigenvalues."""
        components: Any = self.project.graph.evaluate(self._components(layer))
        return components

    def change(self, layer: ImageLayer, settings: Features | Settings | str | None = None, **options: Any) -> None:
        """Give a feature layer other settings, or a component layer another `method` or options. The rest follows."""
        if isinstance(node := self._bands(layer), FeaturesNode):
            node.settings = stack_settings(settings)
        else:
            node = self._components(layer)
            node.reduction = _changed(node.reduction, options)

    def array(self, layer: Layer) -> "da.Array":
        """The true values of one of our layers, in its shape, as a dask array that `map_overlap` built."""
        result = self._result(layer)
        array = self.project.truth(result).array
        if result.node.kind == "false colour":
            array = array.transpose(*range(1, array.ndim), 0)
        return (
            array
            if result.layer is None or array.ndim == len(result.layer.data.shape)
            else array.reshape(result.layer.data.shape)
        )

    def outdated(self, layer: Layer) -> bool:
        """Whether one of our layers still shows what came before a change."""
        return self._result(layer).outdated

    def add_strokes(self, image_layer: Layers, strokes: SparseLabels | None = None) -> Labels:
        """A Labels layer to paint on. Over a huge image it is a window that follows the view."""
        return self.project.add_strokes(self.project.image(image_layer), strokes)

    def train(
        self,
        image_layer: Layers | Sequence[Layers],
        labels_layer: Labels | Sequence[Labels],
        settings: Settings | str | None = None,
        class_names: Mapping[int, str] | None = None,
    ) -> Model:
        """Train a model on painted layers. They become the images' strokes in the Segment widget too.

        Parameters
        ----------
        image_layer : napari Image layer, or a list with one for each labels layer
            Given a feature or component layer, the model uses what that shows.
        labels_layer : napari Labels layer, or a list of them
        settings : Settings or str, optional
            Settings, or the name of a preset ("xiao", "unser").
        class_names : mapping of int to str, optional

        Returns
        -------
        Model
        """
        single, project, trained = isinstance(labels_layer, Layer), self.project, self.project.trained
        pairs = [(image_layer, labels_layer)] if single else list(zip(image_layer, labels_layer, strict=True))
        trained.settings, trained.source = as_settings(settings), self._bands(pairs[-1][0])
        nodes = self._attached(pairs, class_names)
        project.take_paint()
        if nodes == trained.strokes:
            trained.hurry()
            model = project.graph.evaluate(trained)
        else:
            strokes = [project.graph.evaluate(node) for node in nodes]
            head: Any = trained.source
            source = head and project.graph.evaluate(head)
            model = Training([node.image.value for node in nodes], strokes, trained.settings, (), source).run()
        trained.classes.meet(colours.of_layer(pairs[-1][1], model.class_ids))
        return replace(model, classes=trained.classes.of(model.class_ids), cleanup=trained.classes.cleanup)

    def cluster(self, layer: Layers, n_classes: int | None = None, settings: Settings | str | None = None) -> Model:
        """Make a model with no strokes; see `napari_texseg.cluster`."""
        source = self._bands(layer) or self.project.image(layer)
        node = FixedModel(partial(clustering.cluster, n_classes=n_classes, settings=settings), source)
        model = self.project.graph.evaluate(node)
        self.project.clustered = FixedModel.of(model)
        self.project.clustered.found_its_classes = True
        return model

    def segment(self, image_layer: Layers, model: Model, kind: str = "labels") -> Layer:
        """Show a model's result. An image's earlier layer is updated in place, and keeps its touch-ups.

        Parameters
        ----------
        image_layer : napari Image layer, or a list of its channels
        model : Model
        kind : {"labels", "probabilities", "uncertainty"}

        Returns
        -------
        napari layer
        """
        check_choice("kind", kind, RESULTS)
        image, head = self.project.image(image_layer), self.project.node_for(model)
        model.job(self.project.graph.evaluate(image), [kind])  # an image that does not suit changes nothing
        self.project.active = head
        return self._shown(image, head, kind)

    def touch_up(self, image_layer: Layers) -> Labels:
        """The layer on which to correct an image's segmentation by hand: itself or, if that is lazy, one above it."""
        return self.project.touch_up(self._labels(image_layer))

    def edit_class(self, class_id: int, **changes: Any) -> None:
        """Change the `name` or `colour` of a class on screen, or whether it is `ignored` or `hidden`."""
        classes = self.project.active.classes
        classes.hide(class_id, changes.pop("hidden", class_id in classes.hidden))
        classes.edit(class_id, **changes)

    def merge_classes(self, absorbed: int, into: int) -> None:
        """Make one class of two, in the strokes or in a model that has none. Into 0, the class is deleted."""
        editing.merge_class(self.project, self.project.active, absorbed, into)

    def refine(self, image_layer: Layers) -> Labels:
        """Turn the segmentation on screen, such as clusters, into strokes that the user can add to."""
        result = self._labels(image_layer)
        head, seeds = result.node.head, seed_strokes(self.project.truth(result).result.job)
        assert isinstance(head, ModelNode)
        editing.carry_on_from(self.project, result.node.image, head, seeds)
        return self.viewer.layers[-1]

    def measure(self, image_layer: Layers, model: Model | None = None, **options: Any) -> Measurement:
        """Count the classes on screen, or a model's, with the touch-ups. Takes the options of `measure`."""
        truth, options = self._truth(image_layer, model), self._with_regions(image_layer, options)
        return outputs.measuring(self.project.image(image_layer), truth, **options)()

    def measure_objects(self, image_layer: Layers, model: Model | None = None, **options: Any) -> Objects:
        """Likewise for the connected objects. Takes the options of `measure_objects`."""
        truth, options = self._truth(image_layer, model), self._with_regions(image_layer, options)
        return outputs.counting(self.project.image(image_layer), truth, **options)()

    def audit(self, image_layer: Layers, n: int = 200, seed: int = 0) -> Audit:
        """Draw points at which to check the segmentation on screen; see `napari_texseg.audit`."""
        return outputs.auditing({self.project.image(image_layer): self._truth(image_layer, None)}, n, seed)()

    def regions(self, image_layer: Layers, shapes: Shapes | None, excluded: Shapes | None = None) -> Regions | None:
        """What is drawn on Shapes layers, as the `regions` or `mask` of the other calls."""
        return regions_of(self.project.image(image_layer).grid, shapes, excluded)

    def clean(self, min_size: int = 0, max_hole: int = 0, classes: Sequence[int | str] = ()) -> None:
        """Remove small objects and holes from the segmentation on screen; see `Model.cleaned`."""
        own = self.project.active.classes
        own.clean(Cleanup(min_size, max_hole, chosen_ids(classes, own.all)))

    def export(self, image_layer: Layers, model: Model | None, path: str | PathLike[str], **options: Any) -> None:
        """Write the labels on screen, or a model's, with the touch-ups. Takes the options of `segment`."""
        outputs.exporting(self._truth(image_layer, model, options.get("gain")), Path(path), **options)()

    def save_strokes(
        self,
        path: str | PathLike[str],
        pairs: Sequence[Pair] | None = None,
        class_names: Mapping[int, str] | None = None,
        settings: Settings | str | None = None,
    ) -> None:
        """Write strokes and touch-ups, with classes, settings, features and reductions, to a .strokes file.

        Parameters
        ----------
        path : str or path
        pairs : list of (image layer, labels layer), optional
            By default, all images that were worked on.
        class_names : mapping of int to str, optional
        settings : Settings or str, optional
            Settings, or the name of a preset ("xiao", "unser").
        """
        project, nodes = self.project, self._attached(pairs or [], class_names)
        project.take_paint()
        images = list(dict.fromkeys(node.image for node in nodes)) or saving.worked_on(project)
        if not images:
            raise InputError("There are no strokes to save.")
        for node in saving.nodes_to_save(project, images):
            project.graph.evaluate(node)
        for strokes in (image.strokes for image in images if image.strokes):
            project.trained.classes.meet(colours.of_layer(strokes.layer, strokes.value.ids))
        saved = saving.snapshot(project, images)()
        (saved if settings is None else replace(saved, settings=as_settings(settings))).save(path)

    def load_strokes(self, path: str | PathLike[str]) -> tuple[list[Pair], Strokes]:
        """Bring back what `save_strokes` wrote. Each image is taken from the viewer, or else opened."""
        pairs, strokes = saving.restore(self.project, Path(path))
        return [(list(image.layers), labels) for image, labels in pairs], strokes

    def poll(self) -> None:
        self.project.poll()

    def wait(self) -> None:
        """Poll until the background work is done and all that is on screen is final."""
        self.project.wait()

    def close(self) -> None:
        """End all background work."""
        self.project.close()

    def _attached(self, pairs: Sequence[Pair], names: Mapping[int, str] | None) -> list[StrokesNode]:
        nodes = [self.project.attach(self.project.image(image), labels) for image, labels in pairs]
        for class_id, name in checked_names(names).items():
            self.project.trained.classes.meet(colours.of_layer(pairs[-1][1], [class_id]) if pairs else {})
            self.project.trained.classes.edit(class_id, name=name)
        return nodes

    def _with_regions(self, image_layer: Layers, options: dict[str, Any]) -> dict[str, Any]:
        drawn = isinstance(options.get("regions"), Shapes)
        return options | {"regions": self.regions(image_layer, options["regions"])} if drawn else options

    def _shown(self, image: ImageNode, head: ModelNode | BandsNode, kind: str) -> Any:
        result = self.project.show(image, head, kind)
        self.project.truth(result)
        return result.layer

    def _result(self, layer: Layer) -> ResultLayer:
        if not (result := self.project.result_of(layer)):
            raise InputError(f'"{layer.name}" is not one of this plugin\'s results.')
        return result

    def _labels(self, image_layer: Layers) -> ResultLayer:
        if not (result := self.project.find(self.project.image(image_layer), "labels")):
            raise InputError("This image has no segmentation yet. Segment it first.")
        self.project.truth(result)
        return result

    def _truth(self, image_layer: Layers, model: Model | None, gain: Any = None) -> Truth:
        if model is None:
            return self._labels(image_layer).truth()
        project, image = self.project, self.project.image(image_layer)
        project.take_paint()
        job = model.job(project.graph.evaluate(image), ["labels"], gain=gain or image.gain)
        head = project.node_for(model)
        touch_ups = ResultNode(image, head, "labels").touch_ups(image.grid.shape)
        return Truth(Result(job), touch_ups.paint, head.classes.of({*model.class_ids, *touch_ups.ids}))

    def _bands(self, layer: Layers) -> BandsNode | None:
        result = self.project.result_of(layer if isinstance(layer, Layer) else layer[0])
        return result.node.head if result and isinstance(result.node.head, BandsNode) else None

    def _components(self, layer: ImageLayer) -> ComponentsNode:
        if not isinstance(node := self._bands(layer), ComponentsNode):
            raise InputError(f'"{layer.name}" holds no components. Reduce it first.')
        return node


def _changed(reduction: Reduction, options: Mapping[str, Any]) -> Reduction:
    for name in options:
        check_choice("An option of a reduction", name, ("method", "n_components", "levels"))
    levels = options.get("levels", reduction.levels)
    return replace(reduction, **{**options, "levels": None if levels is None else tuple(levels)})
