"""A copy of an unsaved study, kept up to date in the user's own folder, for after a crash."""

import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from ..errors import InputError
from ..study.study import Study
from .graph.executor import Request
from .project import Project

QUIET_SECONDS = 2.0
_MOST_KEPT = 20


def left_behind() -> list[Path]:
    """The copies that no open viewer holds, newest first."""
    found = []
    for path in sorted(_folder().glob("*.strokes"), key=lambda path: -path.stat().st_mtime):
        with suppress(Timeout, OSError), FileLock(path.with_suffix(".lock"), timeout=0):
            found.append(path)
    for old in found[_MOST_KEPT:]:
        discard(old)
    return found[:_MOST_KEPT]


def discard(path: Path) -> None:
    for file in (path, path.with_suffix(".lock")):
        file.unlink(missing_ok=True)


class Recovery:
    """A study has one copy. A lock marks that of a viewer whose widgets are open."""

    def __init__(self, project: Project) -> None:
        self._project, self._executor = project, project.flow.graph.executor
        self._seen: Any = None
        self._due_at: float | None = None
        self._path, self._lock = _new_copy()

    @classmethod
    def of(cls, project: Project) -> "Recovery":
        """The one that the project's ticks drive."""
        for timer in project.timers:
            if isinstance(recovery := getattr(timer, "__self__", None), cls):
                return recovery
        recovery = cls(project)
        project.timers.append(recovery.poll)
        project.on_close.append(recovery.close)
        return recovery

    def poll(self) -> None:
        """Copy the study once it has stood still for a moment. Once it is saved, the copy goes."""
        project = self._project
        if self._seen != (project.study, project.saved):
            self._seen, self._due_at = (project.study, project.saved), time.monotonic() + QUIET_SECONDS
        if self._due_at is None or self._executor.key(self) is not None:
            return
        if not project.is_unsaved:
            self._due_at = None
            self._discard()
        elif time.monotonic() > self._due_at:
            self._due_at = None
            self._executor.submit(self, Request("copy", partial(self._copy, project.flow.finished_study), self._report))

    def copy_now(self) -> None:
        self._project.take()
        self._catch_up()

    def close(self) -> None:
        """The viewer is closing, and its layers may be gone. The very last change is kept too."""
        with suppress(InputError, OSError):
            self._catch_up()
        self.release()

    def release(self) -> Path | None:
        """Give the copy, if there is one. It may now be offered."""
        self._executor.finish(self)
        self._lock.release()
        return self._path if self._path.exists() else None

    def leave(self) -> None:
        """Another study follows. Unsaved work on this one stays on offer."""
        self.copy_now()
        self.release()
        self._path, self._lock = _new_copy()

    def _catch_up(self) -> None:
        self._executor.finish(self)
        if self._project.is_unsaved:
            self._copy(self._project.flow.finished_study)
        else:
            self._discard()

    def _copy(self, study: Study) -> None:
        if not self._lock.is_locked:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire()
        study.save(self._path)

    def _discard(self) -> None:
        if path := self.release():
            discard(path)

    def _report(self, answer: Future) -> None:
        if error := answer.exception():
            self._project.on_error(OSError(f"Unsaved work cannot be kept for recovery: {error}"))


def _new_copy() -> tuple[Path, Any]:
    path = _folder() / f"{uuid4().hex}.strokes"
    return path, FileLock(path.with_suffix(".lock"), thread_local=False)


def _folder() -> Path:
    return user_state_path("napari-texseg") / "recovery"
