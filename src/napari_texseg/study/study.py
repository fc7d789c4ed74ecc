"""All of a user's work on a set of images, as one immutable value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from warnings import warn

from ..analysis.audit import Audit
from ..data.arrays import aligned, pixel_sizes
from ..data.classes import TextureClass, checked_names, chosen_ids
from ..data.cleanup import Cleanup
from ..data.image import ArrayLike, Image
from ..data.regions import Region, Regions
from ..data.sparse_labels import SparseLabels
from ..errors import InputError, check_choice, check_range
from ..io.readers.images import Location, open_image
from ..io.writers.names import EXTRAS, LABEL_FORMATS
from ..model import Model
from ..settings import Settings, as_settings
from . import finding, groups
from .choices import Choices
from .learning import FixedModel, Learnt, Lesson
from .legend import Legend
from .member import LostImageError, StudyImage
from .paint import Paint
from .segmentation import Measurements, Segmentation
from .titles import distinct_titles

if TYPE_CHECKING:
    from .run.running import Outcome

MOST_IMAGES = 50_000
Which = int | str | StudyImage  # an image by its place in the study, by its title, or itself


class Exclusion(NamedTuple):
    """What is left out of every image of one size, such as a microscope's data bar."""

    size: tuple[int, ...]  # rows and columns
    regions: tuple[Region, ...]


