"""Many files in one call. A bad one does not stop the rest."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from ..data.image import Image, as_image
from ..engine.parallel import parallel
from ..errors import InputError
from ..model import Model
from .atomic import unwritable
from .readers.images import is_image, open_image
from .writers.exporting import segment
from .writers.staging import FORMATS
from .writers.targets import check_targets

EXTRAS = ("probabilities", "uncertainty", "overlay")
_SMALL_FILE_BYTES = 2**20  # files this small cannot keep all cores busy one at a time


class Item(NamedTuple):
    path: Path
    scene: int
    output: Path


@dataclass(frozen=True)
class Batch:
    """also: which of EXTRAS to write beside the labels. scene: None is every scene of each file."""

    model: Model
    _: KW_ONLY
    also: Sequence[str] = ()
    suffix: str = ".ome.tif"
    scene: int | None = 0
    level: int = 0
    axes: str | None = None
    pixel_size: Mapping[str, float] | None = None
    mask: Image | None = None
    gain: float | None = None
    overwrite: bool = False
    protected: Sequence[Path] = ()  # other inputs

    def run(
        self, inputs: Sequence[Path], output: Path, progress: Callable[[float], None], notify: Callable[[str], None]
    ) -> list[InputError]:
        """`output` is a file by its suffix, or else a folder. `progress` gets the share done. Returns the failures."""
        paths = _expanded(inputs)
        items, failures, lock = self._items(paths, output), [], Lock()
        names = _names(items, self.also)  # comparing every output with every input would take quadratic time
        inputs_in_reach = [*self.protected, *(p for p in paths if p.resolve().name in names)]
        shares = [0.0] * len(items)
        done = 0.0

        def one(index: int) -> None:
            def advance(part: float, whole: float) -> None:
                nonlocal done
                with lock:
                    done, shares[index] = done + part / whole - shares[index], part / whole
                    progress(min(done / len(items), 1))

            try:
                self._segment(items[index], inputs_in_reach, advance, notify)
            except InputError as error:
                named = str(items[index].path.name) in str(error)
                failures.append(error if named else InputError(f"{items[index].path}: {error}"))
            advance(1, 1)

        small = [
            i for i, item in enumerate(items) if item.path.is_file() and item.path.stat().st_size < _SMALL_FILE_BYTES
        ]
        parallel(one, small)
        for index in sorted(set(range(len(items))) - set(small)):
            one(index)
        return failures

    def _items(self, paths: Sequence[Path], output: Path) -> list[Item]:
        if output.suffix.lower() in FORMATS:
            if len(paths) > 1 or self.scene is None:
                raise InputError(f"Several images cannot go to the one file {output}. Give a folder as the output.")
            return [Item(paths[0], self.scene, output)]
        if output.is_file() or (
            len(paths) == 1 and not output.exists() and re.fullmatch(r"\.[a-z]\w{1,3}", output.suffix, re.I)
        ):
            raise InputError(
                f"Cannot write labels to {output}. Give a folder, or a name in .ome.tif, .ome.zarr or .png."
            )
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(output, error) from error
        items = []
        for path, name in zip(paths, _distinct_names(paths), strict=True):
            scenes = range(_count_scenes(path)) if self.scene is None else [self.scene]
            for scene in scenes:
                part = f"-scene{scene}" if scene or len(scenes) > 1 else ""
                items.append(Item(path, scene, output / f"{name}{part}-labels{self.suffix}"))
        return items

    def _segment(
        self, item: Item, inputs: Sequence[Path], advance: Callable[[int, int], None], notify: Callable[[str], None]
    ) -> None:
        extras = {name: beside(item.output, name) for name in self.also}
        check_targets([item.output, *extras.values()], inputs, self.overwrite)
        image = as_image(open_image(item.path, scene=item.scene, level=self.level), self.axes, self.pixel_size)
        if image.scenes > 1 and self.scene is not None:
            notify(f"{item.path.name} has {image.scenes} scenes; this is scene {item.scene}.")
        segment(
            self.model,
            image,
            item.output,
            mask=self.mask,
            gain=self.gain,
            overwrite=self.overwrite,
            progress=advance,
            probabilities=extras.get("probabilities"),
            uncertainty=extras.get("uncertainty"),
            overlay=extras.get("overlay"),
        )


def beside(labels: Path, extra: str) -> Path:
    """Where an extra result goes: x-labels.ome.tif has x-overlay.png beside it."""
    suffix = labels.name[len(stem(labels)) :]
    suffix = ".png" if extra == "overlay" else ".ome.tif" if suffix.lower() == ".png" else suffix
    return labels.with_name(f"{stem(labels).removesuffix('-labels')}-{extra}{suffix}")


def stem(path: Path) -> str:
    return re.sub(r"\.ome$", "", path.stem, flags=re.IGNORECASE)


def _names(items: Sequence[Item], also: Sequence[str]) -> set[str]:
    return {path.name for item in items for path in (item.output, *(beside(item.output, extra) for extra in also))}


def _expanded(inputs: Sequence[Path]) -> list[Path]:
    """A folder stands for the images in it."""
    paths: list[Path] = []
    for path in inputs:
        folder = path.is_dir() and not is_image(path)
        paths += sorted(p for p in path.iterdir() if is_image(p) and not p.name.startswith(".")) if folder else [path]
    if not paths:
        raise InputError(f"There are no images in {', '.join(map(str, inputs))}.")
    return list(dict.fromkeys(paths))


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """File stems, with as much of the suffix and the folders as it takes to tell them apart."""
    names = [stem(path) for path in paths]
    for parts in range(1, max(len(path.absolute().parts) for path in paths)):
        counts = Counter(name.casefold() for name in names)
        names = [
            "_".join(path.absolute().parts[1:][-parts:]).replace(".", "_") if counts[name.casefold()] > 1 else name
            for path, name in zip(paths, names, strict=True)
        ]
    return names


def _count_scenes(path: Path) -> int:
    try:
        return open_image(path).scenes
    except InputError:
        return 1  # it is reported in its turn
