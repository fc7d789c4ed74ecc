"""Giving a study's images their groups, from their folders or from a table."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from warnings import warn

from ..errors import InputError
from ..io.writers.names import stem
from .member import StudyImage

_IMAGE_HEADINGS, _GROUP_HEADING = ("image", "file", "filename", "file name", "path"), "group"
_SEPARATORS = ",;\t"


def by_folder(images: Sequence[StudyImage]) -> dict[int, str]:
    """For each image's key, the first of its folders in which the images differ."""
    folders = {image.key: image.path.parent.parts for image in images if image.path}
    shared = len(os.path.commonprefix(list(folders.values())))  # noqa: RUF071  # of tuples, not of text
    return {key: parts[min(shared, len(parts) - 1)] for key, parts in folders.items()}


def from_table(path: Path, images: Sequence[StudyImage], titles: Sequence[str]) -> dict[int, str]:
    """For the key of each image that a CSV file lists, its group."""
    named = _by_name(images, titles)
    rows, image_column, group_column = _table(path)
    groups: dict[int, str] = {}
    unknown = []
    for line, row in rows:
        name, group = (row[column] if column < len(row) else "" for column in (image_column, group_column))
        meant = _meant(name, named)
        if len({image.path or image.key for image in meant}) > 1:
            raise InputError(f"Line {line} of {path.name}: several images are called {name!r}. Add its folder.")
        for image in meant:
            if groups.setdefault(image.key, group) != group:
                raise InputError(f"Line {line} of {path.name}: {name!r} is in {groups[image.key]!r} already.")
        if name and not meant:
            unknown.append(name)
    if not groups:
        raise InputError(f"{path.name} names none of the study's images. Its column 'image' takes their file names.")
    if unknown:
        warn(f"{path.name} lists {len(unknown)} image(s) that the study lacks, such as {unknown[0]!r}.", stacklevel=3)
    return groups


def _table(path: Path) -> tuple[list[tuple[int, list[str]]], int, int]:
    """The numbered rows below the headings, and the columns of the image and of the group."""
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        tables = [list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in _SEPARATORS]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{path.name} is not text in UTF-8. Save it as "CSV UTF-8".') from error
    for table in tables:
        rows = [(line, [" ".join(cell.split()) for cell in row]) for line, row in enumerate(table, 1)]
        for line, row in rows:
            headings = [cell.casefold() for cell in row]
            image_columns = [headings.index(word) for word in _IMAGE_HEADINGS if word in headings]
            if image_columns and _GROUP_HEADING in headings:
                return rows[line:], image_columns[0], headings.index(_GROUP_HEADING)
    raise InputError(f"{path.name} needs a row of headings, with the columns 'image' and 'group'.")


def _by_name(images: Sequence[StudyImage], titles: Sequence[str]) -> dict[tuple[str, ...], list[StudyImage]]:
    """Every way to name an image: with any number of its folders, and with or without its suffix and scene."""
    named: dict[tuple[str, ...], list[StudyImage]] = {}
    for image, title in zip(images, titles, strict=True):
        ways = {_parts(title)}
        if image.path:
            folders = image.path.parent.parts
            for name in (image.name, image.path.name, stem(image.path)):
                ways |= {_parts("/".join([*folders[start:], name])) for start in range(1, len(folders) + 1)}
        for way in ways:
            named.setdefault(way, []).append(image)
    return named


def _meant(name: str, named: dict[tuple[str, ...], list[StudyImage]]) -> list[StudyImage]:
    """A full path may be that of another computer, so it loses folders from the left until it names an image."""
    parts, is_full = _parts(name), bool(PureWindowsPath(name).anchor)
    ways = [parts[start:] for start in range(len(parts))] if is_full else [parts]
    return next((named[way] for way in ways if way in named), [])


def _parts(name: str) -> tuple[str, ...]:
    return PureWindowsPath(" ".join(name.casefold().split())).parts  # which takes either kind of slash