class StudyAudit(NamedTuple):
    audit: Audit
    keys: tuple[int, ...]  # of its images


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Images and the work on them, with the classes, the model and what is measured.

    `Study()` is empty, and `Study.load` opens what the viewer saved. A study never changes: each `with_` method gives
    a new one. An image is meant by its place in `images`, or by its title.

    Attributes
    ----------
    images : tuple of StudyImage
    titles : list of str
        The images' names in tables and reports. Namesakes have their folders in front.
    classes : tuple
        Each has an `id`, a `name` and a `colour`, and may be `ignored`.
    settings : Settings
    """

    images: tuple[StudyImage, ...] = ()
    legend_of_strokes: Legend = field(default_factory=Legend)
    settings: Settings = field(default_factory=Settings)
    fixed: FixedModel | None = None  # without one, the model follows the strokes
    learnt: Learnt | None = None
    measurements: Measurements = field(default_factory=Measurements)
    shared_choices: Choices = field(default_factory=Choices)  # for the images that are added
    exclusions: tuple[Exclusion, ...] = ()
    audit: StudyAudit | None = None

    def __post_init__(self) -> None:
        check_range("The number of images in a study", len(self.images), 0, MOST_IMAGES)

    def __repr__(self) -> str:
        return f"Study({len(self.images)} images, {len(self.lesson.painted)} painted)"

    @staticmethod
    def load(path: Location) -> "Study":
        """Open a study, or the strokes of any earlier release. Images that are missing do not stop it."""
        from . import study_file

        return study_file.load(finding.full_path(path))

    def save(self, path: Location) -> None:
        """Write the study to one file, by custom with the suffix .strokes. It points to the images."""
        from . import study_file

        study_file.save(self, finding.full_path(path))

    def run(
        self,
        output: Location,
        *more: Location,
        overwrite: bool = False,
        progress: Callable[[float], None] | None = None,
    ) -> "Outcome":
        """Segment and measure every image. Only what has changed since the last run in that folder is done again.

        Parameters
        ----------
        output : str or path
            The folder for the labels, areas.csv, groups.csv, objects.csv and report.html.
        *more : str or path
            Further images or folders, for this run only.
        overwrite : bool
            Also replace files that no earlier run wrote there.
        progress : callable, optional
            Called with the share that is done. It may raise to cancel.

        Returns
        -------
        Outcome
            The label files that were `written`, those that were `kept`, and the `failures`. An image that fails does
            not stop the others; it is named in a warning and in the report.
        """
        from .run.running import run_study

        given, notes = [Path(path).expanduser() for path in more], list[str]()
        study = self.with_members(finding.images_in(given, notes.append)) if given else self
        outcome = run_study(study, finding.full_path(output), given, notes, overwrite, progress or (lambda _: None))
        for failure in outcome.failures:
            warn(str(failure), stacklevel=2)
        return outcome

    def model(self) -> Model:
        """The study's model. Where it follows the strokes, this trains it if need be."""
        model = self.fixed.model if self.fixed else self.learnt_model
        return self.legend.applied(model or self.lesson.training(lambda one: one.choices.seen(one.open())).run())

    def problems(self) -> dict[str, str]:
        """For each image that is missing, or has work on it and has changed: its title, and what is wrong."""
        found = {}
        for image, title in zip(self.images, self.titles, strict=True):
            try:
                if image.has_work or image.is_missing:
                    image.found()
            except InputError as error:
                found[title] = str(error)
        return found

    # Images

    def with_images(self, *paths: Location, group: str = "") -> "Study":
        """Add files, and the images in folders at any depth. A picture that the study has lost is relinked."""
        found = finding.images_in([Path(path).expanduser() for path in paths], lambda _: None)
        return self.with_members([replace(image, group=group) for image in found])

    def without_images(self, *images: Which) -> "Study":
        """Take images out, with the work on them."""
        keys = {self[image].key for image in images}
        return replace(self, images=tuple(image for image in self.images if image.key not in keys))

    def with_groups(self, groups_from: Mapping[Which, str] | Location | None = None) -> "Study":
        """Set groups from a mapping of images to names, from a CSV file, or by default from the images' folders."""
        if groups_from is None:
            found = groups.by_folder(self.images)
        elif isinstance(groups_from, str | PathLike):
            found = groups.from_table(Path(groups_from), self.images, self.titles)
        else:
            found = {self[image].key: " ".join(str(name).split()) for image, name in groups_from.items()}
        return self.with_each(lambda image: replace(image, group=found[image.key]) if image.key in found else image)

    def relinked(self, image: Which, path: Location, *, even_if_changed: bool = False) -> "Study":
        """Say where an image is now. Missing images that have moved with it are found too."""
        member = self[image]
        picture = open_image(finding.full_path(path), scene=member.scene)
        linked = member.as_picture(picture)
        if not all(paint.fits(linked.choices.applied(picture)) for paint in linked.paints):
            raise InputError(f"{path} has the shape {picture.shape}, so the paint of {member.name} does not fit it.")
        if member.has_work and not (even_if_changed or member.shows(picture)):
            raise LostImageError(f"{path} is not the picture that {member.name} was: its pixels differ.")
        images = self.with_member(linked).images
        if member.path and linked.path:
            images = finding.moved_alike(images, member.path, linked.path)
        return replace(self, images=images)

    def with_choices(self, image: Which | None = None, **choices: Any) -> "Study":
        """Set `pixel_size`, `axes`, `channel_names`, `channels` or `gain` for one image.

        With no image, they hold for all, and for those that are added later. None goes back to what the file says.
        """
        for name in choices:
            check_choice("A choice", name, list(vars(Choices())))
        if choices.get("pixel_size") is not None:
            choices["pixel_size"] = pixel_sizes(choices["pixel_size"])
        choices |= {name: tuple(choices[name] or ()) for name in ("channel_names", "channels") if name in choices}
        if image is not None:
            member = replace(self[image], choices=replace(self[image].choices, **choices))
            member.choices.seen(member.open())  # refuses those that do not suit it
            return self.with_changed(member.key, choices=member.choices)
        changed = self.with_each(lambda one: replace(one, choices=replace(one.choices, **choices)))
        return replace(changed, shared_choices=replace(self.shared_choices, **choices))

    def with_strokes(self, image: Which, labels: ArrayLike, class_names: Mapping[int, str] | None = None) -> "Study":
        """Set an image's strokes. The labels have its shape less its channels, with 0 where nothing is painted."""
        strokes = aligned(labels, self[image].open(), "labels")
        paint = Paint.of(SparseLabels.of(strokes.arrays[0]).copy(), strokes.roles)
        known = self.legend_of_strokes
        legend = known.with_classes([*known.of(paint.ids if paint else ()), *strokes.classes, *known.classes])
        study = self.with_changed(self[image].key, strokes=paint)
        return study.with_legend_of_strokes(legend.named(checked_names(class_names)))

    def with_regions(self, image: Which, regions: Regions | None) -> "Study":
        """Set the regions of one image, and what is left out of it."""
        if regions:
            regions.on(self[image].open())  # refuses those of another image
        return self.with_changed(self[image].key, regions=regions.items if regions else ())

    def with_exclusions(self, like: Which, regions: Regions | None) -> "Study":
        """Leave these polygons out of every image that has the size of one, as for a data bar."""
        return self.excluding(self[like].open().grid()[3:], regions.items if regions else ())

    # The model and the measurements

    def with_model(self, model: Model | None) -> "Study":
        """Segment with this model or, given None, with the one that the strokes give."""
        if not isinstance(model, Model | None):
            raise InputError(f"Expected a model, not {type(model).__name__}.")
        return self.with_fixed(FixedModel.of("loaded", model) if model else None)

    def with_settings(self, settings: Settings | str | None) -> "Study":
        """Train with these settings, or with a preset."""
        return self if as_settings(settings) == self.settings else replace(self, settings=as_settings(settings))

    def with_class(self, class_id: int, **changes: Any) -> "Study":
        """Change a class's `name` or `colour`, or whether it is `ignored`, or `hidden` on screen."""
        for name in changes:
            check_choice("What a class has", name, ("name", "colour", "ignored", "hidden"))
        study, before = self.with_legend(self.legend.edited(class_id, **changes)), self.legend[class_id]
        if not (self.audit and before in self.audit.audit.classes and study.legend[class_id] != before):
            return study
        classes = tuple(study.legend[class_id] if one == before else one for one in self.audit.audit.classes)
        return replace(study, audit=self.audit._replace(audit=replace(self.audit.audit, classes=classes)))

    def with_cleanup(self, min_size: int = 0, max_hole: int = 0, classes: Sequence[int | str] = ()) -> "Study":
        """Remove small objects and holes; see `Model.cleaned`."""
        cleanup = Cleanup(min_size, max_hole, chosen_ids(classes, self.classes))
        return self.with_legend(replace(self.legend, cleanup=cleanup))

    def with_measurements(self, **changes: Any) -> "Study":
        """Choose whether a run measures `intensities` and `objects`, the `object_classes`, the labels' `format`,
        and what is `also` written."""
        for name in changes:
            check_choice("A measurement", name, list(vars(self.measurements)))
        wanted = replace(self.measurements, **changes)
        check_choice("format", wanted.format, LABEL_FORMATS)
        for extra in wanted.also:
            check_choice("What is also written", extra, EXTRAS)
        object_classes = chosen_ids(wanted.object_classes, self.classes)
        return replace(self, measurements=replace(wanted, also=tuple(wanted.also), object_classes=object_classes))

    # What follows from the fields

    def __iter__(self) -> Iterator[StudyImage]:
        return iter(self.images)

    def __getitem__(self, image: Which) -> StudyImage:
        if isinstance(image, StudyImage) and image.key in self.places:
            return self.image(image.key)
        if isinstance(image, str) and image in self.titles:
            return self.images[self.titles.index(image)]
        if not isinstance(image, str | StudyImage) and -len(self.images) <= image < len(self.images):
            return self.images[image]
        raise InputError(f"The study has no image {image!r}. Give its place in the study, or one of its titles.")

    def image(self, key: int) -> StudyImage:
        return self.images[self.places[key]]

    @cached_property
    def places(self) -> dict[int, int]:
        """Each image's place, by its key."""
        return {image.key: place for place, image in enumerate(self.images)}

    @cached_property
    def titles(self) -> list[str]:
        return distinct_titles(self.images)

    @cached_property
    def lesson(self) -> Lesson:
        return Lesson.of(self.images, self.settings)

    @cached_property
    def learnt_model(self) -> Model | None:
        return self.learnt.model if self.learnt and self.learnt.content == self.lesson.content else None

    @property
    def has_classes_of_strokes(self) -> bool:
        return not (self.fixed and self.fixed.legend)

    @property
    def legend(self) -> Legend:
        """That of the model in use."""
        return (self.fixed and self.fixed.legend) or self.legend_of_strokes

    @property
    def classes(self) -> tuple[TextureClass, ...]:
        return self.legend.classes

    @property
    def touch_up_field(self) -> str:
        return "cluster_touch_ups" if self.fixed and self.fixed.origin == "clustered" else "touch_ups"

    def excluded_from(self, size: Sequence[int]) -> tuple[Region, ...]:
        return next((one.regions for one in self.exclusions if one.size == tuple(size)), ())

    def segmentation(self, key: int, model: Model, image: Image) -> Segmentation:
        """What a model makes of one of the images, which is open."""
        member = self.image(key)
        regions, touch_ups = member.regions + self.excluded_from(image.grid()[3:]), getattr(member, self.touch_up_field)
        classes = self.legend.of({*model.class_ids, *(touch_ups.ids if touch_ups else ())})
        title = self.titles[self.places[key]]
        return Segmentation(
            model, image, title, member.choices, Regions(regions) if regions else None, touch_ups, classes
        )

    # Steps that the commands share

    def with_members(self, members: Sequence[StudyImage]) -> "Study":
        chosen = [replace(member, choices=member.choices.over(self.shared_choices)) for member in members]
        return replace(self, images=finding.joined(self.images, chosen))

    def with_member(self, member: StudyImage) -> "Study":
        """It takes the place of the image with its key, or else comes last."""
        place = self.places.get(member.key, len(self.images))
        if self.images[place : place + 1] == (member,):
            return self
        return replace(self, images=(*self.images[:place], member, *self.images[place + 1 :]))

    def with_changed(self, key: int, **changes: Any) -> "Study":
        """Change the fields of an image, if the study has it."""
        if key not in self.places or all(getattr(self.image(key), name) == new for name, new in changes.items()):
            return self
        return self.with_member(replace(self.image(key), **changes))

    def with_each(self, change: Callable[[StudyImage], StudyImage]) -> "Study":
        images = tuple(map(change, self.images))
        return self if images == self.images else replace(self, images=images)

    def with_legend(self, legend: Legend) -> "Study":
        if legend == self.legend:
            return self
        if self.fixed and self.fixed.legend:
            return replace(self, fixed=self.fixed._replace(legend=legend))
        return self.with_legend_of_strokes(legend)

    def with_legend_of_strokes(self, legend: Legend) -> "Study":
        return self if legend == self.legend_of_strokes else replace(self, legend_of_strokes=legend)

    def with_fixed(self, fixed: FixedModel | None) -> "Study":
        """The touch-ups of earlier clusters go with those, and so does the counting of classes that are gone."""
        if fixed is self.fixed:
            return self
        study = self.with_each(lambda one: replace(one, cluster_touch_ups=None) if one.cluster_touch_ups else one)
        study = replace(study, fixed=fixed)
        counted = tuple(class_id for class_id in self.measurements.object_classes if class_id in study.legend.ids)
        return replace(study, measurements=replace(self.measurements, object_classes=counted))

    def excluding(self, size: Sequence[int], regions: Sequence[Region]) -> "Study":
        exclusions = [one for one in self.exclusions if one.size != tuple(size)]
        if regions:
            exclusions.append(Exclusion(tuple(size), tuple(region._replace(excluded=True) for region in regions)))
        return replace(self, exclusions=tuple(exclusions))
