"""The widget that trains on strokes and shows the result while the user paints."""

from functools import partial
from typing import Any

import napari
from magicgui.widgets import CheckBox

from ...data.classes import TextureClass, named_classes
from ...kernels.compiler import waiting_reason
from ...training.seeds import seed_strokes
from .. import editing
from ..graph.models import FixedModel, ModelNode
from ..layers import colours
from ..layers.editing import take_brush
from ..layers.result_layer import ResultLayer
from .classes import ClassList
from .files import Files
from .images import ImageList, ImageSettings
from .outputs import Outputs
from .panel import Panel, folded, form, row, set_quietly, show_if, text_label
from .settings import SettingsForm


class SegmentWidget(Panel):
    """It keeps nothing of its own: each poll shows what the project holds."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.images = ImageList(self)
        self.strokes = self.chooser("Strokes", ["strokes"], "The Labels layer with this image's strokes.", "none")
        self.source = self.chooser(
            "Learn from",
            ["features", "components"],
            "A feature or component layer trains on what it shows.",
            "the image",
        )
        self.new_strokes = self.button(
            "New strokes layer", self._new_strokes, "A layer to paint on, for an image of any size."
        )
        self.add_class = self.button("Add class", self._add_class, "Paint with the next free label.")
        self.classes = ClassList(self, lambda: self.head, self._pick)
        self.live = CheckBox(text="Live", tooltip="Retrain after every stroke.")
        self.train = self.button("Train", self._train, "Make the final model now.")
        self.touch_up = self.button(
            "Touch up",
            self._touch_up,
            "Correct the result by hand. It counts in tables and files, and outlasts training.",
        )
        self.refine = self.button(
            "Refine with strokes", self._refine, "Turn this result into strokes, and paint on from there."
        )
        self.extras = {
            "probabilities": CheckBox(text="Probabilities", tooltip="A layer with a slider over the classes."),
            "uncertainty": CheckBox(text="Uncertainty", tooltip="Bright where another stroke would help most."),
        }
        self.state, self.report, self.settings = text_label(), text_label(), SettingsForm()
        self.image_settings, self.files = ImageSettings(self, self.images), Files(self, lambda: self.head)
        self.outputs = Outputs(self, self.result)
        self._offered: Any = None
        self._described: Any = None
        self.lay_out(
            self.files.banner,
            self.images,
            form(self.strokes, self.source),
            row(self.new_strokes, self.add_class),
            self.classes,
            row(self.live, self.train, self.touch_up),
            row(*self.extras.values()),
            self.state,
            self.refine,
            *self.outputs.widgets,
            self.status,
            folded("This image", *self.image_settings.widgets),
            folded("Save and load", *self.files.widgets),
            folded("What the model knows", self.report),
            folded("Advanced", self.settings),
        )
        self.strokes.native.activated.connect(lambda _: self.guarded(self._on_strokes)())
        self.source.native.activated.connect(lambda _: self._on_source())
        self.live.changed.connect(self._on_live)
        self.settings.changed.connect(
            self.guarded(lambda: setattr(self.project.trained, "settings", self.settings.settings()))
        )
        for kind, box in self.extras.items():
            box.changed.connect(self.guarded(partial(self._on_extra, kind)))
        self.files.offer_next()
        self.poll()

    def attach(self) -> None:
        """It carries on from what a script trained."""
        super().attach()
        if self.project.active.classes is self.project.trained.classes:
            self.project.use(self.project.trained)

    def detach(self) -> None:
        if self._attached:
            self.files.close()
            self._on_live(False)
        super().detach()

    @property
    def on_screen(self) -> ResultLayer | None:
        return self.project.find(self.project.current, "labels") if self.project.current else None

    @property
    def head(self) -> ModelNode:
        """The model of the result on screen."""
        head = self.on_screen.node.head if self.on_screen else self.project.active
        assert isinstance(head, ModelNode)
        return head

    def result(self) -> ResultLayer:
        return self.on_screen or self.project.show(self.images.chosen(), self.project.active, "labels")

    def poll(self) -> None:
        self.images.poll()
        project, image, trained = self.project, self.project.current, self.project.trained
        # A result that the user removed comes back with the next model.
        offer = image, project.active, project.active.version
        if image and offer != self._offered and (project.active is not trained or trained.strokes):
            self._offered = offer
            self.result()
        head, shown = self.head, self.on_screen
        self._show_choices()
        self.classes.display(self._classes(head), image.strokes.layer.selected_label if image and image.strokes else 0)
        set_quietly(self.live, head is trained)
        set_quietly(self.state, self._state(head, shown))
        show_if(self.refine, head.classes is not trained.classes and head.has_value)
        for kind, box in self.extras.items():
            extra = image and project.find(image, kind)
            set_quietly(box, bool(extra and extra.wanted))
        if (described := (head, head.version, head.classes.version)) != self._described:
            if (
                self._described
                and self._described[:2] != described[:2]
                and not head.error
                and self.status.value.startswith("⚠")
            ):
                self.say("")
            self._described = described
            self.report.value = head.model.describe() if head.has_value and not head.error else ""
        self.image_settings.poll()
        self.outputs.poll(shown)
        self.files.poll()

    def _show_choices(self) -> None:
        image, project = self.project.current, self.project
        sources = [
            r.layer for r in project.results if r.node.head is project.trained.source and r.layer in self.source.choices
        ]
        strokes = image.strokes.layer if image and image.strokes else ""
        set_quietly(self.strokes, strokes if strokes in self.strokes.choices else "")
        set_quietly(self.source, next(iter(sources), ""))
        show_if(self.source, len(self.source.choices) > 1)
        if self.settings.settings() != project.trained.settings:
            self.settings.load(project.trained.settings)

    def _state(self, head: ModelNode, shown: ResultLayer | None) -> str:
        trained = self.project.trained
        if shown is None or (head is trained and not trained.strokes):
            return "Click a class, and paint a few strokes on it." if self.project.current else ""
        if shown.problem:
            return str(shown.problem)
        if shown.layer is None:
            return f"Working… {waiting_reason()}"
        if not shown.wanted:
            return "The segmentation is hidden, and waits until it is shown."
        if shown.node.outdated or (head is trained and not head.final):
            return "Updating…" if shown.node.outdated else "Draft; the final model follows when you pause."
        filling = " Filling in the view…" * shown.busy
        if head.classes is not trained.classes:
            return f"This model is not from the strokes; Live goes back to those.{filling}"
        return f"Final model.{filling}" if head is trained else f"Live is off; Train takes in new strokes.{filling}"

    def _classes(self, head: ModelNode) -> tuple[TextureClass, ...]:
        """With two to start from, and the label that the brush has, in the colours that the layer paints them."""
        image, classes = self.project.current, head.classes
        if classes is not self.project.trained.classes or not image:
            return classes.all
        layer = image.strokes.layer if image.strokes else None
        ids = {*classes.known, *([1, 2] if len(classes.known) < 2 else []), layer.selected_label if layer else 0} - {0}
        new = sorted(ids - classes.known.keys())
        unmet = named_classes(new, None, colours.of_layer(layer, new) if layer else None)
        return tuple(sorted((*classes.all, *unmet), key=lambda c: c.id))

    def _on_strokes(self) -> None:
        image = self.images.chosen()
        if self.strokes.value == "":
            image.strokes = None
        else:
            self.project.attach(image, self.strokes.value)

    def _on_source(self) -> None:
        result: Any = self.project.result_of(self.source.value)
        self.project.trained.source = result and result.node.head

    def _on_live(self, live: bool) -> None:
        project, trained = self.project, self.project.trained
        if live:
            project.use(trained)
        elif project.active is trained and trained.has_value and not trained.error:
            project.use(FixedModel.of(trained.value, trained.classes))
            if not trained.final and self._attached:
                self._train()

    def _train(self) -> None:
        project, trained = self.project, self.project.trained

        def keep(_: Any) -> None:
            if project.active is not trained:
                project.use(FixedModel.of(trained.value, trained.classes))

        trained.hurry()
        self.in_background("Training", lambda: lambda: None, keep, [trained])

    def _on_extra(self, kind: str) -> None:
        extra = self.project.show(self.images.chosen(), self.head, kind)
        if extra.layer is not None:
            extra.layer.visible = self.extras[kind].value
        elif not self.extras[kind].value:
            self.project.results.remove(extra)

    def _touch_up(self) -> None:
        result = self.result()
        self.in_background("Segmenting", lambda: lambda: None, lambda _: self.project.touch_up(result), [result.node])

    def _refine(self) -> None:
        result, head = self.result(), self.head
        if self.files.recovery.unsaved and not self.confirm("The earlier strokes will leave the model. Go on?"):
            return
        carry_on = partial(editing.carry_on_from, self.project, result.node.image, head)
        self.in_background(
            "Making strokes", lambda: partial(seed_strokes, result.node.value.job), carry_on, [result.node]
        )

    def _new_strokes(self) -> None:
        self.project.add_strokes(self.images.chosen())

    def _pick(self, class_id: int) -> None:
        """On a result that is being touched up, that layer keeps the brush."""
        image, active = self.images.chosen(), self.viewer.layers.selection.active
        touching = (
            active is not None and self.kind_of(active) in ("labels", "") and getattr(active, "mode", "") == "paint"
        )
        if not touching and self.head.classes is not self.project.trained.classes:
            active = self.project.touch_up(self.result())
        elif not touching:
            active = image.strokes.layer if image.strokes else self.project.add_strokes(image)
        take_brush(self.viewer, active)
        active.selected_label = class_id

    def _add_class(self) -> None:
        shown = self._classes(self.head)
        class_id = max((c.id for c in shown), default=0) + 1
        for texture in shown:
            self.head.classes.edit(texture.id, colour=texture.colour)
        self.head.classes.edit(class_id)
        self._pick(class_id)
