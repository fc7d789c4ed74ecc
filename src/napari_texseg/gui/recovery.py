"""A copy of unsaved work, kept up to date in the user's own folder, for after a crash."""

import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from . import saving
from .project import Project, Task

QUIET_SECONDS = 2.0
_MOST_KEPT = 20


def folder() -> Path:
    return user_state_path("napari-texseg") / "recovery"


def audits() -> list[Path]:
    """Those with unsaved answers, oldest first."""
    return sorted(folder().glob("*.audit"), key=lambda path: path.stat().st_mtime)


class Recovery:
    """A lock marks the copy of a viewer that is still open."""

    def __init__(self, project: Project) -> None:
        self._project, self._folder = project, folder()
        self._seen: Any = None
        self._saved: Any = None
        self._copied: Any = None
        self._changed_at = 0.0
        self._own: tuple[Path, Any] | None = None

    @property
    def unsaved(self) -> bool:
        return self._has_work() and self._revision() != self._saved

    def left_behind(self) -> list[Path]:
        """Newest first."""
        found = []
        for path in sorted(self._folder.glob("*.strokes"), key=lambda path: -path.stat().st_mtime):
            with suppress(Timeout, OSError), FileLock(path.with_suffix(".lock"), timeout=0):
                found.append(path)
        for old in found[_MOST_KEPT:]:
            self.discard(old)
        return found[:_MOST_KEPT]

    def discard(self, path: Path) -> None:
        for file in (path, path.with_suffix(".lock")):
            file.unlink(missing_ok=True)

    def mark_saved(self) -> None:
        self._project.cancel(self)
        self._saved = self._copied = self._revision()
        if path := self.release():
            self.discard(path)

    def release(self) -> Path | None:
        """Stop writing to the present copy, which may then be offered."""
        own, self._own = self._own, None
        if own:
            own[1].release()
        return own[0] if own else None

    def poll(self) -> None:
        for node in self._project.trained.strokes:
            self._project.graph.pull(node)
        if (revision := self._revision()) != self._seen:
            self._seen, self._changed_at = revision, time.monotonic()
        if not self._has_work():
            self.release()
        elif revision != self._copied and time.monotonic() - self._changed_at > QUIET_SECONDS:
            self._copied, images = revision, saving.worked_on(self._project)
            self._project.start(self, Task(saving.nodes_to_save(self._project, images), self._request, self._report))

    def copy_now(self) -> None:
        if self.unsaved:
            self._project.cancel(self)
            for node in saving.nodes_to_save(self._project, saving.worked_on(self._project)):
                self._project.graph.evaluate(node)
            self._request()()

    def _request(self) -> Any:
        if self._own is None:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = self._folder / f"{uuid4().hex}.strokes"
            self._own = path, FileLock(path.with_suffix(".lock"), thread_local=False)
            self._own[1].acquire()
        frozen, path = saving.snapshot(self._project, saving.worked_on(self._project)), self._own[0]
        return lambda: frozen().save(path)

    def _report(self, answer: Future) -> None:
        if error := answer.exception():
            self._project.on_error(OSError(f"Unsaved work cannot be kept for recovery: {error}"))

    def _has_work(self) -> bool:
        painted = any(node.has_value and node.value.patches for node in self._project.trained.strokes)
        return painted or any(touch_ups.paint.patches for touch_ups in self._touch_ups())

    def _touch_ups(self) -> list[Any]:
        return [image.touch_ups(image.value.label_shape) for image in self._project.images if image.has_value]

    def _revision(self) -> Any:
        trained = self._project.trained
        strokes = [(node, node.version) for node in trained.strokes]
        return (
            strokes,
            [one.version for one in self._touch_ups() if one.version],
            trained.classes.version,
            trained.settings,
        )
