"""The container of model and stroke files: a zip of one JSON header and .npy arrays. Nothing in it is ever run."""

import json
import zipfile
from dataclasses import asdict
from hashlib import sha256
from io import BytesIO
from math import isfinite, prod
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...errors import InputError
from ..atomic import replacing

VERSION = 1
MAX_BYTES = {"model": 256 * 2**20, "strokes": 2 * 2**30}
_MAX_HEADER_BYTES = 16 * 2**20
_HEADER = "header.json"

Content = TypeVar("Content")


def save(path: Path, kind: str, content: Any) -> None:
    members = _members(kind, content)
    _check_size(kind, sum(map(len, members.values())))
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # undated: equal content, equal file


def fingerprint(content: Any) -> str:
    return sha256(b"".join(_members("", content).values())).hexdigest()


def _members(kind: str, content: Any) -> dict[str, bytes]:
    """Encode a dataclass. Its arrays become members of the zip, named in the header as {"$array": member}."""
    members: dict[str, bytes] = {}

    def store(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name, buffer = f"{len(members)}.npy", BytesIO()
        np.lib.format.write_array(buffer, np.ascontiguousarray(value), (1, 0), allow_pickle=False)
        members[name] = buffer.getvalue()
        return {"$array": name}

    document = {"format": f"texseg-{kind}", "version": VERSION, "content": asdict(content)}
    members[_HEADER] = json.dumps(document, default=store, indent=1, allow_nan=False).encode()
    return members


def load(path: Path, kind: str, content: type[Content]) -> Content:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    if not path.is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(kind, sum(member.file_size for member in archive.infolist()))
            fields = _with_arrays(_content(archive, kind), archive, set(archive.namelist()))
        config = ConfigDict(arbitrary_types_allowed=True, extra="forbid", allow_inf_nan=False)
        return TypeAdapter(tuple[content], config=config).validate_python([fields])[0]  # type: ignore[valid-type]
    except InputError as error:
        raise InputError(f"Cannot load {path}: {error}") from error
    except Exception as error:  # zip, zlib, JSON and numpy each have their own
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(
            f"{path} is damaged or not a texseg {kind} file ({cause}). Restore or make it again."
        ) from error


def _check_size(kind: str, size: int) -> None:
    if size > MAX_BYTES[kind]:
        raise InputError(f"The contents are past the limit of {MAX_BYTES[kind] // 2**20} MB for a {kind} file.")


def _content(archive: zipfile.ZipFile, kind: str) -> Any:
    if archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
        raise ValueError("the header is too long")
    document = json.loads(archive.read(_HEADER))
    if document["format"] != f"texseg-{kind}":
        raise InputError(f"it is a {document['format']} file, not a {kind} file.")
    if document["version"] > VERSION:
        raise InputError(f"a newer napari-texseg wrote it (format {document['version']}). Upgrade to open it.")
    return document["content"]


def _with_arrays(value: Any, archive: zipfile.ZipFile, unread: set[str]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, archive, unread) for item in value]
    if isinstance(value, float) and not isfinite(value):
        raise ValueError("a number is not finite")
    if not isinstance(value, dict):
        return value
    if "$array" not in value:
        return {key: _with_arrays(item, archive, unread) for key, item in value.items()}
    unread.remove(value["$array"])  # once each, or a small file could ask for any amount of memory
    return _array(archive.read(value["$array"]))


def _array(data: bytes) -> np.ndarray:
    """Unlike np.load, this allocates nothing on a header's word."""
    buffer = BytesIO(data)
    np.lib.format.read_magic(buffer)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(buffer)
    if fortran or dtype.kind not in "uif":
        raise ValueError("an array is not one of plain numbers")
    array = np.frombuffer(data, dtype, prod(shape), buffer.tell()).reshape(shape)
    if dtype.kind == "f" and not np.all(np.abs(array) < 1e38):
        raise ValueError("an array holds values that are not finite")
    return array
