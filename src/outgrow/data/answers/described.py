"""Takes from a file the fields that `--field` names, by heading, by a pattern of headings, or by JMESPath."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import jmespath
import pandas as pd

from outgrow.data.answers.cells import MAX_NESTING, as_json, is_numeric
from outgrow.data.answers.fields import Fields
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.field_options import as_key
from outgrow.data.tables.records import from_frame, from_json
from outgrow.errors import InputError, quote_first


def describe_json(document: Any, fields: Fields, source: str) -> pd.DataFrame:
    """A row for each record, with a column for each of its keys and one for each field.

    A field may be given inside the file's own records, or by a column of the table that is read without `--field`.
    """
    try:
        return _describe_records(document, fields, source)
    except InputError:
        with suppress(ValueError):
            return describe_table(from_json(document), fields, source)
        raise


def _describe_records(document: Any, fields: Fields, source: str) -> pd.DataFrame:
    document, inner = _from_the_top(document, fields)
    keys = None
    if isinstance(document, Mapping):
        lists = list(_lists_of_records(document))
        holding = [rows for rows in lists if any(_finds(rows[:100], place) for place in inner.given.values())]
        if isinstance(document.get(inner.image), list):  # a list for each column
            count = len(document[inner.image])
            by_name = {
                name: cells for name, cells in document.items() if isinstance(cells, list) and len(cells) == count
            }
            return describe_table(from_frame(pd.DataFrame(by_name)), fields, source)
        if len(holding) == 1 and not columns.is_file_name(next(iter(document))):
            document = holding[0]
        else:
            keys, document = list(document), list(document.values())
    if not isinstance(document, list):
        raise InputError(f"{source} holds neither a list of records nor an object keyed by image.")

    flat = [record if isinstance(record, Mapping) else {} for record in document]
    table = pd.DataFrame(flat, range(1, len(flat) + 1), dtype=object).rename(columns=cell_text)
    if keys is not None and fields.image is None:
        table["image"] = keys
    for name, place in inner.given.items():
        if place:
            table[fields.given[name]] = _find(table, document, inner, name, source)
    return table


def describe_table(table: pd.DataFrame, fields: Fields, source: str) -> pd.DataFrame:
    """The table, with a column for each field under the field's own text."""
    found = {name: _find(table, None, fields, name, source) for name, place in fields.given.items() if place}
    return table.assign(**{fields.given[name]: cells for name, cells in found.items()})


def _find(table: pd.DataFrame, records: list[Any] | None, fields: Fields, name: str, source: str) -> pd.Series:
    place = fields.given[name]
    alike = [heading for heading in table if heading.casefold() == place.casefold()]
    if alike.count(place) > 1:
        raise InputError(f"{source} has two columns named {place!r}. Delete or rename one.")
    if place in alike or len(alike) == 1:
        return table[place if place in alike else alike[0]]
    if matching := _matching_columns(table, place, name):
        rows = table[list(matching)].to_numpy(object).tolist()
        cells = rows if fields.label else [dict(zip(matching.values(), row, strict=True)) for row in rows]
        return pd.Series(cells, table.index, object)

    if records is None:
        rows = table.itertuples(index=False)
        records = [dict(zip(table.columns, map(as_json, row), strict=True)) for row in rows]
    cells = []
    with suppress(jmespath.exceptions.JMESPathError, RecursionError):
        expression = jmespath.compile(place)
        cells = [_search(expression, record) for record in records]
    if all(cell is None or (isinstance(cell, list) and not cell) for cell in cells):
        present = dict.fromkeys(path for record in records[:20] for path, _ in paths_in(record))
        raise InputError(
            f"{source}: --field {name}={place} finds nothing. Give a heading or a JMESPath expression. "
            f"The file has {quote_first(present, 20) or 'no fields'}."
        )
    return pd.Series(cells, table.index, object)


def _matching_columns(table: pd.DataFrame, pattern: str, name: str) -> dict[str, str]:
    """For a pattern such as `p_*`, what the star stands for in each heading. Scores are numbers."""
    start, star, end = pattern.partition("*")
    matches = (re.fullmatch(f"{re.escape(start)}(.+){re.escape(end)}", heading) for heading in table if star)
    return {match[0]: match[1] for match in matches if match and (name == "label" or is_numeric(table[match[0]]))}


def _search(expression: Any, record: Any) -> Any:
    """A function such as `max_by` fails on the record of a failed call, which is a row without an answer."""
    try:
        return expression.search(record)
    except jmespath.exceptions.JMESPathTypeError, TypeError:
        return None


def _finds(records: list[Any], place: str) -> bool:
    with suppress(jmespath.exceptions.JMESPathError, RecursionError):
        return any(place in record or _search(jmespath.compile(place), record) is not None for record in records)
    return False


def _from_the_top(document: Any, fields: Fields) -> tuple[Any, Fields]:
    """Fields such as `images[].file` and `images[].label` start from the whole file, and name its records."""
    start = re.match(r"([\w.]*)\[\*?\]\.", fields.image or "")
    if not start or not all(place.startswith(start[0]) for place in fields.given.values() if place):
        return document, fields
    for key in filter(None, start[1].split(".")):
        document = document.get(key) if isinstance(document, Mapping) else None
    return document, replace(fields, **{name: place.removeprefix(start[0]) for name, place in fields.given.items()})


def _lists_of_records(value: Mapping[Any, Any], depth: int = 0) -> Iterator[list[Any]]:
    for item in value.values():
        if isinstance(item, list) and item and all(isinstance(record, Mapping) for record in item):
            yield item
        elif isinstance(item, Mapping) and depth < 2:
            yield from _lists_of_records(item, depth + 1)


def paths_in(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The JMESPath expression of each plain value in a record, and the value. A list stands for its first item."""
    if depth > MAX_NESTING:
        return
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from paths_in(item, f"{path}.{as_key(str(key))}".removeprefix("."), depth + 1)
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        yield from paths_in(value[0], f"{path}[]", depth + 1)
    else:
        yield path, value


def nested_readings(table: pd.DataFrame) -> list[dict[str, str]]:
    """The fields of each text inside the cells that could be a label, with the score beside it if there is one."""
    records = table.loc[:, ~table.columns.duplicated()].head(20).map(as_json).to_dict("records")
    inner = {path: value for record in records for path, value in paths_in(record) if value and "." in path}
    scores = {
        path.rpartition(".")[0]: path
        for path, value in reversed(inner.items())
        if columns.plain(path.rpartition(".")[2]) in (*columns.SCORE, "value") and not isinstance(value, str)
    }
    texts = [path for path, value in inner.items() if isinstance(value[0] if isinstance(value, list) else value, str)]
    scored = [
        {"label": path, "score": scores[parent]} for path in texts if (parent := path.rpartition(".")[0]) in scores
    ]
    return scored or [{"label": path} for path in texts]
