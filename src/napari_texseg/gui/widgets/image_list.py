"""The front of the Segment widget: adding images, stepping through them, their groups, and those that are lost."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QInputDialog, QMenu

from ...errors import InputError
from ...io.readers.images import READERS
from ...study import finding
from ...study.member import LostImageError, StudyImage
from .controls import add_entry, column, holding, row, set_quietly, show_if, text_label
from .image_table import ImageTable
from .panel import Panel

_IMAGE_FILES = f"Images ({' '.join(f'*{suffix}' for suffix in READERS)})"
_ADDING, _MOST_NOTES = "Adding images", 3


class ImageList:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._project = panel, panel.project
        self.problems: dict[int, str] = {}  # by the image's key
        self._checked: Any = None
        self.table, self.place, self.problem = ImageTable(self._set_group), text_label(), text_label()
        self.add_images = panel.button("Add images…", self._ask_images, "One file or many, of any size.")
        self.add_folder = panel.button("Add folder…", self._ask_folder, "Every image in it, and in its folders.")
        self.earlier = panel.button("◀", partial(self.step, -1), "The image before (Page Up).")
        self.later = panel.button("▶", partial(self.step, 1), "The next image (Page Down).")
        self.groups = panel.button("Groups", self._show_groups_menu, "A run gives the mean and SD of each group.")
        self.remove = panel.button("Remove", self._remove, "Take the selected images out of the study.")
        self.relink = panel.button("Relink…", self._ask_relink, "Say where this image is now.")
        self.earlier.min_width = self.later.min_width = 34
        self._stepping = row(self.earlier, self.later, self.place, self.groups, self.remove)
        adding = row(self.add_images, self.add_folder)
        self.widget = holding(column(adding, self._stepping, self.problem, self.relink), 1, self.table)
        self.table.clicked.connect(self._on_click)
        # Napari's own key bindings do not hear these keys while a button has the focus.
        for key, images in (("PgUp", -1), ("PgDown", 1)):
            QShortcut(QKeySequence(key), self.widget.native).activated.connect(partial(self.step, images))

    def refresh(self) -> None:
        study, current = self._project.study, self._project.views.current
        self._check_files()
        self.problems = {key: text for key, text in self.problems.items() if key in study.places}
        if self._project.views.on_screen:
            self.problems.pop(current or 0, None)
        self.table.display(study, self.problems, self._project.guide.tour, current)
        show_if(self._stepping, study.images)
        place = study.places.get(current or 0)
        set_quietly(self.place, f" {'–' if place is None else place + 1} of {len(study.images)}")
        text = self.problems.get(self._lost.key, "") if self._lost else ""
        more = f" {len(self.problems) - 1} more cannot be opened either." if len(self.problems) > 1 else ""
        set_quietly(self.problem, f"⚠ {text}{more}")
        show_if(self.problem, text)
        show_if(self.relink, text)

    def add(self, paths: Sequence[Path]) -> None:
        """They are looked over in the background, and the first new one is shown if none is yet."""
        notes: list[str] = []

        def join(members: list[StudyImage]) -> None:
            earlier = self._project.study
            self._project.do(lambda study: study.with_members(members))
            new = [image for image in self._project.study.images if image.key not in earlier.places]
            more = [f"… and {len(notes) - _MOST_NOTES} more."] if len(notes) > _MOST_NOTES else []
            self._panel.say("\n".join([f"Added {len(new)} image(s).", *notes[:_MOST_NOTES], *more]))
            if len(new) == 1 or not self._project.views.on_screen:
                self.show_image(new[0].key if new else self._project.views.current or members[0].key)

        work = partial(finding.images_in, paths, notes.append, self._panel.reporter(_ADDING))
        self._panel.in_background(_ADDING, lambda: work, join)

    def show_image(self, key: int) -> None:
        if key in self._project.study.places:
            try:
                self._project.show(key)
            except InputError as error:
                self.problems[key] = str(error)

    def step(self, images: int) -> None:
        study = self._project.study
        if study.images:
            place = study.places.get(self._project.views.current or 0, -1 if images > 0 else 0)
            self.show_image(study.images[(place + images) % len(study.images)].key)

    def relink_to(self, path: Path) -> None:
        member = self._lost
        assert member
        try:
            self._project.do(lambda study: study.relinked(member, path))
        except LostImageError as error:
            if not self._panel.confirm(f"{error} Put the work on it all the same?"):
                return
            self._project.do(lambda study: study.relinked(member, path, even_if_changed=True))
        self.show_image(member.key)

    def groups_menu(self) -> QMenu:
        menu = QMenu(self.widget.native)
        actions = {
            "From their folders": lambda: self._project.do(lambda study: study.with_groups()),
            "From a CSV file…": self._ask_groups,
            "Name the selected images' group…": self._ask_group,
        }
        for text, action in actions.items():
            add_entry(menu, text, self._panel.guarded(action))
        return menu

    @property
    def _lost(self) -> StudyImage | None:
        """The current image if it cannot be opened, or else the first that cannot."""
        current, study = self._project.views.current, self._project.study
        key = current if current in self.problems else next(iter(self.problems), None)
        return study.image(key) if key else None

    def _check_files(self) -> None:
        """In the background, whenever images have come or have moved."""
        study = self._project.study
        if self._checked and self._checked[0] is study.images:
            return
        links, earlier = [(image.key, image.path, image.pixels) for image in study.images], self._checked
        self._checked = study.images, links
        if study.images and not (earlier and earlier[1] == links):

            def take(problems: dict[str, str]) -> None:
                keys = dict(zip(study.titles, study.places, strict=True))
                self.problems = {keys[title]: text for title, text in problems.items()}
                self.refresh()

            self._panel.quietly("Checking", study.problems, take)

    def _on_click(self, index: Any) -> None:
        if len(self.table.selected) == 1:
            self.show_image(self._project.study.images[index.row()].key)

    def _set_group(self, place: int, group: str) -> None:
        self._panel.do(lambda study: study.with_groups({place: group}))

    def _remove(self) -> None:
        places = self.table.selected
        painted = [place for place in places if self._project.study.images[place].has_work]
        if painted and not self._panel.confirm(f"Remove {len(places)} image(s), with the work on {len(painted)}?"):
            return
        self._project.do(lambda study: study.without_images(*places))
        if (images := self._project.study.images) and places and not self._project.views.on_screen:
            self.show_image(images[min(places[0], len(images) - 1)].key)

    def _show_groups_menu(self) -> None:
        self.groups_menu().exec(self.groups.native.mapToGlobal(self.groups.native.rect().bottomLeft()))

    def _ask_images(self) -> None:
        if paths := self._panel.ask_files("Add images", _IMAGE_FILES):
            self.add(paths)

    def _ask_folder(self) -> None:
        if folder := self._panel.ask_folder("Add a folder of images"):
            self.add([folder])

    def _ask_relink(self) -> None:
        if self._lost and (path := self._panel.ask_file(f"Where is {self._lost.name}?", _IMAGE_FILES)):
            self.relink_to(path)

    def _ask_groups(self) -> None:
        if path := self._panel.ask_file("Groups, in the columns image and group", "Table (*.csv *.tsv *.txt)"):
            self._project.do(lambda study: study.with_groups(path))

    def _ask_group(self) -> None:
        places = self.table.selected
        name, accepted = QInputDialog.getText(self.widget.native, "Group", f"The group of {len(places)} image(s):")
        if accepted:
            self._project.do(lambda study: study.with_groups(dict.fromkeys(places, name)))
