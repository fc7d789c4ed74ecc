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
    """A lock marks the copy of a viewer that is still open."""

    def __init__(self, project: Project) -> None:
        self._project, self._executor = project, project.flow.graph.executor
        self._seen: Any = None
        self._due_at: float | None = None
        self._held: tuple[Path, Any] | None = None

    @classmethod
    def of(cls, project: Project) -> "Recovery":
        """The one that the project's ticks drive."""
        for timer in project.timers:
            if isinstance(recovery := getattr(timer, "__self__", None), cls):
                return recovery
        project.timers.append((recovery := cls(project)).poll)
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
            if path := self.release():
                discard(path)
        elif time.monotonic() > self._due_at:
            self._due_at = None
            self._executor.submit(self, Request("copy", partial(self._copy, project.flow.finished_study), self._report))

    def copy_now(self) -> None:
        self._project.take()
        self._executor.finish(self)
        if self._project.is_unsaved:
            self._copy(self._project.flow.finished_study)
        elif path := self.release():
            discard(path)

    def release(self) -> Path | None:
        """Stop writing to the present copy, which may then be offered."""
        self._executor.finish(self)
        held, self._held = self._held, None
        if held:
            held[1].release()
        return held[0] if held else None

    def _copy(self, study: Study) -> None:
        if self._held is None:
            _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            path = _folder() / f"{uuid4().hex}.strokes"
            lock = FileLock(path.with_suffix(".lock"), thread_local=False)
            lock.acquire()
            self._held = path, lock
        study.save(self._held[0])

    def _report(self, answer: Future) -> None:
        if error := answer.exception():
            self._project.on_error(OSError(f"Unsaved work cannot be kept for recovery: {error}"))


def _folder() -> Path:
    return user_state_path("napari-texseg") / "recovery"
