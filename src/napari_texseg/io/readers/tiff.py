"""Reading TIFF, BigTIFF, ImageJ hyperstacks, OME-TIFF and SVS."""

import re
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ...data.image import ArrayLike, Image
from ...errors import InputError
from .. import metadata
from .lazy import LazyArray, Paletted, deferred

_SMALL_BYTES = 32 * 2**20  # below this, decoding all of a level at once is quickest
_PAGE_DPI = 4800  # resolutions up to this describe a screen, a printer or a scanner's default, not a specimen


def read(path: Path, scene: int) -> Image:
    file = tifffile.TiffFile(path)
    file.filehandle.set_lock(True)
    closing = ExitStack()
    weakref.finalize(closing, file.close)  # once no level is in use; the file's own cycles would keep it open
    scenes = file.series[:1] if file.is_svs else file.series
    metadata.check_index("scene", scene, len(scenes))
    series, page = scenes[scene], scenes[scene].keyframe
    _check_complete(file, series)
    axes = metadata.known_axes(series.axes, series.shape)
    rgb = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR) and page.samplesperpixel <= 4
    if "S" in axes and "C" not in axes and not (rgb or any(page.extrasamples)):
        axes = axes.replace("S", "C")
    described = _ome_image(file.ome_metadata, scene) if file.ome_metadata else None
    sizes = metadata.calibration(axes, _ome_sizes(described) if described is not None else _sizes(file, page))
    names = () if described is None else tuple(c.get("Name", "") for c in described.iterfind("{*}Pixels/{*}Channel"))
    classes, _ = metadata.from_note(None if described is None else described.findtext("{*}Description"))
    arrays = tuple(_level(path, file, series, index) for index in range(len(series.levels)))
    for array in arrays:
        array.owner = closing
    # ImageJ and OME store a lookup table for display as a palette; elsewhere it may be the picture itself.
    if page.colormap is not None and not (file.is_imagej or file.is_ome) and _is_picture(page.colormap):
        colours = (page.colormap.T >> 8 * (page.colormap.max() > 255)).astype(np.uint8)
        arrays, axes = tuple(Paletted(array, colours) for array in arrays), axes + "S"
    return Image(arrays, axes, sizes, names if all(names) else (), classes, scenes=len(scenes))


def _is_picture(palette: np.ndarray) -> bool:
    return bool(np.any(np.diff(palette.astype(int)) < 0))


def _check_complete(file: tifffile.TiffFile, series: Any) -> None:
    """tifffile fills in what a truncated file lacks, or shows only the planes that are left."""
    pages = [series.keyframe] if series.dataoffset is not None else series.pages
    if any(page is None for page in pages):
        raise InputError(
            "some of its planes are missing. Is it truncated, or one of several files that belong together?"
        )
    ends = [(max(map(sum, zip(p.dataoffsets, p.databytecounts, strict=True))), p.parent.filehandle.size) for p in pages]
    announced = (file.imagej_metadata or {}).get("images", 1) * series.keyframe.imagelength * series.keyframe.imagewidth
    if (series.dataoffset or 0) + series.nbytes * (series.dataoffset is not None) > file.filehandle.size or (
        announced > series.size or any(end > size for end, size in ends) or _chain_is_cut(file)
    ):
        raise InputError("it is truncated. Copy or export it again.")


def _chain_is_cut(file: tifffile.TiffFile) -> bool:
    file.filehandle.seek(file.pages.next_page_offset or 0)
    following = file.filehandle.read(file.tiff.offsetsize)
    return int.from_bytes(following, "little" if file.byteorder == "<" else "big") >= file.filehandle.size


def _level(path: Path, file: tifffile.TiffFile, series: Any, index: int) -> LazyArray:
    level = series.levels[index]
    shape, dtype, offset = level.shape, level.dtype, level.dataoffset
    if offset is not None and not level.is_multifile:
        stored = np.dtype(dtype).newbyteorder(file.byteorder)
        # Mapped anew for each read, so that pages once read do not stay in the process.
        return LazyArray(shape, dtype, lambda at: np.array(np.memmap(path, stored, "r", offset, shape)[at], dtype))
    if level.nbytes < _SMALL_BYTES or (len(level.pages) == 1 and len(level.keyframe.dataoffsets) == 1):
        return deferred(shape, dtype, level.asarray)

    def as_zarr() -> ArrayLike:
        import zarr

        return zarr.open(series.aszarr(level=index), mode="r")

    array = deferred(shape, dtype, as_zarr)
    array.in_strips = not level.keyframe.is_tiled
    return array


def _ome_image(xml: str, scene: int) -> ElementTree.Element | None:
    images = ElementTree.fromstring(xml).findall("{*}Image")
    return images[scene] if scene < len(images) else None


def _ome_sizes(image: ElementTree.Element) -> dict[str, float | None]:
    pixels = image.findall("{*}Pixels")[0]
    return {
        a: metadata.micrometres(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "ZYX"
    }


def _sizes(file: tifffile.TiffFile, page: Any) -> dict[str, float | None]:
    if file.is_svs and (found := re.search(r"\|\s*MPP\s*=\s*([\d.]+)", page.description)):
        return dict.fromkeys("YX", float(found[1]))
    if "XResolution" not in page.tags or not all(page.resolution):
        return {}
    per_unit = dict(zip("XY", page.resolution, strict=True))
    imagej = file.imagej_metadata or {}
    if unit := imagej.get("unit"):
        sizes = {
            axis: metadata.micrometres(1 / n, imagej.get(f"{axis.lower()}unit", unit)) for axis, n in per_unit.items()
        }
        return sizes | {"Z": metadata.micrometres(abs(imagej.get("spacing", 0)), imagej.get("zunit", unit))}
    length = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}.get(page.resolutionunit, 0.0)
    return {axis: length / n for axis, n in per_unit.items() if length / n < 25400 / _PAGE_DPI}
