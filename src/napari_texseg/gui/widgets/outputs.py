"""The part of the Segment widget that takes the study to tables and files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...analysis.areas import Measurement
from ...io.writers.names import fit_for_files
from ...study.run import report
from ...study.run.labelling import are_from_a_run
from ...study.run.running import Outcome, run_study
from ...study.segmentation import Segmentation
from ..layers.result_layer import ResultLayer
from .controls import row
from .panel import Panel
from .table import RowTable

_EXPORTING, _MEASURING, _RUNNING = "Exporting", "Measuring", "Running the study"
_MOST_LINES = 5


class Outputs:
    def __init__(self, panel: Panel) -> None:
        self._panel, self.table = panel, RowTable(panel, "areas.csv")
        self.areas = panel.button("Areas", self.measure, "Pixels, area and fraction of each class in this image.")
        self.exporting = panel.button("Export…", self._ask_export, "Write this image's labels, or their outlines.")
        self.running = panel.button("Run study…", self._ask_run, "Labels, tables and a report for all the images.")
        self.widgets = [row(self.areas, self.exporting, self.running), panel.progress, self.table]
        self._measured: tuple[ResultLayer, Segmentation] | None = None

    def refresh(self) -> None:
        """The table never differs from the screen: a small result's is made again, and any other's goes."""
        running, shown = self._panel.running, self._panel.labels_on_screen
        self.exporting.enabled, self.running.enabled = _EXPORTING not in running, _RUNNING not in running
        if not self._measured:
            return
        result, segmentation = self._measured
        if shown is result and not result.outdated and result.segmentation() is segmentation:
            return
        self.table.display([])
        if shown is not result or result.problem or result.node.value.whole is None:
            self._measured = None
        elif not (result.outdated or _MEASURING in running or self._panel.project.flow.is_draft):
            self._measured = None
            self.measure()

    def measure(self) -> None:
        result = self._panel.view().result()

        def request() -> Callable[[], tuple[Segmentation, Measurement]]:
            segmentation, whole = result.segmentation(), result.node.value.whole
            return lambda: (segmentation, segmentation.areas(segmentation.labels(whole)))

        def show(found: tuple[Segmentation, Measurement]) -> None:
            self._measured = result, found[0]
            self.table.display(found[1].rows)

        self._panel.in_background(_MEASURING, request, show, lambda: [result.node])

    def export(self, path: Path) -> None:
        result, advance = self._panel.view().result(), self._panel.reporter(_EXPORTING)

        def request() -> Callable[[], list[Path]]:
            export = result.segmentation().export
            return partial(export, path, overwrite=True, progress=lambda done, total: advance(done / total))

        def say(paths: list[Path]) -> None:
            self._panel.say(f"Wrote {', '.join(one.name for one in paths[:3])}.")

        self._panel.in_background(_EXPORTING, request, say, lambda: [result.node])

    def run(self, folder: Path, overwrite: bool = False) -> None:
        flow = self._panel.project.flow

        def request() -> Callable[[], Any]:
            return partial(run_study, flow.finished_study, folder, [], [], overwrite, self._panel.reporter(_RUNNING))

        def say(outcome: Outcome) -> None:
            kept = f", and kept {len(outcome.kept)} that were up to date" if outcome.kept else ""
            lines = [f"⚠ {failure}" for failure in outcome.failures] + outcome.notes
            more = [f"… and {len(lines) - _MOST_LINES} more."] if len(lines) > _MOST_LINES else []
            summary = f"Wrote {len(outcome.written)} result(s) to {folder.name}{kept}. Open report.html there."
            self._panel.say("\n".join([summary, *lines[:_MOST_LINES], *more]))

        self._panel.in_background(_RUNNING, request, say, lambda: [flow.model])

    def _ask_export(self) -> None:
        name = f"{fit_for_files(self._panel.view().source.name)}-labels.ome.tif"
        if path := self._panel.ask_to_save("Export labels", "Labels or outlines (*.tif *.zarr *.png *.geojson)", name):
            self.export(path)

    def _ask_run(self) -> None:
        if not (folder := self._panel.ask_folder("Folder for the results")):
            return
        others = report.in_the_way(folder, self._panel.study)
        others += [path for path in folder.glob("*-labels.*") if not are_from_a_run([path])]
        if not others:
            self.run(folder)
        elif self._panel.confirm(
            f"{folder.name} holds other results, such as {others[0].name}. Replace those of the same name?"
        ):
            self.run(folder, overwrite=True)
