"""The widget for numbers: areas in regions, objects, clean-up, and the audit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Label, SpinBox

from ...analysis import plots as figures
from ...analysis.areas import Measurement
from ...analysis.objects import Objects
from ...analysis.tables import Row
from ...data.cleanup import Cleanup
from ...data.regions import Regions
from ...errors import InputError
from ...io.readers.geojson import open_regions
from .. import outputs
from ..graph.classes import Classes
from ..layers import shapes
from ..layers.result_layer import ResultLayer
from . import plots
from .audit import AuditControls
from .panel import Panel, compact, folded, form, row, set_quietly, show_if, show_picture
from .table import RowTable

_MEASURING, _PLOT_DPI = "Measuring", 64


class MeasureWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.regions = self.chooser(
            "Regions", ["shapes"], "A Shapes layer; each shape gets rows of its own.", "the whole image"
        )
        self.excluded = self.chooser(
            "Leave out", ["shapes"], "A Shapes layer around folds, ink and the like.", "nothing"
        )
        self.intensity = CheckBox(text="Mean intensities", tooltip="Of each channel, in each class.")
        self.areas = self.button("Areas", self._measure_areas, "For each region, time point and class.")
        self.objects = self.button(
            "Objects", self._measure_objects, "Count and size the connected objects of the class below."
        )
        self.texture = compact(
            ComboBox(label="Class", choices=self._class_choices, tooltip="Whose objects and holes are meant.")
        )
        self.min_size = SpinBox(
            label="Smallest object", max=128**2, tooltip="In pixels. Smaller ones leave the map, tables and files."
        )
        self.max_hole = SpinBox(label="Fill holes up to", max=128**2, tooltip="In pixels.")
        self.table, self.plot, self.audit = (
            RowTable(self, "table.csv"),
            Label(),
            AuditControls(self, self.result, self.chosen_regions),
        )
        self._save_plot = self.button("Save plot…", self._ask_plot, "As PNG, SVG or PDF.")
        self._stop = self.button("Cancel", partial(self.cancel, _MEASURING), "Stop measuring.")
        self.found: Measurement | Objects | None = None
        self._measured: Any = None
        self._classes_seen: Any = None
        self.lay_out(
            form(self.regions, self.excluded),
            row(
                self.button("Draw", partial(self._draw, self.regions, "regions", "yellow"), "Draw a region."),
                self.button(
                    "Draw to leave out",
                    partial(self._draw, self.excluded, "exclusions", "red"),
                    "Draw around a fold or ink.",
                ),
                self.button("Load…", self._ask_regions, "From GeoJSON, as QuPath writes it."),
            ),
            row(self.intensity, self.areas),
            form(self.texture, self.min_size, self.max_hole),
            self.objects,
            self.status,
            self._stop,
            self.table,
            self.plot,
            self._save_plot,
            folded("Audit: how far off are the fractions?", *self.audit.widgets),
        )
        for size in (self.min_size, self.max_hole):
            size.native.setKeyboardTracking(False)
        for control in (self.texture, self.min_size, self.max_hole):
            control.changed.connect(self.guarded(self._on_cleanup))
        self.plot.visible = self._save_plot.visible = self._stop.visible = False

    def detach(self) -> None:
        self.audit.pause()
        super().detach()

    def result(self) -> ResultLayer:
        if result := self._on_screen():
            return result
        raise InputError("Segment an image first.")

    def chosen_regions(self) -> Regions | None:
        drawn, excluded = (None if box.value == "" else box.value for box in (self.regions, self.excluded))
        return shapes.regions_of(self.result().node.image.grid, drawn, excluded)

    def load_regions(self, path: Path) -> None:
        image, regions = self.result().node.image, open_regions(path)
        regions.on(image.value)  # refuses those of another image
        for box, excluded, colour in ((self.regions, False, "yellow"), (self.excluded, True, "red")):
            if own := [region for region in regions.items if region.excluded == excluded]:
                box.value = self.viewer.add_layer(
                    shapes.layer_of(image.grid, own, path.stem + " exclusions" * excluded, colour)
                )

    def poll(self) -> None:
        self.audit.poll()
        show_if(self._stop, self.running(_MEASURING))
        result, classes = self._on_screen(), self._classes()
        if (classes, classes.version) != self._classes_seen:
            self._classes_seen = classes, classes.version
            with self.texture.changed.blocked():
                self.texture.reset_choices()
            set_quietly(self.min_size, classes.cleanup.min_size)
            set_quietly(self.max_hole, classes.cleanup.max_hole)
            if classes.cleanup and (own := (*classes.cleanup.classes, 0)[0]) in self.texture.choices:
                set_quietly(self.texture, own)
        auditing = self.audit.auditor and self.audit.auditor.stepping  # figures would sway the answers
        if self._measured and (auditing or not result or result.problem or self._measured != self._state(result)):
            self._show(None, None, [], None)  # the table never differs from the screen

    def _state(self, result: ResultLayer) -> Any:
        drawn = [
            [vertices.tobytes() for vertices in box.value.data]
            for box in (self.regions, self.excluded)
            if box.value != ""
        ]
        return result.truth() if result.node.has_value else None, self.regions.value, self.excluded.value, drawn

    def _on_screen(self) -> ResultLayer | None:
        images = [self.project.current] if self.project.current else reversed(self.project.images)
        return next(filter(None, (self.project.find(image, "labels") for image in images)), None)

    def _classes(self) -> Classes:
        result: Any = self._on_screen()
        return (result.node.head if result else self.project.active).classes

    def _class_choices(self, _: Any) -> list[tuple[str, int]]:
        return [("all", 0), *((c.name, c.id) for c in self._classes().all)]

    def _on_cleanup(self) -> None:
        cleanup = Cleanup(self.min_size.value, self.max_hole.value, tuple(filter(None, [self.texture.value])))
        if cleanup or self._classes().cleanup:
            self._classes().clean(cleanup)

    def _measure_areas(self) -> None:
        def work_for(result: ResultLayer, regions: Regions | None) -> Callable[[], Any]:
            light = result.node.image.value if self.intensity.value else None
            return outputs.measuring(result.node.image, result.truth(), regions=regions, intensity=light)

        self._start(
            work_for,
            lambda found: (
                found.rows,
                figures.areas(found.rows, found.classes) if found.rows and found.rows[-1]["time"] else None,
            ),
        )

    def _measure_objects(self) -> None:
        def work_for(result: ResultLayer, regions: Regions | None) -> Callable[[], Any]:
            return outputs.counting(
                result.node.image, result.truth(), regions=regions, classes=list(filter(None, [self.texture.value]))
            )

        self._start(work_for, lambda found: (_summary(found), figures.sizes(found.columns, found.classes)))

    def _start(
        self, work_for: Callable[[ResultLayer, Regions | None], Callable[[], Any]], present: Callable[[Any], Any]
    ) -> None:
        result = self.result()

        def request() -> Callable[[], Any]:
            work, state = work_for(result, self.chosen_regions()), self._state(result)

            def measured() -> Any:
                rows, figure = present(found := work())
                return state, found, rows, plots.rendered(figure, _PLOT_DPI) if figure else None

            return measured

        self.in_background(_MEASURING, request, lambda answer: self._show(*answer), [result.node])

    def _show(
        self, state: Any, found: Measurement | Objects | None, rows: list[Row], picture: np.ndarray | None
    ) -> None:
        self._measured, self.found = state, found
        self.table.display(rows, found.to_csv if found else None)
        self.plot.visible = self._save_plot.visible = picture is not None
        if picture is not None:
            show_picture(self.plot, picture)

    def _draw(self, box: ComboBox, name: str, colour: str) -> None:
        if box.value == "":
            box.value = self.viewer.add_layer(shapes.layer_of(self.result().node.image.grid, [], name, colour))
        self.viewer.layers.selection.active = box.value
        box.value.mode = "add_polygon_lasso"

    def _ask_regions(self) -> None:
        if path := self.ask_path("Load regions", "GeoJSON (*.geojson *.json)"):
            self.load_regions(path)

    def _ask_plot(self) -> None:
        if self.found and (path := self.ask_path("Save plot", "Picture (*.png *.svg *.pdf)", "plot.png")):
            self.found.plot(path)


def _summary(objects: Objects) -> list[Row]:
    columns, names = objects.columns, {c.id: c.name for c in objects.classes}
    key = "diameter_um" if "diameter_um" in columns else "diameter_px"
    return [
        {"name": names[i], "objects": count, key: np.median(columns[key][columns["class"] == i])}
        for i, count in objects.counts.items()
    ]
