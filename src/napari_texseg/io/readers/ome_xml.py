"""What OME-XML says about its images, and which files they lie in."""

from pathlib import Path
from string import ascii_uppercase
from typing import Any
from xml.etree.ElementTree import Element

from .. import metadata


def files_of(element: Element, root: Element, path: Path) -> list[Path]:
    """The other files that hold planes. The file itself is known by its UUID, since it may have been renamed."""
    links = (link for link in element.iterfind(".//{*}TiffData/{*}UUID") if link.text != root.get("UUID"))
    return [path.parent / name for name in dict.fromkeys(link.get("FileName", "") for link in links) if name]


def names_of(root: Element) -> list[str]:
    """An image with no name of its own takes that of its well."""
    wells = {}
    for well in root.iterfind("{*}Plate/{*}Well"):
        row, column = int(well.get("Row", 0)), int(well.get("Column", 0))
        for field, image in enumerate(well.iterfind("{*}WellSample/{*}ImageRef")):
            wells[image.get("ID")] = f"{'A' * (row // 26)}{ascii_uppercase[row % 26]}/{column + 1}/{field}"
    return [image.get("Name") or wells.get(image.get("ID"), "") for image in root.iterfind("{*}Image")]


def fields_of(image: Element) -> dict[str, Any]:
    pixels = image.findall("{*}Pixels")[0]
    planes = pixels.findall("{*}Plane")
    stage = planes[0].attrib if planes else {}
    origin = {a: metadata.position(stage.get(f"Position{a}"), stage.get(f"Position{a}Unit", "µm")) for a in "ZYX"}
    sizes = {
        a: metadata.micrometres(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "ZYX"
    }
    return {
        "pixel_size": sizes,
        "channel_names": tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")),
        **metadata.only_in_note(image.findtext("{*}Description")),
        "frame_interval": metadata.seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        or _mean_interval(planes),
        "places": (metadata.place(origin),),
    }


def _mean_interval(planes: list[Element]) -> float | None:
    timed = [p for p in planes if "DeltaT" in p.attrib and p.get("TheZ") == p.get("TheC") == "0"]
    times = {int(plane.attrib["TheT"]): float(plane.attrib["DeltaT"]) for plane in timed}
    if len(times) < 2:
        return None
    first, last = min(times), max(times)
    return metadata.seconds((times[last] - times[first]) / (last - first), timed[0].get("DeltaTUnit", "s"))
