"""Reading TIFF and its relatives: ImageJ hyperstacks, OME-TIFF in one file or many, and scanners' slides."""

import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL.Image import fromarray, merge
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ...data.image import ArrayLike, Image
from ...data.lazy import LazyArray, Recoded, by_planes, deferred, oriented
from ...errors import InputError
from .. import metadata
from . import ome_xml, palettes, tiff_tags
from .data_set import DataSet, is_associated

_SMALL_BYTES = 32 * 2**20  # below this, decoding all of a level at once is quickest
_JPEGS = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def read(path: Path) -> DataSet:
    file, linked = _opened(path)
    closing = ExitStack()
    weakref.finalize(closing, file.close)  # once no level is in use; the file's own cycles would keep it open
    if file.ome_metadata:
        root = ElementTree.fromstring(file.ome_metadata)
        names, scenes = _ome_scenes(file, root, path)
        linked += ome_xml.files_of(root, root, path)
    else:
        kept = [s for s in file.series if not (s.keyframe.is_reduced or is_associated(s.name or ""))] or file.series
        kept = sorted(kept, key=lambda s: -s.size) if file.is_scn else kept[:1] if file.is_svs else kept
        names, scenes = [s.name if len(kept) > 1 else "" for s in kept], [(s, None) for s in kept]
    for series, _ in scenes:
        if series is not None and series.is_multifile and series.kind != "ome":
            linked += {Path(page.parent.filehandle.path) for page in series.pages if page}

    def read_scene(scene: int) -> Image:
        series, described = scenes[scene]
        if series is None:
            raise InputError(f"the file that holds scene {scene} is missing. Keep a data set's files together.")
        return _image(
            series,
            ome_xml.fields_of(described) if described is not None else tiff_tags.fields_of(file, series),
            closing,
        )

    return DataSet(read_scene, names, linked)


def _opened(path: Path) -> tuple[tifffile.TiffFile, list[Path]]:
    """The file, with the description that a companion holds for it; and that companion."""
    if path.suffix.lower() == ".ome":
        root = ElementTree.parse(path).getroot()
        xml = ElementTree.tostring(root, "unicode")
        return tifffile.TiffFile(next(p for p in ome_xml.files_of(root, root, path) if p.exists()), omexml=xml), [path]
    file = tifffile.TiffFile(path)
    if path.suffix.lower() == ".ndpi" and not (file.pages and file.pages.first.is_ndpi):  # tifffile goes by the suffix
        file.close()
        file = tifffile.TiffFile(path, is_ndpi=False)
    if "BinaryOnly" not in (file.ome_metadata or ""):
        return file, []
    with file:
        companion = (
            path.parent
            / ElementTree.fromstring(file.ome_metadata or "").findall("{*}BinaryOnly")[0].attrib["MetadataFile"]
        )
    if not companion.is_file():
        raise InputError(f"its description is in {companion.name}, which is missing. Keep a data set's files together.")
    return _opened(companion) if companion.suffix.lower() == ".ome" else (tifffile.TiffFile(companion), [companion])


def _ome_scenes(file: tifffile.TiffFile, root: ElementTree.Element, path: Path) -> tuple[list[str], list[Any]]:
    """Each image's name, series and description. tifffile leaves out those whose files are missing."""
    images, names, series = root.findall("{*}Image"), ome_xml.names_of(root), file.series
    if len(images) == len(series):
        return names, list(zip(series, images, strict=True))
    if series[0].kind != "ome":
        return [""] * len(series), [(one, images[n] if n < len(images) else None) for n, one in enumerate(series)]
    stored = [n for n, image in enumerate(images) if image.find(".//{*}TiffData") is not None]
    files = {n: ome_xml.files_of(images[n], root, path) for n in stored}
    found = dict(zip((n for n in stored if not files[n] or any(map(Path.exists, files[n]))), series, strict=True))
    return [names[n] for n in stored], [(found.get(n), images[n]) for n in stored]


