"""The Qt timer that drives a workbench in a real viewer."""

from typing import TYPE_CHECKING

from qtpy.QtCore import QTimer

if TYPE_CHECKING:
    from .workbench import Workbench


def keep_polling(workbench: "Workbench", milliseconds: int) -> None:
    """The timer belongs to the viewer's window, so lazy layers go on filling after a widget or script is gone."""
    timer = QTimer(workbench.viewer.window._qt_window)
    timer.timeout.connect(lambda: workbench.poll())
    timer.destroyed.connect(lambda: workbench.close())
    timer.start(milliseconds)
