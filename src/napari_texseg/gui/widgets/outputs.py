"""The part of the Segment widget that takes what is on screen to a table or a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import ProgressBar

from ...analysis.areas import Measurement
from ...analysis.batch import Batch, Outcome
from .. import outputs
from ..layers.result_layer import ResultLayer
from .panel import Panel, row
from .table import RowTable

_EXPORTING, _MEASURING = "Exporting", "Measuring"


class Outputs:
    def __init__(self, panel: Panel, result: Callable[[], ResultLayer]) -> None:
        self._panel, self._result = panel, result
        self.table, self.progress = RowTable(panel, "areas.csv"), ProgressBar(max=1000)
        self.cancel = panel.button("Cancel", self._cancel, "Stop; nothing half-written is left.")
        self.buttons = row(
            panel.button("Areas", self.measure, "Pixels, area and fraction of each class in the whole image."),
            panel.button("Export…", self._ask_export, "Write the whole image's labels, or their outlines, to a file."),
            panel.button("Folder…", self._ask_folders, "Segment every image in a folder, with a table and a report."),
        )
        self._running = row(self.progress, self.cancel)
        self.widgets = [self.buttons, self._running, self.table]
        self._share = 0.0
        self._measured: tuple[ResultLayer, Any] | None = None
        self._running.visible = False

    def poll(self, shown: ResultLayer | None) -> None:
        exporting = self._panel.running(_EXPORTING)
        running = exporting or (self._panel.running(_MEASURING) and not self._measured)
        if running == self._running.native.isHidden():
            self._running.visible, self.buttons.enabled = running, not running
        if running:
            self.progress.max, self.progress.value = 1000 * exporting, round(1000 * self._share)
        if self._measured and not self._panel.running(_MEASURING):
            self._follow(shown, *self._measured)

    def measure(self) -> None:
        result = self._result()

        def request() -> Callable[[], tuple[Any, Measurement]]:
            truth = result.truth()
            work = outputs.measuring(result.node.image, truth)
            return lambda: (truth, work())

        def show(found: tuple[Any, Measurement]) -> None:
            self._measured = result, found[0]
            self.table.display(found[1].rows)

        self._measured = self._measured if self._measured and self._measured[0] is result else None
        self._panel.in_background(_MEASURING, request, show, [result.node])

    def export(self, path: Path) -> None:
        result, self._share = self._result(), 0.0

        def request() -> Callable[[], list[Path]]:
            return outputs.exporting(
                result.truth(), path, overwrite=True, progress=lambda done, total: self._advance(done / total)
            )

        self._panel.in_background(
            _EXPORTING,
            request,
            lambda paths: self._panel.say(f"Wrote {', '.join(p.name for p in paths[:3])}."),
            [result.node],
        )

    def export_folder(self, images: Path, results: Path, overwrite: bool = False) -> None:
        result, self._share = self._result(), 0.0
        notes: list[str] = []

        def request() -> Callable[[], Outcome]:
            batch = Batch(result.truth().model, gain=result.node.image.gain, overwrite=overwrite, report=True)
            return partial(batch.run, [images], results, self._advance, notes.append)

        def report(outcome: Outcome) -> None:
            lines = [f"⚠ {failure}" for failure in outcome.failures] + notes
            more = [f"… and {len(lines) - 5} more."] * (len(lines) > 5)
            self._panel.say(
                "\n".join(
                    [f"Wrote {len(outcome.written)} result(s) and report.html to {results.name}.", *lines[:5], *more]
                )
            )

        self._panel.in_background(_EXPORTING, request, report, [result.node])

    def _follow(self, shown: ResultLayer | None, result: ResultLayer, truth: Any) -> None:
        """The table never differs from the screen: a small result's is made again, and any other's goes."""
        if shown is result and not result.problem and result.truth() is truth:
            return
        self.table.display([])
        if shown is not result or result.problem or truth.result.whole is None:
            self._measured = None
        elif not result.outdated and getattr(result.node.head, "final", True):
            self.measure()

    def _advance(self, share: float) -> None:
        self._share = share

    def _cancel(self) -> None:
        for doing in (_EXPORTING, _MEASURING):
            self._panel.cancel(doing)
        self._panel.say("Cancelled.")

    def _ask_export(self) -> None:
        name = f"{self._result().node.image.name}-labels.ome.tif"
        if path := self._panel.ask_path("Export labels", "Labels or outlines (*.tif *.zarr *.png *.geojson)", name):
            self.export(path)

    def _ask_folders(self) -> None:
        self._result()
        if (images := self._panel.ask_path("Folder of images")) and (
            results := self._panel.ask_path("Folder for the results")
        ):
            earlier = any(results.glob("*-labels.*")) or (results / "areas.csv").exists()
            if not earlier or self._panel.confirm(
                f"{results.name} holds results already. Replace those of the same name?"
            ):
                self.export_folder(images, results, overwrite=earlier)
