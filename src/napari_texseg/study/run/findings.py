"""What a run found in one label file. It is kept beside the results, so that the next run need not find it again."""

import json
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from PIL.Image import Image as Picture

from ...analysis.objects import Objects
from ...analysis.tables import Row
from ...io.atomic import replacing

FOLDER = ".texseg"
PICTURE_EDGE = 640


class Findings(NamedTuple):
    """The picture and the objects stay on disk until they are asked for."""

    labels: Path
    inputs: str  # the digest of all that decided the labels
    measured: str  # and of what was asked of them
    rows: list[Row]
    totals: list[Row]  # the rows of all its regions together, in which no pixel counts twice
    uncertainty: float
    unfamiliar: float
    stretch: str

    @classmethod
    def read(cls, labels: Path) -> "Findings | None":
        with suppress(OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile), np.load(file_of(labels)) as file:
            return cls(labels, *json.loads(file["facts"].tobytes()))
        return None

    def write(self, picture: bytes, objects: Objects | None) -> None:
        columns = objects.columns if objects else {}
        arrays: dict[str, Any] = {
            f"object {name}": column.astype(str) if column.dtype == object else column
            for name, column in columns.items()
            if name != "image"
        }
        arrays["facts"] = np.frombuffer(json.dumps(self[1:]).encode(), np.uint8)
        arrays["picture"] = np.frombuffer(picture, np.uint8)
        with replacing(file_of(self.labels)) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)

    def picture(self) -> bytes:
        with np.load(file_of(self.labels)) as file:
            return bytes(file["picture"].tobytes())

    def object_columns(self) -> list[str]:
        with np.load(file_of(self.labels)) as file:
            return [name.removeprefix("object ") for name in file.files if name.startswith("object ")]

    def objects(self) -> Objects:
        with np.load(file_of(self.labels)) as file:
            return Objects({name: file[f"object {name}"] for name in self.object_columns()}, ())


def file_of(labels: Path) -> Path:
    return labels.parent / FOLDER / f"{labels.name}.npz"


def as_jpeg(picture: Picture) -> bytes:
    picture.thumbnail((PICTURE_EDGE, PICTURE_EDGE))
    picture.save(buffer := BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()
