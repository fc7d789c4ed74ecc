"""The table and the web page of a folder run."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.regions import Regions
from ..engine.guard import Gain
from ..io.atomic import replacing
from ..io.metadata import package_version
from ..io.writers.exporting import Written
from ..model import Model
from . import plots
from .tables import Row, write_csv

FILES = ("areas.csv", "report.html")
PICTURE_EDGE = 640
_MOST_PICTURES = 300
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 75rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.pictures { display: grid; grid-template-columns: repeat(auto-fill, minmax(21rem, 1fr)); gap: 1.2rem }
figure { margin: 0; overflow-wrap: anywhere }
figure img { width: 100%; max-height: 24rem; object-fit: contain; object-position: left }
i { display: inline-block; width: .8em; height: .8em; margin-right: .35em }
span { white-space: nowrap; margin-right: .8em }
.failed { color: #b00020 } pre { white-space: pre-wrap; color: #555 }
"""
_PAPERS = (
    'H. Xiao, H. Shu, W. Yu and S. Li, "Orthogonal moment based texture segmentation", Southeast University, Nanjing.',
    'M. Unser and M. Eden, "A multi-resolution feature reduction technique for image segmentation with multiple '
    'components", National Institutes of Health, Bethesda.',
)


class Entry(NamedTuple):
    """One segmented image."""

    name: str
    rows: list[Row]
    uncertainty: float
    picture: bytes  # JPEG

    @classmethod
    def of(cls, name: str, written: Written, rows: list[Row]) -> "Entry":
        assert written.picture and written.uncertainty is not None
        written.picture.thumbnail((PICTURE_EDGE, PICTURE_EDGE))
        written.picture.save(buffer := BytesIO(), "JPEG", quality=80)
        extra = {"image": name, "uncertainty": written.uncertainty}
        return cls(name, [row | extra for row in rows], written.uncertainty, buffer.getvalue())


