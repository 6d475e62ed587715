"""The columns of a tool's table, as plain lists."""

import pandas as pd

from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.documents import Document

_MISSING = ("", "NA", "NaN", "nan")


def table_with(document: Document, *headings: str) -> pd.DataFrame | None:
    """The document's table, if it has all of these headings."""
    table = document.table
    return table if table is not None and set(headings) <= set(table.columns) else None


def texts(table: pd.DataFrame, heading: str) -> list[str]:
    """Empty where a cell is missing, and throughout if the column is."""
    if heading not in table.columns:
        return [""] * len(table)
    return ["" if text in _MISSING else text for text in map(cell_text, table[heading].tolist())]


def numbers(table: pd.DataFrame, heading: str) -> list[float | None]:
    """A spreadsheet may have saved them with decimal commas."""
    return [float(text.replace(",", ".")) if text else None for text in texts(table, heading)]
