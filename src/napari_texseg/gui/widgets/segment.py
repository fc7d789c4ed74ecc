"""The widget that trains on strokes and shows the result while the user paints."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import napari
from magicgui.widgets import CheckBox, Container, LineEdit, PushButton
from napari.layers import Layer

from ...data.classes import TextureClass
from ...errors import InputError
from ...kernels.compiler import waiting_reason
from ...model import Model
from .. import colours
from ..layers import GAIN, listed
from ..live import Session
from ..sources import Pair
from .classes import ClassList
from .outputs import Outputs
from .panel import Panel, folded, form, row, text_label
from .settings import SettingsForm


class SegmentWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.image = self.chooser(
            "Image",
            ["image", "features", "components"],
            "What to segment. A feature or component layer trains on what it shows.",
        )
        self.strokes = self.chooser("Strokes", ["strokes"], "The Labels layer with a few strokes for each class.")
        self.new_strokes = self.button(
            "New strokes layer", self._new_strokes, "A layer to paint on, for an image of any size."
        )
        self.classes = ClassList(self._pick, self._rename, self._recolour)
        self.live = CheckBox(text="Live", value=True, tooltip="Retrain after every stroke.")
        self.train = self.button("Train", lambda: self.session.train(), "Make the final model now.")
        self.extras = {
            "probabilities": CheckBox(text="Probabilities", tooltip="A layer with a slider over the classes."),
            "uncertainty": CheckBox(text="Uncertainty", tooltip="Bright where another stroke would help most."),
        }
        self.state, self.report, self._kept_names = text_label(), text_label(), text_label()
        self.keep = self.button("Keep this image", self._keep, "Go on learning from it when you choose another image.")
        self.gain = LineEdit(label="Gain", tooltip="For a model from another intensity scale: 257 for 16 bits after 8.")
        self.gain.native.editingFinished.connect(self.guarded(self._on_gain))
        self.settings = SettingsForm()
        self.outputs = Outputs(self, partial(self.image_from, self.image), self.final_model)
        self.lay_out(
            form(self.image, self.strokes),
            row(self.new_strokes, self.button("Add class", self._add_class, "Paint with the next free label.")),
            self.classes,
            row(self.live, self.train),
            row(*self.extras.values()),
            self.state,
            *self.outputs.widgets,
            self.status,
            folded("Save and load", *self._file_buttons()),
            folded(
                "Several images",
                self._kept_names,
                row(
                    self.keep,
                    self.button("Clear", partial(self._set_kept, []), "Learn from the chosen image alone."),
                ),
            ),
            folded("What the model knows", self.report),
            folded("Advanced", self.settings, form(self.gain)),
        )
        self._kept: list[Pair] = []
        self._owners: WeakKeyDictionary[Layer, Layer] = WeakKeyDictionary()  # strokes layer -> image layer
        self._described: Model | None = None
        self._set_kept([])
        self.image.changed.connect(self.guarded(self._on_image))
        self.strokes.changed.connect(self._rewatch)
        self.strokes.native.activated.connect(self._on_strokes_picked)
        self.live.changed.connect(self._on_live)
        self.settings.changed.connect(self.guarded(self._on_settings))
        for box in self.extras.values():
            box.changed.connect(self.guarded(self._on_extras))

    def attach(self) -> None:
        super().attach()
        self.session = Session(self.workbench)

    def detach(self) -> None:
        self.session.close()
        super().detach()

    def poll(self) -> None:
        session = self.session
        self.outputs.poll()
        self.state.value = self._state()
        self.classes.display(self._classes(), self.strokes.value.selected_label if self.strokes.value else 0)
        if session.model is not self._described:
            self._described, self.report.value = session.model, session.model.describe() if session.model else ""
            self.outputs.forget_table()

    def final_model(self) -> Model:
        if self.session.model is None:
            raise InputError("There is no model yet. Paint two classes, or load a model.")
        if self.session.busy or not self.session.final:
            raise InputError("The final model is not ready yet. Wait a moment, or press Train.")
        return self.session.model

    def load_model(self, path: Path) -> None:
        def adopt(model: Model) -> None:
            self.live.value = False
            self.session.adopt(model)
            self._apply()

        self.in_background("Loading", partial(Model.load, path), adopt)

    def save_strokes(self, path: Path) -> None:
        if not self.session.pairs:
            raise InputError("There are no strokes to save.")
        self.workbench.save_strokes(path, self.session.pairs, self.session.names, self.session.settings)
        self.say(f"Saved {path.name}.")

    def load_strokes(self, path: Path) -> None:
        pairs, strokes = self.workbench.load_strokes(path)
        self.session.names = {c.id: c.name for c in strokes.classes}
        self.settings.load(strokes.settings)
        self._on_settings()
        self._owners.update((labels, listed(image)[0]) for image, labels in pairs)
        if pairs:
            self.image.value, self.strokes.value = self.workbench.sources.originals(pairs[-1][0])[0], pairs[-1][1]
        self._set_kept(pairs if len(pairs) > 1 else [])

    def _file_buttons(self) -> list[Container]:
        def asking(title: str, kind: str, saves: bool, action: Callable[[Path], Any]) -> PushButton:
            def ask() -> None:
                if path := self.ask_path(title, f"*.{kind}", f"untitled.{kind}" if saves else None):
                    action(path)

            return self.button(f"{title}…", ask, f"A .{kind} file, which the command line reads too.")

        def save_model(path: Path) -> None:
            self.final_model().save(path)
            self.say(f"Saved {path.name}.")

        return [
            row(
                asking("Save strokes", "strokes", True, self.save_strokes),
                asking("Load strokes", "strokes", False, self.load_strokes),
            ),
            row(
                asking("Save model", "texseg", True, save_model), asking("Load model", "texseg", False, self.load_model)
            ),
        ]

    def _state(self) -> str:
        session = self.session
        if session.problem and not session.busy:
            return str(session.problem)
        if session.model is None:
            idle = "Press Train." if session.pairs else "Add a strokes layer, and paint a few strokes for each class."
            return f"Training… {waiting_reason()}" if session.busy else idle
        if session.busy or not session.final:
            return (
                "Draft; the final model follows when you pause."
                if session.busy
                else "Draft; press Train for the final model."
            )
        paused = " Press Train to take in new strokes." if session.follows_strokes and not session.live else ""
        return "Final model." + (" Filling in the view…" if self.workbench.filling else paused)

    def _classes(self) -> tuple[TextureClass, ...]:
        session, labels = self.session, self.strokes.value
        if session.model and not session.follows_strokes:
            return session.model.classes
        if labels is None:
            return ()
        ids = {1, 2} if not session.model else set(session.model.class_ids)
        return self.workbench.classes(
            labels, sorted(i for i in ids | session.names.keys() | {labels.selected_label} if i > 0), session.names
        )

    def _rewatch(self) -> None:
        image, labels = self.image.value, self.strokes.value
        original = None if image is None or labels is None else self._original(image)
        paired = original is not None and self._owners.get(labels, original) is original
        chosen: list[Pair] = [(self.image_from(self.image), labels)] if paired else []
        self.session.watch([pair for pair in self._kept if pair[1] is not labels] + chosen if chosen else [])
        if labels is not None:
            self.session.names = labels.metadata.get("class names", {}) | self.session.names

    def _on_image(self) -> None:
        """Strokes stay with the image that they were painted on; another image is only segmented."""
        image, labels = self.image.value, self.strokes.value
        own = [
            layer
            for layer in self.strokes.choices
            if image is not None and self._owners.get(layer) is self._original(image)
        ]
        self.gain.value = "" if image is None else str(self._original(image).metadata.get(GAIN) or "")
        if own and labels not in own:
            self.strokes.value = own[-1]
        self._rewatch()
        if not self.session.pairs or not self.session.follows_strokes:
            self._apply()

    def _on_strokes_picked(self) -> None:
        self._owners.pop(self.strokes.value, None)  # the user says that they go with this image
        self._rewatch()

    def _original(self, layer: Layer) -> Layer:
        return self.workbench.sources.originals(self.workbench.channels(layer))[0]

    def _on_live(self) -> None:
        self.session.live = self.live.value
        self.session.touch()

    def _on_settings(self) -> None:
        self.session.settings = self.settings.settings()
        self.session.touch()

    def _on_gain(self) -> None:
        try:
            gain = float(self.gain.value) if self.gain.value.strip() else None
        except ValueError:
            raise InputError(f"The gain is a number such as 257 or 0.5, not {self.gain.value!r}.") from None
        self.workbench.sources.originals(self.image_from(self.image))[0].metadata[GAIN] = gain
        self._apply()

    def _on_extras(self) -> None:
        self.session.kinds = ["labels", *(kind for kind, box in self.extras.items() if box.value)]
        self._apply()
        originals = self.workbench.sources.originals(self.image_from(self.image))
        for kind, box in self.extras.items():
            if layer := self.workbench.results.find(originals, kind):
                layer.visible = box.value

    def _apply(self) -> None:
        if (model := self.session.model) and self.image.value is not None:
            shows = [self.workbench.segmentation(self.image_from(self.image), kind) for kind in self.session.kinds]
            self.in_background(
                "Segmenting", lambda: [show(model) for show in shows], lambda done: [update() for update in done]
            )

    def _new_strokes(self) -> None:
        layer = self.workbench.add_strokes(self.image_from(self.image))
        self._owners[layer] = self._original(self.image.value)
        self.strokes.value = layer
        self._rewatch()

    def _keep(self) -> None:
        self._owners.update((labels, self._original(listed(image)[0])) for image, labels in self.session.pairs)
        self._set_kept(list(self.session.pairs))

    def _set_kept(self, pairs: list[Pair]) -> None:
        self._kept = pairs
        names = ", ".join(labels.name for _, labels in pairs)
        self._kept_names.value = (
            f"Learning from: {names}" if pairs else "Keep this image, then choose and paint the next."
        )
        self._rewatch()

    def _pick(self, class_id: int) -> None:
        if (labels := self.strokes.value) is not None:
            self.viewer.layers.selection.active = labels
            labels.selected_label, labels.mode = class_id, "paint"

    def _add_class(self) -> None:
        if self.strokes.value is None:
            self._new_strokes()
        class_id = max((c.id for c in self._classes()), default=0) + 1
        self.session.names.setdefault(class_id, "")
        self._pick(class_id)

    def _rename(self, class_id: int, name: str) -> None:
        self.session.names[class_id] = name
        self.session.restyle()

    def _recolour(self, class_id: int, colour: str) -> None:
        classes = [replace(c, colour=colour) if c.id == class_id else c for c in self._classes()]
        for _, labels in self.session.pairs:
            colours.apply(labels, classes)
        self.session.restyle({class_id: colour})
        self._apply()
