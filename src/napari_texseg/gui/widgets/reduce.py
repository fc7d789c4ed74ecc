"""The widget that reduces features to components, and segments with no labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import napari
import numpy as np
from magicgui.widgets import CheckBox, ComboBox, FloatSlider, Label, SpinBox
from napari.layers import Layer

from ...classify.partition import threshold
from ...components import METHODS
from ...model import Model
from ...study import editing
from ...study.derived import Derived
from ...study.learning import FixedModel
from ...study.member import StudyImage
from ...training.clustering import cluster, threshold_model
from ..graph.flow import BandsNode
from ..graph.open_images import OpenImages
from ..layers.image_view import ImageView
from . import plots
from .controls import folded, form, set_quietly, show_if, show_picture, text_label
from .panel import Panel


class _Found(NamedTuple):
    """Classes that this widget found in a layer. They follow it until the user edits them."""

    fixed: FixedModel
    node: BandsNode
    version: int
    make: Callable[[Any], Model]


class ReduceWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.source = self.chooser("Layer", ["our features", "image"], "A feature layer, or any multichannel image.")
        self.method = ComboBox(
            label="Method",
            choices=list(zip(("MKLT", "KLT", "Fisher"), METHODS, strict=True)),
            tooltip="The MKLT finds what tells regions apart with no labels; Fisher's discriminants use the strokes.",
        )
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
        self._listed: Derived | None = None
        self._plotted: Any = None
        self._samples: np.ndarray = np.zeros((1, 1))
        self._found: _Found | None = None
        self._newest: Layer | None = None
        self.lay_out(
            form(self.source, self.method),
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
        for control in (self.method, self.kept):
            control.changed.connect(self.guarded(self._change))
        self.component.changed.connect(self._show_component)
        self.cut.changed.connect(self._on_cut)

    def refresh(self) -> None:
        """It shows the newest reduction, whoever made it. A new feature layer is what the user means to reduce."""
        features = [layer for layer in self.source.choices if layer and self.kind_of(layer) == "our features"]
        if features and features[-1] is not self._newest:
            self.source.value = self._newest = features[-1]
        node = self._node
        if node and node.derived != self._listed and (reduction := node.derived.reduction):
            self._listed = node.derived
            set_quietly(self.method, reduction.method)
            set_quietly(self.kept, reduction.n_components or self.kept.value)
        is_ready = bool(node and node.has_value and not node.error)
        for widget in (self.plot, self._histogram, self.to_labels):
            show_if(widget, is_ready)
        set_quietly(self._problem, str(node.error or "") if node else "")
        if node and is_ready and self._plotted != (node, node.version):
            self._plotted, components = (node, node.version), node.value
            self.quietly("Plotting", components.samples, self._take_samples)
        if found := self._following:
            self.project.flow.graph.pull(found.node)  # its layer may be hidden
        if found and found.version != found.node.version and not found.node.error:
            self._found = found._replace(version=found.node.version)
            self._find_again(found.make)

    @property
    def _node(self) -> BandsNode | None:
        nodes = [result.node.bands for result in self.project.views.results if result.node.kind == "components"]
        return nodes[-1] if nodes else None

    @property
    def _following(self) -> _Found | None:
        return self._found if self._found and self._found.fixed is self.study.fixed else None

    def _reduction(self) -> tuple[ImageView, Derived]:
        method = self.method.value
        layers = self.image_from(self.source)
        view, derived = self.workbench.reduction(layers, method, method == "fisher", n_components=self.kept.value)
        return view, replace(derived, false_colour=self.false_colour.value)

    def _reduce(self) -> None:
        view, derived = self._reduction()
        self.say("")
        self.do(lambda study: editing.with_derived(study, view.key, derived))

    def _change(self) -> None:
        if not (node := self._node) or self.source.value is None:
            return
        view, wanted = self._reduction()
        if (view.key, wanted.reduces) == (node.member.key, node.derived.reduces):
            changed = replace(node.derived, reduction=wanted.reduction)
            self.do(lambda study: editing.with_derived(study, view.key, changed), self)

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
        index, node, found = self.component.value - 1, self._node, self._following
        if found and found.node is node and getattr(found.make, "func", None) is threshold_model:
            self._find_again(self._thresholding())
        if node and node.has_value:
            draw = partial(plots.draw, node.value, index, self._samples[:, index], self.cut.value)
            self.quietly("Drawing", draw, partial(show_picture, self.plot))

    def _thresholding(self) -> Callable[[Any], Model]:
        return partial(threshold_model, index=self.component.value - 1, threshold=self.cut.value)

    def _threshold(self) -> None:
        assert self._node
        self._find(self.project.views.open[self._node.member.key], self._node, self._thresholding())

    def _cluster(self) -> None:
        layers = self.image_from(self.source)
        result = self.project.views.result_of(layers[0])
        make = partial(cluster, n_classes=self.n_classes.value or None)
        self._find(self.project.views.of(layers), result.node.bands if result else None, make)

    def _find(self, view: ImageView, node: BandsNode | None, make: Callable[[Any], Model]) -> None:
        """Classes with no strokes, from a node's bands or else from the image."""
        member, images = view.member, self.project.flow.images

        def show(model: Model) -> None:
            fixed = FixedModel.of("clustered", model)
            self.project.do(lambda study: study.with_fixed(fixed))
            self._found = _Found(fixed, node, node.version, make) if node else None
            for result in view.results.values():
                if result.node.bands and result.layer is not None:
                    result.layer.visible = False  # the classes' colours could not be told from the false ones
            if view.key in self.project.views.open:
                view.result()
            self.say(f"{len(model.classes)} classes. Name, merge, measure or save them in Segment.")

        if node:
            self.in_background("Segmenting", lambda: partial(make, node.value), show, lambda: [node])
        else:
            self.in_background("Segmenting", lambda: partial(_of_image, make, images, member), show)

    def _find_again(self, make: Callable[[Any], Model]) -> None:
        assert self._found
        node = self._found.node

        def show(model: Model) -> None:
            if self._following:
                fixed = FixedModel.of("clustered", model)
                self.project.do(lambda study: replace(study, fixed=fixed), self)
                self._found = _Found(fixed, node, node.version, make)

        self.in_background("Segmenting", lambda: partial(make, node.value), show, lambda: [node])


def _of_image(make: Callable[[Any], Model], images: OpenImages, member: StudyImage) -> Model:
    return make(images.seen(member))
