"""Cells as text, and CSV files in which a spreadsheet runs no cell."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from outgrow.util.atomic_files import replacing

# A spreadsheet runs a cell that starts like this. A leading apostrophe makes it text, and is taken off on reading.
_FORMULA = r"'*(?:[=@\t\r]|[+-](?!\d*\.?\d*$))"


def write_csv(table: pd.DataFrame, path: Path, classes: Iterable[str] = ()) -> None:
    """Write whole or not at all, with nothing in it that a spreadsheet would run.

    Excel garbles accents unless a file starts with a byte order mark. The file has one if it holds any, or if a
    person may type one of `classes` that does.
    """

    def escape(cells: Any) -> Any:
        return cells.str.replace(f"^(?={_FORMULA})", "'", regex=True)

    texts = table.select_dtypes(exclude="number").columns
    safe = table.assign(**{name: escape(table[name].astype("str")) for name in texts})
    header = list(escape(table.columns))
    is_ascii = "".join([*header, *classes]).isascii() and all(safe[name].str.cat().isascii() for name in texts)
    with replacing(path) as staging:
        encoding = "utf-8" if is_ascii else "utf-8-sig"
        safe.to_csv(staging, index=False, header=header, float_format="%.6g", lineterminator="\n", encoding=encoding)


def cell_text(value: Any) -> str:
    """A cell as text: blank if it is missing, and `3` where a spreadsheet or DataFrame made it 3.0."""
    if isinstance(value, str):
        text = value.strip()
        return text[1:] if text.startswith("'") and re.match(_FORMULA, text[1:]) else text
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return str(int(value)) if pd.api.types.is_float(value) and float(value).is_integer() else str(value)


def first_rows_of(values: Iterable[str], rows: Iterable[int]) -> dict[str, int]:
    """The row in which each value first stands, for messages."""
    first: dict[str, int] = {}
    for value, row in zip(values, rows, strict=True):
        first.setdefault(value, row)
    return first
