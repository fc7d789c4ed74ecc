"""The tables and the web page that sum up a run."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from io import BytesIO
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...analysis import plots
from ...analysis.audit import Estimate
from ...data.regions import WHOLE
from ...io.atomic import replacing
from ...model import Model
from ..study import Study
from . import ledger, tables
from .methods import Methods
from .tables import Measured, Share, Spread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AREAS, GROUPS, OBJECTS, AUDIT, PAGE = "areas.csv", "groups.csv", "objects.csv", "audit.csv", "report.html"
_OPENING = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Texture segmentation</title>'
_MOST_PICTURES, _MOST_SUMMARY_ROWS = 300, 300
_MUCH_UNFAMILIAR, _MOST_NAMED = 0.2, 30
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 75rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #ddd }
.text { text-align: left; padding-left: 0 } .plot { max-width: 100%; height: 19rem; object-fit: contain }
.pictures { display: grid; grid-template-columns: repeat(auto-fill, minmax(21rem, 1fr)); gap: 1.2rem }
figure { margin: 0; overflow-wrap: anywhere }
figure img { width: 100%; max-height: 24rem; object-fit: contain; object-position: left }
i { display: inline-block; width: .8em; height: .8em; margin-right: .35em }
span { white-space: nowrap; margin-right: .8em }
.failed { color: #b00020 } pre { white-space: pre-wrap; color: #555 }
"""


def files(study: Study) -> list[str]:
    """What a run of this study writes beside the labels."""
    wanted = {AREAS: True, GROUPS: True, OBJECTS: study.measurements.objects, AUDIT: _is_audited(study), PAGE: True}
    return [name for name, is_wanted in wanted.items() if is_wanted]


def in_the_way(folder: Path, study: Study) -> list[Path]:
    """Files of those names that no run wrote, or that were edited since."""
    ours = ledger.written_by_a_run(folder)
    return [folder / name for name in files(study) if (folder / name).exists() and folder / name not in ours]


def write(
    folder: Path,
    study: Study,
    model: Model,
    measured: Sequence[Measured],
    failures: Sequence[str],
    notes: Sequence[str],
    masked: bool,
) -> None:
    """The page comes last, and so vouches for the tables."""
    spreads = tables.spreads(measured)
    estimate = study.audit.audit.estimate() if study.audit and _is_audited(study) else None
    page = _Page(study, model, measured, spreads)
    parts = [
        _OPENING,
        f"<style>{_STYLE}</style>",
        f"<h1>Texture segmentation</h1><p>{len(measured)} image(s) segmented, {len(failures)} failed.",
        f"Every figure is in {AREAS} and {GROUPS}.",
        *_listed("Failures", failures, ' class="failed"'),
        *page.fractions(),
        *(page.audit(estimate) if estimate else []),
        *page.pictures(),
        *_listed("Notes", notes),
        *page.methods(masked),
        "</html>",
    ]
    withdraw(folder)
    with ledger.entering(folder, files(study)):
        tables.write_areas(folder / AREAS, measured, spreads)
        tables.write_groups(folder / GROUPS, spreads)
        if study.measurements.objects:
            tables.write_objects(folder / OBJECTS, measured)
        if estimate:
            estimate.to_csv(folder / AUDIT)
        with replacing(folder / PAGE) as draft:
            draft.write_text("\n".join(parts), "utf-8", "backslashreplace")


def withdraw(folder: Path) -> list[str]:
    """Remove an earlier run's page and tables, and give their names."""
    earlier = {*ledger.written_by_a_run(folder), *([folder / PAGE] if _has_our_page(folder) else [])}
    for path in earlier:
        path.unlink()
    return sorted(path.name for path in earlier)


def _is_audited(study: Study) -> bool:
    return bool(study.audit and any(study.audit.audit.answers > 0))


def _has_our_page(folder: Path) -> bool:
    if not (folder / PAGE).is_file():
        return False
    with (folder / PAGE).open("rb") as page:
        return page.read(len(_OPENING)) == _OPENING.encode()


