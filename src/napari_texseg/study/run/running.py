"""The one run, behind the viewer, `Study.run`, `texseg run` and `texseg segment`. A bad image stops no other."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from ...data.image import Image
from ...engine.parallel import parallel
from ...errors import InputError
from ...io.atomic import unwritable
from ...io.writers import names
from ...io.writers.targets import check_targets
from ...model import Model
from .. import finding
from ..member import StudyImage, is_there
from ..study import Study
from . import findings, report
from .labelling import Labelled, Labelling, are_from_a_run
from .tables import Measured

_SMALL_FILE_BYTES = 2**20  # files this small cannot keep all cores busy one at a time
_BYTES_FOR_A_SMALL_FILE = 2**29
Progress = Callable[[float], None]  # gets the share that is done, and may raise to cancel


class Outcome(NamedTuple):
    """Label files that were written, and those that were up to date; images that failed; and what was skipped."""

    written: list[Path]
    kept: list[Path]
    failures: list[InputError]
    notes: list[str]


def run_study(
    study: Study, folder: Path, given: Sequence[Path], notes: list[str], overwrite: bool, progress: Progress
) -> Outcome:
    """`given` are the files and folders that the user named, and `notes` say which of those were skipped."""
    if not study.images:
        raise InputError("The study has no images. Add some, or name them after it.")
    run = Run(study, study.model(), folder, overwrite=overwrite, updates=True, given=given, notes=notes)
    return run.start(progress)


@dataclass(frozen=True, eq=False)
class Run:
    study: Study
    model: Model
    folder: Path
    _: KW_ONLY
    file_name: str = ""  # of the labels of a lone image
    with_report: bool = True
    overwrite: bool = False  # it may replace any result
    updates: bool = False  # it may replace the results of an earlier run
    mask: Image | None = None
    level: int = 0
    given: Sequence[Path] = ()  # other inputs, which are never replaced
    notes: list[str] = field(default_factory=list)
    _lock: Lock = field(default_factory=Lock)

    def start(self, progress: Progress) -> Outcome:
        self._prepare_folder()
        images, read = self.study.images, finding.scene_reader(self.level)
        shares = _Shares(len(images), progress)
        results: dict[int, list[tuple[Labelled, Measured | None]]] = {}
        failures: dict[int, InputError] = {}
        changed: set[int] = set()

        def run_image(place: int) -> None:
            member, advance = images[place], partial(shares.advance, place)
            try:
                found, image = member.found(read)
                if member.fingerprint and found.fingerprint != member.fingerprint:
                    changed.add(place)
                results[place] = self._labelled(place, found.choices.applied(image), advance)
            except InputError as error:
                failures[place] = _naming(member, self.study.titles[place], error)
            advance(1, 1)

        small = {place for place, image in enumerate(images) if _is_small(image)}
        parallel(run_image, sorted(small), _BYTES_FOR_A_SMALL_FILE)
        for place in sorted(set(range(len(images))) - small):
            parallel(run_image, [place])  # which also ends a run that was cancelled
        self.notes.extend(f"{self.study.titles[place]} has changed since it was added." for place in sorted(changed))
        every = [result for place in sorted(results) for result in results[place]]
        outcome = Outcome(
            [labelled.path for labelled, _ in every if labelled.is_new],
            [labelled.path for labelled, _ in every if not labelled.is_new],
            [failures[place] for place in sorted(failures)],
            self.notes,
        )
        if self.with_report:
            self._report([measured for _, measured in every if measured], outcome)
        return outcome

    def _report(self, measured: list[Measured], outcome: Outcome) -> None:
        problems = [self._without_folders(str(failure)) for failure in outcome.failures]
        notes = list(map(self._without_folders, outcome.notes))
        report.write(self.folder, self.study, self.model, measured, problems, notes, masked=bool(self.mask))

    def _prepare_folder(self) -> None:
        if self.folder.is_file():
            raise InputError(f"Cannot write results to {self.folder}, which is a file. Give a folder.")
        try:
            if not self.file_name:
                self.folder.mkdir(parents=True, exist_ok=True)
            if self.with_report:
                tables = [self.folder / name for name in report.files(self.study)]
                check_targets(tables, self._inputs_named_like(tables), self.overwrite or self.updates)
                check_targets(report.in_the_way(self.folder, self.study), [], self.overwrite)
                (self.folder / findings.FOLDER).mkdir(exist_ok=True)
        except OSError as error:
            raise unwritable(self.folder, error) from error

    def _labelled(
        self, place: int, image: Image, advance: Callable[[int, int], None]
    ) -> list[tuple[Labelled, Measured | None]]:
        member = self.study.images[place]
        segmentation = self.study.segmentation(member.key, self.model, image)
        labelling = Labelling(segmentation, self._outputs[place], self.study.measurements, self.with_report, self.mask)
        if (results := labelling.kept()) is None:
            self._make_way_for(labelling)
            results = labelling.write(advance)
        titles = [f"{segmentation.title} {part}".rstrip() for part in names.position_parts(image)]
        return [
            (one, Measured.of(title, member.group, segmentation, one.findings) if one.findings else None)
            for one, title in zip(results, titles, strict=True)
        ]

    def _make_way_for(self, labelling: Labelling) -> None:
        """Check that the files may be written. A report never outlives the labels that it describes."""
        targets = [path for files in labelling.files for path in files.values()]
        labels = [files["labels"] for files in labelling.files]
        is_ours = labelling.is_up_to_date or (self.updates and any(map(Path.exists, labels)) and are_from_a_run(labels))
        inputs: list[Path | Image] = [*self._inputs_named_like(targets), labelling.segmentation.image]
        check_targets(targets, inputs, self.overwrite or is_ours)
        with self._lock:
            removed = report.withdraw(self.folder) if labelling.existing else []
            if removed and not self.with_report:
                self.notes.append(f"Removed {', '.join(removed)}, since the labels that they describe were replaced.")

    @cached_property
    def _outputs(self) -> list[Path]:
        """Where each image's labels go."""
        if self.file_name:
            return [self.folder / self.file_name]
        images, suffix = self.study.images, self.study.measurements.format
        sources = [image.path or Path(f"{names.fit_for_files(image.name) or 'image'}.array") for image in images]
        files = list(dict.fromkeys(sources))
        stems = dict(zip(files, names.distinct_stems(files), strict=True))
        outputs: dict[str, Path] = {}
        for image, source in zip(images, sources, strict=True):
            target = names.with_part(self.folder / f"{stems[source]}-labels.{suffix}", image.scene_part)
            while target.name.casefold() in outputs:  # as when a.czi has a scene "b", and there is an a-b.tif
                target = names.with_part(target, source.suffix[1:] or "again")
            outputs[target.name.casefold()] = target
        return list(outputs.values())

    @cached_property
    def _inputs_by_name(self) -> dict[str, list[Path]]:
        """Comparing every output with every input would take quadratic time."""
        paths = {image.path for image in self.study.images if image.path} | set(filter(Path.is_file, self.given))
        by_name: dict[str, list[Path]] = {}
        for path in paths:
            by_name.setdefault(path.resolve().name, []).append(path)
        return by_name

    def _inputs_named_like(self, targets: Sequence[Path]) -> list[Path]:
        return [path for target in targets for path in self._inputs_by_name.get(target.resolve().name, ())]

    @cached_property
    def _known_folders(self) -> list[Path]:
        files = [path for image in self.study.images if image.path for path in (image.path, *image.other_paths)]
        folders = {self.folder, *(path.parent for path in (*files, *map(finding.full_path, self.given)))}
        return sorted((folder for folder in folders if folder.name), key=lambda folder: -len(folder.parts))

    def _without_folders(self, message: str) -> str:
        """A report goes to other people, so a file in it has only its own folder in front."""
        for folder in self._known_folders:
            message = message.replace(str(folder), folder.name)
        return message


class _Shares:
    """How far each image is, and so the whole run."""

    def __init__(self, count: int, progress: Progress) -> None:
        self._shares, self._sum, self._progress, self._lock = [0.0] * count, 0.0, progress, Lock()

    def advance(self, place: int, part: float, whole: float) -> None:
        with self._lock:
            self._sum += part / whole - self._shares[place]
            self._shares[place] = part / whole
            self._progress(min(self._sum / len(self._shares), 1))


def _naming(member: StudyImage, title: str, error: InputError) -> InputError:
    is_named = member.path and str(member.path) in str(error) and not member.scene_part
    return error if is_named or str(error).startswith(title) else InputError(f"{title}: {error}")


def _is_small(image: StudyImage) -> bool:
    path = image.path
    if not path or image.scene_part or not is_there(path):
        return False
    return path.is_file() and path.stat().st_size < _SMALL_FILE_BYTES
