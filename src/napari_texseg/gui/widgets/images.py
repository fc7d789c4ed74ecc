"""The list of the project's images, and the settings of the chosen one."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QSizePolicy

from ...errors import InputError
from ...io.readers.images import READERS
from .. import editing
from ..graph.images import ImageNode
from .panel import Panel, compact, form, row, set_quietly, show_if

_MOST_ROWS, _MOST_CHANNELS = 4, 128


class ImageList(Container):
    """Every image in the viewer joins the project. A new one is chosen, since it is what the user sees."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self._panel, self._project = panel, panel.project
        self.list = QListWidget()
        self.list.setToolTip("One model learns from the strokes on all of these. Choose one to see it alone.")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.currentRowChanged.connect(self._on_row)
        self.native.layout().addWidget(self.list)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._images: list[ImageNode] = []
        self._layers: list[Any] | None = None
        self._texts: list[str] | None = None
        self._listed: ImageNode | None = None
        self._cameras: WeakKeyDictionary[ImageNode, Any] = WeakKeyDictionary()

    def chosen(self) -> ImageNode:
        if self._project.current is None:
            raise InputError("Open an image first.")
        return self._project.current

    def choose(self, image: ImageNode) -> None:
        camera, earlier = self._project.viewer.scene.camera, self._project.current
        self._project.current = image
        if earlier:
            self._cameras[earlier] = camera.center, camera.zoom
        editing.show_alone(self._project, image)
        if earlier is not image and (earlier or len(self._images) > 1):
            editing.look_at(self._project.viewer, image)
            camera.center, camera.zoom = self._cameras.get(image, (camera.center, camera.zoom))

    def poll(self) -> None:
        if (layers := list(self._project.viewer.layers)) != self._layers:
            self._layers = layers
            self._take_stock()
        if self._listed is not self._project.current:  # an audit turns from image to image
            self._listed, self._texts = self._project.current, None
        texts = [f"{image.name}: {_paint_on(image)}" for image in self._images] or ["Open an image, or a sample."]
        if texts != self._texts:
            self._texts = texts
            self.list.blockSignals(True)
            self.list.clear()
            self.list.addItems(texts)
            self.list.setCurrentRow(self._images.index(self._project.current) if self._project.current else -1)
            self.list.blockSignals(False)
            self.list.setFixedHeight(min(len(texts), _MOST_ROWS) * self.list.sizeHintForRow(0) + 8)

    def _take_stock(self) -> None:
        project, first_look, known = self._project, not self._images, set(self._images)
        for layer in project.image_layers():
            self._panel.guarded(partial(self._join, layer))()
        self._images = list(project.images)
        self._adopt_strokes()
        new = [image for image in self._images if image not in known]
        worked_on = [image for image in new if image.strokes or project.find(image, "labels")] * first_look
        if new or self._project.current not in self._images:
            for image in (worked_on or new or self._images)[-1:]:
                self.choose(image)

    def _join(self, layer: Any) -> None:
        if not any(layer in image.layers for image in self._project.images):
            self._project.image(self._project.channels(layer))

    def _adopt_strokes(self) -> None:
        """A Labels layer goes with the nearest image below it, if that has its size and no strokes yet."""
        image, project = None, self._project
        for layer in project.viewer.layers:
            image = next((one for one in self._images if layer in one.layers), image)
            free = self._panel.kind_of(layer) == "strokes" and layer not in project.once_strokes
            if (
                image
                and free
                and not image.strokes
                and layer.data.shape[-2:] == image.grid.shape[-2:]
                and not layer.multiscale
            ):
                project.attach(image, layer)

    def _on_row(self, index: int) -> None:
        if 0 <= index < len(self._images):
            self.choose(self._images[index])


def _paint_on(image: ImageNode) -> str:
    strokes = image.strokes
    painted = strokes and (not strokes.has_value or strokes.value.patches)
    return "has strokes" if painted else "no strokes"


