"""The methods paragraph of a report. It says only what was done."""

from collections.abc import Sequence
from typing import Any

from ...features.banks import BANKS
from ...io.metadata import package_version
from ...model import Model
from ..study import Study
from .tables import Measured

_XIAO = (
    'H. Xiao, H. Shu, W. Yu and S. Li, "Orthogonal moment based texture segmentation", Southeast University, Nanjing.'
)
_UNSER = (
    'M. Unser and M. Eden, "A multi-resolution feature reduction technique for image segmentation with multiple '
    'components", National Institutes of Health, Bethesda.'
)


class Methods:
    def __init__(self, study: Study, model: Model, measured: Sequence[Measured], masked: bool) -> None:
        self.study, self.model, self.measured, self.masked = study, model, measured, masked
        self.papers: list[str] = []
        sentences = [self._classes(), self._origin(), self._features(), self._networks(), *self._steps()]
        self.paragraph = " ".join(filter(None, [*sentences, self._fractions()]))

    def _cited(self, paper: str) -> str:
        if paper not in self.papers:
            self.papers.append(paper)
        return f"[{self.papers.index(paper) + 1}]"

    def _classes(self) -> str:
        model = self.model
        return (
            f"Images were segmented by texture with napari-texseg {package_version()} (model {model.digest}) into "
            f"{len(model.classes)} classes: {', '.join(c.name for c in model.classes)}."
        )

    def _origin(self) -> str:
        if self.study.fixed is None:
            return f"The model was trained on strokes painted in {_images(len(self.study.lesson.painted))}."
        return "The classes were found without strokes." if self.study.fixed.origin == "clustered" else ""

    def _features(self) -> str:
        extractor = self.model.extractor
        features: Any = extractor.features
        if getattr(features, "bank", None) == "none":
            source = "the channels' own values"
        elif hasattr(features, "bank"):
            paper = _XIAO if BANKS[features.bank].polynomial else _UNSER
            source = f"{features.bank} masks of {features.window} pixels {self._cited(paper)}"
        elif features.levels:
            source = f"local Legendre moments on {features.levels} octave(s) {self._cited(_XIAO)}"
        else:
            source = "local brightness"
        sentence = f"Features were computed {'in 3-D' if extractor.aspect else 'plane by plane'} from {source}"
        calibrated = sum(one.is_calibrated for one in self.measured)
        if (size := extractor.spacing[2]) and calibrated:
            sentence += f", at {size:.4g} µm a pixel"
            if calibrated < len(self.measured):
                sentence += f" in the {_images(calibrated)} with a pixel size"
        elif extractor.downsample > 1:
            sentence += f", at 1/{extractor.downsample:g} of the images' resolution"
        return f"{sentence}."

    def _networks(self) -> str:
        features, components = self.model.stages[0].projection.matrix.shape
        classified = f"classified by {len(self.model.stages)} radial basis function network(s)."
        if components < features:
            return f"They were reduced linearly {self._cited(_UNSER)} to {components} component(s), and {classified}"
        return f"They were {classified}"

    def _steps(self) -> list[str]:
        """What was done to the images before, and to the labels after."""
        cleanup, steps = self.model.cleanup, []
        for gain in dict.fromkeys(one.gain for one in self.measured if one.gain is not None):
            count = sum(one.gain == gain for one in self.measured)
            how = "a gain that was found for each frame" if gain == "auto" else f"a gain of {gain:g}"
            steps.append(f"The intensities of {_images(count)} were taken at {how}.")
        if count := sum(bool(one.findings.stretch) for one in self.measured):
            steps.append(f"The grey levels of {_images(count)} were stretched linearly to those of a training image.")
        cleaned = ", ".join(c.name for c in self.model.classes if c.id in cleanup.classes)
        where = f" in {cleaned}" if cleaned else ""
        if cleanup.max_hole:
            steps.append(f"Holes of up to {cleanup.max_hole} pixels{where} were filled.")
        if cleanup.min_size > 1:
            steps.append(f"Objects of fewer than {cleanup.min_size} pixels{where} were removed.")
        if count := sum(one.is_touched_up for one in self.measured):
            steps.append(f"The labels of {_images(count)} were corrected by hand.")
        if count := sum(one.has_regions for one in self.measured):
            steps.append(f"{_images(count)} of {len(self.measured)} had regions, and nothing else was labelled there.")
        if count := sum(one.has_exclusions for one in self.measured):
            steps.append(f"Parts of {_images(count)} of {len(self.measured)} were left out.")
        if self.masked:
            steps.append("Only the pixels within a mask were labelled.")
        return steps

    def _fractions(self) -> str:
        ignored = ", ".join(c.name for c in self.model.classes if c.ignored)
        leaving_out = f", leaving out {ignored}" if ignored else ""
        return (
            f"Fractions are shares of the labelled pixels{leaving_out}; they are not corrected for the map's errors. "
            "Means and standard deviations are over images."
        )


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count} images"
