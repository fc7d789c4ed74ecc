"""The widget for numbers: regions, areas, objects, clean-up, what a run writes, and the audit."""

from collections.abc import Callable
from typing import Any

import napari
import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Label, SpinBox

from ...analysis import plots as figures
from ...analysis.areas import Measurement
from ...analysis.objects import Objects
from ...analysis.tables import Row
from ...data.image import Image
from ...io.writers.names import EXTRAS, LABEL_FORMATS
from ...study.segmentation import Segmentation
from . import plots
from .audit import AuditControls
from .controls import compact, folded, form, row, set_quietly, show_picture
from .panel import Panel
from .regions import RegionControls
from .table import RowTable

_PLOT_DPI = 64
Found = tuple[Measurement | Objects, list[Row], Any]  # with the rows and the figure to show


class MeasureWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.regions, self.audit = RegionControls(self), AuditControls(self)
        self.intensity = CheckBox(text="with intensities", tooltip="The mean of every channel, in each class.")
        self.areas = self.button("Areas", self._measure_areas, "For each region, time point and class.")
        self.objects = self.button("Objects", self._measure_objects, "Count and size the connected objects of a class.")
        self.counted = compact(ComboBox(choices=self._class_choices, tooltip="Whose objects are counted."))
        self.cleaned = compact(
            ComboBox(label="Clean up", choices=self._class_choices, tooltip="Whose objects and holes.")
        )
        self.min_size = _size_box("Smallest object", "Smaller ones leave the map, the tables and the files.")
        self.max_hole = _size_box("Fill holes up to", "They leave the map, the tables and the files.")
        self.format = ComboBox(label="Labels as", choices=LABEL_FORMATS, tooltip="geojson gives outlines.")
        self.written = {name: CheckBox(text=name) for name in ("objects.csv", *EXTRAS)}
        self.table, self.plot = RowTable(self, "table.csv"), Label()
        self._save_plot = self.button("Save plot…", self._ask_plot, "As PNG, SVG or PDF.")
        self.found: Measurement | Objects | None = None
        self._measured: Any = None
        self._show(None, None, [], None)
        self.lay_out(
            self.regions.widget,
            row(self.areas, self.intensity),
            row(self.objects, self.counted),
            form(self.cleaned, self.min_size, self.max_hole),
            self.status,
            self.progress,
            self.table,
            self.plot,
            self._save_plot,
            folded("What a run writes", form(self.format), *self.written.values()),
            folded("Audit: how far off are the fractions?", *self.audit.widgets),
        )
        for control in (self.cleaned, self.min_size, self.max_hole):
            control.changed.connect(self._on_cleanup)
        for choice in (self.intensity, self.counted, self.format, *self.written.values()):
            choice.changed.connect(self._on_measurements)

    def detach(self) -> None:
        self.audit.auditor.pause()
        super().detach()

    def refresh(self) -> None:
        self.regions.refresh()
        self.audit.refresh()
        cleanup, wanted = self.study.legend.cleanup, self.study.measurements
        for box, classes in ((self.counted, wanted.object_classes), (self.cleaned, cleanup.classes)):
            with box.changed.blocked():
                box.reset_choices()
            set_quietly(box, next((class_id for class_id in classes if class_id in box.choices), 0))
        shown: dict[Any, Any] = {
            self.min_size: cleanup.min_size,
            self.max_hole: cleanup.max_hole,
            self.intensity: wanted.intensities,
            self.format: wanted.format,
            **{box: name in wanted.also if name in EXTRAS else wanted.objects for name, box in self.written.items()},
        }
        for control, value in shown.items():
            set_quietly(control, value)
        if self._measured and self._measured != self._on_show():
            self._show(None, None, [], None)  # the table never differs from the screen

    def _on_show(self) -> Any:
        """What a table would be made from now. During an audit, figures would sway the answers."""
        result, wanted = self.labels_on_screen, self.study.measurements
        if result is None or result.node.outdated or result.problem or self.audit.auditor.stepping:
            return None
        return result.segmentation(), wanted.intensities, wanted.object_classes

    def _class_choices(self, _: Any) -> list[tuple[str, int]]:
        return [("all classes", 0), *((texture.name, texture.id) for texture in self.study.classes)]

    def _on_cleanup(self) -> None:
        classes = [self.cleaned.value] if self.cleaned.value else []
        self.do(lambda study: study.with_cleanup(self.min_size.value, self.max_hole.value, classes), self)

    def _on_measurements(self) -> None:
        wanted = {
            "intensities": self.intensity.value,
            "object_classes": [self.counted.value] if self.counted.value else [],
            "objects": self.written["objects.csv"].value,
            "also": [name for name in EXTRAS if self.written[name].value],
            "format": self.format.value,
        }
        self.do(lambda study: study.with_measurements(**wanted))

    def _measure_areas(self) -> None:
        with_intensities = self.study.measurements.intensities

        def areas(segmentation: Segmentation, labels: Image) -> Found:
            found = segmentation.areas(labels, intensity=segmentation.image if with_intensities else None)
            is_series = found.rows and found.rows[-1]["time"]
            return found, found.rows, figures.areas(found.rows, found.classes) if is_series else None

        self._start(areas)

    def _measure_objects(self) -> None:
        classes = self.study.measurements.object_classes

        def objects(segmentation: Segmentation, labels: Image) -> Found:
            found = segmentation.objects(labels, classes=classes)
            return found, _summary(found), figures.sizes(found.columns, found.classes)

        self._start(objects)

    def _start(self, measure: Callable[[Segmentation, Image], Found]) -> None:
        result = self.view().result()

        def request() -> Callable[[], Any]:
            shown, segmentation, whole = self._on_show(), result.segmentation(), result.node.value.whole

            def work() -> Any:
                found, rows, figure = measure(segmentation, segmentation.labels(whole))
                return shown, found, rows, plots.rendered(figure, _PLOT_DPI) if figure else None

            return work

        self.in_background("Measuring", request, lambda answer: self._show(*answer), lambda: [result.node])

    def _show(self, shown: Any, found: Measurement | Objects | None, rows: list[Row], picture: Any) -> None:
        self._measured, self.found = shown, found
        self.table.display(rows, found.to_csv if found else None)
        for widget in (self.plot, self._save_plot):
            widget.visible = picture is not None
        if picture is not None:
            show_picture(self.plot, picture)

    def _ask_plot(self) -> None:
        if self.found and (path := self.ask_to_save("Save plot", "Picture (*.png *.svg *.pdf)", "plot.png")):
            self.found.plot(path)


def _size_box(label: str, tooltip: str) -> SpinBox:
    box = SpinBox(label=f"{label} (pixels)", max=128**2, tooltip=tooltip)
    box.native.setKeyboardTracking(False)
    return box


def _summary(objects: Objects) -> list[Row]:
    columns, names = objects.columns, {c.id: c.name for c in objects.classes}
    key = "diameter_um" if "diameter_um" in columns else "diameter_px"
    return [
        {"name": names[i], "objects": count, key: np.median(columns[key][columns["class"] == i])}
        for i, count in objects.counts.items()
    ]
