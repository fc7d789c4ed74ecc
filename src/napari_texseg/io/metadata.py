"""What the formats share: units, axis letters, and our own note of the classes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..data.classes import TextureClass
from ..errors import InputError

NOTE = "texseg"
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
        1e6: "m meter metre",
    }.items()
    for unit in units.split()
}


def micrometres(size: Any, unit: str | None) -> float | None:
    """None unless this is a length."""
    factor = _MICROMETRES.get(str(unit).strip().casefold().removesuffix("s"))
    return float(size) * factor if factor and size and 0 < float(size) < float("inf") else None


def calibration(axes: str, sizes: Mapping[str, float | None]) -> dict[str, float]:
    return {axis: float(size) for axis in "ZYX" if axis in axes and (size := sizes.get(axis))}


def known_axes(axes: Sequence[str], shape: Sequence[int]) -> str:
    """Other formats' letters as ours. What has no name here is a stack of planes, or a series."""
    letters = [{"R": "P", "M": "P", "E": "C", "λ": "C"}.get(axis, axis) for axis in axes]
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


def note(classes: Sequence[TextureClass], pixel_size: Mapping[str, float]) -> str:
    return json.dumps({NOTE: {"classes": [asdict(c) for c in classes], "pixel_size_um": dict(pixel_size)}})


def from_note(text: Any) -> tuple[tuple[TextureClass, ...], dict[str, float]]:
    """The classes and pixel size, if the text is a note of ours."""
    if not str(text).startswith(f'{{"{NOTE}"'):
        return (), {}
    fields = json.loads(text)[NOTE]
    return tuple(TextureClass(**c) for c in fields["classes"]), fields["pixel_size_um"]
