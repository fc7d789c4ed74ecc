"""What the formats share: units, axis letters, and our own note of the classes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from math import isfinite
from typing import Any

from ..data.classes import TextureClass
from ..data.image import Place
from ..errors import InputError

NOTE = "texseg"
_PAGE_DPI = 4800  # resolutions up to this describe a screen, a printer or a scanner's default, not a specimen
_SECONDS = {
    "ns": 1e-9,
    "μs": 1e-6,
    "us": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "min": 60.0,
    "h": 3600.0,
    "hr": 3600.0,
    "d": 86400.0,
}
_SECONDS |= {"microsecond": 1e-6, "millisecond": 1e-3, "second": 1.0, "minute": 60.0, "hour": 3600.0, "day": 86400.0}
# casefold() turns the micro sign into a Greek mu, and the Ångström sign into å. ImageJ writes them as escapes.
_MICROMETRES = {
    unit: size
    for size, units in {
        1e-6: "pm picometer picometre",
        1e-4: r"å a \u00c5 \u212b angstrom ångström",
        1e-3: "nm nanometer nanometre",
        1.0: r"μm um \u00b5m \u03bcm micron micrometer micrometre",
        1e3: "mm millimeter millimetre",
        1e4: "cm centimeter centimetre",
        25400.0: "in inch inche",
        1e6: "m meter metre",
    }.items()
    for unit in units.split()
}


def position(value: Any, unit: str | None) -> float | None:
    """In µm; None unless this is a length."""
    factor = _MICROMETRES.get(str(unit).strip().casefold().removesuffix("s"))
    return float(value) * factor if factor and value is not None and isfinite(float(value)) else None


def micrometres(size: Any, unit: str | None) -> float | None:
    length = position(size or None, unit)
    return length if length and length > 0 else None


def unless_printed(size: float | None) -> float | None:
    return size if size and size < 25400 / _PAGE_DPI else None


def seconds(interval: Any, unit: str | None) -> float | None:
    name = str(unit).strip().casefold()
    factor = _SECONDS.get(name) or _SECONDS.get(name.removesuffix("s"))
    return float(interval) * factor if factor and interval and 0 < float(interval) < float("inf") else None


def calibration(axes: str, sizes: Mapping[str, float | None]) -> dict[str, float]:
    return {axis: float(size) for axis in "ZYX" if axis in axes and (size := sizes.get(axis))}


def place(origin: Mapping[str, float | None], name: str = "") -> Place:
    return Place(name, {axis: float(value) for axis in "ZYX" if (value := origin.get(axis)) is not None})


def known_axes(axes: Sequence[str], shape: Sequence[int]) -> str:
    """Other formats' letters as ours. What has no name here is a stack of planes, or a series."""
    letters = [{"R": "P", "M": "P", "E": "C", "λ": "C", "Λ": "C"}.get(axis, axis) for axis in axes]
    if sum(letter == "C" and n > 1 for letter, n in zip(letters, shape, strict=True)) > 1:
        raise InputError(f"It has several axes of channels ({''.join(axes)}). Export it with one.")
    spare = [axis for axis in "ZTP" if axis not in letters]
    for index in reversed(range(len(letters))):
        if letters[index] not in list("PTZYXCS") or letters.count(letters[index]) > 1:
            if shape[index] > 1 and not spare:
                raise InputError(f"The axes {''.join(axes)} are more than position, time, Z and channels.")
            letters[index] = spare.pop(0) if shape[index] > 1 else "_"
    return "".join(letters)


def check_index(what: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise InputError(f"There is no {what} {index}: the file has {count}, numbered from 0.")


@cache
def package_version() -> str:
    return version("napari-texseg")


def note(classes: Sequence[TextureClass], pixel_size: Mapping[str, float], **more: Any) -> str:
    fields = {"classes": list(map(class_fields, classes)), "pixel_size_um": dict(pixel_size)}
    return json.dumps({NOTE: fields | {key: value for key, value in more.items() if value}})


def class_fields(texture: TextureClass) -> dict[str, Any]:
    return {key: value for key, value in asdict(texture).items() if value is not False}


def from_note(text: Any) -> dict[str, Any]:
    """Fields of an Image, if the text is a note of ours."""
    if not str(text).startswith(f'{{"{NOTE}"'):
        return {}
    fields = json.loads(text)[NOTE]
    known = {
        "classes": tuple(TextureClass(**c) for c in fields["classes"]),
        "pixel_size": fields["pixel_size_um"],
        "channel_names": tuple(fields.get("channel_names", ())),
        "places": (Place(fields.get("name", ""), fields.get("origin_um", {})),),
        "shrunk": tuple(fields.get("shrunk", ())),
        "made_by": fields.get("made_by"),
    }
    return {key: value for key, value in known.items() if value}


def only_in_note(text: Any) -> dict[str, Any]:
    """Those fields that OME has no place for."""
    return {key: value for key, value in from_note(text).items() if key in ("classes", "shrunk", "made_by")}
