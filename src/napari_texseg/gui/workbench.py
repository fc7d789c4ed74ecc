"""All that the widgets do, for scripts too. It works on a ViewerModel, with no Qt."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from napari.utils.notifications import show_error

from ..analysis.areas import Measurement, measure
from ..components import Components
from ..data.classes import TextureClass, named_classes
from ..data.image import Image
from ..data.sparse_labels import SparseLabels
from ..errors import InputError
from ..features import Features
from ..io.writers import exporting
from ..io.writers.targets import check_targets
from ..model import Model
from ..settings import Settings, as_settings
from ..stack import compute_features
from ..training import clustering
from ..training.cache import FeatureCache
from ..training.strokes import ImageStrokes, Strokes
from . import colours, reader
from .layers import KEY, PATH, Layers, channels_of, path_of
from .results import Result, Results, model_data
from .sources import Pair, Sources
from .tasks import Tasks
from .tile_cache import TileCache, as_arrays

_POLL_MILLISECONDS = 10


class Workbench:
    """All that the widgets do, for scripts.

    Wherever an image layer is asked for, a list of layers stands for the channels of one image. Lazy layers fill in
    as `poll` is called. In a real viewer a timer does that; without one, call `wait`.

    Parameters
    ----------
    viewer : napari.Viewer or napari.components.ViewerModel
        The latter needs no Qt.
    """

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands plugins a proxy
        self.on_error: Callable[[Exception], None] = lambda error: show_error(str(error))
        self.tasks = Tasks(lambda error: self.on_error(error))
        self.sources, self.results = Sources(viewer, self.tasks.on_error), Results(viewer, self.tasks.on_error)
        self.watchers: list[Callable[[], None]] = []  # called at each poll
        viewer.layers.events.removed.connect(self._forget)
        if hasattr(viewer, "window"):
            from .timer import keep_polling

            keep_polling(self, _POLL_MILLISECONDS)

    def channels(self, layer: ImageLayer) -> list[ImageLayer]:
        """The layer, with its fellow channels if napari split one image into several."""
        return channels_of(self.viewer.layers, layer)

    def add_features(self, image_layer: Layers, settings: Features | Settings | str | None = None) -> ImageLayer:
        """A lazy layer of texture features, with a slider that names them."""
        stack = compute_features(self.sources.image(image_layer), settings)
        return self.results.show_bands(stack, self.sources.originals(image_layer))

    def add_components(
        self, layer: Layers, method: str = "mklt", labels_layer: Labels | None = None, **options: Any
    ) -> ImageLayer:
        """Reduce a feature layer, or any multichannel image. Takes the options of `reduce_features`."""
        components = self.sources.reduction(layer, method, labels_layer, **options)()
        return self.results.show_bands(components, self.sources.originals(layer))

    def add_false_colour(self, components_layer: ImageLayer) -> ImageLayer:
        """The first three components as red, green and blue."""
        return self.results.show_false_colour(
            self.components(components_layer), self.sources.originals(components_layer)
        )

    def components(self, layer: ImageLayer) -> Components:
        """The reduction that a layer shows, with its eigenvalues."""
        if not isinstance(components := self.sources.bands(layer), Components):
            raise InputError(f'"{layer.name}" holds no components. Reduce it first.')
        return components

    def add_strokes(self, image_layer: Layers, strokes: SparseLabels | None = None) -> Labels:
        """A Labels layer to paint on. Over a huge image it is a window that follows the view."""
        layer = self.viewer.add_layer(self.sources.strokes_layer(image_layer, strokes))
        layer.mode = "paint"
        return layer

    def train(
        self,
        image_layer: Layers | Sequence[Layers],
        labels_layer: Labels | Sequence[Labels],
        settings: Settings | str | None = None,
        class_names: Mapping[int, str] | None = None,
    ) -> Model:
        """Train a model on painted layers.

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
        single = isinstance(labels_layer, Layer)
        pairs = [(image_layer, labels_layer)] if single else list(zip(image_layer, labels_layer, strict=True))
        model = self.sources.training(pairs, as_settings(settings), FeatureCache())().run()
        return replace(model, classes=self.classes(pairs[-1][1], model.class_ids, class_names or {}))

    def classes(self, labels_layer: Labels, ids: Sequence[int], names: Mapping[int, str]) -> tuple[TextureClass, ...]:
        """Classes in the colours that the layer paints them."""
        return named_classes(ids, names, colours.of_layer(labels_layer, ids))

    def cluster(self, layer: Layers, n_classes: int | None = None, settings: Settings | str | None = None) -> Model:
        """Make a model with no strokes; see `napari_texseg.cluster`."""
        return self.clustering(layer, n_classes, settings)()

    def clustering(
        self, layer: Layers, n_classes: int | None, settings: Settings | str | None = None
    ) -> Callable[[], Model]:
        bands = self.sources.bands(layer)
        return partial(clustering.cluster, self.sources.image(layer) if bands is None else bands, n_classes, settings)

    def segment(self, image_layer: Layers, model: Model, kind: str = "labels") -> Layer:
        """Show a model's result. An image's earlier layer is updated in place.

        Parameters
        ----------
        image_layer : napari Image layer, or a list of its channels
        model : Model
        kind : {"labels", "probabilities", "uncertainty"}

        Returns
        -------
        napari layer
        """
        return self.segmentation(image_layer, kind)(model)()

    def segmentation(self, image_layer: Layers, kind: str) -> Callable[[Model], Callable[[], Layer]]:
        """`segment` in three calls: on the viewer's thread, on any thread, and on the viewer's again."""
        layers, image = self.sources.originals(image_layer), self.sources.image(image_layer)
        return lambda model: partial(
            self.results.show, Result(model, layers, kind), model_data(model, image, layers, kind)
        )

    def measure(self, image_layer: Layers, model: Model) -> Measurement:
        """Count the model's classes in the whole image; see `napari_texseg.measure`."""
        image = self.sources.image(image_layer)
        pages = TileCache(model.job(image, ["labels"], gain=self.sources.gain(image_layer)))
        labels = as_arrays(lambda: pages)[0]
        return measure(Image((labels,), image.label_axes, image.pixel_size, classes=model.classes))

    def export(self, image_layer: Layers, model: Model, path: str | PathLike[str], **options: Any) -> None:
        """Write the whole image's true labels. Takes the options of `napari_texseg.segment`."""
        files = [Path(file) for layer in self.sources.originals(image_layer) if (file := path_of(layer))]
        check_targets([Path(path)], files, options.get("overwrite", False))
        options.setdefault("gain", self.sources.gain(image_layer))
        exporting.segment(model, self.sources.image(image_layer), path, **options)

    def save_strokes(
        self,
        path: str | PathLike[str],
        pairs: Sequence[Pair],
        class_names: Mapping[int, str] | None = None,
        settings: Settings | str | None = None,
    ) -> None:
        """Write strokes, with their classes and settings, to a .strokes file.

        Parameters
        ----------
        path : str or path
        pairs : list of (image layer, labels layer)
        class_names : mapping of int to str, optional
        settings : Settings or str, optional
            Settings, or the name of a preset ("xiao", "unser").
        """
        firsts = [self.sources.originals(image)[0] for image, _ in pairs]
        sheets = tuple(
            ImageStrokes.of(self.sources.strokes(*pair)(), first.name, path_of(first))
            for pair, first in zip(pairs, firsts, strict=True)
        )
        ids = sorted({i for sheet in sheets for i in sheet.labels.ids} | set(class_names or ()))
        Strokes(sheets, self.classes(pairs[-1][1], ids, class_names or {}), as_settings(settings)).save(path)

    def load_strokes(self, path: str | PathLike[str]) -> tuple[list[Pair], Strokes]:
        """Add a strokes layer for each image, which is taken from the viewer or else opened."""
        strokes, images = Strokes.load(path), []
        for sheet in strokes.sheets:
            images.append(self._image_for(sheet, Path(path), len(strokes.sheets) == 1))
        pairs = [
            (image, self.add_strokes(image, sheet.labels)) for image, sheet in zip(images, strokes.sheets, strict=True)
        ]
        for _, labels in pairs:
            colours.apply(labels, strokes.classes)
        return list(pairs), strokes

    def poll(self) -> None:
        self.tasks.poll()
        for stroke_window in list(self.sources.stroke_windows.values()):
            stroke_window.follow()
        for watcher in list(self.watchers):
            watcher()
        for display in list(self.results.displays.values()):
            display.poll()

    @property
    def filling(self) -> bool:
        """Whether some of what is on screen is still missing, or from an older model."""
        return any(display.busy for display in self.results.displays.values())

    def wait(self) -> None:
        """Poll until the background work is done and all that is on screen is filled in."""
        self.poll()
        while self.tasks.busy or self.filling:
            time.sleep(0.002)
            self.poll()

    def close(self) -> None:
        """End all background work."""
        self.watchers.clear()
        for layer in list(self.results.displays):
            self.tasks.adopt(self.results.forget(layer))
        self.tasks.close()

    def _forget(self, event: Any) -> None:
        self.sources.forget(event.value)
        self.tasks.adopt(self.results.forget(event.value))

    def _image_for(self, sheet: ImageStrokes, strokes: Path, alone: bool) -> list[ImageLayer]:
        """An open image of that size with the same file or name; else the file, or the only one of that size."""
        plain = [layer for layer in self.viewer.layers if isinstance(layer, ImageLayer) and KEY not in layer.metadata]
        fitting = [
            layer
            for layer in plain
            if self.channels(layer)[0] is layer and sheet.fits(self.sources.image(layer).label_shape)
        ]
        for same in (lambda one: sheet.path and path_of(one) == sheet.path, lambda one: one.name == sheet.name):
            if found := next(filter(same, fitting), None):
                return self.channels(found)
        try:
            file = sheet.find_image(strokes)
        except InputError:
            if alone and len(fitting) == 1:
                return self.channels(fitting[0])
            raise
        opened = [
            Layer.create(data, looks | {"metadata": {PATH: str(file)}}, kind)
            for data, looks, kind in reader.read(str(file))
        ]
        if not sheet.fits(self.sources.image(opened).label_shape):
            raise InputError(f"The strokes were painted on an image of shape {sheet.shape}, which {file} is not.")
        self.viewer.layers.extend(opened)
        return opened
