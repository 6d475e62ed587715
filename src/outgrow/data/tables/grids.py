"""A table from separated text or from a spreadsheet: finding its separator and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import IO

import pandas as pd

from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text

HEADER_SEARCH_ROWS = 50
_STRAY_QUOTE = "a quote mark opens a cell that runs on over the next rows. Remove it, or close it"
_TOO_MANY_CELLS = (
    "it has more cells than the header. Put quotes around a cell that holds the separator, as a decimal comma may be, "
    "or give every column a heading"
)


class BadRow(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"row {row}: {problem}")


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
    with_more = [line for line in head if line.strip() and not columns.is_file_name(line)]
    if not lines_alike(separator) and lines_alike(" ") == len(with_more):
        separator = " "  # the list files that come with research datasets, where an image may have no label
    try:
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
    except pd.errors.ParserError as error:
        if unclosed := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise BadRow(int(unclosed[1]) + 1, _STRAY_QUOTE) from error
        if long := re.search(r"Expected \d+ fields in line (\d+)", str(error)):
            raise BadRow(int(long[1]), _TOO_MANY_CELLS) from error
        raise
    grid = grid.fillna("").set_axis(grid.index + 1)
    if text.count("\n") + (not text.endswith("\n")) > len(grid):  # some cell has several lines
        swallowed_row = rf"(?i)\n.*{columns.IMAGE_ENDING}[{re.escape(separator)}]|{columns.IMAGE_ENDING}\n"
        rows = grid.index[grid.apply(lambda cells: cells.str.contains(swallowed_row)).any(axis=1)]
        if len(rows):
            raise BadRow(rows[0], _STRAY_QUOTE)
    grid.attrs["widths"] = widths(separator)
    return grid


def _header_row(grid: pd.DataFrame, header_names: Callable[[str], object]) -> int | None:
    for number, *cells in grid.head(HEADER_SEARCH_ROWS).itertuples():
        filled = [cell for cell in cells if cell.strip()]
        if len(filled) > 1 and not filled[0].lstrip().startswith("#") and any(map(header_names, filled)):
            return None if any(map(columns.is_file_name, filled)) else number
    return None


def under_header(grid: pd.DataFrame, header_names: Callable[[str], object]) -> pd.DataFrame:
    """Drops titles, empty rows and columns, and a header repeated where files were joined."""
    filled = grid.apply(lambda cells: cells.str.strip() != "").astype(bool)
    widths, written_widths = filled.sum(axis=1), grid.attrs.pop("widths", [])
    grid = grid.loc[filled.any(axis=1), filled.any(axis=0)]
    if grid.empty:
        return pd.DataFrame()
    start = _header_row(grid, header_names)
    if start is None:
        start = widths[widths >= min(2, widths.max())].index[0]
        start = next((row for row, cell in grid.iloc[:, 0].loc[:start].items() if columns.is_file_name(cell)), start)
        if any(map(columns.is_file_name, grid.loc[start])):
            names = ["image", "label", "score"]
            if grid.shape[1] > len(names):
                raise ValueError(f"it has {grid.shape[1]} columns and no header, so add a first row that names them")
            return grid.loc[start:].set_axis(names[: grid.shape[1]], axis=1)
    header, rows = grid.loc[start], grid.loc[start + 1 :]
    # A column that the header leaves empty may hold notes. Digits there are the rest of a number with a decimal comma.
    written = written_widths[start - 1] if start <= len(written_widths) else grid.columns[-1] + 1
    for column in grid.columns[grid.columns > header.index[filled.loc[start, header.index]].max()]:
        cells = rows[column][filled.loc[rows.index, column]]
        if len(cells) and written_widths and (column >= written or cells.str.isdecimal().all()):
            raise BadRow(cells.index[0], _TOO_MANY_CELLS)
    return rows[rows.ne(header).any(axis=1)].set_axis([cell_text(name) for name in header], axis=1)
