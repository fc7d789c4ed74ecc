"""The widget that adds a lazy feature layer."""

from dataclasses import replace
from typing import Any

import napari
from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, SpinBox

from ...engine.tiles import tile_shape
from ...features import Features, MomentFeatures, PyramidFeatures
from ...features.banks import BANKS
from ...features.cascade import MAX_LEVEL
from ...features.moments import MAX_BOX, MAX_ORDER, MAX_WINDOW, MEANS, NONLINEARITIES
from ...features.octaves import MAX_LEVELS
from ...settings import PRESETS
from ...stack import Bands, compute_features
from .panel import Panel, folded, form

_PRESETS = {
    "Legendre pyramid": PyramidFeatures(),
    "Xiao et al.": PRESETS["xiao"].moments,
    "Unser and Eden": PRESETS["unser"].moments,
    "One filter bank": MomentFeatures(),
}


class FeaturesWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.image = self.chooser("Image", ["image"], "The image to describe. Channels that napari split go together.")
        self.preset = ComboBox(label="Preset", choices=list(_PRESETS), tooltip="Where the settings below start from.")
        self.controls: dict[str, Any] = {
            "levels": SpinBox(
                label="Octaves", min=1, max=MAX_LEVELS, tooltip="Each one sees structures twice as large."
            ),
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
        self.lay_out(form(self.image, self.preset), self._pyramid, self._bank, self._advanced, self.add, self.status)
        self.preset.changed.connect(self._load_preset)
        self._load_preset()

    def features(self) -> Features:
        preset = _PRESETS[self.preset.value]
        assert preset
        features = replace(preset, **{name: c.value for name, c in self.controls.items() if hasattr(preset, name)})
        if self.raw.value and isinstance(features, MomentFeatures):
            return replace(features, mean="none", nonlinearity="none", box=1, cascade=0, rescale=False)
        return features

    def _load_preset(self) -> None:
        preset = _PRESETS[self.preset.value]
        for name, control in self.controls.items():
            control.value = getattr(preset, name, control.value)
        self._bank.visible = self._advanced.visible = isinstance(preset, MomentFeatures)
        self._pyramid.visible = isinstance(preset, PyramidFeatures)

    def _add(self) -> None:
        layers = self.image_from(self.image)
        stack = compute_features(self.workbench.sources.image(layers), self.features())

        def prepared() -> Bands:
            tile_shape(stack.job())  # the first call loads the kernels
            return stack

        def show(stack: Bands) -> None:
            self.workbench.results.show_bands(stack, layers)
            self.say(f"{len(stack)} features; the slider under the image steps through them.")

        self.in_background("Preparing the features", prepared, show)
