"""Rows of a measurement as a table that can be saved."""

from collections.abc import Callable, Sequence
from typing import Any

from magicgui.widgets import Container, Table
from qtpy.QtWidgets import QStyledItemDelegate

from ...analysis.areas import Row, write_csv
from .panel import Panel, show_if

_MOST_SHOWN, _MOST_IN_VIEW = 500, 10


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _percent(value: float) -> str:
    return f"{100 * value:.1f}"


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "position": ("position", str),
    "time": ("time", str),
    "name": ("class", str),
    "fraction": ("%", _percent),
    "area_um2": ("µm²", _amount),
    "volume_um3": ("µm³", _amount),
    "pixels": ("pixels", _amount),
}


class RowTable(Container):
    def __init__(self, panel: Panel, file_name: str) -> None:
        self.rows: Sequence[Row] = []
        self.table = Table()
        self.table.read_only = True
        self.table.native.verticalHeader().hide()
        self.table.native.verticalHeader().setDefaultSectionSize(22)
        self.table.native.setItemDelegate(QStyledItemDelegate(self.table.native))  # show the texts as they are

        def save() -> None:
            if path := panel.ask_path("Save table", "Table (*.csv)", file_name):
                write_csv(path, self.rows)

        super().__init__(
            widgets=[self.table, panel.button("Save table…", save, "As CSV, with every column.")],
            labels=False,
            visible=False,
        )
        self.margins = (0, 0, 0, 0)

    def display(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        show_if(self, rows)
        if rows:
            kept = [key for key in _COLUMNS if key in rows[0] and (key not in ("position", "time") or rows[-1][key])]
            self.table.value = {
                _COLUMNS[key][0]: [_COLUMNS[key][1](row[key]) for row in rows[:_MOST_SHOWN]] for key in kept
            }
            native = self.table.native
            native.resizeColumnsToContents()
            native.setFixedHeight(
                native.horizontalHeader().sizeHint().height() + 22 * min(len(rows), _MOST_IN_VIEW) + 18
            )
