"""The training settings as a form."""

from dataclasses import replace
from typing import Any

from magicgui.widgets import ComboBox, Container

from ...settings import PRESETS, Settings
from .controls import set_quietly

_YES_NO = [("automatic", None), ("yes", True), ("no", False)]


def _choice(label: str, tooltip: str, choices: list[tuple[str, Any]]) -> ComboBox:
    return ComboBox(
        label=label, tooltip=tooltip, choices=[(text, (value,)) for text, value in choices]
    )  # a bare None is "no choice"


def _numbers(*values: float) -> list[tuple[str, Any]]:
    return [("automatic", None), *((f"{value:g}", value) for value in values)]


class SettingsForm(Container):
    """Settings that have no control here, such as those of a loaded file, are kept."""

    def __init__(self) -> None:
        self._preset = ComboBox(label="Preset", choices=list(PRESETS), tooltip="The default, or one of the papers.")
        self._controls = {
            "levels": _choice("Octaves", "Each one sees structures twice as large.", _numbers(1, 2, 3, 4, 5, 6)),
            "oriented": _choice("Directions", "Whether a texture's direction tells classes apart.", _YES_NO),
            "stride": _choice("Grid (px)", "Finer keeps thinner structures, and is slower.", _numbers(1, 2, 4)),
            "smoothing": _choice(
                "Smoothing (px)", "More gives rounder regions.", _numbers(0.0, 2.0, 4.0, 8.0, 16.0, 32.0)
            ),
            "downsample": _choice(
                "Downsample", "Work coarser, for very large textures.", _numbers(1.0, 2.0, 4.0, 8.0, 16.0, 32.0)[1:]
            ),
            "volumetric": _choice("3-D", "Use 3-D moments on a stack.", _YES_NO),
            "relaxation": _choice("Relaxation", "Rounds in which neighbours vote.", _numbers(0, 1, 2, 4)[1:]),
        }
        super().__init__(widgets=[self._preset, *self._controls.values()])
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self._base = Settings()
        self._preset.changed.connect(lambda name: self.load(PRESETS[name]), priority=1)

    def settings(self) -> Settings:
        return replace(self._base, **{name: control.value[0] for name, control in self._controls.items()})

    def load(self, settings: Settings) -> None:
        self._base = settings
        set_quietly(
            self._preset,
            next((name for name, preset in PRESETS.items() if preset.moments == settings.moments), "default"),
        )
        for name, control in self._controls.items():
            value = getattr(settings, name)
            with control.changed.blocked():
                if (value,) not in control.choices:
                    control.set_choice(str(value), (value,))
                control.value = (value,)
            control.enabled = not (settings.moments and name in ("levels", "oriented", "stride"))
