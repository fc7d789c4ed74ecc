"""Writing the outlines of labels as GeoJSON that QuPath imports."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from ...data.boxes import grown, tiles
from ...data.classes import TextureClass, checked_ids
from ...data.image import ArrayLike, Box
from ...data.outlines import Joiner, Piece, loops, simple_rings, traced
from ...engine.parallel import parallel
from .result_file import ResultFile

_TILE, _TILES_AT_ONCE, _CORNERS_AT_ONCE = 1024, 8, 2**16
Span = tuple[int, int]  # of the temporary file


def write(path: Path, labels: ArrayLike, result: ResultFile) -> None:
    """The parts of unfinished polygons wait in a temporary file, since one polygon may span the image."""
    with path.open("wb") as file, TemporaryFile(dir=path.parent) as waiting:
        file.write(f'{{"type":"FeatureCollection",{result.note[1:-1]},"features":[\n'.encode())
        features = _Features(file, waiting, result.classes, result.image.shrunk)
        boxes, many = tiles(result.shape[-2:], (_TILE, _TILE)), prod(result.shape[:-2]) > 1
        for at in np.ndindex(result.shape[:-2]):
            plane = dict(zip(result.axes, at, strict=False))
            features.plane = f',"plane":{{"c":-1,"z":{plane.get("Z", 0)},"t":{plane.get("T", 0)}}}' * many
            for start in range(0, len(boxes), _TILES_AT_ONCE):
                for pieces in parallel(partial(_pieces, labels, at), boxes[start : start + _TILES_AT_ONCE]):
                    features.take(pieces)
        file.write(b"\n]}\n")


def _pieces(labels: ArrayLike, at: tuple[int, ...], box: Box) -> list[Piece]:
    wide = grown(box, (1, 1), labels.shape[-2:])
    border = [(1 - (own.start - read.start), 1 - (read.stop - own.stop)) for own, read in zip(box, wide, strict=True)]
    block = checked_ids(np.asarray(labels[*at, *wide]))
    signed = block.astype(np.promote_types(block.dtype, np.int8))
    return list(traced(np.pad(signed, border, constant_values=-1), box[0].start, box[1].start))


class _Features:
    def __init__(
        self, file: IO[bytes], waiting: IO[bytes], classes: Sequence[TextureClass], shrunk: Sequence[float]
    ) -> None:
        self._file, self._waiting, self._scale, self._separator, self.plane = file, waiting, shrunk[::-1], b"", ""
        self._joiner = Joiner()
        self._properties = {
            c.id: json.dumps({"objectType": "annotation", "classification": {"name": c.name, "color": c.rgb}})
            for c in classes
            if not c.ignored
        }

    def take(self, pieces: Iterable[Piece]) -> None:
        for piece in (piece for piece in pieces if piece.label in self._properties):
            if not piece.seams:
                self._write(piece.label, [*piece.chains, *piece.holes])
                continue
            piece.chains = [(self._put_aside(chain), chain[[0, -1]].ravel().tolist()) for chain in piece.chains]
            piece.holes = list(map(self._put_aside, piece.holes))
            if whole := self._joiner.add(piece):
                self._write_joined(whole)

    def _write_joined(self, piece: Piece) -> None:
        rings = piece.holes
        for loop in loops([ends for _, ends in piece.chains]):
            for ring in simple_rings([self._taken_back(piece.chains[n][0]) for n in loop]):
                is_shell = ring[:-1, 0] @ np.diff(ring[:, 1].astype(np.int64)) > 0
                rings.insert(0 if is_shell else len(rings), self._put_aside(ring))
        self._write(piece.label, map(self._taken_back, rings))

    def _put_aside(self, corners: np.ndarray) -> Span:
        return self._waiting.seek(0, 2), self._waiting.write(corners.tobytes())

    def _taken_back(self, span: Span) -> np.ndarray:
        self._waiting.seek(span[0])
        return np.frombuffer(self._waiting.read(span[1]), np.int32).reshape(-1, 2)

    def _write(self, label: int, rings: Iterable[np.ndarray]) -> None:
        self._file.write(self._separator + b'{"type":"Feature","geometry":{"type":"Polygon","coordinates":[')
        for number, ring in enumerate(rings):
            for start in range(0, len(ring), _CORNERS_AT_ONCE):
                part = ring[start : start + _CORNERS_AT_ONCE]
                part, pair = (part, b"[%d,%d],") if self._scale == (1, 1) else (part * self._scale, b"[%r,%r],")
                opening = b"," if start else b",[" if number else b"["
                self._file.write(opening + (pair * len(part) % tuple(part.ravel().tolist()))[:-1])
            self._file.write(b"]")
        self._file.write(f']{self.plane}}},"properties":{self._properties[label]}}}'.encode())
        self._separator = b",\n"
