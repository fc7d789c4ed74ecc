"""A project to a strokes file, and back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from napari.layers import Labels, Layer

from ..data.classes import named_classes
from ..data.image import Image
from ..data.sparse_labels import SparseLabels
from ..errors import InputError
from ..features.exposure import Landmark
from ..stack import FeatureStack
from ..training.strokes import Derived, ImageChoices, ImageStrokes, Patches, Strokes
from . import editing, reader
from .graph.bands import BandsNode, ComponentsNode, FeaturesNode
from .graph.images import ImageNode
from .graph.node import Node
from .layers import pairing
from .layers.geometry import levels_of
from .project import Project


def worked_on(project: Project) -> list[ImageNode]:
    return [
        image for image in project.images if image.strokes or image.touch_ups().paint.patches or _heads(project, image)
    ]


def nodes_to_save(project: Project, images: Sequence[ImageNode]) -> list[Node]:
    stacks = [_stack_of(head) for image in images for head in _heads(project, image)]
    return [*images, *(image.strokes for image in images if image.strokes), *filter(None, stacks)]


def snapshot(project: Project, images: Sequence[ImageNode]) -> Callable[[], Strokes]:
    """All of `nodes_to_save` must be up to date. What it gives may run on any thread."""
    classes, settings, sheets = project.trained.classes, project.trained.settings, []
    known, cleanup = dict(classes.known), classes.cleanup
    for image in images:
        choices = ImageChoices(
            image.file.scene if image.file else 0,
            image.value.axes if len(image.layers) == 1 else None,
            dict(image.value.pixel_size),
            image.channel_names if image.renamed else (),
            tuple(c for c in range(image.channel_count) if c not in image.unused) if image.unused else (),
            image.gain,
        )
        strokes = image.strokes.value if image.strokes else SparseLabels(image.grid.shape)
        derived = tuple(_derived(project, head) for head in _heads(project, image))
        sheets.append((strokes, image.name, image.path, image.touch_ups().paint, choices, derived, _first_plane(image)))

    def frozen() -> Strokes:
        saved = tuple(
            ImageStrokes.of(
                strokes,
                name,
                path,
                touch_ups=Patches.of(touched),
                choices=replace(choices, digest=_digest(plane)),
                derived=derived,
            )
            for strokes, name, path, touched, choices, derived, plane in sheets
        )
        ids = {i for strokes, *_ in sheets for i in strokes.ids} | known.keys()
        return Strokes(saved, tuple(known.get(c.id, c) for c in named_classes(sorted(ids))), settings, cleanup)

    return frozen


def restore(project: Project, path: Path) -> tuple[list[tuple[ImageNode, Labels]], Strokes]:
    """Each image is taken from the viewer, or else opened. Nothing changes unless all are found."""
    strokes = Strokes.load(path)
    found: list[ImageNode | list[Layer]] = []
    for sheet in strokes.sheets:
        found.append(_find(project, sheet, path, found, alone=len(strokes.sheets) == 1))
    project.trained.settings = strokes.settings
    project.trained.classes.clean(strokes.cleanup)
    for texture in strokes.classes:
        project.trained.classes.edit(texture.id, name=texture.name, colour=texture.colour, ignored=texture.ignored)
    pairs = []
    for sheet, one in zip(strokes.sheets, found, strict=True):
        if not isinstance(one, ImageNode):
            project.viewer.layers.extend(one)
        image = one if isinstance(one, ImageNode) else project.image(one)
        _take_choices(image, sheet.choices)
        if image.strokes:
            image.strokes.layer.visible = False
        pairs.append((image, project.add_strokes(image, sheet.labels)))
        if sheet.touch_ups and len(sheet.touch_ups.keys):
            image.touch_ups().replace(pairing.on_shape(sheet.touch_ups.labels(sheet.shape), image.grid.shape))
        _restore_derived(project, image, sheet.derived)
    return pairs, strokes


def _heads(project: Project, image: ImageNode) -> list[BandsNode]:
    heads = (result.node.head for result in project.results if result.node.image is image)
    return list(dict.fromkeys(head for head in heads if isinstance(head, BandsNode)))


def _stack_of(head: BandsNode) -> FeaturesNode | None:
    source = head.source if isinstance(head, ComponentsNode) else head
    return source if isinstance(source, FeaturesNode) else None


def _derived(project: Project, head: BandsNode) -> Derived:
    node = _stack_of(head)
    stack: FeatureStack | None = node.value if node else None
    false_colour = any(r.node.head is head and r.node.kind == "false colour" for r in project.results)
    reduction = head.reduction if isinstance(head, ComponentsNode) else None
    features, downsample, volumetric = (
        (stack.features, stack.downsample, stack.volumetric) if stack is not None else (None, 1.0, None)
    )
    return Derived(features, downsample, volumetric, reduction, false_colour, head is project.trained.source)


def _restore_derived(project: Project, image: ImageNode, saved: Sequence[Derived]) -> None:
    stacks: dict[object, FeaturesNode] = {}
    for one in saved:
        stack = None
        if one.features:
            stack = stacks.setdefault(
                (one.features, one.downsample, one.volumetric),
                FeaturesNode(image, one.features, one.downsample, one.volumetric),
            )
        if head := ComponentsNode(stack or image, one.reduction, image.strokes) if one.reduction else stack:
            project.show(image, head, "components" if one.reduction else "features")
            if one.false_colour:
                project.show(image, head, "false colour")
            if one.trains:
                project.trained.source = head


def _take_choices(image: ImageNode, choices: ImageChoices) -> None:
    layer, axes = image.layers[0], (choices.axes or "").replace("S", "")
    if len(image.layers) == 1 and len(axes) == layer.ndim and axes != image.grid.axes:
        layer.axis_labels = tuple(axes.lower())
    if choices.pixel_size and choices.pixel_size != image.pixel_size:
        editing.set_pixel_size(image, choices.pixel_size)
    image.renamed, image.gain = dict(enumerate(choices.channel_names)), choices.gain
    image.unused = frozenset(range(image.channel_count)) - set(choices.channels or range(image.channel_count))


def _first_plane(image: ImageNode) -> Image:
    layer, axes = image.layers[0], image.grid.axes
    return Image((levels_of(layer)[0],), axes + "S" * layer.rgb)


def _digest(image: Image) -> str:
    box = tuple(slice(n // 2, min(n // 2 + edge, n)) for n, edge in zip(image.grid(), (1, 1, 1, 64, 64), strict=True))
    return Landmark.of(image, box, 0).digest


def _find(
    project: Project, sheet: ImageStrokes, file: Path, taken: Sequence[object], alone: bool
) -> ImageNode | list[Layer]:
    """An open image of the same file or pixels; else the file; else one from no file, by name or as the only one."""
    every = dict.fromkeys(project.image(project.channels(layer)) for layer in project.image_layers())
    fitting = [image for image in every if image not in taken and _fits(sheet, image)]
    for image in fitting:
        same_scene = (image.file.scene if image.file else 0) == sheet.choices.scene
        if image.path and str(image.path.resolve()) == sheet.path and same_scene:
            return image
    in_memory = [image for image in fitting if image.path is None]
    same_pixels = [image for image in fitting if sheet.choices.digest == _digest(_first_plane(image))]
    try:
        if not same_pixels:
            return _opened(sheet, sheet.find_image(file))
    except InputError:
        if not (
            named := [image for image in in_memory if image.name == sheet.name]
            or in_memory * (alone and len(in_memory) == 1)
        ):
            raise
        return named[0]
    return next((image for image in same_pixels if image.name == sheet.name), same_pixels[0])


def _fits(sheet: ImageStrokes, image: ImageNode) -> bool:
    """As it is, or under the axes that the user gave it."""
    renamed = [
        n for axis, n in zip(sheet.choices.axes or "", image.layers[0].data.shape, strict=False) if axis not in "CS"
    ]
    return sheet.fits(image.grid.shape) or sheet.fits(renamed)


def _opened(sheet: ImageStrokes, path: Path) -> list[Layer]:
    layers = reader.layers(path, sheet.choices.scene)
    if not _fits(sheet, ImageNode(layers)):
        raise InputError(f"The strokes were painted on an image of shape {sheet.shape}, which {path} is not.")
    return layers
