"""A table from separated text or from a spreadsheet: finding its separator and its header."""

import csv
import io
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import IO

import pandas as pd

from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text

HEADER_SEARCH_ROWS = 50


def sheet(file: IO[bytes], header_names: Callable[[str], object]) -> pd.DataFrame:
    sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    filled = {name: grid.map(cell_text).set_axis(grid.index + 1) for name, grid in sheets.items() if grid.size}
    tables = {name: grid for name, grid in filled.items() if _header_row(grid, header_names) is not None} or filled
    if len(tables) != 1:
        raise ValueError(f"{len(tables)} of its sheets hold a table, so save a copy with exactly one such sheet")
    return next(iter(tables.values()))


def delimited(text: str) -> pd.DataFrame:
    """Every line as a row of text cells, split at whichever separator divides the most lines alike."""
    head = list(islice(io.StringIO(text), HEADER_SEARCH_ROWS))

    def widths(separator: str) -> list[int]:
        return [len(row) for row in csv.reader(head, delimiter=separator)]

    def lines_alike(separator: str) -> int:
        return max(Counter(width for width in widths(separator) if width > 1).values(), default=0)

    separator = max("\t;,|", key=lines_alike)
    if not lines_alike(separator) and lines_alike(" ") == sum(bool(line.strip()) for line in head):
        separator = " "  # the list files that come with research datasets
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        header=None,
        names=range(max(widths(separator), default=0) + 1),  # one to spare, for a stray separator at a row's end
        index_col=False,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return grid.fillna("").set_axis(grid.index + 1)


def _header_row(grid: pd.DataFrame, header_names: Callable[[str], object]) -> int | None:
    for number, *cells in grid.head(HEADER_SEARCH_ROWS).itertuples():
        filled = [cell for cell in cells if cell.strip()]
        if len(filled) > 1 and not filled[0].lstrip().startswith("#") and any(map(header_names, filled)):
            return None if any(map(columns.is_file_name, filled)) else number
    return None


def under_header(grid: pd.DataFrame, header_names: Callable[[str], object]) -> pd.DataFrame:
    """Drops titles, empty rows and columns, and a header repeated where files were joined."""
    filled = grid.apply(lambda cells: cells.str.strip() != "").astype(bool)
    widths = filled.sum(axis=1)
    grid = grid.loc[filled.any(axis=1), filled.any(axis=0)]
    if grid.empty:
        return pd.DataFrame()
    start = _header_row(grid, header_names)
    if start is None:
        start = widths[widths >= min(2, widths.max())].index[0]
        if any(map(columns.is_file_name, grid.loc[start])):
            names = ["image", "label", "score"]
            if grid.shape[1] > len(names):
                raise ValueError(f"it has {grid.shape[1]} columns and no header, so add a first row that names them")
            return grid.loc[start:].set_axis(names[: grid.shape[1]], axis=1)
    header, rows = grid.loc[start], grid.loc[start + 1 :]
    return rows[rows.ne(header).any(axis=1)].set_axis([cell_text(name) for name in header], axis=1)
