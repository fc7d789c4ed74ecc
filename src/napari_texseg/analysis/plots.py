"""Plots of areas and of objects' sizes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.classes import TextureClass
from ..errors import InputError
from ..io.atomic import replacing
from .tables import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZES = {"volume_um3": "volume (µm³)", "area_um2": "area (µm²)", "pixels": "pixels"}
_MOST_NAMED, _WIDEST_INCHES = 12, 24


def areas(rows: Sequence[Row], classes: Sequence[TextureClass]) -> "Figure":
    """Summed over regions and positions: over time, with a line for each image and class, or else as bars."""
    figure, axes = _figure()
    size = next(key for key in _SIZES if all(key in row for row in rows))
    when = "time_s" if all("time_s" in row for row in rows) else "time"
    series: dict[tuple[int, str, str], dict[float, float]] = {}
    timed = any(row["time"] for row in rows)
    for row in rows:
        own = series.setdefault((row["class"], row["name"], row["image"] * timed), {})
        own[row[when]] = own.get(row[when], 0) + row[size]
    colours, lines = {c.id: c.colour for c in classes}, {}
    for (class_id, name, _), values in series.items():
        if timed:
            (lines[name],) = axes.plot(list(values), list(values.values()), ".-", color=colours.get(class_id, "grey"))
        else:
            axes.bar(_as_text(name), sum(values.values()), color=colours.get(class_id, "grey"))
    axes.set(ylabel=_SIZES[size], xlabel=("time (s)" if when == "time_s" else "time point") * timed, ylim=(0, None))
    return _with_legend(figure, lines)


def sizes(columns: Mapping[str, np.ndarray], classes: Sequence[TextureClass]) -> "Figure":
    figure, axes = _figure()
    key = "diameter_um" if "diameter_um" in columns else "diameter_px"
    diameters, drawn = columns[key], {}
    edges = np.geomspace(0.9 * diameters.min(), 1.1 * diameters.max(), 31) if len(diameters) else np.array([1, 10])
    for texture in classes:
        if len(own := diameters[columns["class"] == texture.id]):
            drawn[f"{texture.name} ({len(own)})"] = axes.stairs(
                *np.histogram(own, edges), color=texture.colour, linewidth=1.5
            )
    axes.set(
        xscale="log", xlabel=f"equivalent diameter ({'µm' if key == 'diameter_um' else 'pixels'})", ylabel="objects"
    )
    return _with_legend(figure, drawn)


def dots(fractions: Mapping[tuple[int, str, str], Sequence[float]], classes: Sequence[TextureClass]) -> "Figure":
    """For each class id, class name and group: a dot for each image, with the mean and the standard deviation."""
    from matplotlib.figure import Figure

    panels = list(dict.fromkeys(key[:2] for key in fractions))[:_MOST_NAMED]
    groups, colours = list(dict.fromkeys(key[2] for key in fractions)), {c.id: c.colour for c in classes}
    width = min(len(panels) * (0.8 + 0.55 * len(groups)), _WIDEST_INCHES)
    figure = Figure((0.4 + width, 3.2), layout="constrained")
    for axes, (class_id, name) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for place, group in enumerate(groups):
            percents = 100 * np.array(fractions.get((class_id, name, group), ()))
            aside = (0.5 + np.arange(len(percents)) * 0.618) % 1 * 0.5 - 0.25  # so that equal dots do not hide
            axes.plot(place + aside, percents, "o", color=colours.get(class_id, "grey"), markersize=5, alpha=0.8)
            if len(percents):
                sd = percents.std(ddof=1) if len(percents) > 1 else None
                axes.errorbar(place, percents.mean(), sd, color="black", marker="_", markersize=22, capsize=4)
        axes.set_xticks(range(len(groups)), list(map(_as_text, groups)), rotation=45, ha="right")
        axes.set(xlim=(-0.6, len(groups) - 0.4), ylim=(0, 1.05 * axes.get_ylim()[1]))
        axes.set_title(_as_text(name), fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("fraction (%)")
    return figure


def save(figure: "Figure", path: Path) -> None:
    if (kind := path.suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise InputError(f"End a plot's name in .png, .svg or .pdf, not {path.name}.")
    with replacing(path) as draft:
        figure.savefig(draft, format=kind, dpi=200)


def _figure() -> tuple["Figure", Any]:
    from matplotlib.figure import Figure

    figure = Figure((4.8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _with_legend(figure: "Figure", drawn: Mapping[str, Any]) -> "Figure":
    if 0 < len(drawn) <= _MOST_NAMED:
        figure.axes[0].legend(drawn.values(), [f" {_as_text(name)}" for name in drawn], frameon=False)
    return figure


def _as_text(name: str) -> str:
    """Matplotlib takes what stands between dollars for a formula."""
    return name.encode(errors="replace").decode().replace("$", r"\$")
