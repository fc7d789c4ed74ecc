"""Many images in one call. A bad one does not stop the rest."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from ..data.image import Image
from ..engine.guard import Gain
from ..engine.parallel import parallel
from ..errors import InputError
from ..model import Model
from .atomic import unwritable
from .inputs import Source, source_at, sources
from .readers.images import open_data_set, scene_of
from .readers.reading import Reading
from .writers import names
from .writers.exporting import segment
from .writers.staging import FORMATS
from .writers.targets import check_targets

EXTRAS = names.KINDS[1:]
_SMALL_FILE_BYTES = 2**20  # files this small cannot keep all cores busy one at a time
Notify = Callable[[str], None]


class Item(NamedTuple):
    source: Source
    scene: int | str
    output: Path


class Outcome(NamedTuple):
    written: list[Path]
    failures: list[InputError]


@dataclass(frozen=True)
class Batch:
    """also: which of EXTRAS to write beside the labels. all_scenes: a slide's label and overview too."""

    model: Model
    _: KW_ONLY
    also: Sequence[str] = ()
    suffix: str = ".ome.tif"
    reading: Reading = field(default_factory=Reading)
    all_scenes: bool = False
    mask: Image | None = None
    gain: Gain = None
    overwrite: bool = False
    protected: Sequence[Path] = ()  # other inputs

    def run(self, inputs: Sequence[Path], output: Path, progress: Callable[[float], None], notify: Notify) -> Outcome:
        """`output` is a file by its suffix, or else a folder. `progress` gets the share done."""
        items = (self._one_item if output.suffix.lower() in FORMATS else self._items)(inputs, output, notify)
        outcome, lock, opened = Outcome([], []), Lock(), lru_cache(2)(open_data_set)
        by_name: dict[str, list[Path]] = {}  # comparing every output with every input would take quadratic time
        for file in {
            file for source in {id(item.source): item.source for item in items}.values() for file in source.files
        }:
            by_name.setdefault(file.resolve().name, []).append(file)
        shares, done = [0.0] * len(items), 0.0

        def one(index: int) -> None:
            def advance(part: float, whole: float) -> None:
                nonlocal done
                with lock:
                    done, shares[index] = done + part / whole - shares[index], part / whole
                    progress(min(done / len(items), 1))

            (source, scene, target), path = items[index], items[index].source.path.absolute()
            try:
                image = self.reading.corrected(scene_of(opened(path), path, scene, self.reading.level))
                outcome.written.extend(self._segment(image, target, by_name, advance))
            except InputError as error:
                where = f"{source.path}, scene {scene}" if len(source.names) > 1 else source.path
                outcome.failures.append(error if path.name in str(error) else InputError(f"{where}: {error}"))
            advance(1, 1)

        small = [i for i, item in enumerate(items) if _is_small(item.source)]
        parallel(one, small)
        for index in sorted(set(range(len(items))) - set(small)):
            one(index)
        return outcome

    def _one_item(self, inputs: Sequence[Path], output: Path, notify: Notify) -> list[Item]:
        """Here a folder is one image: a stack of planes."""
        source, *others = [source_at(inputs[0])] if len(inputs) == 1 else sources(inputs, notify)
        if others or self.all_scenes:
            raise InputError(f"Several images cannot go to the one file {output}. Give a folder as the output.")
        if self.reading.scene is None and len(source.specimens) > 1:
            notify(
                f"{source.path.name} has {len(source.names)} scenes; this is scene 0. A folder as the output gets all."
            )
        return [Item(source, self.reading.scene or 0, output)]

    def _items(self, inputs: Sequence[Path], output: Path, notify: Notify) -> list[Item]:
        found = sources(inputs, notify)
        looks_like_a_file = not output.exists() and re.fullmatch(r"\.[a-z]\w{1,3}", output.suffix, re.IGNORECASE)
        if output.is_file() or (len(found) == 1 and looks_like_a_file):
            raise InputError(
                f"Cannot write labels to {output}. Give a folder, or a name in .ome.tif, .ome.zarr or .png."
            )
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(output, error) from error
        items: dict[str, Item] = {}
        for source, name in zip(found, names.distinct_stems([source.path for source in found]), strict=True):
            for scene, part in self._scenes(source, notify):
                target = names.with_part(output / f"{name}-labels{self.suffix}", part)
                while target.name.casefold() in items:  # as when a.czi has a scene "b", and there is an a-b.tif
                    target = names.with_part(target, source.path.suffix[1:] or "again")
                items[target.name.casefold()] = Item(source, scene, target)
        return list(items.values())

    def _scenes(self, source: Source, notify: Notify) -> list[tuple[int | str, str]]:
        """Each scene to segment, and what it adds to the result's name."""
        parts, chosen = names.parts(source.names, "scene"), self.reading.scene
        if chosen is not None and not self.all_scenes:
            number = source.names.index(chosen) if chosen in source.names else chosen
            return [(chosen, parts[int(number)] if number in range(len(parts)) else "")]
        scenes = range(len(parts)) if self.all_scenes else source.specimens
        for scene in sorted(set(range(len(parts))) - set(scenes)):
            notify(f"Skipped scene {scene} of {source.path}: it is the slide's {source.names[scene]}.")
        return [(scene, parts[scene] * (len(scenes) > 1)) for scene in scenes]

    def _segment(
        self, image: Image, output: Path, inputs: dict[str, list[Path]], advance: Callable[[int, int], None]
    ) -> list[Path]:
        extras = {name: names.beside(output, name) for name in self.also}
        targets = [
            names.with_part(path, part) for path in (output, *extras.values()) for part in names.position_parts(image)
        ]
        in_reach = [file for target in targets for file in inputs.get(target.resolve().name, ())]
        check_targets(targets, [*self.protected, *in_reach], self.overwrite)
        return segment(
            self.model,
            image,
            output,
            mask=self.mask,
            gain=self.gain,
            overwrite=self.overwrite,
            progress=advance,
            probabilities=extras.get("probabilities"),
            uncertainty=extras.get("uncertainty"),
            overlay=extras.get("overlay"),
        )


def _is_small(source: Source) -> bool:
    alone = len(source.files) == len(source.names) == 1
    return alone and source.path.is_file() and source.path.stat().st_size < _SMALL_FILE_BYTES
