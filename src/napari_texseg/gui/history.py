"""The study of a viewer, and its earlier versions."""

from collections import deque
from collections.abc import Callable, Hashable

from ..study.study import Study

_MOST_STEPS = 100


class History:
    def __init__(self) -> None:
        self.study = Study()
        self.past: deque[Study] = deque(maxlen=_MOST_STEPS)
        self.future: deque[Study] = deque()
        self._gesture: Hashable = None

    def record(self, study: Study, gesture: Hashable = None) -> None:
        """One step that can be undone. Steps of one `gesture`, such as the keys of a name, count as one."""
        if study is self.study:
            return
        if gesture is None or gesture != self._gesture:
            self.past.append(self.study)
        self.future.clear()
        self.study, self._gesture = study, gesture

    def amend(self, change: Callable[[Study], Study]) -> None:
        """Take in a fact that undoing cannot take back, such as an array's new pixels."""
        self.study = change(self.study)
        self.past, self.future = deque(map(change, self.past), _MOST_STEPS), deque(map(change, self.future))

    def undo(self) -> None:
        self._turn(self.past, self.future)

    def redo(self) -> None:
        self._turn(self.future, self.past)

    def restart(self, study: Study) -> None:
        self.past.clear()
        self.future.clear()
        self.study, self._gesture = study, None

    def _turn(self, source: deque[Study], target: deque[Study]) -> None:
        if source:
            target.append(self.study)
            self.study, self._gesture = source.pop(), None
