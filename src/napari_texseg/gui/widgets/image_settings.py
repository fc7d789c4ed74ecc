"""The pixel size, axes, gain and channels of the image on screen."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, LineEdit

from ...data.arrays import pixel_sizes
from ...data.image import Image
from ...errors import InputError
from ..layers.geometry import look_at
from ..layers.image_view import ImageView
from .controls import column, form, row, set_quietly
from .panel import Panel

_MOST_CHANNELS = 128


class ImageSettings:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.pixel_size = self._field("Pixel size (µm)", "One number, or Z, Y, X.", self._set_pixel_size)
        self.axes = self._field("Axes", "A letter for each slider and side, from T, C, Z, Y and X.", self._set_axes)
        self.gain = self._field("Gain", "For a model from another intensity scale: a number, or auto.", self._set_gain)
        self.channels = column()
        self.share = panel.button(
            "Use for all images", self._share, "Give what you have set here to every image, and to those added later."
        )
        self.widgets = [form(self.pixel_size, self.axes, self.gain), self.channels, self.share]
        self._shown: Any = None

    def refresh(self) -> None:
        view = self._panel.on_screen
        if (state := view and (view, view.member.choices, view.source.picture)) == self._shown:
            return
        self._shown, image = state, _chosen(view) if view else None
        sizes = [size for size in image.spacing if size] if image else []
        sizes = sizes[:1] if len(sizes) == 2 and sizes[0] == sizes[1] else sizes
        set_quietly(self.pixel_size, ", ".join(f"{size:.6g}" for size in sizes))
        set_quietly(self.axes, view.source.grid.axes if view else "")
        set_quietly(self.gain, str(view.member.choices.gain or "") if view else "")
        count = image.channels if image and "C" in image.axes and 1 < image.channels <= _MOST_CHANNELS else 0
        if count != len(self.channels):
            self._list_channels(count)
        for index, (use, name) in enumerate(self.channels):
            assert view and image
            set_quietly(use, index in (view.member.choices.channels or range(count)))
            set_quietly(name, _channel_names(image)[index])

    def _field(self, label: str, tooltip: str, take: Callable[[ImageView, str], None]) -> LineEdit:
        field = LineEdit(label=label, tooltip=tooltip)

        def finish() -> None:
            if field.native.isModified():
                field.native.setModified(False)
                field.native.clearFocus()
                self._panel.guarded(lambda: take(self._panel.view(), field.value.strip()))()
                self._shown = None
                self.refresh()

        field.native.editingFinished.connect(finish)
        return field

    def _list_channels(self, count: int) -> None:
        self.channels.clear()
        for index in range(count):
            use = CheckBox(text=f"Channel {index}", tooltip="Whether the model sees it. Every channel can be measured.")
            use.changed.connect(self._panel.guarded(self._use_channels))
            name = self._field("", "A model finds its channels by name.", partial(self._name_channel, index))
            self.channels.append(row(use, name))

    def _choose(self, view: ImageView, **choices: Any) -> None:
        self._panel.project.do(lambda study: study.with_choices(view.member, **choices))

    def _use_channels(self) -> None:
        self._shown = None  # so that a refused tick is put back
        used = [index for index, (use, _) in enumerate(self.channels) if use.value]
        try:
            self._panel.workbench.use_channels(self._panel.view().source.layers, used)
        finally:
            self.refresh()

    def _name_channel(self, index: int, view: ImageView, text: str) -> None:
        names = _channel_names(_chosen(view))
        self._choose(view, channel_names=(*names[:index], text, *names[index + 1 :]))

    def _set_pixel_size(self, view: ImageView, text: str) -> None:
        """With nothing typed, it is the file's again. One number leaves the spacing of planes as it is."""
        typed = [size.rstrip(",").replace(",", ".") for size in text.split()]  # with a decimal point or comma
        depth = _chosen(view).spacing[0]
        sizes = pixel_sizes(typed[0] if len(typed) == 1 else typed) if typed else None
        self._choose(view, pixel_size=sizes and ({"Z": depth} if depth else {}) | sizes)
        look_at(self._panel.viewer, view.source.layers[0])

    def _set_axes(self, view: ImageView, text: str) -> None:
        axes, count = text.upper(), view.source.layers[0].ndim
        if not (len(set(axes) & set("PTCZYX")) == len(axes) == count and {"Y", "X"} <= set(axes)):
            raise InputError(f"Give {count} different letters from P, T, C, Z, Y and X, such as TYX.")
        view.source.renamed(axes)  # refuses a second axis of channels
        for layer in reversed(view.source.layers):
            layer.axis_labels = tuple(axes.lower())
        self._panel.project.take()

    def _set_gain(self, view: ImageView, text: str) -> None:
        try:
            gain = "auto" if text == "auto" else float(text.replace(",", ".")) if text else None
        except ValueError:
            raise InputError(f"The gain is auto, or a number such as 257 or 0.5; not {text!r}.") from None
        self._choose(view, gain=gain)

    def _share(self) -> None:
        member = self._panel.view().member
        choices = {name: value for name, value in vars(member.choices).items() if name != "axes" or member.path}
        self._panel.project.do(lambda study: study.with_choices(**choices))
        self._panel.say(f"All {len(self._panel.study.images)} images now have what was set for {member.name}.")


def _chosen(view: ImageView) -> Image:
    """With choices that do not suit it, the image is as its file has it."""
    with suppress(InputError):
        return view.member.chosen(view.source.picture)
    return view.source.picture


def _channel_names(image: Image) -> tuple[str, ...]:
    return image.channel_names if len(image.channel_names) == image.channels else ("",) * image.channels
