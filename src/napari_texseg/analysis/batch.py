"""Many images in one call. A bad one does not stop the rest."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from ..data.image import Image
from ..data.regions import Regions
from ..engine.guard import Gain
from ..engine.parallel import parallel
from ..errors import InputError
from ..io.atomic import unwritable
from ..io.inputs import Source, source_at, sources
from ..io.readers.images import open_data_set, scene_of
from ..io.readers.reading import Reading
from ..io.writers import names
from ..io.writers.exporting import Written, write_job
from ..io.writers.staging import FORMATS
from ..io.writers.targets import check_targets
from ..model import Model
from .areas import measure
from .report import FILES, PICTURE_EDGE, Entry, Report

EXTRAS = names.KINDS[1:]
_SMALL_FILE_BYTES = 2**20  # files this small cannot keep all cores busy one at a time
_BYTES_FOR_A_SMALL_FILE = 2**29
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
    mask: Image | Regions | None = None
    report: bool = False
    gain: Gain = None
    overwrite: bool = False
    protected: Sequence[Path] = ()  # other inputs

    def run(self, inputs: Sequence[Path], output: Path, progress: Callable[[float], None], notify: Notify) -> Outcome:
        """`output` is a file by its suffix, or else a folder. `progress` gets the share done."""
        skipped: list[str] = []
        entries: dict[tuple[int, int], Entry] = {}

        def note(text: str) -> None:
            skipped.append(text)
            notify(text)

        to_a_file = output.suffix.lower() in FORMATS
        items, folder = (
            (self._one_item if to_a_file else self._items)(inputs, output, note),
            output.parent if to_a_file else output,
        )
        check_targets([folder / name for name in FILES if self.report], self.protected, self.overwrite)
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
                for position, written in enumerate(self._segment(image, target, by_name, advance)):
                    outcome.written.append(written.path)
                    if self.report:
                        entries[index, position] = Entry.of(
                            _title(items[index], image, position), written, written.found
                        )
            except InputError as error:
                where = f"{source.path}, scene {scene}" if len(source.names) > 1 else source.path
                outcome.failures.append(error if path.name in str(error) else InputError(f"{where}: {error}"))
            advance(1, 1)

        small = [i for i, item in enumerate(items) if _is_small(item.source)]
        parallel(one, small, _BYTES_FOR_A_SMALL_FILE)
        for index in sorted(set(range(len(items))) - set(small)):
            one(index)
        if self.report:
            regions = self.mask if isinstance(self.mask, Regions) else None
            Report(
                self.model, [entries[key] for key in sorted(entries)], outcome.failures, skipped, regions, self.gain
            ).write(folder)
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
    ) -> list[Written]:
        output = output.absolute()
        targets = {"labels": output} | {name: names.beside(output, name) for name in self.also}
        every = [names.with_part(path, part) for path in targets.values() for part in names.position_parts(image)]
        in_reach = [file for target in every for file in inputs.get(target.resolve().name, ())]
        check_targets(every, [*self.protected, *in_reach], self.overwrite)
        job = self.model.job(image, [name for name in targets if name != "overlay"], self.mask, self.gain)
        regions = self.mask if isinstance(self.mask, Regions) else None
        count = (lambda labels: measure(labels, regions=regions).rows) if self.report else None
        return write_job(job, targets, self.overwrite, advance, PICTURE_EDGE * self.report, count)


def _title(item: Item, image: Image, position: int) -> str:
    """The file's name, with its folder if another has that name too; then its scene and position."""
    path, scene = item.source.path, image.name or f"scene {image.scene}"
    file = path.name if item.output.name.startswith(names.stem(path)[:99]) else str(path)
    return " ".join(
        filter(None, (file, scene * (len(item.source.specimens) > 1), names.position_parts(image)[position]))
    )


def _is_small(source: Source) -> bool:
    alone = len(source.files) == len(source.names) == 1
    return alone and source.path.is_file() and source.path.stat().st_size < _SMALL_FILE_BYTES
