"""Rows as a CSV file."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..io.atomic import replacing

Row = dict[str, Any]


def write_csv(path: Path, rows: Iterable[Row], columns: Sequence[str] = ()) -> None:
    """Given the columns, the rows are gone through once only."""
    columns = columns or list(dict.fromkeys(key for row in rows for key in row))
    # With a byte order mark, spreadsheets read accents in names as UTF-8.
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_as_text(row.get(key)) for key in columns] for row in rows)


def _as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
