"""A table from JSON, or from a DataFrame."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text


def from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.index.name is not None or not pd.api.types.is_numeric_dtype(frame.index):
        name = frame.index.name or "image"
        frame = frame.reset_index(
            names=name, drop=name in frame.columns or columns.image_column_name(frame) is not None
        )
    return frame.set_axis([cell_text(name) for name in frame.columns], axis=1).set_axis(range(1, len(frame) + 1))


def from_json(document: Any) -> pd.DataFrame:
    """A list of records, alone or under one key; a mapping of columns; or a mapping from image to answer."""
    if isinstance(document, Mapping):
        lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
        tables = [rows for rows in lists.values() if isinstance(rows[0], Mapping) and _is_about_an_image(rows[0])]
        first = next(iter(document.values()), None)
        if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:  # pandas' "split"
            return from_frame(pd.DataFrame(document["data"], document.get("index"), document["columns"]))
        if isinstance(first, Mapping) and first and all(map(columns.is_file_name, first)):  # a column under each key
            return from_frame(pd.DataFrame(dict(document)))
        if len(tables) == 1 and not any(map(columns.is_file_name, lists)):
            document = tables[0]
        elif _names_an_image(key for key, value in document.items() if isinstance(value, list | Mapping)):
            return from_frame(pd.DataFrame(dict(document)).reset_index(drop=True))
        elif _names_an_image(document):
            document = [document]
        else:
            document = [_keyed_record(image, answer) for image, answer in document.items()]
    if not isinstance(document, list):
        raise ValueError("it holds neither a list of records nor an object keyed by image")
    return from_records(enumerate(document, 1))


def _keyed_record(image: Any, answer: Any) -> dict[str, Any]:
    """An answer with fields of its own gets a column for each. Scores by name stay together."""
    if isinstance(answer, Mapping) and not all(map(could_be_score, answer.values())):
        if not columns.is_file_name(image) and any(map(columns.is_file_name, answer.values())):
            return dict(answer)  # the key is only a row's number
        return {key: value for key, value in answer.items() if not _names_an_image([key])} | {"image": image}
    return {"image": image, "label": answer}


def could_be_score(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(r"(?i)[\d.,%\s+-]*(e[+-]?\d+)?|n/?a|nan", value))
    return not isinstance(value, list | Mapping)


def _is_about_an_image(record: Mapping[Any, Any]) -> bool:
    return _names_an_image(record) or bool(re.search(rf"(?i){columns.IMAGE_ENDING}['\"]", str(record)))


def _names_an_image(keys: Iterable[Any]) -> bool:
    return any(columns.plain(str(key)) in columns.IMAGE for key in keys)


def from_records(records: Iterable[tuple[int, Any]]) -> pd.DataFrame:
    rows = {}
    for number, record in records:
        if isinstance(record, list | tuple) and len(record) in (2, 3):
            record = dict(zip(("image", "label", "score"), record, strict=False))
        if not isinstance(record, Mapping):
            raise ValueError(f'row {number} is not a record such as {{"image": "a.jpg", "label": "cat"}}')
        rows[number] = {cell_text(key): value for key, value in record.items()}
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
