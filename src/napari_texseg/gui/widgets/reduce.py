"""The widget that reduces features to components, and segments with no labels."""

from collections.abc import Callable
from functools import partial

import napari
import numpy as np
from magicgui.widgets import CheckBox, ComboBox, FloatSlider, Label, SpinBox
from napari.layers import Layer
from qtpy.QtGui import QImage, QPixmap

from ...classify.partition import threshold
from ...components import METHODS, Components
from ...errors import InputError
from ...model import Model
from ...training.clustering import threshold_model
from . import plots
from .panel import Panel, folded, form, kind_of, row


class ReduceWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.source = self.chooser("Layer", ["features", "image"], "A feature layer, or any multichannel image.")
        self.method = ComboBox(
            label="Method",
            choices=list(zip(("MKLT", "KLT", "Fisher"), METHODS, strict=True)),
            tooltip="The MKLT finds what tells regions apart with no labels; Fisher's discriminants use strokes.",
        )
        self.strokes = self.chooser("Strokes", ["strokes"], "The classes for Fisher's discriminants.")
        self.kept = SpinBox(label="Components", value=12, min=1, max=256, tooltip="How many to keep.")
        self.false_colour = CheckBox(label="Add a false-colour view", value=True, tooltip="The first three as RGB.")
        self.plot = Label()
        self.component = SpinBox(label="Component", min=1, max=1, tooltip="Whose histogram is shown.")
        self.cut = FloatSlider(label="Threshold", tooltip="Starts at the best cut through the histogram.")
        counts = [("automatic", 0), *((str(count), count) for count in range(2, 33))]
        self.n_classes = ComboBox(label="Classes", choices=counts, tooltip="How many textures there are.")
        self.reduce = self.button("Reduce", self._reduce, "Fit the reduction, and add its components as a layer.")
        self.to_labels = self.button(
            "Threshold to labels", self._threshold, "Two classes, either side of the threshold."
        )
        self.cluster = self.button("Cluster", self._cluster, "Segment the chosen layer with no strokes.")
        self._save = self.button("Save model…", self._save_model, "The last threshold or clustering, for other images.")
        self._histogram = form(self.component, self.cut)
        self.lay_out(
            form(self.source, self.method, self.strokes),
            folded("Advanced", form(self.kept, self.false_colour)),
            self.reduce,
            self.plot,
            self._histogram,
            self.to_labels,
            form(self.n_classes),
            row(self.cluster, self._save),
            self.status,
        )
        self.model: Model | None = None
        self._layer: Layer | None = None
        self._samples: np.ndarray = np.zeros((1, 1))
        self.strokes.visible = self._histogram.visible = self.to_labels.visible = self._save.enabled = False
        self.method.changed.connect(lambda method: setattr(self.strokes, "visible", method == "fisher"))
        self.component.changed.connect(self._show_component)
        self.cut.changed.connect(self._redraw)
        self._newest: Layer | None = None

    def poll(self) -> None:
        """A new feature layer is what the user means to reduce."""
        newest = next((layer for layer in reversed(self.source.choices) if kind_of(layer) == "features"), None)
        if newest is not self._newest and newest is not None:
            self.source.value = newest
        self._newest = newest

    def _reduce(self) -> None:
        layers, method = self.image_from(self.source), self.method.value
        labels = self.strokes.value if method == "fisher" else None
        fit = self.workbench.sources.reduction(layers, method, labels, n_components=self.kept.value)

        def show(found: tuple[Components, np.ndarray]) -> None:
            components, self._samples = found
            self._layer = self.workbench.results.show_bands(components, self.workbench.sources.originals(layers))
            if self.false_colour.value:
                self.workbench.add_false_colour(self._layer)
            self.component.max, self._histogram.visible, self.to_labels.visible = len(components), True, True
            self._show_component()

        self.in_background("Reducing", lambda: (components := fit(), components.samples()), show)

    def _show_component(self) -> None:
        values = self._samples[:, self.component.value - 1]
        with self.cut.changed.blocked():
            self.cut.range = float(values.min()), float(values.max()) + 1e-6
            self.cut.value = threshold(values)
        self._redraw()

    def _redraw(self) -> None:
        def show(rgba: np.ndarray) -> None:
            picture = QImage(rgba.tobytes(), rgba.shape[1], rgba.shape[0], QImage.Format.Format_RGBA8888)
            self.plot.native.setPixmap(QPixmap.fromImage(picture.copy()))

        if self._layer is not None:
            index, components = self.component.value - 1, self.workbench.components(self._layer)
            self.in_background(
                "Plotting", partial(plots.draw, components, index, self._samples[:, index], self.cut.value), show
            )

    def _threshold(self) -> None:
        if self._layer is None:
            raise InputError("Reduce a layer first.")
        components = self.workbench.components(self._layer)
        self._segment([self._layer], partial(threshold_model, components, self.component.value - 1, self.cut.value))

    def _cluster(self) -> None:
        layers = self.image_from(self.source)
        self._segment(layers, self.workbench.clustering(layers, self.n_classes.value or None))

    def _segment(self, layers: list[Layer], learn: Callable[[], Model]) -> None:
        prepare = self.workbench.segmentation(layers, "labels")

        def show(found: tuple[Model, Callable[[], Layer]]) -> None:
            self.model, self._save.enabled = found[0], True
            found[1]()
            self.say(f"{len(self.model.classes)} classes.")

        self.in_background("Segmenting", lambda: (model := learn(), prepare(model)), show)

    def _save_model(self) -> None:
        if self.model and (path := self.ask_path("Save model", "Model (*.texseg)", "model.texseg")):
            self.model.save(path)
            self.say(f"Saved {path.name}.")
