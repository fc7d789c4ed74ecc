"""The part of the Measure widget that draws, loads and names the regions of the image on screen."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from ...data.regions import Region, Regions
from ...errors import InputError
from ...io.readers.geojson import open_regions
from ...study.study import Study
from ..layers import shapes
from ..layers.region_layers import LEFT_OUT, LEFT_OUT_OF_ALL, REGIONS, Purpose
from .controls import column, form, holding, row, set_quietly, show_if
from .panel import Panel

_MOST_IN_VIEW, _MOST_LISTED = 4, 1000


class RegionControls:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.draw_region = self._drawing("Draw a region", REGIONS, "Only regions are labelled and measured.")
        self.leave_out = self._drawing("Leave out", LEFT_OUT, "Draw around a fold or ink.")
        self.leave_out_of_all = self._drawing(
            "Leave out of all", LEFT_OUT_OF_ALL, "Drag a box over a data bar. It leaves every image of this size."
        )
        self.on_plane = CheckBox(text="On this plane only", tooltip="Otherwise a shape holds for every plane and time.")
        self.copy = panel.chooser("Copy from", ["shapes"], "Its shapes become regions of this image.", "a layer…")
        self.copy.native.activated.connect(lambda _: panel.guarded(self._copy)())
        self.load = panel.button("Load…", self._ask_file, "From GeoJSON, as QuPath writes it.")
        self.names = QListWidget()
        self.names.setToolTip("Double-click a region to name it. Regions of one name are measured as one.")
        self.names.itemChanged.connect(self._rename)
        buttons = row(self.draw_region, self.load), row(self.leave_out, self.leave_out_of_all)
        self.widget = holding(column(*buttons, self.on_plane, form(self.copy)), 4, self.names)
        self._listed: list[str] | None = None

    def refresh(self) -> None:
        view = self._panel.on_screen
        show_if(self.on_plane, view and set(view.source.grid.label_axes) & set("TZ"))
        show_if(self.copy, len(self.copy.choices) > 1)
        set_quietly(self.copy, "")
        regions = view.member.regions if view else ()
        names = list(dict.fromkeys(region.name for region in regions if not region.excluded))[:_MOST_LISTED]
        if names != self._listed:
            self._listed = names
            self.names.clear()
            for name in names:
                item = QListWidgetItem(name)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                self.names.addItem(item)
            self.names.setVisible(bool(names))
            self.names.setFixedHeight(min(len(names), _MOST_IN_VIEW) * self.names.sizeHintForRow(0) + 8)

    def draw(self, use: str) -> None:
        on_plane = self.on_plane.value and not self.on_plane.native.isHidden()
        layer = self._panel.view().regions.layer_for(Purpose(use, on_plane))
        self._panel.viewer.layers.selection.active, layer.visible = layer, True
        layer.mode = "add_rectangle" if use == LEFT_OUT_OF_ALL else "add_polygon_lasso"

    def load_file(self, path: Path) -> None:
        self._add(open_regions(path).items)

    def _drawing(self, text: str, use: str, tooltip: str) -> Any:
        return self._panel.button(text, partial(self.draw, use), tooltip)

    def _add(self, regions: Sequence[Region]) -> None:
        member = self._panel.view().member
        taken = {region.name for region in member.regions}  # one name would make one region of two
        regions = [one._replace(name=f"{one.name} (added)") if one.name in taken else one for one in regions]
        self._panel.project.do(lambda study: study.with_regions(member, Regions((*study[member].regions, *regions))))

    def _copy(self) -> None:
        if (layer := self.copy.value) != "":
            self._add(Regions.of(shapes.drawn(self._panel.view().source.grid, layer)).items)
            layer.visible = False

    def _rename(self, item: QListWidgetItem) -> None:
        old, new, key = (self._listed or [])[self.names.row(item)], item.text().strip(), self._panel.view().key

        def renamed(study: Study) -> Study:
            if not new:
                raise InputError("A region needs a name.")
            regions = (one._replace(name=new) if one.name == old else one for one in study.image(key).regions)
            return study.with_changed(key, regions=tuple(regions))

        self._listed = None  # listed again at the next change, since the item must outlive its signal
        self._panel.guarded(partial(self._panel.project.do, renamed))()

    def _ask_file(self) -> None:
        if path := self._panel.ask_file("Load regions", "GeoJSON (*.geojson *.json)"):
            self.load_file(path)
