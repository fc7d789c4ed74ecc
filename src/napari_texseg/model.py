"""A trained model: immutable, small and picklable."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .classify import results
from .classify.lookout import Lookout
from .classify.network import softmax
from .classify.refinement import Refinement
from .classify.report import Report
from .classify.stages import Stages
from .data.arrays import aligned, as_image
from .data.boxes import whole
from .data.classes import MAX_CLASSES, TextureClass, chosen_ids, named_classes
from .data.cleanup import Cleanup
from .data.image import ArrayLike
from .data.sparse_labels import SparseLabels
from .data.touch_ups import ERASED
from .engine import overlap
from .engine.guard import Gain
from .engine.job import Job, Output
from .engine.verdicts import Frame
from .errors import InputError, check_choice, check_range
from .features.channels import is_named
from .features.exposure import Stretch
from .features.extractor import Extractor
from .features.planes import EVERYWHERE, FeatureMaps, Focus, Planes
from .kernels.arithmetic import mix
from .kernels.buffers import empty

RESULTS = ("labels", "probabilities", "uncertainty", "unfamiliarity")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Features, their reduction, RBF networks and a spatial refinement. Made by `train`, `cluster` or `Model.load`.

    Attributes
    ----------
    classes : tuple
        Each has an `id`, a `name` and a `colour`.
    class_ids : tuple of int
    feature_names : list of str
    report : Report or None
        How well its strokes agree with each other, and which features matter. None for a clustered model.
    """

    extractor: Extractor
    stages: Stages
    refinement: Refinement
    classes: tuple[TextureClass, ...]
    report: Report | None = None
    merged: tuple[int, ...] = ()  # the class of each of the networks' outputs, where several share one
    cleanup: Cleanup = field(default_factory=Cleanup)
    lookout: Lookout | None = None

    def __post_init__(self) -> None:
        check_range("The number of classes", len(self.classes), 2, MAX_CLASSES)
        if any(len(stage.network.bias) != len(self.merged or self.classes) for stage in self.stages) or (
            self.merged and set(self.merged) != set(range(len(self.classes)))
        ):
            raise InputError("The classes do not fit the networks.")
        if list(self.class_ids) != sorted(set(self.class_ids)):
            raise InputError("The classes must have rising ids.")
        if self.report:
            self.report.check(len(self.classes), len(self.extractor.outputs))

    def __repr__(self) -> str:
        return f"Model({', '.join(c.name for c in self.classes)}; {self.extractor.features})"

    @property
    def class_ids(self) -> tuple[int, ...]:
        return tuple(c.id for c in self.classes)

    def predict(
        self,
        image: ArrayLike,
        *,
        axes: str | None = None,
        mask: ArrayLike = None,
        gain: Gain = None,
        tile: int | None = None,
    ) -> ArrayLike:
        """Give every pixel the painted id of its likeliest class.

        Parameters
        ----------
        image : array or Image
        axes : str, optional
            A letter for each dimension of an array, such as "CYX"; see `as_image`.
        mask : array, Image or Regions, optional
            Work only where it is not 0, as if there were nothing else. It has the labels' shape, or that of one plane.
        gain : float or "auto", optional
            The image's values are this many times the training image's, such as 257 for 16 bits after 8.
            "auto" finds it for each frame.
        tile : int, optional
            The edge of a tile in pixels. It changes speed and memory, never the result.

        Returns
        -------
        numpy or dask array
            The image's shape less its channels; lazy for dask, zarr or an opened file. Outside the mask, and at NaN or
            infinite pixels, the label is 0.
        """
        return overlap.result(self.job(as_image(image, axes), ["labels"], mask, gain), tile)

    def predict_proba(
        self, image: ArrayLike, *, axes: str | None = None, tile: int | None = None, **options: Any
    ) -> ArrayLike:
        """Give the probability of each class. The parameters are those of `predict`.

        Returns
        -------
        numpy or dask array
            float32, classes first.
        """
        return overlap.result(self.job(as_image(image, axes), ["probabilities"], **options), tile)

    def predict_uncertainty(
        self, image: ArrayLike, *, axes: str | None = None, tile: int | None = None, **options: Any
    ) -> ArrayLike:
        """Give each pixel's uncertainty. The parameters are those of `predict`.

        Returns
        -------
        numpy or dask array
            float32 from 0, sure of one class, to 1, all equally likely. It is high where the networks hesitate or
            disagree, and where the texture is unfamiliar.
        """
        return overlap.result(self.job(as_image(image, axes), ["uncertainty"], **options), tile)

    def predict_unfamiliarity(
        self, image: ArrayLike, *, axes: str | None = None, tile: int | None = None, **options: Any
    ) -> ArrayLike:
        """Give how unlike all paint each pixel's surroundings are. The parameters are those of `predict`.

        Returns
        -------
        numpy or dask array
            float32 from 0 to 1. Above 0.5, the pixel counts as unfamiliar, and its label is a guess.
        """
        return overlap.result(self.job(as_image(image, axes), ["unfamiliarity"], **options), tile)

    def stretches(self, image: ArrayLike, *, axes: str | None = None, **options: Any) -> dict[Frame, Stretch]:
        """Say which frames `predict` brings to the model's grey levels. It takes `mask` and `gain` too.

        Returns
        -------
        dict
            From a frame's position, time and plane to the `factor` and the `addend` that its values get.
        """
        job = self.job(as_image(image, axes), [], **options)
        return job.guard.stretches(whole(job.image.grid(job.view.level)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, by custom with the suffix .texseg."""
        from .io.formats import model_file

        model_file.save(self, Path(path))

    @staticmethod
    def load(path: str | PathLike[str]) -> "Model":
        """Open a model that this or any earlier release saved. Nothing in the file is run."""
        from .io.formats import model_file

        return model_file.load(Path(path))

    def describe(self) -> str:
        """The classes, the input, the networks and the report, in words."""
        extractor, levels = self.extractor, self.extractor.intensity.levels
        size = extractor.spacing[2]
        listed = f" ({', '.join(extractor.intensity.names)})" if is_named(extractor.intensity.names) else ""
        lines = [
            "Classes: " + ", ".join(f"{c.name} ({c.id})" for c in self.classes),
            f"Input: {extractor.channels} channel(s){listed}, "
            f"{levels.dtype} from {levels.low:.4g} to {levels.high:.4g}, "
            + (f"{size:.4g} µm pixels (up to {size * extractor.coarsest:.4g})" if size else "no pixel size")
            + (", 3-D" if extractor.aspect else ""),
            f"Features: {_in_words(extractor.features)}",
            f"Networks: {self.stages[0].projection.matrix.shape[1]} components; centres: "
            + ", ".join(f"{len(stage.network.centres)} for {stage.kind}" for stage in self.stages),
            f"Refinement: {_in_words(self.refinement)}",
            *[f"Clean-up: {_in_words(self.cleanup)}"] * bool(self.cleanup),
            f"Digest: {self.digest}",
        ]
        return "\n".join(lines + (self.report.lines(self.classes, self.feature_names) if self.report else []))

    @property
    def geometry(self) -> Extractor:
        return self.extractor

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.extractor.outputs]

    def cells(self, maps: FeatureMaps, focus: Focus = EVERYWHERE) -> Planes:
        """The probability of each class, and then the planes that `classify.results` lists."""
        evidence = self.stages[0](maps, focus)
        first_scores, looked_out = evidence.scores, None
        if focus.doubt and self.lookout:
            looked_out = self.lookout(maps).enlarged(first_scores.step)
        del maps  # a third of a tile's memory
        for stage in self.stages[1:]:
            evidence = stage(evidence)
        scores, count = evidence.scores, len(self.classes)
        values = empty((count + 1 + 2 * focus.doubt, *scores.values.shape[1:]))
        self._probabilities(scores.values, values[:count])

        def on_final_cells(planes: Planes) -> np.ndarray:
            return planes.cropped(scores.box).enlarged(scores.step).values

        values[count] = on_final_cells(evidence.familiarity)[0]
        if focus.doubt:
            early = on_final_cells(first_scores.with_values(self._probabilities(first_scores.values)))
            values[count + 1] = results.agreed(early, values[:count])
            values[count + 2] = on_final_cells(looked_out)[0] if looked_out else 1
        return self.refinement(scores.depending_on(*filter(None, [looked_out])).with_values(values), count)

    def _probabilities(self, scores: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if not self.merged:
            return softmax(scores, out)
        return mix(np.eye(len(self.classes))[list(self.merged)], [softmax(scores)], out=out)

    def cleaned(self, min_size: int = 0, max_hole: int = 0, classes: Sequence[int | str] = ()) -> "Model":
        """Give a model whose labels have no small objects or holes, wherever it is used.

        Parameters
        ----------
        min_size : int
            Objects of fewer pixels take the class that surrounds them.
        max_hole : int
            Holes of up to this many pixels are filled.
        classes : sequence of int or str
            The ids or names of the classes whose objects and holes these are; by default all.

        Returns
        -------
        Model
        """
        return replace(self, cleanup=Cleanup(min_size, max_hole, chosen_ids(classes, self.classes)))

    @cached_property
    def digest(self) -> str:
        """Results carry it, to say which model made them."""
        from .io.formats.archive import fingerprint

        return fingerprint(self)[:16]

    def merging(self, absorbed: int, into: int) -> "Model":
        """With the probability of one class added to that of another."""
        classes = tuple(c for c in self.classes if c.id != absorbed)
        ids = [self.class_ids[index] for index in self.merged or range(len(self.classes))]
        merged = tuple([c.id for c in classes].index(into if i == absorbed else i) for i in ids)
        return replace(self, classes=classes, merged=merged, report=None)

    def job(
        self,
        image: ArrayLike,
        names: Sequence[str],
        mask: ArrayLike = None,
        gain: Gain = None,
        touch_ups: ArrayLike = None,
    ) -> Job:
        image, classes = as_image(image), {c.id: c for c in self.classes}
        if touch_ups is not None:
            touch_ups = aligned(touch_ups, image, "touch-ups")
            added = named_classes(set(SparseLabels.of(touch_ups.arrays[0]).ids) - {ERASED})
            classes = {c.id: c for c in (*added, *touch_ups.classes) if c.id in {one.id for one in added}} | classes
        ids = np.array(self.class_ids, np.min_scalar_type(max(classes)))
        outputs = {
            "labels": Output(
                "labels",
                ids.dtype,
                partial(results.labels, ids),
                (),
                0,
                tuple(classes[i] for i in sorted(classes)),
                touch_ups,
                self.cleanup,
            ),
            "probabilities": Output(
                "probabilities",
                np.dtype("f4"),
                partial(results.probabilities, len(ids)),
                tuple(c.name for c in self.classes),
            ),
            "uncertainty": Output(
                "uncertainty", np.dtype("f4"), partial(results.uncertainty, len(ids)), needs_doubt=True
            ),
            "unfamiliarity": Output(
                "unfamiliarity", np.dtype("f4"), partial(results.unfamiliarity, len(ids)), needs_doubt=True
            ),
        }
        for name in names:
            check_choice("A result", name, RESULTS)
        return Job.of(self, image, [outputs[name] for name in names], mask, gain, self.stages[0].opinion)


def _in_words(settings: Any) -> str:
    return ", ".join(
        f"{key} {value}"
        for key, value in asdict(settings).items()
        if key != "kind" and (value not in (0, ()) or key in ("levels", "oriented", "smoothing"))
    )
