"""Telling a study's images apart by name, with no full path."""

from collections import Counter
from collections.abc import Sequence

from .member import StudyImage


def distinct_titles(images: Sequence[StudyImage]) -> list[str]:
    """Each image's name. Namesakes get as many of their folders as it takes, and a number if that is not enough."""
    titles = [image.name for image in images]
    folders = {index: list(path.parent.parts[1:]) for index in _repeated(titles) if (path := images[index].path)}
    while growing := [index for index in _repeated(titles) if folders.get(index)]:
        for index in growing:
            titles[index] = f"{folders[index].pop()}/{titles[index]}"
    seen: Counter[str] = Counter()
    for index in _repeated(titles):
        seen[images[index].name] += 1
        titles[index] = f"{images[index].name} ({seen[images[index].name]})"
    return titles


def _repeated(titles: Sequence[str]) -> list[int]:
    counts = Counter(titles)
    return [index for index, title in enumerate(titles) if counts[title] > 1]
