"""The study's images as the rows of a Qt table. Only the rows in view are ever asked for."""

from collections.abc import Callable, Mapping
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ...study.member import StudyImage
from ...study.study import Study
from ...study.touring import Tour

_HEADINGS = ("Image", "Group", "Work", "Unfamiliar")
_ROW_HEIGHT, _MOST_IN_VIEW = 20, 5
_NO_PARENT = QModelIndex()


class ImageTable(QTableView):
    def __init__(self, set_group: Callable[[int, str], None]) -> None:
        super().__init__()
        self.rows = _Rows(set_group)
        self.setModel(self.rows)
        self.setToolTip("Click an image to see it, or press Page Down and Page Up. Double-click a group to type it.")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # so that keys go on reaching the viewer
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setWordWrap(False)
        self.setShowGrid(False)
        numbers: Any = self.verticalHeader()
        numbers.hide()
        numbers.setDefaultSectionSize(_ROW_HEIGHT)
        headings: Any = self.horizontalHeader()
        headings.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._headings = headings
        for column, width in ((1, 56), (2, 66), (3, 78)):
            self.setColumnWidth(column, width)

    @property
    def selected(self) -> list[int]:
        return sorted({index.row() for index in self.selectedIndexes()})

    def display(self, study: Study, problems: Mapping[int, str], tour: Tour, current: int | None) -> None:
        self.rows.display(study, problems, tour)
        self.setVisible(bool(study.images))
        in_view = min(len(study.images), _MOST_IN_VIEW)
        self.setFixedHeight(self._headings.sizeHint().height() + _ROW_HEIGHT * in_view + 6)
        place = study.places.get(current or 0)
        if place is None:
            self.clearSelection()
        elif place not in self.selected:
            self.selectRow(place)
            self.scrollTo(self.rows.index(place, 0))


class _Rows(QAbstractTableModel):
    def __init__(self, set_group: Callable[[int, str], None]) -> None:
        super().__init__()
        self._study, self._tour, self._set_group = Study(), Tour(), set_group
        self._problems: Mapping[int, str] = {}

    def display(self, study: Study, problems: Mapping[int, str], tour: Tour) -> None:
        is_new_tour, self._tour = tour is not self._tour, tour
        if len(study.images) != len(self._study.images):
            self.beginResetModel()
            self._study, self._problems = study, dict(problems)
            self.endResetModel()
        elif is_new_tour or (study.images, problems) != (self._study.images, self._problems):
            self._study, self._problems = study, dict(problems)
            self.dataChanged.emit(self.index(0, 0), self.index(len(study.images) - 1, len(_HEADINGS) - 1))

    def rowCount(self, parent: Any = _NO_PARENT) -> int:
        return len(self._study.images)

    def columnCount(self, parent: Any = _NO_PARENT) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_heading = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return _HEADINGS[section] if is_heading else None

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        image = self._study.images[index.row()]
        work = "⚠ not found" if image.key in self._problems else _work_on(image)
        impression = self._tour.impressions.get(image.key)
        unfamiliar = f"{100 * impression.unfamiliar:.0f} %" if impression and impression.urgencies else ""
        return (self._study.titles[index.row()], image.group, work, unfamiliar)[index.column()]

    def flags(self, index: Any) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if _HEADINGS[index.column()] == "Group" else flags

    def setData(self, index: Any, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        self._set_group(index.row(), str(value))
        return True


def _work_on(image: StudyImage) -> str:
    return "strokes" if image.strokes else "touch-ups" if image.paints else "regions" if image.regions else ""
