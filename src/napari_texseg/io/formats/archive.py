"""The container of models, studies and audits: a zip of one JSON header and .npy arrays. Nothing in it is ever run."""

import json
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from hashlib import sha256
from io import BytesIO
from math import isfinite, prod
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...errors import InputError
from ..atomic import replacing

_MAX_HEADER_BYTES = 64 * 2**20
_HEADER = "header.json"

Content = dict[str, Any]  # JSON values and numpy arrays
Loaded = TypeVar("Loaded")


@dataclass(frozen=True)
class FileFormat:
    """migrations: the first turns the content of version 1 into that of version 2, and so on."""

    kind: str
    max_bytes: int
    migrations: Sequence[Callable[[Content], Content]] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def save(self, path: Path, content: Content) -> None:
        members = _members({"format": f"texseg-{self.kind}", "version": self.version, "content": content})
        self._check_size(sum(map(len, members.values())))
        if len(members[_HEADER]) > _MAX_HEADER_BYTES:
            raise InputError(f"There are too many names and settings for one {self.kind} file.")
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, data in members.items():
                archive.writestr(
                    zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED
                )  # undated, so equal for equal content

    def load(self, path: Path, build: Callable[[Content], Loaded]) -> Loaded:
        """What `build` makes of the content, once that is in the current version."""
        if not path.is_file():
            raise InputError(f"There is no {self.kind} file at {path}.")
        try:
            with zipfile.ZipFile(path) as archive:
                self._check_size(sum(member.file_size for member in archive.infolist()))
                header = self._header(archive)
                content = _with_arrays(header["content"], archive, set(archive.namelist()))
            return build(self.migrated(header["version"], content))
        except InputError as error:
            raise InputError(f"Cannot load {path}: {error}") from error
        except Exception as error:  # zip, zlib, JSON, numpy and pydantic each have their own
            cause = error.errors()[0]["msg"] if hasattr(error, "errors") else error
            raise InputError(
                f"{path} is damaged or not a texseg {self.kind} file ({cause}). Restore or make it again."
            ) from error

    def is_at(self, path: Path) -> bool:
        """Whether a file is of this kind, whatever its name."""
        with (
            suppress(OSError, KeyError, zipfile.BadZipFile),
            zipfile.ZipFile(path) as archive,
            archive.open(_HEADER) as header,
        ):
            return f'"texseg-{self.kind}"'.encode() in header.read(64)
        return False

    def migrated(self, version: int, content: Content) -> Content:
        """The content of any version, in the current one."""
        self._check_version(version)
        for migrate in self.migrations[version - 1 :]:
            content = migrate(content)
        return content

    def _check_version(self, version: int) -> None:
        if version > self.version:
            raise InputError(f"a newer napari-texseg wrote it (format {version}). Upgrade to open it.")
        if version < 1:
            raise ValueError("formats count from 1")

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise InputError(f"The contents are past the limit of {self.max_bytes // 2**20} MB for a {self.kind} file.")

    def _header(self, archive: zipfile.ZipFile) -> Content:
        if archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
            raise ValueError("the header is too long")
        header = json.loads(archive.read(_HEADER))
        if header["format"] != f"texseg-{self.kind}":
            raise InputError(f"it is a {header['format']} file, not a {self.kind} file.")
        self._check_version(header["version"])
        return header


def fingerprint(instance: Any) -> str:
    """A digest of all the fields of a dataclass."""
    return sha256(b"".join(_members(asdict(instance)).values())).hexdigest()


def _members(document: Content) -> dict[str, bytes]:
    """Arrays become members of the zip, named in the header as {"$array": member}."""
    members: dict[str, bytes] = {}

    def store(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name, buffer = f"{len(members)}.npy", BytesIO()
        np.lib.format.write_array(buffer, np.ascontiguousarray(value), (1, 0), allow_pickle=False)
        members[name] = buffer.getvalue()
        return {"$array": name}

    members[_HEADER] = json.dumps(document, default=store, indent=1, allow_nan=False).encode()
    return members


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