class ImageSettings:
    def __init__(self, panel: Panel, images: ImageList) -> None:
        self._panel, self._images = panel, images
        self.pixel_size = self._field("Pixel size (µm)", "One number, or Z, Y, X.", self._set_pixel_size)
        self.axes = self._field("Axes", "A letter for each slider and side, from T, C, Z, Y and X.", self._set_axes)
        self.gain = self._field("Gain", "For a model from another intensity scale: a number, or auto.", self._set_gain)
        self.scene = compact(
            ComboBox(label="Scene", tooltip="Opens another image of the same file.", choices=self._scenes)
        )
        self.scene.native.activated.connect(lambda index: panel.guarded(partial(self.open_scene, index))())
        self.channels: Container = Container(labels=False)
        self.channels.margins = (0, 0, 0, 0)
        self.open = panel.button("Open image…", self._ask_image, "Lazily, with its pixel size and channel names.")
        self.widgets = [form(self.pixel_size, self.axes, self.gain, self.scene), self.channels, self.open]
        self._shown: Any = None

    def poll(self) -> None:
        image = self._panel.project.current
        if (state := image and (image, image.generation, image.parameters, image.gain)) == self._shown:
            return
        if not (image and self._shown and (self._shown[0], len(self.channels)) == (image, self._rows(image))):
            self.scene.reset_choices()
            self._list_channels(image)
        self._shown = state
        show_if(self.scene, len(self.scene.choices) > 1)
        with suppress(InputError):
            sizes = list(image.pixel_size.values()) if image else []
            set_quietly(
                self.pixel_size,
                ", ".join(f"{size:.6g}" for size in (sizes[:1] if len(sizes) == 2 and sizes[0] == sizes[1] else sizes)),
            )
            set_quietly(self.axes, image.grid.axes if image else "")
            set_quietly(self.gain, str(image.gain or "") if image else "")
            for index, (use, name) in enumerate(self.channels if image else ()):
                assert image
                set_quietly(use, index not in image.unused)
                set_quietly(name, image.channel_names[index])
        if image and image.file:
            set_quietly(self.scene, image.file.scene)

    def open_scene(self, scene: int) -> None:
        image, project = self._images.chosen(), self._panel.project
        same = [one for one in project.images if one.file and (one.path, one.file.scene) == (image.path, scene)]
        self._shown = None
        if same:
            self._images.choose(same[0])
        elif image.path:
            self._panel.workbench.open(image.path, scene)

    def _field(self, label: str, tooltip: str, take: Callable[[ImageNode, str], None]) -> LineEdit:
        field = LineEdit(label=label, tooltip=tooltip)

        def finish() -> None:
            self._shown = None
            if field.native.isModified():
                field.native.setModified(False)
                take(self._images.chosen(), field.value.strip())

        field.native.editingFinished.connect(self._panel.guarded(finish))
        return field

    def _scenes(self, _: Any) -> list[tuple[str, int]]:
        file = self._panel.project.current and self._panel.project.current.file
        return [(f"{n}: {name}".rstrip(": "), n) for n, name in enumerate(file.scene_names)] if file else []

    @staticmethod
    def _rows(image: ImageNode) -> int:
        with suppress(InputError):
            return image.channel_count if 1 < image.channel_count <= _MOST_CHANNELS else 0
        return 0

    def _list_channels(self, image: ImageNode | None) -> None:
        self.channels.clear()
        for index in range(self._rows(image) if image else 0):
            use = CheckBox(text=f"Channel {index}", tooltip="Whether the model sees it.")
            name = LineEdit(tooltip="A model finds its channels by name.")
            use.changed.connect(partial(self._use_channel, index))
            name.native.editingFinished.connect(partial(self._name_channel, index, name))
            self.channels.append(row(use, name))

    def _use_channel(self, index: int, used: bool) -> None:
        image = self._images.chosen()
        image.unused = image.unused - {index} if used else image.unused | {index}

    def _name_channel(self, index: int, field: LineEdit) -> None:
        if (image := self._panel.project.current) and field.value != image.channel_names[index]:
            image.renamed[index] = field.value

    def _set_pixel_size(self, image: ImageNode, text: str) -> None:
        sizes = [size.rstrip(",").replace(",", ".") for size in text.split()]  # with a decimal point or comma
        editing.set_pixel_size(image, sizes[0] if len(sizes) == 1 else sizes)
        editing.look_at(self._panel.viewer, image)

    def _set_axes(self, image: ImageNode, text: str) -> None:
        axes = text.upper()
        if (
            len(set(axes) & set("PTCZYX")) != len(axes)
            or len(axes) != image.layers[0].ndim
            or not {"Y", "X"} <= set(axes)
        ):
            raise InputError(f"Give {image.layers[0].ndim} different letters from P, T, C, Z, Y and X, such as TYX.")
        for layer in reversed(image.layers):
            layer.axis_labels = tuple(axes.lower())

    def _set_gain(self, image: ImageNode, text: str) -> None:
        try:
            image.gain = "auto" if text == "auto" else float(text) if text else None
        except ValueError:
            raise InputError(f"The gain is auto, or a number such as 257 or 0.5; not {text!r}.") from None

    def _ask_image(self) -> None:
        if path := self._panel.ask_path("Open image", f"Images ({' '.join(f'*{suffix}' for suffix in READERS)})"):
            self._panel.workbench.open(path)
