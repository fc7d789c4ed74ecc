"""How hot loops are compiled, and arithmetic that vectorises inside them."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

_COMPILING = "Compiling the texture kernels for this computer; only the first run waits for this."

# No reassociation: a pixel gets the same bits whether it falls in a vector lane or in a loop's remainder,
# and so whatever the tiling.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nnan", "ninf", "nsz"}}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # nowhere to cache: a read-only install and a read-only home
        return numba.njit(**_OPTIONS)(function)


class _CompileListener(event.Listener):
    """Says once why the first run waits."""

    depth, told = 0, False

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(__package__):
            if not self.told:
                logging.getLogger(__package__).warning(_COMPILING)
            self.depth, self.told = self.depth + 1, True

    def on_end(self, ended: Any) -> None:
        self.depth -= ended.data["dispatcher"].py_func.__module__.startswith(__package__)


_listener = _CompileListener()
event.register("numba:compile", _listener)


def waiting_reason() -> str:
    return _COMPILING if _listener.depth else ""
