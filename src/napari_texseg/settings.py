"""Everything that can be set about training, and the papers' presets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from .classify.fitting import NetworkSettings
from .classify.refinement import Refinement
from .data.image import Image
from .errors import InputError, check_choice, check_range
from .features import CombinedFeatures, Features, MomentFeatures
from .features.extractor import MAX_DOWNSAMPLE, is_volumetric
from .features.moments import MAX_FEATURES

REDUCTIONS = ("fisher", "mklt", "klt", "none")
_VOLUME_LEVELS = 2  # a deeper pyramid needs a halo that dwarfs a 3-D tile


@dataclass(frozen=True)
class Settings:
    """Everything that can be set about training. What is None is left to the program.

    Parameters
    ----------
    moments : MomentFeatures, optional
        One filter bank, as in the papers, in place of the default pyramid.
    levels, oriented, stride : optional
        Pin the default features' octaves (3, or 2 in a volume), their use of direction (only where nothing else
        tells classes apart) and their grid (4 pixels); see `PyramidFeatures`.
    reduction : {"fisher", "mklt", "klt", "none"}
        The linear reduction before the network.
    components : int, optional
        How many components it keeps.
    network : NetworkSettings
    adapt : bool
        Also learn from the unpainted pixels around the strokes, and from copies of the paint under other light,
        at half the size and beside made-up borders.
    smoothing : float, optional
        The sigma, in pixels, of a last average of the probabilities. The staged networks need none; a single
        network gets 4 by default.
    borders, relaxation : int
        Octaves of coarse-to-fine refinement, and rounds in which neighbours vote.
    downsample : float
        Work at a resolution this many times coarser than the image's.
    volumetric : bool, optional
        Use 3-D moments on a stack. By default, if the planes lie at most two pixels apart.
    """

    moments: MomentFeatures | None = None
    levels: int | None = None
    oriented: bool | None = None
    stride: int | None = None
    reduction: str = "fisher"
    components: int | None = None
    network: NetworkSettings = field(default_factory=NetworkSettings)
    adapt: bool = True
    smoothing: float | None = None
    borders: int = 0
    relaxation: int = 0
    downsample: float = 1.0
    volumetric: bool | None = None

    def __post_init__(self) -> None:
        check_choice("reduction", self.reduction, REDUCTIONS)
        check_range("components", self.components, 1, MAX_FEATURES)
        check_range("downsample", self.downsample, 1.0, MAX_DOWNSAMPLE)
        self.features()
        self.refinement(0.0)
        if self.moments and (self.levels, self.oriented, self.stride) != (None, None, None):
            raise InputError(
                "levels, oriented and stride set the default pyramid; they do not go with one filter bank."
            )

    def features(self, image: Image | None = None) -> Features:
        """What a model learns from, in this image or else in a plane: the default features, with whatever is pinned."""
        if self.moments:
            return self.moments
        is_volume = image is not None and is_volumetric(image, self.downsample, self.volumetric)
        default = CombinedFeatures(_VOLUME_LEVELS) if is_volume else CombinedFeatures()
        pinned = {name: getattr(self, name) for name in ("levels", "oriented", "stride")}
        return replace(default, **{name: value for name, value in pinned.items() if value is not None})

    def refinement(self, proposed: float) -> Refinement:
        return Refinement(float(proposed if self.smoothing is None else self.smoothing), self.borders, self.relaxation)

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with settings changed by name, those of `moments` and `network` too. Text is converted."""
        from pydantic import TypeAdapter, ValidationError

        parts: dict[str, Any] = {"network": self.network, "moments": self.moments or MomentFeatures(), "": self}
        if self.moments or changes.keys() & (_names(MomentFeatures).keys() - {"stride"}):
            parts["moments"] = parts.pop("moments")  # last, so that it takes "stride"
        owners = {name: part for part, value in parts.items() for name in _names(value)}
        grouped: dict[str, dict[str, Any]] = {"": {}}
        for name, value in changes.items():
            check_choice("A setting", name, sorted(owners))
            try:
                value = TypeAdapter(_names(parts[owners[name]])[name]).validate_python(
                    None if value == "auto" else value
                )
            except ValidationError as error:
                raise InputError(f"{name} cannot be {value!r}: {error.errors()[0]['msg']}.") from error
            grouped.setdefault(owners[name], {})[name] = value
        own = grouped.pop("")
        return replace(self, **own, **{part: replace(parts[part], **values) for part, values in grouped.items()})


def _names(settings: Any) -> dict[str, Any]:
    return {f.name: f.type for f in fields(settings) if f.name not in ("kind", "moments", "network")}


PRESETS = {
    "default": Settings(),
    "xiao": Settings(
        moments=MomentFeatures("legendre", window=9, order=2, slope=0.01, box=49, rescale=False),
        reduction="none",
        network=NetworkSettings("classic", centres=16, solver="lms", learning_rate=1e-4),
        adapt=False,
        smoothing=0.0,
    ),
    "unser": Settings(
        moments=MomentFeatures("hadamard", 2, 1, mean="global", nonlinearity="abs", box=1, cascade=3, rescale=False),
        reduction="mklt",
        network=NetworkSettings("normalised"),
        adapt=False,
        smoothing=0.0,
    ),
}


def as_settings(settings: Settings | str | None) -> Settings:
    if isinstance(settings, Settings):
        return settings
    check_choice("settings, if not a Settings,", settings or "default", list(PRESETS))
    return PRESETS[settings or "default"]
