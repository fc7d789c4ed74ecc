"""The widget that reduces features to components, and segments with no labels."""

from functools import partial
from typing import Any

import napari
import numpy as np
from magicgui.widgets import CheckBox, ComboBox, FloatSlider, Label, SpinBox
from napari.layers import Layer

from ...classify.partition import threshold
from ...components import METHODS
from ...training.clustering import cluster, threshold_model
from ..graph.bands import ComponentsNode
from ..graph.images import ImageNode
from ..graph.models import FixedModel
from . import plots
from .panel import Panel, folded, form, set_quietly, show_if, show_picture, text_label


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
        self._histogram, self._problem = form(self.component, self.cut), text_label()
        self._node: ComponentsNode | None = None
        self._plotted: Any = None
        self._samples: np.ndarray = np.zeros((1, 1))
        self._threshold_model: FixedModel | None = None
        self._newest: Layer | None = None
        self.lay_out(
            form(self.source, self.method, self.strokes),
            folded("Advanced", form(self.kept, self.false_colour)),
            self.reduce,
            self._problem,
            self.plot,
            self._histogram,
            self.to_labels,
            form(self.n_classes),
            self.cluster,
            self.status,
        )
        self.strokes.visible = self._histogram.visible = self.to_labels.visible = False
        for control in (self.method, self.kept):
            control.changed.connect(self.guarded(self._change))
        self.component.changed.connect(self._show_component)
        self.cut.changed.connect(self._on_cut)
        self.poll()

    def poll(self) -> None:
        """It shows the newest reduction, whoever made it. A new feature layer is what the user means to reduce."""
        newest = next((layer for layer in reversed(self.source.choices) if self.kind_of(layer) == "features"), None)
        if newest is not self._newest and newest is not None:
            self.source.value = newest
        self._newest = newest
        heads = [r.node.head for r in self.project.results if isinstance(r.node.head, ComponentsNode)]
        if (node := heads[-1] if heads else None) is not self._node:
            self._node, self._threshold_model = node, None
            if node:
                set_quietly(self.method, node.reduction.method)
                set_quietly(self.kept, node.reduction.n_components or self.kept.value)
        ready = bool(node and node.has_value and not node.error)
        for widget in (self.plot, self._histogram, self.to_labels):
            show_if(widget, ready)
        show_if(self.strokes, self.method.value == "fisher")
        set_quietly(self._problem, str(node.error or "") if node else "")
        if node and ready and self._plotted != (node, node.version):
            self._plotted, components = (node, node.version), self._components
            self.in_background("Plotting", lambda: components.samples, self._take_samples)

    @property
    def _components(self) -> Any:
        assert self._node
        return self._node.value

    def _reduction(self) -> ComponentsNode:
        labels = self.strokes.value if self.method.value == "fisher" else None
        return self.workbench.reduction(
            self.image_from(self.source), self.method.value, labels, n_components=self.kept.value
        )

    def _reduce(self) -> None:
        node = self._reduction()
        self.project.show(node.image, node, "components")
        if self.false_colour.value:
            self.project.show(node.image, node, "false colour")
        self.say("")

    def _change(self) -> None:
        if (
            (node := self._node)
            and self.source.value is not None
            and (wanted := self._reduction()).source is node.source
        ):
            node.reduction, node.strokes = wanted.reduction, wanted.strokes

    def _take_samples(self, samples: np.ndarray) -> None:
        self._samples = samples
        with self.component.changed.blocked():
            self.component.max = samples.shape[1]
        self._show_component()

    def _show_component(self) -> None:
        values = self._samples[:, self.component.value - 1]
        with self.cut.changed.blocked():
            self.cut.range = float(values.min()), float(values.max()) + 1e-6
            self.cut.value = threshold(values)
        self._on_cut()

    def _on_cut(self) -> None:
        index = self.component.value - 1
        if self._threshold_model:
            self._threshold_model.make = partial(threshold_model, index=index, threshold=self.cut.value)
        if self._node and self._node.has_value:
            draw = partial(plots.draw, self._components, index, self._samples[:, index], self.cut.value)
            self.in_background("Drawing", lambda: draw, partial(show_picture, self.plot))

    def _threshold(self) -> None:
        assert self._node
        make = partial(threshold_model, index=self.component.value - 1, threshold=self.cut.value)
        self._threshold_model = FixedModel(make, self._node)
        self._segment(self._node.image, self._threshold_model)

    def _cluster(self) -> None:
        layers = self.image_from(self.source)
        image, result = self.project.image(layers), self.project.result_of(layers[0])
        make = partial(cluster, n_classes=self.n_classes.value or None)
        self._segment(image, FixedModel(make, result.node.head if result else image))

    def _segment(self, image: ImageNode, model: FixedModel) -> None:
        def show(_: Any) -> None:
            self.project.clustered = model
            self.project.use(model)
            self.project.show(image, model, "labels")
            self.say(f"{len(model.value.classes)} classes. Name, merge, measure or save them in Segment.")

        self.in_background("Segmenting", lambda: lambda: None, show, [model])
