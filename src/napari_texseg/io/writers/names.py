"""The names of result files."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from zlib import crc32

from ...data.image import Image

KINDS = ("labels", "probabilities", "uncertainty", "overlay")
EXTRAS = KINDS[1:]
LABEL_FORMATS = ("ome.tif", "ome.zarr", "tif", "png", "geojson")
_LONGEST = 190  # bytes; file systems take 255, and suffixes and hidden neighbours need room


def stem(path: Path) -> str:
    return re.sub(r"(\.companion)?\.ome$", "", path.stem, flags=re.IGNORECASE).removesuffix(".companion")


def beside(labels: Path, extra: str) -> Path:
    """Where an extra result goes: x-labels.ome.tif has x-overlay.png beside it."""
    suffix = labels.name[len(stem(labels)) :]
    suffix = ".png" if extra == "overlay" else ".ome.tif" if suffix.lower() in (".png", ".geojson") else suffix
    return labels.with_name(f"{stem(labels).removesuffix('-labels')}-{extra}{suffix}")


def with_part(path: Path, part: str) -> Path:
    """x-labels.ome.tif becomes x-PART-labels.ome.tif."""
    own = re.sub(f"-({'|'.join(KINDS)})$", "", stem(path))
    return path.with_name(shortened(f"{own}-{part}") + path.name[len(own) :]) if part else path


def shortened(name: str) -> str:
    data = os.fsencode(name)
    return name if len(data) <= _LONGEST else f"{data[: _LONGEST - 9].decode(errors='ignore')}~{crc32(data):08x}"


def fit_for_files(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", name).strip("_.")


def parts(names: Sequence[str], noun: str) -> list[str]:
    """The names of scenes or positions, made fit for file names and distinct. A lone one needs none."""
    fit = list(map(fit_for_files, names))
    counts = Counter(name.casefold() for name in fit)
    numbered = [
        name if name and counts[name.casefold()] == 1 else f"{name}-{noun}{n}".lstrip("-") for n, name in enumerate(fit)
    ]
    return numbered if len(names) > 1 else [""]


def position_parts(image: Image) -> list[str]:
    count = image.grid()[0]
    return parts([place.name for place in image.places] if len(image.places) == count else [""] * count, "position")


def for_each_position(targets: Mapping[str, Path], image: Image) -> list[dict[str, Path]]:
    """Each stage position gets files of its own."""
    return [{kind: with_part(path, part) for kind, path in targets.items()} for part in position_parts(image)]


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """File stems, with as much of the suffix and the folders as it takes to tell them apart."""
    names = [stem(path) for path in paths]
    steps = [path.absolute().parts[1:] for path in paths]
    for count in range(1, max(map(len, steps), default=0) + 1):
        counts = Counter(name.casefold() for name in names)
        names = [
            "_".join(folders[-count:]).replace(".", "_") if counts[name.casefold()] > 1 else name
            for folders, name in zip(steps, names, strict=True)
        ]
    return list(map(shortened, names))
