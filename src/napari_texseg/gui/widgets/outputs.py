"""The part of the Segment widget that applies a finished model: areas, and export with progress and cancel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import ProgressBar, Table
from napari.layers import Image as ImageLayer
from qtpy.QtWidgets import QStyledItemDelegate

from ...analysis.areas import Measurement
from ...io.batch import Batch, Outcome
from ...model import Model
from .panel import Panel, row

_EXPORTING, _MEASURING = "Exporting", "Measuring"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


class Outputs:
    def __init__(self, panel: Panel, image: Callable[[], list[ImageLayer]], model: Callable[[], Model]) -> None:
        self._panel, self._image, self._model = panel, image, model
        self.measurement: Measurement | None = None
        self.table, self.progress = Table(), ProgressBar(max=1000)
        self.table.read_only, self.table.max_height = True, 130
        self.table.native.verticalHeader().hide()
        self.table.native.setItemDelegate(QStyledItemDelegate(self.table.native))  # show the texts as they are
        self.cancel = panel.button("Cancel", self._cancel, "Stop; nothing half-written is left.")
        self._csv = panel.button("Save table…", self._save_table, "As CSV, with a row for each class and time point.")
        self.buttons = row(
            panel.button("Areas", self.measure, "Pixels, area and fraction of each class in the whole image."),
            panel.button("Export…", self._ask_export, "Segment the whole image into a file."),
            panel.button("Folder…", self._ask_folders, "Segment every image in a folder."),
        )
        self._running = row(self.progress, self.cancel)
        self.widgets = [self.buttons, self._running, self.table, self._csv]
        self._share = 0.0
        self._running.visible = self.table.visible = self._csv.visible = False

    def poll(self) -> None:
        running = self._panel.running(_EXPORTING) or self._panel.running(_MEASURING)
        if running == self._running.native.isHidden():
            self._running.visible, self.buttons.enabled = running, not running
        if running:
            self.progress.max, self.progress.value = 1000 * self._panel.running(_EXPORTING), round(1000 * self._share)

    def forget_table(self) -> None:
        self.table.visible = self._csv.visible = False

    def measure(self) -> None:
        self._share = 0.0
        self._panel.in_background(
            _MEASURING, partial(self._panel.workbench.measure, self._image(), self._model()), self._show
        )

    def export(self, path: Path) -> None:
        work = partial(self._panel.workbench.export, self._image(), self._model(), path, overwrite=True)
        self._share = 0.0
        self._panel.in_background(
            _EXPORTING,
            partial(work, progress=lambda done, total: self._advance(done / total)),
            lambda _: self._panel.say(f"Wrote {path.name}."),
        )

    def export_folder(self, images: Path, results: Path) -> None:
        def report(outcome: Outcome) -> None:
            failures = outcome.failures
            self._panel.say(
                f"⚠ {len(failures)} file(s) failed. {failures[0]}"
                if failures
                else f"Wrote the results to {results.name}."
            )

        self._share = 0.0
        self._panel.in_background(
            _EXPORTING,
            partial(
                Batch(self._model()).run,
                [images],
                results,
                self._advance,
                lambda _: None,
            ),
            report,
        )

    def _advance(self, share: float) -> None:
        self._share = share

    def _cancel(self) -> None:
        for doing in (_EXPORTING, _MEASURING):
            self._panel.cancel(doing)
        self._panel.say("Cancelled.")

    def _show(self, measurement: Measurement) -> None:
        self.measurement, rows = measurement, measurement.rows
        titles = {"time": "time"} if rows[-1]["time"] else {}
        titles |= {"name": "class", "fraction": "%", "area_um2": "µm²", "volume_um3": "µm³", "pixels": "pixels"}
        texts: dict[str, Callable[[float], str]] = {
            "fraction": lambda v: f"{100 * v:.1f}",
            "area_um2": _amount,
            "volume_um3": _amount,
        }
        self.table.value = {
            title: [texts.get(key, str)(r[key]) for r in rows[:500]] for key, title in titles.items() if key in rows[0]
        }
        self.table.native.resizeColumnsToContents()
        self.table.visible = self._csv.visible = True

    def _ask_export(self) -> None:
        self._model()
        formats = "OME-TIFF, OME-Zarr or PNG (*.tif *.zarr *.png)"
        if path := self._panel.ask_path("Export labels", formats, f"{self._image()[0].name}-labels.ome.tif"):
            self.export(path)

    def _ask_folders(self) -> None:
        self._model()
        if (images := self._panel.ask_path("Folder of images")) and (
            results := self._panel.ask_path("Folder for the results")
        ):
            self.export_folder(images, results)

    def _save_table(self) -> None:
        if self.measurement and (path := self._panel.ask_path("Save table", "Table (*.csv)", "areas.csv")):
            self.measurement.to_csv(path)
