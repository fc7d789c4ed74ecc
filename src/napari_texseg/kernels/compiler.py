"""How hot loops are compiled and cached. Nothing here touches other numba code in the process."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from .vectors import WIDTH

KERNEL_FOLDERS = ("kernels", "features", "classify")  # all that a kernel may call, or take constants from
_COMPILING = "Compiling the texture kernels for this computer; only the first run waits for this."

# No reassociation: a pixel gets the same bits whether it falls in a vector lane or in a loop's remainder,
# and so whatever the tiling.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nnan", "ninf", "nsz"}}
_SOURCES = sorted(file for folder in KERNEL_FOLDERS for file in (Path(__file__).parents[1] / folder).glob("*.py"))
_SOURCE_DIGEST = sha256(b"".join(file.read_bytes() for file in _SOURCES)).hexdigest()
_kernels: list[Any] = []


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # nowhere to cache: a read-only install and a read-only home
        compiled._cache = _KernelCache(function)
    _kernels.append(compiled)
    return compiled


def waiting_reason() -> str:
    return _COMPILING if any(one.is_compiling and one.stats.cache_misses for one in _kernels) else ""


class _KernelCache(FunctionCache):
    """numba watches only a kernel's own file, though the helpers that it inlines come from others."""

    def _index_key(self, *arguments: Any) -> Any:
        return (*super()._index_key(*arguments), _SOURCE_DIGEST, WIDTH)

    def load_overload(self, *arguments: Any) -> Any:
        if (loaded := super().load_overload(*arguments)) is None:
            _announce_once()
        return loaded


@cache
def _announce_once() -> None:
    logging.getLogger("napari_texseg").warning(_COMPILING)
