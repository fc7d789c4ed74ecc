"""From files and folders to the images of a study, and to those that it has lost."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import count
from pathlib import Path

from ..data.image import Image
from ..engine.parallel import parallel
from ..errors import InputError
from ..io.inputs import Source, sources
from ..io.readers.images import open_data_set, scene_of
from ..io.writers import names
from .fingerprint import fingerprint_of
from .member import Reader, StudyImage

Notify = Callable[[str], None]


def full_path(path: str | os.PathLike[str]) -> Path:
    """Links are not followed, so that a folder that holds one can move."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def scene_reader(level: int = 0) -> Reader:
    """It opens a data set once for all its scenes."""
    data_sets = lru_cache(2)(open_data_set)
    return lambda path, scene: scene_of(data_sets(path), path, scene, level)


def scene_members(source: Source, scenes: Sequence[int | str]) -> list[StudyImage]:
    """Some scenes of a data set, by number or name. One that it lacks is reported when it is opened."""
    path, parts, members = full_path(source.path), names.parts(source.names, "scene"), []
    for scene in scenes:
        number = source.names.index(scene) if isinstance(scene, str) and scene in source.names else scene
        alone = len(source.specimens) == 1 and list(scenes) == list(source.specimens)
        if isinstance(number, str) or number not in range(len(parts)) or alone or len(parts) == 1:
            members.append(StudyImage(path.name, path, number))
        else:
            name = f"{path.name} {source.names[number] or f'scene {number}'}"
            members.append(StudyImage(name, path, number, parts[number]))
    return members


def specimens(source: Source, notify: Notify) -> list[StudyImage]:
    """Every scene but a slide's label and overview."""
    for scene in sorted(set(range(len(source.names))) - set(source.specimens)):
        notify(f"Skipped scene {scene} of {source.path}: it is the slide's {source.names[scene]}.")
    return scene_members(source, source.specimens)


def member_for(members: Sequence[StudyImage], picture: Image, name: str) -> StudyImage:
    """The member that an open picture belongs to: that of its file, or one that was lost. Or else a new one."""
    new = StudyImage(name, pixels=picture)
    if picture.path:
        (new,) = scene_members(Source.of(picture), [picture.scene])
        new = replace(new, fingerprint=fingerprint_of(picture))
    for old in members:
        same_file = old.path and new.path and old.path.name == new.path.name and _place(old) == _place(new)
        if old.pixels is picture or (same_file and old.fingerprint == new.fingerprint):
            return old
        if same_file and not (old.has_work and (old.fingerprint or old.clues) and not old.shows(picture)):
            return old.as_picture(picture)
    return _relinked([old for old in members if old.shows(picture) and _is_lost(old)], new) or new


def images_in(
    inputs: Sequence[Path], notify: Notify, progress: Callable[[float], None] = lambda _: None
) -> list[StudyImage]:
    """The images in some files and in folders at any depth, with their fingerprints. Results are left out."""
    for path in inputs:
        if not path.exists():
            raise InputError(f"There is no file or folder at {path}.")
    members = [member for source in sources(inputs, notify, deep=True) for member in specimens(source, notify)]
    read, done = scene_reader(), count(1)

    def with_fingerprint(member: StudyImage) -> StudyImage | None:
        progress(next(done) / len(members))
        try:
            image = member.found(read)[1]
            return None if image.made_by else replace(member, fingerprint=fingerprint_of(image))
        except InputError:
            return member  # it is named when it is opened or run

    found = parallel(with_fingerprint, members)
    for result in (member for member, kept in zip(members, found, strict=True) if kept is None):
        notify(f"Skipped {result.path}: it is a result of this program.")
    return [member for member in found if member]


def joined(members: Sequence[StudyImage], more: Sequence[StudyImage]) -> tuple[StudyImage, ...]:
    """Each file stands once. A picture that the study has lost is relinked, and not added."""
    images = {member.key: member for member in members}
    places = {_place(member) for member in members if member.path}
    by_fingerprint: dict[str, list[StudyImage]] = {}
    for member in members:
        by_fingerprint.setdefault(member.fingerprint, []).append(member)
    of_earlier_formats, is_lost = [member for member in members if member.clues], cache(_is_lost)
    for new in more:
        if new.path and _place(new) in places:
            continue
        places.add(_place(new))
        twins = by_fingerprint.get(new.fingerprint, []) if new.fingerprint else []
        candidates = [old for old in (*twins, *of_earlier_formats) if images[old.key] is old and is_lost(old)]
        relinked = _relinked(candidates, new)
        images[(relinked or new).key] = relinked or new
    return tuple(images.values())


def moved_alike(members: Sequence[StudyImage], old: Path, new: Path) -> tuple[StudyImage, ...]:
    """One image has moved from `old` to `new`, so other missing ones are sought where the same move puts them."""
    while old.name and old.name == new.name:
        old, new = old.parent, new.parent

    def followed(member: StudyImage) -> StudyImage:
        if not (member.path and member.path.is_relative_to(old) and member.is_missing):
            return member
        moved = new / member.path.relative_to(old)
        return replace(member, path=moved, other_paths=(member.path,)) if moved.exists() else member

    return tuple(map(followed, members))


def _place(member: StudyImage) -> tuple[Path | None, int | str]:
    return member.path and member.path.resolve(), member.scene


def _is_lost(member: StudyImage) -> bool:
    """Whether its file is gone, or now holds another picture. Earlier formats have clues, which `found` checks."""
    try:
        found, _ = member.found()
        return not member.clues and found.fingerprint != member.fingerprint
    except InputError:
        return True


def _relinked(lost: Sequence[StudyImage], new: StudyImage) -> StudyImage | None:
    """The lost member whose picture the new one is. Of several, that of the same name comes first."""
    if not lost:
        return None
    try:
        _, image = new.found()
    except InputError:
        return None
    for old in sorted(lost, key=lambda old: old.name != new.name):
        if old.recognises(image, new.name):
            found = old.as_picture(image)
            return replace(found, name=new.name, scene_part=new.scene_part) if new.path else found
    return None
