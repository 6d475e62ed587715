"""Reads `--classes`. A line that is wrongly taken for a class shifts every index, so a doubtful one is refused."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from outgrow.data.answers.classes import NumberedClasses, check_count, fold
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.documents import Document, read_table
from outgrow.errors import InputError

Lines = str | os.PathLike[str] | Iterable[Any]
type Rows = list[tuple[int, str]]  # each line that is not empty, after its number

_HEADINGS = {"class", "classes", "classname", "classnames", "labels", "species", "categories", "names", "commonname"}
_HEADINGS_OR_CLASSES = {"label", "name", "category", "breed", "type", "kind", "variety", "taxon", "scientificname"}
_TABLE_HEADINGS = _HEADINGS | set(columns.LABEL)
_INDEX_HEADINGS = {"id", "index", "idx", "classid", "labelid", "number", "no", ""}
_LIST_KEYS = ("id2label", "names", "classes", "labels", "label_names", "class_names", "categories")
_AS_IN_CODE = r"""(["']).+\1,?"""
_INDEX_FIRST = re.compile(r"(?P<index>\d{1,9})(?P<mark>\s*[,;:=\t]\s*|[.)]\s+|\s+)(?P<name>.+)")
_INDEX_LAST = re.compile(r"(?P<name>.+?)(?P<mark>\s*[,;:=\t]\s*)(?P<index>\d{1,9})")


def read_classes(classes: Lines) -> list[str]:
    """In the black box's index order."""
    if isinstance(classes, NumberedClasses):
        return classes
    source, content = read_list(classes, "The class list")
    is_table = Path(source).suffix.lower() in (".csv", ".tsv")
    if is_table:
        content = _from_columns(Path(source)) or content
    if isinstance(content, Mapping):
        content = next((content[key] for key in _LIST_KEYS if isinstance(content.get(key), list | Mapping)), content)

    indices = None
    if isinstance(content, Mapping):
        by_index = _from_mapping(content, source)
        indices, rows = list(by_index), list(enumerate(by_index.values(), 1))
    else:
        rows = numbered_lines(content, source)
    if isinstance(content, str):
        rows = _under_heading(rows, is_table, source)
        if not is_table and all(re.fullmatch(_AS_IN_CODE, text) for _, text in rows):
            rows = [(row, text.rstrip(",")[1:-1]) for row, text in rows]
        if numbered := _with_indices(rows):
            indices = list(numbered)
            rows = [(row, name) for (row, _), name in zip(rows, numbered.values(), strict=True)]
        rows = [(row, _only_cell(row, text, source) if is_table else text) for row, text in rows]

    first_rows: dict[str, int] = {}
    for row, name in rows:
        if name in first_rows:
            raise InputError(f"{source}, rows {first_rows[name]} and {row}: {name!r} is listed twice. Rename one.")
        first_rows[name] = row
    check_count(list(first_rows), source, "List each class on a line of its own.")
    return NumberedClasses(dict(zip(indices, first_rows, strict=True))) if indices else list(first_rows)


def read_list(given: Lines, title: str) -> tuple[str, Any]:
    """The source's name, and its content: a file's text, or what its JSON or YAML holds."""
    if not isinstance(given, str | os.PathLike):
        return title, given
    document = Document(Path(given))
    content = document.yaml or document.json
    return str(given), document.text if content is None else content


def numbered_lines(content: Any, source: str) -> Rows:
    items = content.split("\n") if isinstance(content, str) else content
    items = list(items) if isinstance(items, Iterable) and not isinstance(items, Mapping) else [{}]
    if any(isinstance(item, Mapping | list) for item in items):
        raise InputError(f'{source} must be a list of texts, such as ["cat", "dog"], or a file with one per line.')
    return [(row, text) for row, text in enumerate(map(cell_text, items), 1) if text]


def _from_mapping(content: Mapping[Any, Any], source: str) -> dict[int, str]:
    """`{"0": "cat"}`, `{"cat": 0}`, or `{"0": ["n02123045", "tabby"]}` as ImageNet's list has it."""
    pairs = [(cell_text(key), cell_text(v[-1] if isinstance(v, list) and v else v)) for key, v in content.items()]
    for candidates in (pairs, [(value, key) for key, value in pairs]):
        by_index = {int(index): name for index, name in candidates if re.fullmatch(r"\d{1,9}", index) and name}
        if len(by_index) == len(pairs):
            return by_index
    raise InputError(f'{source} must be a list such as ["cat", "dog"], or names by index such as {{"0": "cat"}}.')


def _from_columns(path: Path) -> dict[str, str] | None:
    """The names by index, from a table with one column headed as each."""
    try:
        table = read_table(path, lambda heading: columns.plain(heading) in _TABLE_HEADINGS)
    except InputError:  # a list of names need not be a sound table
        return None
    indices = [heading for heading in table if columns.plain(heading) in _INDEX_HEADINGS]
    names = [heading for heading in table if columns.plain(heading) in _TABLE_HEADINGS - _INDEX_HEADINGS]
    if len(names) != 1 or len(indices) != 1 or not table.columns.is_unique:
        return None
    rows = table[[*indices, *names]].map(cell_text).itertuples(index=False)
    by_index = {index.removesuffix(".0"): name for index, name in rows}
    return by_index if len(by_index) == len(table) else None


def _under_heading(rows: Rows, is_table: bool, source: str) -> Rows:
    """Without comments, and without a heading and any title above it."""
    rows = [(row, text) for row, text in rows if text.strip(",;\t ") or not is_table]
    if sum(text.startswith("#") for _, text in rows) < len(rows):
        rows = [(row, text) for row, text in rows if not re.match(r"#+\s", text)]
    if len(rows) < 2:
        return rows
    are_words = all(len(text.strip('"')) > 1 and not text.isdecimal() for _, text in rows[1:])
    if is_table and rows[0][1] in ('"x"', "0") and are_words:  # how R and pandas head a column without a name
        return rows[1:]
    gaps = [place for place in range(1, len(rows)) if rows[place][0] > rows[place - 1][0] + 1]
    for place in (0, *gaps[:1]):
        if place < 4 and _is_heading(rows[place][1], is_table):
            return rows[place + 1 :]

    (row, first), others = rows[0], [text for _, text in rows[1:]]
    if _with_indices(rows):
        return rows
    for start in (1, *gaps[:1]):
        if start < 4 and _with_indices(rows[start:]):  # a line without an index is no class
            return rows[start:]
    marks = r"(?i)^#|:$|\b(classes|labels|species|categories)\b"
    is_marked = re.search(marks, first) and not any(re.search(marks, text) for text in others)
    is_phrase = len(others) > 2 and re.fullmatch(r"[A-Z]\w* .+", first) and all(map(str.islower, others))
    stands_apart = len(gaps) == 1 and gaps[0] <= 2 and len(rows) > gaps[0] + 2
    if is_marked or is_phrase or stands_apart or columns.plain(first) in _HEADINGS_OR_CLASSES:
        raise InputError(
            f"{source}, row {row}: {first!r} looks like a title or a heading, which would shift every index. Delete "
            f"that line. If it is a class, start each line with its index, as in '0: {first}'."
        )
    return rows


def _is_heading(text: str, is_table: bool) -> bool:
    cells = {columns.plain(cell) for cell in re.split(r"[,;\t]", text)}
    names = cells - _INDEX_HEADINGS
    return len(names) == 1 and names <= (_TABLE_HEADINGS if is_table or len(cells) > 1 else _HEADINGS)


def _with_indices(rows: Rows) -> dict[int, str] | None:
    """For lines such as `0 cat`, `1: dog` or `fox,2`."""
    for pattern in (_INDEX_FIRST, _INDEX_LAST):
        matches = [match for _, text in rows if (match := pattern.fullmatch(text))]
        by_index = {int(match["index"]): match["name"] for match in matches}
        # Indices have few gaps, so `1 euro` and `50 cents` are names, as are `1:1` and `16:9`.
        if len(by_index) < max(len(rows), 2) or min(by_index) > 1 or max(by_index) >= 1.5 * len(rows):
            continue
        # So are `1 star` and `2 stars`.
        is_distinct = len({fold(name).removesuffix("s") for name in by_index.values()}) == len(rows)
        if matches[0]["mark"].strip(" ") or is_distinct:
            return by_index
    return None


def _unquoted(name: str) -> str:
    return name[1:-1] if re.fullmatch(r'"[^"]+"', name) else name


def _only_cell(row: int, line: str, source: str) -> str:
    line = line.rstrip(",;")
    if _unquoted(line) == line and re.search(r"[,;\t]", line):
        raise InputError(
            f"{source}, row {row}: {line!r} has several columns. "
            "Keep only the class names, one per line, in the black box's index order."
        )
    return _unquoted(line)
