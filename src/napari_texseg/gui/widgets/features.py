"""The widget that adds a lazy feature layer."""

from dataclasses import replace
from typing import Any

import napari
from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, SpinBox

from ...errors import InputError
from ...features import CombinedFeatures, Features, MomentFeatures, PyramidFeatures
from ...features.banks import BANKS
from ...features.cascade import MAX_LEVEL
from ...features.moments import MAX_BOX, MAX_ORDER, MAX_WINDOW, MEANS, NONLINEARITIES
from ...features.octaves import MAX_LEVELS
from ...settings import PRESETS
from ...stack import stack_settings
from ...study import editing
from ...study.derived import Derived
from ..layers.image_view import ImageView
from ..layers.result_layer import ResultLayer
from .controls import folded, form, set_quietly, text_label
from .panel import Panel

_AS_THE_MODEL = "As the model"
_PRESETS = {
    "Energies and shapes": CombinedFeatures(),
    "Legendre pyramid": PyramidFeatures(),
    "Xiao et al.": PRESETS["xiao"].moments,
    "Unser and Eden": PRESETS["unser"].moments,
    "One filter bank": MomentFeatures(),
}


class FeaturesWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.image = self.chooser("Image", ["image"], "The image to describe. Channels that napari split go together.")
        self.preset = ComboBox(
            label="Preset", choices=[_AS_THE_MODEL, *_PRESETS], tooltip="Where the settings below start from."
        )
        self.controls: dict[str, Any] = {
            "levels": SpinBox(label="Octaves", max=MAX_LEVELS, tooltip="Each one sees structures twice as large."),
            "oriented": CheckBox(label="Tell directions apart", tooltip="Without it, a turned texture looks the same."),
            "bank": ComboBox(label="Bank", choices=list(BANKS), tooltip="The family of filter masks."),
            "order": SpinBox(label="Order", max=MAX_ORDER, tooltip="The highest order of the masks."),
            "window": SpinBox(label="Window", min=1, max=MAX_WINDOW, tooltip="The masks' width W, in pixels."),
            "nonlinearity": ComboBox(
                label="Nonlinearity", choices=list(NONLINEARITIES), tooltip="Turns moments into energies."
            ),
            "box": SpinBox(
                label="Averaging", min=1, max=MAX_BOX, step=2, tooltip="The odd width L of the box average."
            ),
            "cascade": SpinBox(
                label="Gaussian level", max=MAX_LEVEL, tooltip="Further smoothing; two levels an octave."
            ),
            "mean": ComboBox(
                label="Subtract mean", choices=MEANS, tooltip="What is subtracted before the nonlinearity."
            ),
            "slope": FloatSpinBox(label="Slope of tanh", min=0.001, step=0.001, tooltip="σ, for 8-bit grey levels."),
        }
        self.raw = CheckBox(label="Raw moment images", tooltip="No nonlinearity and no averaging.")
        pyramid, bank, advanced = (
            list(self.controls.values())[part] for part in (slice(2), slice(2, 7), slice(7, None))
        )
        self._pyramid, self._bank, self._advanced = (
            form(*pyramid),
            form(*bank, self.raw),
            folded("Advanced", form(*advanced)),
        )
        self.add = self.button("Add features", self._add, "Only what is on screen is computed.")
        self._follows = text_label()
        self._start: Features = CombinedFeatures()  # holds the settings that have no control
        self._shown: Features | None = None
        self._show(self._start)
        self.lay_out(
            form(self.image, self.preset),
            self._pyramid,
            self._bank,
            self._advanced,
            self.add,
            self._follows,
            self.status,
        )
        self.preset.changed.connect(self.guarded(self._load_preset))
        for control in (*self.controls.values(), self.raw):
            control.changed.connect(self.guarded(self._edit))

    def refresh(self) -> None:
        """The settings are those of the chosen image's newest feature layer, whoever made it."""
        visible = [layer for layer in self.image.choices if layer and layer.visible]
        if visible and self.image.value not in visible:
            self.image.value = visible[-1]
        result, text = self._result, ""
        if result and result.node.bands:
            self._show_layer(result.node.bands.derived)
        elif self.preset.value == _AS_THE_MODEL:
            self._show(self._of_the_model().features)
        if result and result.layer is not None:
            text = f"{result.layer.name} follows these settings. The slider under the image steps through it."
        set_quietly(self._follows, str(result.problem or text) if result else "")
        self.add.text = "Add another" if result else "Add features"

    @property
    def _view(self) -> ImageView | None:
        return self.project.views.owner_of(self.image.value) if self.image.value else None

    @property
    def _result(self) -> ResultLayer | None:
        results = self._view.results.values() if self._view else ()
        return next((result for result in reversed(list(results)) if result.node.kind == "features"), None)

    def features(self) -> Features:
        start = self._start
        features = replace(start, **{name: c.value for name, c in self.controls.items() if hasattr(start, name)})
        if self.raw.value and isinstance(features, MomentFeatures):
            return replace(features, mean="none", nonlinearity="none", box=1, cascade=0, rescale=False)
        return features

    def _of_the_model(self) -> Derived:
        """The features of a model that the study holds, or else those that its settings make it learn from."""
        study, view = self.study, self._view
        source = study.fixed.model if study.fixed else study.settings
        try:
            return Derived(*stack_settings(source, self.project.flow.images.seen(view.member) if view else None))
        except InputError:  # the layer says why the settings do not suit the image
            return Derived(*stack_settings(source))

    def _show_layer(self, derived: Derived) -> None:
        """A layer keeps its settings when the model's change, and is then no longer as the model."""
        is_as_the_model = derived.recipe(None) == self._of_the_model().recipe(None)
        if derived.features != self._shown or (self.preset.value == _AS_THE_MODEL and not is_as_the_model):
            self._show(derived.features)
            set_quietly(self.preset, _AS_THE_MODEL if is_as_the_model else _preset_of(derived.features))

    def _show(self, features: Any) -> None:
        self._start = self._shown = features
        for name, control in self.controls.items():
            set_quietly(control, getattr(features, name, control.value))
        self._bank.visible = self._advanced.visible = isinstance(features, MomentFeatures)
        self._pyramid.visible = isinstance(features, PyramidFeatures)

    def _load_preset(self) -> None:
        is_as_the_model = self.preset.value == _AS_THE_MODEL
        self._show(self._of_the_model().features if is_as_the_model else _PRESETS[self.preset.value])
        self._change()

    def _edit(self) -> None:
        if self.preset.value == _AS_THE_MODEL:
            set_quietly(self.preset, _preset_of(self._start))
        self._change()

    def _chosen(self, derived: Derived) -> Derived:
        """A layer's recipe, with the chosen settings."""
        if self.preset.value != _AS_THE_MODEL:
            return replace(derived, features=self.features())
        wanted = self._of_the_model()
        return replace(derived, features=wanted.features, downsample=wanted.downsample, volumetric=wanted.volumetric)

    def _change(self) -> None:
        self.features()  # refuses bad settings, with no layer too
        self.say("")
        if (result := self._result) and result.node.bands:
            changed = self._chosen(result.node.bands.derived)
            self._shown = changed.features
            self.project.do(lambda study: editing.with_derived(study, result.node.member.key, changed), self)

    def _add(self) -> None:
        key = self.project.views.of(self.image_from(self.image)).key
        derived = self._chosen(Derived(None))
        self.say("")
        self.do(lambda study: editing.with_derived(study, key, derived))


def _preset_of(features: Any) -> str:
    """The preset that has these features, or else the last one of their kind."""
    alike = [name for name, preset in _PRESETS.items() if type(preset) is type(features)] or ["Legendre pyramid"]
    return next((name for name in alike if _PRESETS[name] == features), alike[-1])