class _Page(NamedTuple):
    study: Study
    model: Model
    measured: Sequence[Measured]
    spreads: dict[Share, Spread]

    def fractions(self) -> list[str]:
        first = {share: spread for share, spread in self.spreads.items() if share.time == 0}
        regions = list(dict.fromkeys(share.region for share in first))
        grouped, timed = any(share.group for share in first), len(first) < len(self.spreads)
        rows = []
        for share, spread in list(first.items())[:_MOST_SUMMARY_ROWS]:
            mean, sd, count = spread.columns.values()
            texts = [self._named(share.class_id, share.name), escape(share.region), escape(share.group or "no group")]
            rows.append([*texts, _percent(mean), "" if sd is None else f"± {_percent(sd)}", str(count)])
        shown = [True, len(regions) > 1, grouped]
        parts = [f"<h2>Fractions{' at the first time point' if timed else ''}</h2>"]
        parts += _table(["Class", "Region", "Group", "Mean (%)", "SD", "Images"], shown, rows)
        if first:
            dots = {(s.class_id, s.name, s.group): one.fractions for s, one in first.items() if s.region in regions[:1]}
            parts.append(_plot(plots.dots(dots, self.model.classes), "Each image's fraction, by group"))
            parts.append("<br>A dot is an image; the bars are the mean and the SD.")
        if timed:
            every = [row | {"image": one.title} for one in self.measured for row in one.findings.totals]
            parts.append(_plot(plots.areas(every, self.model.classes), "Area over time"))
        return parts

    def audit(self, estimate: Estimate) -> list[str]:
        assert self.study.audit
        audit, (low, high) = self.study.audit.audit, estimate.accuracy_interval
        since = "" if audit.model == self.model.digest else " The model, or its classes, have changed since."
        rows = [
            [
                self._named(row["class"], row["name"]),
                escape(row.get("region", WHOLE)),
                _percent(row["fraction"]),
                f"{_percent(row['low'])} to {_percent(row['high'])}",
                _percent(row["map_fraction"]),
            ]
            for row in estimate.all_rows
        ]
        return [
            f"<h2>Audit</h2><p>{sum(audit.answers > 0)} random points on {len(audit.sources)} image(s) were classed "
            f"by eye. The map at that time was right on {estimate.accuracy:.0%} of the pixels "
            f"({low:.0%} to {high:.0%}).{since}</p>",
            *_table(
                ["Class", "Region", "Corrected (%)", "95 % interval", "On that map"],
                [True, bool(estimate.region_rows)],
                rows,
            ),
        ]

    def pictures(self) -> list[str]:
        ranked = sorted(self.measured, key=lambda one: -one.findings.uncertainty)
        shown = f" The {_MOST_PICTURES} most doubtful are shown." if len(ranked) > _MOST_PICTURES else ""
        return [
            f"<h2>Images</h2><p>The most doubtful come first; check those by eye.{shown}",
            "Magenta stripes mark what is unlike anything painted, where the labels are guesses.</p>",
            *self._unfamiliar(),
            '<div class="pictures">',
            *map(self._figure, ranked[:_MOST_PICTURES]),
            "</div>",
        ]

    def methods(self, masked: bool) -> list[str]:
        methods = Methods(self.study, self.model, self.measured, masked)
        return [
            f"<h2>Methods</h2><p>{escape(methods.paragraph)}</p>",
            f"<ol>{''.join(f'<li>{escape(paper)}' for paper in methods.papers)}</ol>",
            f"<details><summary>The model in full</summary><pre>{escape(self.model.describe())}</pre></details>",
        ]

    def _unfamiliar(self) -> list[str]:
        """The model may be sure of itself there, so these need not come first among the pictures."""
        ranked = sorted(self.measured, key=lambda one: -one.findings.unfamiliar)
        names = [
            f"{escape(one.title)} ({one.findings.unfamiliar:.0%})"
            for one in ranked
            if one.findings.unfamiliar > _MUCH_UNFAMILIAR
        ]
        more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return [f"<p><b>Much is unfamiliar</b> in {', '.join(names[:_MOST_NAMED])}{more}.</p>"] if names else []

    def _figure(self, one: Measured) -> str:
        pixels = dict.fromkeys(((row["class"], row["name"]) for row in one.findings.totals), 0)
        for row in one.findings.totals:
            pixels[row["class"], row["name"]] += row["pixels"]
        shares = "Nothing was counted, so it enters no mean."
        if total := sum(pixels.values()):
            shares = " ".join(f"<span>{self._named(*own)} {_percent(n / total)} %</span>" for own, n in pixels.items())
        group = f", {escape(one.group)}" if one.group else ""
        notes = f"uncertainty {one.findings.uncertainty:.2f}, {one.findings.unfamiliar:.0%} unfamiliar"
        if one.findings.stretch:
            notes += f", grey levels {one.findings.stretch}"
        return (
            f'<figure><img alt="Labels over the image" src="{_embedded("jpeg", one.findings.picture())}"><figcaption>'
            f"<b>{escape(one.title)}</b>{group}, {notes}<br>{shares}"
            "</figcaption></figure>"
        )

    def _named(self, class_id: int, name: str) -> str:
        return f'<i style="background:{self.study.legend[class_id].colour}"></i>{escape(name)}'


def _table(headings: Sequence[str], texts_shown: Sequence[bool], rows: Sequence[Sequence[str]]) -> list[str]:
    """The first columns hold text, and `texts_shown` says which of those to keep. The others hold numbers."""

    def line(tag: str, cells: Sequence[str]) -> str:
        texts = [f'<{tag} class="text">{cell}' for cell, shown in zip(cells, texts_shown, strict=False) if shown]
        return "".join(["<tr>", *texts, *(f"<{tag}>{cell}" for cell in cells[len(texts_shown) :])])

    return ["<table>", line("th", headings), *(line("td", row) for row in rows), "</table>"]


def _listed(title: str, texts: Sequence[str], attributes: str = "") -> list[str]:
    items = "".join(f"<li>{escape(text)}" for text in texts)
    return [f"<h2>{title}</h2><ul{attributes}>{items}</ul>"] if items else []


def _percent(share: float) -> str:
    return f"{100 * share:.1f}" if isfinite(share) else "–"


def _embedded(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"


def _plot(figure: "Figure", description: str) -> str:
    figure.savefig(buffer := BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return f'<p><img class="plot" alt="{escape(description)}" src="{_embedded("png", buffer.getvalue())}">'