def _image(series: Any, fields: dict[str, Any], owner: object) -> Image:
    page, file = series.keyframe, series.keyframe.parent
    _check_complete(series)
    axes = metadata.known_axes(series.axes, series.shape)
    colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    extra = page.extrasamples[: page.samplesperpixel - 1 - 2 * colour]
    if (
        "S" in axes
        and "C" not in axes
        and (page.samplesperpixel > 1 + 2 * colour + (extra[:1] > (EXTRASAMPLE.UNSPECIFIED,)))
    ):
        axes = axes.replace("S", "C")
        if colour and len(fields.get("channel_names", ())) != page.samplesperpixel:
            fields["channel_names"] = ("red", "green", "blue", *[""] * (page.samplesperpixel - 3))
    turn = page.tags.valueof("Orientation", 1) if "YX" in axes else 1
    stored = [_level(series, index) for index in range(len(series.levels))]
    for array in stored:
        array.owner = owner
    # ImageJ and OME store a lookup table for display as a palette; elsewhere it may be the picture itself.
    with_palette = not (file.is_imagej or series.kind == "ome")
    arrays = tuple(_shown(oriented(array, axes.find("Y"), turn), page, axes, with_palette) for array in stored)
    axes += "S" * (len(arrays[0].shape) - len(axes))
    sizes = fields.pop("pixel_size")
    sizes = sizes | {"Y": sizes.get("X"), "X": sizes.get("Y")} if turn > 4 else sizes
    return Image(arrays, axes, metadata.calibration(axes, sizes), **fields)


def _shown(array: ArrayLike, page: Any, axes: str, with_palette: bool) -> ArrayLike:
    if page.photometric == PHOTOMETRIC.MINISWHITE and array.dtype.kind in "bu" and page.bitspersample <= 16:
        return Recoded(array, np.arange(2**page.bitspersample)[::-1].astype(array.dtype))
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEGS and page.compression < 33003:
        return _from_ycbcr(array, axes.index("S"))
    if page.colormap is not None and with_palette:
        colours = page.colormap.T >> 8 * (page.colormap.max() > 255)
        if np.any(np.diff(colours.astype(int), axis=0) < 0):  # one that only rises is a tint or a contrast setting
            return palettes.shown(array, palettes.opaque(colours))
    return array


def _from_ycbcr(array: ArrayLike, axis: int) -> LazyArray:
    def read_rgb(at: tuple[slice, ...]) -> np.ndarray:
        samples = np.moveaxis(array[(*at[:axis], slice(3), *at[axis + 1 :])], axis, 0)
        picture = merge("YCbCr", [fromarray(plane.reshape(-1, plane.shape[-1])) for plane in samples])
        return np.moveaxis(np.asarray(picture.convert("RGB")).reshape((*samples.shape[1:], 3))[..., at[axis]], -1, axis)

    return LazyArray([3 if n == axis else size for n, size in enumerate(array.shape)], array.dtype, read_rgb)


def _check_complete(series: Any) -> None:
    """tifffile fills in what a truncated file lacks, or shows only the planes that are left."""
    file = series.keyframe.parent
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
    if file.filehandle.closed:  # a linked file, whose pages are all accounted for
        return False
    with file.filehandle.lock:
        file.filehandle.seek(file.pages.next_page_offset or 0)
        following = file.filehandle.read(file.tiff.offsetsize)
    return int.from_bytes(following, "little" if file.byteorder == "<" else "big") >= file.filehandle.size


def _level(series: Any, index: int) -> LazyArray:
    level, file = series.levels[index], series.keyframe.parent
    path = file.filehandle.path
    for parent in {page.parent for page in level.pages} if level.is_multifile else {file}:
        if not parent.filehandle.has_lock:
            parent.filehandle.set_lock(True)
    if file.filehandle.closed and not level.is_multifile:
        file.filehandle.open()
    shape, dtype, offset = level.shape, level.dtype, level.dataoffset
    if offset is not None and not level.is_multifile:
        stored = np.dtype(dtype).newbyteorder(file.byteorder)
        # Mapped anew for each read, so that pages once read do not stay in the process.
        return LazyArray(shape, dtype, lambda at: np.array(np.memmap(path, stored, "r", offset, shape)[at], dtype))
    if level.is_multifile and level.keyframe.nbytes < _SMALL_BYTES:
        return _page_by_page(level)
    if level.nbytes < _SMALL_BYTES or (len(level.pages) == 1 and len(level.keyframe.dataoffsets) == 1):
        return deferred(shape, dtype, level.asarray)

    def as_zarr() -> ArrayLike:
        import zarr

        return zarr.open(series.aszarr(level=index), mode="r")

    array = deferred(shape, dtype, as_zarr)
    array.in_strips = not level.keyframe.is_tiled
    return array


def _page_by_page(level: Any) -> LazyArray:
    """Opens one file at a time, however many a data set spans."""
    leading = len(level.shape) - len(level.keyframe.shape)

    def read_page(at: tuple[int, ...], within: tuple[slice, ...]) -> np.ndarray:
        page = level.pages[int(np.ravel_multi_index(at, level.shape[:leading]))]
        handle = page.parent.filehandle
        with ExitStack() as opened:
            if handle.closed:
                handle.open()
                opened.callback(handle.close)
            return page.asarray()[within]

    return by_planes(level.shape, level.dtype, leading, read_page)
