"""The calibration that instruments and ImageJ keep in a TIFF's tags."""

import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from .. import metadata
from ..metadata import micrometres

Sizes = dict[str, float | None]
_GATAN = {"X": (65009, 65003), "Y": (65010, 65004), "Z": (65011, 65005)}  # the tags of a size and of its unit
_PRINTED_DPI = (1, 72, 96, 150, 300, 600)
_ZEISS_WIDTH = 1024  # its pixel size is that of a picture this wide


def fields_of(file: tifffile.TiffFile, series: Any) -> dict[str, Any]:
    imagej, page = file.imagej_metadata or {}, series.keyframe
    interval = metadata.seconds(imagej.get("finterval"), imagej.get("tunit", "s"))
    fields: dict[str, Any] = {
        "pixel_size": _of_imagej(imagej, page) or _of_instrument(file, page) or _of_resolution(page),
        "frame_interval": interval or metadata.seconds((file.lsm_metadata or {}).get("TimeIntervall"), "s"),
    }
    if file.is_qpi and "C" in series.axes:
        described = (ElementTree.fromstring(plane.aspage().description) for plane in series.pages)
        fields["channel_names"] = tuple(own.findtext("Biomarker") or own.findtext("Name", "") for own in described)
    return fields | metadata.from_note(imagej.get("Info"))


def _of_imagej(imagej: dict[str, Any], page: Any) -> Sizes:
    unit = imagej.get("unit")
    if not (unit and "XResolution" in page.tags and all(page.resolution)):
        return {}
    if unit == "inch" and round(page.resolution[0]) in _PRINTED_DPI:  # ImageJ takes any resolution tag at its word
        return {}
    steps = {"X": 1 / page.resolution[0], "Y": 1 / page.resolution[1], "Z": abs(imagej.get("spacing", 1))}
    return {axis: micrometres(step, imagej.get(f"{axis.lower()}unit", unit)) for axis, step in steps.items()}


def _of_instrument(file: Any, page: Any) -> Sizes:
    if file.is_svs and (found := re.search(r"\|\s*MPP\s*=\s*([\d.,]+)", page.description)):
        return dict.fromkeys("YX", float(found[1].replace(",", ".")))
    if file.is_fei:
        scan = file.fei_metadata.get("Scan", {})
        return {"Y": micrometres(scan.get("PixelHeight"), "m"), "X": micrometres(scan.get("PixelWidth"), "m")}
    if file.is_sem and len(numbers := file.sem_metadata.get("", ())) > 3:
        return dict.fromkeys("YX", micrometres(numbers[3] * _ZEISS_WIDTH / page.imagewidth, "m"))
    if file.is_sis:
        return {axis: micrometres(file.sis_metadata.get(f"pixelsize{axis.lower()}"), "m") for axis in "YX"}
    if file.is_lsm:
        return {axis: micrometres(file.lsm_metadata[f"VoxelSize{axis}"], "m") for axis in "ZYX"}
    if file.is_stk and (stk := file.stk_metadata).get("SpatialCalibration"):
        steps = {"Z": abs(stk.get("ZDistance", [0])[0]), "Y": stk.get("YCalibration"), "X": stk.get("XCalibration")}
        return {axis: micrometres(step, stk.get("CalibrationUnits")) for axis, step in steps.items()}
    if file.is_philips:
        path = './/*[@ObjectType="PixelDataRepresentation"]/*[@Name="DICOM_PIXEL_SPACING"]'
        texts = ElementTree.fromstring(file.philips_metadata).findtext(path, "").replace('"', "").split()
        return {axis: micrometres(step, "mm") for axis, step in zip("YX", texts, strict=False)}
    tags = {axis: [page.tags.valueof(code) for code in codes] for axis, codes in _GATAN.items()}
    return {axis: micrometres(size, unit) for axis, (size, unit) in tags.items() if isinstance(size, float) and unit}


def _of_resolution(page: Any) -> Sizes:
    if "XResolution" not in page.tags or not all(page.resolution):
        return {}
    length = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}.get(page.resolutionunit, 0.0)
    return {axis: metadata.unless_printed(length / n) for axis, n in zip("XY", page.resolution, strict=True)}
