"""Writing the outlines of labels as GeoJSON that QuPath imports."""

import json
from collections.abc import Sequence
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import shapely

from ...data.boxes import tiles
from ...data.classes import TextureClass, checked_ids
from ...data.image import ArrayLike
from ...data.outlines import Piece, joined, traced
from ...engine.parallel import parallel
from .result_file import ResultFile

_TILE = 1024
Span = tuple[int, int]  # of text in the file of holes


def write(path: Path, labels: ArrayLike, result: ResultFile) -> None:
    """One row of tiles at a time. Holes wait in a temporary file, since one polygon may span the image."""
    with path.open("wb") as file, TemporaryFile(dir=path.parent) as holes:
        file.write(f'{{"type":"FeatureCollection",{result.note[1:-1]},"features":[\n'.encode())
        features = _Features(file, holes, result.classes, result.image.shrunk)
        for at in np.ndindex(result.shape[:-2]):
            plane = dict(zip(result.axes, at, strict=False))
            features.plane = f',"plane":{{"c":-1,"z":{plane.get("Z", 0)},"t":{plane.get("T", 0)}}}' * (
                prod(result.shape[:-2]) > 1
            )
            _write_plane(features, labels, at, result.shape[-2:])
        file.write(b"\n]}\n")


class _Features:
    def __init__(
        self, file: IO[bytes], holes: IO[bytes], classes: Sequence[TextureClass], shrunk: Sequence[float]
    ) -> None:
        self._file, self._holes, self._scale, self._separator, self.plane = file, holes, shrunk[::-1], b"", ""
        self.properties = {
            c.id: json.dumps({"objectType": "annotation", "classification": {"name": c.name, "color": c.rgb}})
            for c in classes
            if not c.ignored
        }

    def rings(self, polygons: Any) -> list[bytes]:
        """Each polygon's rings as text, less the outermost brackets."""
        scaled = polygons if self._scale == (1, 1) else shapely.transform(polygons, lambda xy: xy * self._scale)
        texts = (text.encode() for text in shapely.to_geojson(np.atleast_1d(scaled)))
        return [text[text.index(b"[") + 1 : -2].replace(b".0,", b",").replace(b".0]", b"]") for text in texts]

    def put_aside(self, polygon: Any, rings: bytes | None = None) -> list[Span]:
        if not shapely.get_num_interior_rings(polygon):
            return []
        rings = rings or self.rings(polygon)[0]
        return [(self._holes.seek(0, 2), self._holes.write(rings[rings.index(b"]]") + 2 :]))]

    def add(self, label: int, rings: bytes, holes: Sequence[Span] = ()) -> None:
        self._file.write(self._separator + b'{"type":"Feature","geometry":{"type":"Polygon","coordinates":[' + rings)
        for start, length in holes:
            self._holes.seek(start)
            self._file.write(self._holes.read(length))
        self._file.write(f']{self.plane}}},"properties":{self.properties[label]}}}'.encode())
        self._separator = b",\n"


def _write_plane(features: _Features, labels: ArrayLike, at: tuple[int, ...], shape: Sequence[int]) -> None:
    unfinished: list[Piece] = []
    for top in range(0, shape[0], _TILE):
        rows = slice(top, min(top + _TILE, shape[0]))
        boxes = [(*at, rows, columns) for (columns,) in tiles(shape[1:], [_TILE])]
        for found in parallel(partial(_traced_tile, features, labels, shape), boxes):
            for label, polygon, rings in found:
                if polygon is None:
                    features.add(label, rings)
                else:
                    unfinished.append(
                        Piece(label, shapely.Polygon(polygon.exterior), features.put_aside(polygon, rings))
                    )
        pieces, unfinished = list(joined(unfinished, features.put_aside)), []
        for piece in pieces:
            if piece.shell.bounds[3] == rows.stop < shape[0]:
                unfinished.append(piece)
            else:
                features.add(piece.label, features.rings(piece.shell)[0], piece.holes)


def _traced_tile(
    features: _Features, labels: ArrayLike, shape: Sequence[int], box: Any
) -> list[tuple[int, Any, bytes]]:
    """Label, polygon and text. The polygon is None where it reaches no other tile."""
    rows, columns = box[-2:]
    polygons, ids = traced(checked_ids(np.asarray(labels[box])), rows.start, columns.start)
    kept = np.isin(ids, list(features.properties))
    polygons, edges = polygons[kept], np.array([columns.start, rows.start, columns.stop, rows.stop])
    at_seam = np.any((shapely.bounds(polygons) == edges) & (edges != (0, 0, *shape[::-1])), axis=1)
    return list(
        zip(
            ids[kept].tolist(),
            [one if open_ else None for one, open_ in zip(polygons, at_seam, strict=True)],
            features.rings(polygons),
            strict=True,
        )
    )
