"""Rows of a measurement as a table that can be saved."""

from collections.abc import Callable, Sequence
from math import isfinite
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, Table
from qtpy.QtWidgets import QStyledItemDelegate

from ...analysis.tables import Row, write_csv
from .controls import show_if
from .panel import Panel

_MOST_SHOWN, _MOST_IN_VIEW = 500, 10


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _percent(value: float) -> str:
    return f"{100 * value:.1f}" if isfinite(value) else "–"


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "position": ("position", str),
    "time": ("time", str),
    "time_s": ("s", _amount),
    "region": ("region", str),
    "name": ("class", str),
    "fraction": ("%", _percent),
    "low": ("from", _percent),
    "high": ("to", _percent),
    "map_fraction": ("on the map", _percent),
    "objects": ("objects", str),
    "diameter_um": ("median µm", _amount),
    "diameter_px": ("median px", _amount),
    "area_um2": ("µm²", _amount),
    "volume_um3": ("µm³", _amount),
    "pixels": ("pixels", _amount),
}


class RowTable(Container):
    def __init__(self, panel: Panel, file_name: str) -> None:
        self.rows: Sequence[Row] = []
        self._save: Callable[[Path], None] | None = None
        self.table = Table()
        self.table.read_only = True
        self.table.native.verticalHeader().hide()
        self.table.native.verticalHeader().setDefaultSectionSize(22)
        self.table.native.setItemDelegate(QStyledItemDelegate(self.table.native))  # show the texts as they are

        def save() -> None:
            if path := panel.ask_to_save("Save table", "Table (*.csv)", file_name):
                self._save(path) if self._save else write_csv(path, self.rows)

        super().__init__(
            widgets=[self.table, panel.button("Save table…", save, "As CSV, with every column.")],
            labels=False,
            visible=False,
        )
        self.margins = (0, 0, 0, 0)

    def display(self, rows: Sequence[Row], save: Callable[[Path], None] | None = None) -> None:
        """`save` writes the whole table, where the rows only sum it up."""
        self.rows, self._save = rows, save
        show_if(self, rows)
        if rows:
            columns = _COLUMNS | {
                key: (key.replace("_", " ", 1), _amount) for key in rows[0] if key.startswith("mean_")
            }
            kept = [key for key in columns if key in rows[0] and (key not in ("position", "time") or rows[-1][key])]
            self.table.value = {
                columns[key][0]: [columns[key][1](row[key]) for row in rows[:_MOST_SHOWN]] for key in kept
            }
            native = self.table.native
            native.resizeColumnsToContents()
            native.setFixedHeight(
                native.horizontalHeader().sizeHint().height() + 22 * min(len(rows), _MOST_IN_VIEW) + 18
            )
