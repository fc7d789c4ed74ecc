"""The widget that holds the study's images, trains on their strokes, and shows the result while the user paints."""

from functools import partial
from typing import Any

import napari
from magicgui.widgets import CheckBox, ComboBox
from napari.layers import Labels

from ...data.classes import TextureClass, named_classes
from ...features.exposure import in_words
from ...kernels.compiler import waiting_reason
from ...study import editing
from ...study.learning import FixedModel
from ...study.paint import Paint
from ...training.seeds import seed_strokes
from ..layers import colours
from ..layers.editing import take_brush
from .classes import ClassList
from .controls import compact, folded, form, row, set_quietly, show_if, text_label
from .files import Files
from .image_list import ImageList
from .image_settings import ImageSettings
from .outputs import Outputs
from .panel import Panel
from .settings import SettingsForm
from .where_next import WhereNext


class SegmentWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.images, self.image_settings = ImageList(self), ImageSettings(self)
        self.files, self.outputs, self.where_next = Files(self), Outputs(self), WhereNext(self)
        self.strokes = self.chooser("Add strokes from", ["labels"], "Its paint joins this image's strokes.", "a layer…")
        self.source = compact(
            ComboBox(label="Learn from", choices=self._sources, tooltip="Features or components teach what they show.")
        )
        self.classes = ClassList(self, self._pick)
        self.add_class = self.button("Add class", self._add_class, "Paint with the next free label.")
        self.undo = self.button("Undo", self.project.undo, "Take back the last change to the study (Ctrl+Z).")
        self.redo = self.button("Redo", self.project.redo, "Make it again (Ctrl+Shift+Z).")
        self.live = CheckBox(text="Live", tooltip="Retrain after every stroke.")
        self.train = self.button("Train", self._train, "Make the final model now.")
        self.touch_up = self.button("Touch up", self._touch_up, "Correct the result by hand. It outlasts training.")
        self.refine = self.button("Refine with strokes", self._refine, "Turn this result into strokes, and paint on.")
        self.extras = {
            "probabilities": CheckBox(text="Probabilities", tooltip="A layer with a slider over the classes."),
            "uncertainty": CheckBox(text="Uncertainty", tooltip="Bright where the labels are likely to be wrong."),
            "unfamiliarity": CheckBox(text="Unfamiliar", tooltip="Bright where the image is unlike anything painted."),
        }
        self.state, self.report, self.settings = text_label(), text_label(), SettingsForm()
        self._choosing = form(self.strokes, self.source)
        self._described: Any = None
        self.lay_out(
            self.files.banner,
            self.images.widget,
            self._choosing,
            self.classes,
            row(self.add_class, self.undo, self.redo),
            row(self.live, self.train, self.touch_up),
            row(*self.extras.values()),
            self.state,
            *self.where_next.widgets,
            self.refine,
            self.files.studies,
            *self.outputs.widgets,
            self.status,
            folded("This image", *self.image_settings.widgets),
            folded("The model", self.files.models, self.report),
            folded("Advanced", self.settings),
        )
        self.strokes.native.activated.connect(lambda _: self.guarded(self._add_strokes)())
        self.source.native.activated.connect(lambda _: self._learn_from(self.source.value or None))
        self.live.changed.connect(self.guarded(self._on_live))
        self.settings.changed.connect(lambda: self.do(lambda study: study.with_settings(self.settings.settings())))
        for kind, box in self.extras.items():
            box.changed.connect(self.guarded(partial(self._on_extra, kind)))
        self.files.offer_next()

    def attach(self) -> None:
        """It carries on from what a script trained."""
        project, fixed = self.project, self.study.fixed
        project.is_attended = True
        if fixed and fixed.model is project.flow.trained:
            project.history.amend(lambda study: study.with_fixed(None) if study.fixed is fixed else study)
        project.tick()
        super().attach()

    def detach(self) -> None:
        if self._attached:
            self.project.is_attended = False
        super().detach()

    def refresh(self) -> None:
        study, view, history = self.study, self.on_screen, self.project.history
        for part in (self.images, self.image_settings, self.outputs, self.files, self.where_next):
            part.refresh()
        self.classes.display(self._classes(), getattr(self._in_hand, "selected_label", 0))
        self.undo.enabled, self.redo.enabled = bool(history.past), bool(history.future)
        set_quietly(self.live, study.fixed is None)
        set_quietly(self.state, self._state())
        show_if(self.refine, not study.has_classes_of_strokes)
        for kind, box in self.extras.items():
            extra = view and view.find(kind)
            set_quietly(box, bool(extra and extra.wanted))
        if self.settings.settings() != study.settings:
            self.settings.load(study.settings)
        self._show_choices()
        self._describe()

    @property
    def _in_hand(self) -> Labels | None:
        """The layer that the brush paints on."""
        view, active = self.on_screen, self.viewer.layers.selection.active
        if view and isinstance(active, Labels) and active in view.layers and active.mode != "pan_zoom":
            return active
        return view.painting.strokes.layer if view and view.painting.strokes else None

    def _sources(self, _: Any) -> list[tuple[str, int]]:
        source, results = self.study.lesson.source, self.project.views.results
        names = {source[1].key: f"{source[0].name} {source[1].kind}"} if source else {}
        for result in (one for one in results if one.layer is not None and one.node.kind != "false colour"):
            names |= {result.node.bands.derived.key: result.layer.name} if result.node.bands and result.layer else {}
        return [("the image", 0), *((name, key) for key, name in names.items())]

    def _show_choices(self) -> None:
        source = self.study.lesson.source
        with self.source.changed.blocked():
            self.source.reset_choices()
        set_quietly(self.source, source[1].key if source else 0)
        set_quietly(self.strokes, "")
        for chooser in (self.source, self.strokes):
            show_if(chooser, len(chooser.choices) > 1)

    def _describe(self) -> None:
        node, legend = self.project.flow.model, self.study.legend
        if self._described == (node, node.version, legend):
            return
        has_new_model = self._described and self._described[:2] != (node, node.version) and not node.error
        if has_new_model and self.status.value.startswith("⚠"):
            self.say("")
        self._described = node, node.version, legend
        self.report.value = legend.applied(node.value).describe() if node.has_value and not node.error else ""

    def _state(self) -> str:
        study, shown, flow = self.study, self.labels_on_screen, self.project.flow
        if not self.on_screen:
            return "" if study.images else "Add images, or open a sample from the File menu."
        if shown is None or not (study.fixed or study.lesson.painted):
            return "Click a class, and paint a few strokes on it."
        if shown.problem:
            return str(shown.problem)
        if shown.layer is None:
            return f"Working… {waiting_reason()}"
        if not shown.wanted:
            return "The segmentation is hidden, and waits until it is shown."
        if shown.node.outdated or flow.is_draft:
            return "Updating…" if shown.node.outdated else "Draft; the final model follows when you pause."
        more = " Filling in the view…" if shown.busy else ""
        if stretch := in_words(shown.node.value.job.guard.known_stretches()):
            more += f" Grey levels are stretched to the model's ({stretch})."
        if not study.has_classes_of_strokes:
            return f"This model is not from the strokes; Live goes back to those.{more}"
        return f"Live is off; Train takes in new strokes.{more}" if study.fixed else f"Final model.{more}"

    def _classes(self) -> tuple[TextureClass, ...]:
        """With two to start from, and the label that the brush has, in the colours that the layer paints them."""
        legend, layer = self.study.legend, self._in_hand
        if not (self.study.has_classes_of_strokes and self.on_screen):
            return legend.classes
        offered = {1, 2} if len(legend.classes) < 2 else set()
        new = sorted({*offered, layer.selected_label if layer else 0} - {0} - legend.ids)
        return legend.with_classes(named_classes(new, None, colours.of_layer(layer, new) if layer else None)).classes

    def _add_strokes(self) -> None:
        if (layer := self.strokes.value) != "":
            self.project.take()
            self.project.views.adopt(self.view(), layer, keep_strokes=True)
            self.project.draw()

    def _learn_from(self, derived_key: int | None) -> None:
        self.do(lambda study: editing.learning_from(study, derived_key))

    def _on_live(self) -> None:
        if self.live.value:
            self.do(lambda study: study.with_fixed(None))
        else:
            self._freeze()

    def _train(self) -> None:
        if self.study.fixed:
            self._freeze()
        else:
            self.when_ready("Training", lambda: [self.project.flow.final], self.refresh)

    def _freeze(self) -> None:
        """Keep the final model of the present strokes."""
        final = self.project.flow.final

        def keep() -> None:
            self.do(lambda study: study.with_fixed(FixedModel.of("frozen", final.value)))

        self.when_ready("Training", lambda: [final], keep)

    def _on_extra(self, kind: str) -> None:
        view, is_wanted = self.view(), self.extras[kind].value
        extra = view.result(kind)
        if extra.layer is not None and is_wanted:
            extra.layer.visible = True
        elif not is_wanted:
            view.close_result(extra)

    def _touch_up(self, class_id: int | None = None) -> None:
        view, label = self.view(), class_id or getattr(self._in_hand, "selected_label", 1)
        result = view.result()

        def take_up() -> None:
            if view is self.on_screen:
                result.update()
                view.touch_up_layer().selected_label = label

        self.when_ready("Segmenting", lambda: [result.node], take_up)

    def _refine(self) -> None:
        view = self.view()
        result = view.result()
        if self.study.lesson.painted and not self.confirm("These will replace the earlier strokes. Go on?"):
            return

        def carry_on(seeds: Any) -> None:
            paint = Paint(seeds, result.node.value.job.image.label_roles)
            self.project.do(lambda study: editing.carried_on(study, view.key, paint))

        self.in_background(
            "Making strokes", lambda: partial(seed_strokes, result.node.value.job), carry_on, lambda: [result.node]
        )

    def _pick(self, class_id: int) -> None:
        """A result that is being touched up keeps the brush."""
        view, layer = self.view(), self._in_hand
        is_touching_up = layer is not None and not (view.painting.strokes and layer is view.painting.strokes.layer)
        if not (is_touching_up or self.study.has_classes_of_strokes):
            self._touch_up(class_id)
            return
        layer = layer or view.painting.strokes_layer()
        take_brush(self.viewer, layer)
        layer.selected_label = class_id

    def _add_class(self) -> None:
        shown = self._classes()
        (added,) = named_classes([max((texture.id for texture in shown), default=0) + 1])
        self.view()  # with no image, there is nothing to paint it on
        self.project.do(lambda study: study.with_legend(study.legend.with_classes([*shown, added])))
        self._pick(added.id)
