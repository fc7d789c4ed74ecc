"""Which tables in a folder a run wrote. Only those are replaced or removed unasked, and only if unedited."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path

from ...io.atomic import replacing
from .findings import FOLDER

_LEDGER = "tables.json"


def written_by_a_run(folder: Path) -> list[Path]:
    digests: dict[str, str | None] = {}
    with suppress(OSError, ValueError, TypeError):
        digests = dict(json.loads((folder / FOLDER / _LEDGER).read_bytes()))
    paths = {folder / Path(name).name: digest for name, digest in digests.items()}
    return [path for path, digest in paths.items() if path.is_file() and digest in (None, _digest(path))]


@contextmanager
def entering(folder: Path, names: Sequence[str]) -> Iterator[None]:
    """The files that the block writes are entered first, so that a run which is killed still knows them."""
    _write(folder, dict.fromkeys(names))
    yield
    _write(folder, {name: _digest(folder / name) for name in names})


def _write(folder: Path, digests: dict[str, str | None]) -> None:
    with replacing(folder / FOLDER / _LEDGER) as draft:
        draft.write_text(json.dumps(digests))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
