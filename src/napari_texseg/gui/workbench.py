"""All that the widgets do, for scripts too. It works on a ViewerModel, with no Qt."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from warnings import warn

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Shapes

from ..analysis.areas import Measurement
from ..analysis.audit import Audit
from ..analysis.objects import Objects
from ..components import Components
from ..data.classes import checked_names
from ..data.image import Image
from ..data.regions import Regions
from ..errors import InputError, check_choice
from ..features import Features
from ..io.readers.images import Location
from ..model import RESULTS, Model
from ..settings import Settings
from ..stack import stack_settings
from ..study import auditing, editing
from ..study.derived import Derived, Reduction
from ..study.learning import FixedModel, Lesson
from ..study.paint import Paint
from ..study.run.running import Outcome
from ..study.segmentation import Segmentation
from ..study.study import Study, Which
from ..study.touring import Visit
from ..training import clustering
from ..training.seeds import seed_strokes
from . import reader
from .layers.editing import take_brush
from .layers.image_view import ImageView
from .layers.result_layer import ResultLayer
from .layers.shapes import regions_of
from .project import Project

if TYPE_CHECKING:
    import dask.array as da

Layers: TypeAlias = ImageLayer | Sequence[ImageLayer]  # one image; several layers are its channels
Pair: TypeAlias = tuple[Layers, Labels]


class Workbench:
    """All that the widgets do, for scripts. Every workbench and widget on a viewer shares one study.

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
        self._clustered: list[Model] = []

    # The study

    @property
    def study(self) -> Study:
        """All that has been done in this viewer, as a value that no later step changes."""
        self.project.take()
        return self.project.flow.finished_study

    def edit(self, change: Callable[[Study], Study]) -> None:
        """Change the study, as in ``bench.edit(lambda study: study.with_images("folder"))``. It can be undone."""
        self.project.do(change)

    def undo(self) -> None:
        self.project.undo()

    def redo(self) -> None:
        self.project.redo()

    def show(self, image: Which) -> list[ImageLayer]:
        """Put one of the study's images on screen, alone, and give its layers."""
        key = self.study[image].key
        self.project.show(key)
        return list(self.project.views.open[key].source.layers)

    def open_study(self, path: Location | None = None) -> None:
        """Put a saved study, or else an empty one, in place of this one. Only one of its images is opened."""
        self.project.begin(Study.load(path) if path else Study(), Path(path) if path else None)

    def run(self, output: Location, *more: Location, **options: Any) -> Outcome:
        """Run the study; see `Study.run`."""
        self.project.take()
        self.project.flow.final_model()
        return self.study.run(output, *more, **options)

    def save_strokes(
        self,
        path: Location,
        pairs: Sequence[Pair] | None = None,
        class_names: Mapping[int, str] | None = None,
        settings: Settings | str | None = None,
    ) -> None:
        """Write the study to a file.

        Parameters
        ----------
        path : str or path
        pairs : list of (image layer, labels layer), optional
            Save only these images, with these strokes.
        class_names : mapping of int to str, optional
        settings : Settings or str, optional
            Settings, or the name of a preset ("xiao", "unser"), to save in place of the study's.
        """
        keys = dict.fromkeys(view.key for view in self._attached(pairs or [], class_names))
        whole = self.study
        if not whole.images:
            raise InputError("There are no images or strokes to save.")
        study = replace(whole, images=tuple(map(whole.image, keys))) if keys else whole
        study = study if settings is None else study.with_settings(settings)
        self.project.save(Path(path)) if study is whole else study.save(path)

    def load_strokes(self, path: Location) -> tuple[list[Pair], Study]:
        """Add a saved study to this one, and open its images that have work on them. Those that are lost are left."""
        loaded, project, pairs = Study.load(path), self.project, list[Pair]()
        was_empty = not self.study.images
        project.take_up(editing.combined(project.study, loaded))
        for image in loaded.images:
            if image.has_work or image.derived or image.key in project.views.open or len(loaded.images) == 1:
                with suppress(InputError):
                    view = project.views.opened(image.key, is_ours=False)
                    pairs.append((list(view.source.layers), view.painting.strokes_layer()))
        for problem in project.study.problems().values():
            warn(problem, stacklevel=2)
        if was_empty:
            project.file, project.saved = Path(path), project.study
        return pairs, loaded

    # Images

    def open(self, path: Location, scene: int | str = 0) -> list[Layer]:
        """Add a scene of a data set lazily, with a layer for each channel."""
        self.viewer.layers.extend(layers := reader.layers(Path(path), scene))
        return layers

    def channels(self, layer: ImageLayer) -> list[ImageLayer]:
        """The layer, with its fellow channels if napari split one image into several."""
        return self.project.views.channels(layer)

    def use_channels(self, image_layer: Layers, channels: Sequence[int | str]) -> None:
        """Let the model see only these channels of an image, by number or name. All can still be measured."""
        view = self._view(image_layer)
        image = view.member.chosen(view.source.picture)
        for channel in channels:
            check_choice("A channel", channel, [*range(image.channels), *filter(None, image.channel_names)])
        kept = sorted({image.channel_names.index(c) if isinstance(c, str) else c for c in channels})
        if not kept:
            raise InputError("Choose at least one channel.")
        self.edit(lambda study: study.with_choices(view.member, channels=kept if len(kept) < image.channels else ()))

    def regions(self, image_layer: Layers, shapes: Shapes | None, excluded: Shapes | None = None) -> Regions | None:
        """What is drawn on Shapes layers, as the `regions` or `mask` of the other calls."""
        return regions_of(self._view(image_layer).source.grid, shapes, excluded)

    # Features and components

    def add_features(self, image_layer: Layers, settings: Features | Settings | str | None = None) -> ImageLayer:
        """A lazy layer of texture features, with a slider that names them."""
        view = self._view(image_layer)
        derived = Derived(*stack_settings(settings or self.study.settings, self.project.flow.images.seen(view.member)))
        return self._derived_layer(view, derived, "features")

    def add_components(
        self, layer: Layers, method: str = "mklt", labels_layer: Labels | None = None, **options: Any
    ) -> ImageLayer:
        """Reduce a feature layer, or any multichannel image. Takes the options of `reduce_features`."""
        view, derived = self.reduction(layer, method, labels_layer is not None, **options)
        if labels_layer is not None:
            self._attached([(layer, labels_layer)], None)
        return self._derived_layer(view, derived, "components")

    def reduction(self, layer: Layers, method: str, with_strokes: bool, **options: Any) -> tuple[ImageView, Derived]:
        """The recipe for reducing a layer."""
        view, features = self._view(layer), self._derived(layer)
        reduction = _changed(Reduction(method, with_strokes=with_strokes), options)
        if features and features.reduction:
            raise InputError("These are components already. Choose the layer that they come from.")
        if features:
            return view, Derived(
                features.features, features.downsample, features.volumetric, reduction, reduces=features.key
            )
        first, *others = view.source.layers
        is_unnamed = not any(str(label).isalpha() for label in first.axis_labels[:-2])
        if view.source.grid.axes == "ZYX" and is_unnamed and not (others or first.rgb):
            first.axis_labels = ("c", *first.axis_labels[1:])  # the bands of a multiband image
            self.project.take()
        return view, Derived(None, reduction=reduction)

    def add_false_colour(self, components_layer: ImageLayer) -> ImageLayer:
        """The first three components as red, green and blue."""
        derived = replace(self._components(components_layer), false_colour=True)
        return self._derived_layer(self._view(components_layer), derived, "false colour")

    def components(self, layer: ImageLayer) -> Components:
        """The reduction that a layer shows, with its eigenvalues."""
        return self._bands(self._view(layer), self._components(layer))

    def change(self, layer: ImageLayer, settings: Features | Settings | str | None = None, **options: Any) -> None:
        """Give a feature layer other settings, or a component layer another `method` or options. The rest follows."""
        derived = self._derived(layer)
        if derived and not derived.reduction:
            features, downsample, volumetric = stack_settings(
                settings or self.study.settings, self.project.flow.images.seen(self._view(layer).member)
            )
            changed = replace(derived, features=features, downsample=downsample, volumetric=volumetric)
        else:
            derived = self._components(layer)
            changed = replace(derived, reduction=_changed(derived.reduction or Reduction(), options))
        key = self._view(layer).key
        self.edit(lambda study: editing.with_derived(study, key, changed))

    def array(self, layer: Layer) -> "da.Array":
        """The true values of one of our layers, in its shape, as a dask array that `map_overlap` built."""
        result = self._final(self._result(layer))
        array = result.array()
        if result.node.kind == "false colour":
            array = array.transpose(*range(1, array.ndim), 0)
        shape = result.layer.data.shape if result.layer is not None else array.shape
        return array if array.ndim == len(shape) else array.reshape(shape)

    def outdated(self, layer: Layer) -> bool:
        """Whether one of our layers still shows what came before a change."""
        self.project.take()
        return self._result(layer).outdated

    # Models

    def add_strokes(self, image_layer: Layers) -> Labels:
        """The image's strokes, as a Labels layer to paint on. Over a huge image it follows the view."""
        take_brush(self.viewer, layer := self._view(image_layer).painting.strokes_layer())
        return layer

    def train(
        self,
        image_layer: Layers | Sequence[Layers],
        labels_layer: Labels | Sequence[Labels],
        settings: Settings | str | None = None,
        class_names: Mapping[int, str] | None = None,
    ) -> Model:
        """Train a model on painted layers. They become the images' strokes in the study too.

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
        is_single, flow = isinstance(labels_layer, Layer), self.project.flow
        pairs = [(image_layer, labels_layer)] if is_single else list(zip(image_layer, labels_layer, strict=True))
        source = self._derived(pairs[-1][0])
        self.edit(lambda study: editing.learning_from(study.with_settings(settings), source.key if source else None))
        members = [view.member for view in self._attached(pairs, class_names)]
        study = self.project.study
        lesson = Lesson(tuple(member for member in members if member.strokes), study.settings, study.lesson.source)
        if lesson.key == study.lesson.key:
            return study.legend_of_strokes.applied(flow.graph.evaluate(flow.final))
        return study.legend_of_strokes.applied(lesson.training(flow.images.seen).run())

    def cluster(self, layer: Layers, n_classes: int | None = None, settings: Settings | str | None = None) -> Model:
        """Make a model with no strokes; see `napari_texseg.cluster`."""
        view, derived = self._view(layer), self._derived(layer)
        source = self._bands(view, derived) if derived else self.project.flow.images.seen(view.member)
        self._clustered.append(clustering.cluster(source, n_classes, settings))
        return self._clustered[-1]

    def segment(self, image_layer: Layers, model: Model, kind: str = "labels") -> Layer:
        """Make a model the study's, and show its result. An earlier layer is updated in place, with its touch-ups.

        Parameters
        ----------
        image_layer : napari Image layer, or a list of its channels
        model : Model
        kind : {"labels", "probabilities", "uncertainty", "unfamiliarity"}

        Returns
        -------
        napari layer
        """
        check_choice("kind", kind, RESULTS)
        view, fixed = self._view(image_layer), self._as_fixed(model)
        model.job(self.project.flow.images.seen(view.member), [kind])  # an image that does not suit changes nothing
        if fixed is not self.project.study.fixed:
            self.project.history.amend(lambda study: study.with_fixed(fixed))
            self.project.draw()
        return self._shown(view, view.result(kind))

    def where_next(self) -> Visit:
        """Show the place in the study where paint will help most; see `napari_texseg.suggest`."""
        self.project.take()
        self.project.flow.final_model()
        return self.project.arrive(self.project.guide.request()())

    def confirm_view(self) -> None:
        """Say that the labels in view are right. They become strokes."""
        self.wait()
        self.project.do(self.project.guide.confirming())

    def touch_up(self, image_layer: Layers) -> Labels:
        """The layer on which to correct an image's segmentation by hand: itself or, if that is lazy, one above it."""
        view = self._view(image_layer)
        self._shown(view, view.result())
        return view.touch_up_layer()

    def edit_class(self, class_id: int, **changes: Any) -> None:
        """Change the `name` or `colour` of a class on screen, or whether it is `ignored` or `hidden`."""
        self.edit(lambda study: study.with_class(class_id, **changes))

    def merge_classes(self, absorbed: int, into: int) -> None:
        """Make one class of two, in the strokes or in a model that has none. Into 0, the class is deleted."""
        self.edit(lambda study: editing.with_classes_merged(study, absorbed, into))

    def clean(self, min_size: int = 0, max_hole: int = 0, classes: Sequence[int | str] = ()) -> None:
        """Remove small objects and holes from the segmentation on screen; see `Model.cleaned`."""
        self.edit(lambda study: study.with_cleanup(min_size, max_hole, classes))

    def refine(self, image_layer: Layers) -> Labels:
        """Turn the segmentation on screen, such as clusters, into strokes that the user can add to."""
        view = self._view(image_layer)
        job = self._final(view.result()).node.value.job
        seeds = Paint(seed_strokes(job), job.image.label_roles)
        self.edit(lambda study: editing.carried_on(study, view.key, seeds))
        return self.add_strokes(image_layer)

    # Numbers and files

    def measure(self, image_layer: Layers, model: Model | None = None, **options: Any) -> Measurement:
        """Count the classes on screen, or a model's, with the touch-ups. Takes the options of `measure`.

        `intensity=True` measures every channel of the image.
        """
        segmentation, labels = self._labels(image_layer, model)
        if options.get("intensity") is True:
            options["intensity"] = segmentation.image
        return segmentation.areas(labels, **self._with_regions(image_layer, options))

    def measure_objects(self, image_layer: Layers, model: Model | None = None, **options: Any) -> Objects:
        """Likewise for the connected objects. Takes the options of `measure_objects`."""
        segmentation, labels = self._labels(image_layer, model)
        return segmentation.objects(labels, **self._with_regions(image_layer, options))

    def audit(self, image_layer: Layers, n: int = 200, seed: int = 0) -> Audit:
        """Draw points at which to check the segmentation on screen; see `napari_texseg.audit`."""
        view, flow = self._view(image_layer), self.project.flow
        audit = auditing.drawn(self.project.study, flow.final_model(), [view.key], n, seed).audit
        roles, draw = flow.images.of(view.member).chosen.label_roles, audit.draw
        kept = np.array([place for place, axis in enumerate(roles) if axis in view.source.grid.label_axes])
        return replace(audit, draw=draw._replace(places=draw.places[:, [0, *kept + 1]], shapes=draw.shapes[:, kept]))

    def export(self, image_layer: Layers, model: Model | None, path: Location, **options: Any) -> None:
        """Write the labels on screen, or a model's, with the touch-ups. Takes the options of `segment`."""
        self._segmentation(self._view(image_layer), model).export(path, **options)

    def poll(self) -> None:
        self.project.tick()

    def wait(self) -> None:
        """Poll until the background work is done and all that is on screen is final."""
        self.project.wait()

    def close(self) -> None:
        """End all background work."""
        self.project.close()

    def _view(self, layers: Layers) -> ImageView:
        self.project.take()
        return self.project.views.of(layers)

    def _attached(self, pairs: Sequence[Pair], names: Mapping[int, str] | None) -> list[ImageView]:
        views, names = [self._view(image) for image, _ in pairs], checked_names(names)
        for view, (_, labels) in zip(views, pairs, strict=True):
            self.project.views.adopt(view, labels)
        self.edit(lambda study: study.with_legend_of_strokes(study.legend_of_strokes.named(names)))
        return views

    def _as_fixed(self, model: Model) -> FixedModel | None:
        """How the study would hold this model. With the Segment widget open, that of the strokes follows them."""
        if not isinstance(model, Model):
            raise InputError(f"Expected a model, not {type(model).__name__}.")
        study, trained = self.project.study, self.project.flow.trained
        if trained and study.legend_of_strokes.gives(model, trained):
            return None if self.project.is_attended else FixedModel.of("frozen", trained)
        if study.fixed and study.legend.gives(model, study.fixed.model):
            return study.fixed
        is_clustered = any(model.stages is clusters.stages for clusters in self._clustered)
        return FixedModel.of("clustered" if is_clustered else "loaded", model)

    def _segmentation(self, view: ImageView, model: Model | None) -> Segmentation:
        study, flow = self.project.study, self.project.flow
        if model is not None:
            study = study.with_fixed(self._as_fixed(model))
        return study.segmentation(view.key, model or flow.final_model(), flow.images.of(view.member).chosen)

    def _labels(self, image_layer: Layers, model: Model | None) -> tuple[Segmentation, Image]:
        view = self._view(image_layer)
        if model is None and (result := view.find()):
            return self._final(result).segmentation(), result.segmentation().labels(result.node.value.whole)
        segmentation = self._segmentation(view, model)
        return segmentation, segmentation.labels()

    def _with_regions(self, image_layer: Layers, options: dict[str, Any]) -> dict[str, Any]:
        is_drawn = isinstance(options.get("regions"), Shapes)
        return options | {"regions": self.regions(image_layer, options["regions"])} if is_drawn else options

    def _final(self, result: ResultLayer) -> ResultLayer:
        """Bring a result up to date at once."""
        self.project.take()
        self.project.flow.hurry()
        self.project.flow.graph.evaluate(result.node)
        result.update()
        return result

    def _shown(self, view: ImageView, result: ResultLayer) -> Any:
        try:
            return self._final(result).layer
        finally:
            if result.layer is None:
                view.close_result(result)

    def _derived_layer(self, view: ImageView, derived: Derived, kind: str) -> ImageLayer:
        self._bands(view, derived)  # settings that do not suit the image change nothing
        self.project.history.record(editing.with_derived(self.project.study, view.key, derived))
        self.project.draw()
        return self._shown(view, view.result(kind, derived))

    def _bands(self, view: ImageView, derived: Derived) -> Any:
        return self.project.flow.graph.evaluate(self.project.flow.bands(view.member, derived))

    def _result(self, layer: Layer) -> ResultLayer:
        if not (result := self.project.views.result_of(layer)):
            raise InputError(f'"{layer.name}" is not one of this plugin\'s results.')
        return result

    def _derived(self, layer: Layers) -> Derived | None:
        """The recipe of a feature or component layer."""
        result = self.project.views.result_of(layer if isinstance(layer, Layer) else layer[0])
        return result.node.bands.derived if result and result.node.bands else None

    def _components(self, layer: ImageLayer) -> Derived:
        if not ((derived := self._derived(layer)) and derived.reduction):
            raise InputError(f'"{layer.name}" holds no components. Reduce it first.')
        return derived


def _changed(reduction: Reduction, options: Mapping[str, Any]) -> Reduction:
    for name in options:
        check_choice("An option of a reduction", name, ("method", "n_components", "levels"))
    levels = options.get("levels", reduction.levels)
    return replace(reduction, **{**options, "levels": None if levels is None else tuple(levels)})
