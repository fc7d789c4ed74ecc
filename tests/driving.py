"""Driving a real viewer as a user would."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication


def until(condition, seconds=60):
    """Run the event loop until the condition holds. The limit only keeps a fault from hanging the run."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the viewer never got there"
        QApplication.processEvents()
        time.sleep(0.002)


def pause(seconds):
    deadline = time.monotonic() + seconds
    until(lambda: time.monotonic() > deadline)


def settle(widget):
    pause(0.05)
    until(lambda: not widget.project.busy)
    pause(0.05)


def drag(viewer, start, end):
    """Press, move and release the mouse on the canvas, between two (y, x) points of the world."""
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
    left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
    points = (np.linspace(start, end, 8) - camera.center[-2:]) * camera.zoom + np.array(viewer.canvas.size) / 2
    events = [(QEvent.Type.MouseButtonPress, points[0], left, left)]
    events += [(QEvent.Type.MouseMove, point, none, left) for point in points[1:]]
    events += [(QEvent.Type.MouseButtonRelease, points[-1], left, none)]
    for kind, (y, x), button, held in events:
        pause(0.02)  # napari throttles mouse moves
        at = QPointF(x, y)
        QApplication.sendEvent(canvas, QMouseEvent(kind, at, at, button, held, Qt.KeyboardModifier.NoModifier))