class Report(NamedTuple):
    model: Model
    entries: Sequence[Entry]
    failures: Sequence[Exception]
    skipped: Sequence[str]
    regions: Regions | None = None
    gain: Gain = None

    def write(self, folder: Path) -> None:
        rows, spreads = [row for entry in self.entries for row in entry.rows], self._spreads()
        write_csv(
            folder / FILES[0],
            [row | dict(zip(("fraction_mean", "fraction_sd"), spreads[_group(row)][1:], strict=True)) for row in rows],
        )
        with replacing(folder / FILES[1]) as draft:
            draft.write_text("\n".join(self._page(rows, spreads)), "utf-8", "backslashreplace")

    def _spreads(self) -> dict[tuple[Any, ...], tuple[int, float, float | None]]:
        """For each time point, region and class: over how many images, and the mean and SD of its fraction."""
        groups: dict[tuple[Any, ...], list[float]] = {}
        for row in (row for entry in self.entries for row in entry.rows):
            groups.setdefault(_group(row), []).append(row["fraction"])
        return {
            key: (len(own), float(np.mean(own)), float(np.std(own, ddof=1)) if len(own) > 1 else None)
            for key, own in groups.items()
        }

    def _page(self, rows: Sequence[Row], spreads: dict[tuple[Any, ...], tuple[int, float, float | None]]) -> list[str]:
        timed, ranked = any(row["time"] for row in rows), sorted(self.entries, key=lambda entry: -entry.uncertainty)
        summary = [
            f"<tr><td>{self._swatch(class_id)}{escape(name)}{f' in {escape(region)}' * bool(region)}"
            f"<td>{100 * mean:.1f}<td>{'' if sd is None else f'± {100 * sd:.1f}'}<td>{count}"
            for (time, region, class_id, name), (count, mean, sd) in spreads.items()
            if time == 0
        ]
        shown = f" The {_MOST_PICTURES} most doubtful are shown." * (len(ranked) > _MOST_PICTURES)
        return [
            '<!doctype html><html lang="en"><meta charset="utf-8"><title>Texture segmentation</title>',
            f"<style>{_STYLE}</style>",
            f"<h1>Texture segmentation</h1><p>{len(ranked)} image(s) segmented, {len(self.failures)} failed.",
            f"Every figure is in {FILES[0]}.",
            *_listed("Failures", map(str, self.failures), ' class="failed"'),
            f"<h2>Fractions{' at the first time point' * timed}</h2><table><tr><th>Class<th>Mean (%)<th>SD<th>Images",
            *summary,
            "</table>",
            *([f'<p><img alt="Area over time" width="480" src="{_plotted(rows, self.model)}">'] if timed else []),
            f"<h2>Images</h2><p>The most doubtful come first; check those by eye.{shown}</p>",
            '<div class="pictures">',
            *map(self._figure, ranked[:_MOST_PICTURES]),
            "</div>",
            *_listed("Skipped", self.skipped),
            f"<h2>Methods</h2><p>{escape(self._methods())}</p>",
            f"<ol>{''.join(f'<li>{escape(paper)}' for paper in _PAPERS)}</ol>",
            f"<details><summary>The model in full</summary><pre>{escape(self.model.describe())}</pre></details></html>",
        ]

    def _figure(self, entry: Entry) -> str:
        pixels = dict.fromkeys(((row["class"], row["name"]) for row in entry.rows), 0)
        for row in entry.rows:
            pixels[row["class"], row["name"]] += row["pixels"]
        total = sum(pixels.values()) or 1
        shares = " ".join(
            f"<span>{self._swatch(i)}{escape(name)} {100 * n / total:.1f} %</span>" for (i, name), n in pixels.items()
        )
        return (
            f'<figure><img alt="Labels over the image" src="{_embedded("jpeg", entry.picture)}"><figcaption>'
            f"<b>{escape(entry.name)}</b>, uncertainty {entry.uncertainty:.2f}<br>{shares}</figcaption></figure>"
        )

    def _swatch(self, class_id: int) -> str:
        return "".join(f'<i style="background:{c.colour}"></i>' for c in self.model.classes if c.id == class_id)

    def _methods(self) -> str:
        model, cleanup = self.model, self.model.cleanup
        features: Any = model.extractor.features
        made = (
            f"{features.bank} masks of {features.window} pixels"
            if hasattr(features, "bank")
            else f"local Legendre moments on {features.levels} octave(s)"
        )
        size, ignored = model.extractor.spacing[2], [c.name for c in model.classes if c.ignored]
        sentences = [
            f"Images were segmented by texture with napari-texseg {package_version()} (model {model.digest}) into "
            f"{len(model.classes)} classes: {', '.join(c.name for c in model.classes)}.",
            f"Features were computed {'in 3-D' if model.extractor.aspect else 'plane by plane'} from {made} [1]"
            f"{f', at {size:.4g} µm a pixel' if size else ''}.",
            f"They were reduced linearly [2] to {model.stages[0].projection.matrix.shape[1]} components, and "
            f"classified by {len(model.stages)} radial basis function network(s).",
            f"Intensities were taken at a gain of {self.gain}." * (self.gain is not None),
            f"Holes of up to {cleanup.max_hole} pixels were filled." * bool(cleanup.max_hole),
            f"Objects of fewer than {cleanup.min_size} pixels were removed." * (cleanup.min_size > 1),
            f"Fractions are shares of the labelled pixels{' in each region' * bool(self.regions)}"
            f"{', leaving out ' * bool(ignored)}{', '.join(ignored)}; they are not corrected for the map's errors.",
        ]
        return " ".join(filter(None, sentences))


def _group(row: Row) -> tuple[Any, ...]:
    return row["time"], row.get("region", ""), row["class"], row["name"]


def _listed(title: str, texts: Any, attributes: str = "") -> list[str]:
    items = "".join(f"<li>{escape(text)}" for text in texts)
    return [f"<h2>{title}</h2><ul{attributes}>{items}</ul>"] if items else []


def _embedded(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"


def _plotted(rows: Sequence[Row], model: Model) -> str:
    plots.areas(rows, model.classes).savefig(buffer := BytesIO(), format="png", dpi=200)
    return _embedded("png", buffer.getvalue())
