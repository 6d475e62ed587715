"""The results of timm's `inference.py`: a file name, then top indices, labels and scores, in lists or columns."""

import io
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.first_lines import first_line, first_record
from outgrow.data.formats.scored_labels import ranked
from outgrow.data.tables.documents import JSON, JSON_LINES, Document
from outgrow.data.tables.records import from_frame, from_records
from outgrow.errors import InputError

_HEADER = re.compile(
    r"filename(,index)?(,label)?,(prob|logit)|filename(,index_\d+)*(,label_\d+)*,(prob|logit)_0(,(prob|logit)_\d+)+"
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def read(document: Document, by_person: bool) -> Findings | None:
    table = _table_in_own_layout(document)
    if table is None:
        table = _table_in_common_layout(document)
    if table is None or table.empty:
        return None

    score_heading = table.columns[-1].partition("_")[0]
    label_heading = next((name for name in ("label", "index") if _headings(table, name)), None)
    rows = zip(table.index, map(str, table["filename"].tolist()), strict=True)
    scores = [[float(score) for score in values] for values in _lists(table, score_heading)]
    if label_heading:
        found = [
            ranked(row, image, zip(labels, values, strict=True))
            for (row, image), labels, values in zip(rows, _lists(table, label_heading), scores, strict=True)
        ]
    elif all(map(_descends, scores)):
        raise InputError(
            f"{document} has each image's best scores, but not the classes that they are for. "
            "Run timm's inference.py again with --include-index, and list the classes in --classes."
        )
    else:  # `--topk 0` gives every class's score
        found = [Finding(row, image, scores=values) for (row, image), values in zip(rows, scores, strict=True)]
    fields = ", ".join(filter(None, (label_heading, score_heading)))
    return Findings("timm output", fields, found, "logit" if score_heading == "logit" else "probability")


def _is_header(names: Any) -> bool:
    return bool(_HEADER.fullmatch(",".join(map(str, names))))


def _table_in_own_layout(document: Document) -> pd.DataFrame | None:
    """The three layouts that timm can give a `.json` file, and that no ordinary table has."""
    if document.suffix not in JSON:
        return None
    if _is_header(first_line(document).split(",")):  # `--results-format json-record` writes CSV
        return from_frame(pd.read_csv(io.StringIO(document.text), dtype=str, na_filter=False))
    if _is_header(first_record(document)):
        return from_records(document.json_lines.items())
    match document.json:
        case {"columns": list(names), "data": list(rows)} if _is_header(names):
            return from_frame(pd.DataFrame(rows, columns=names, dtype=object))
    return None


def _table_in_common_layout(document: Document) -> pd.DataFrame | None:
    """Anyone may head a table `filename,label,prob`, so this also needs indices, lists or ranked columns."""
    content = document.json
    if document.suffix in JSON_LINES and _is_header(first_record(document)):
        table = document.read_table()
    elif isinstance(content, dict):
        first = next(iter(content.values()), None)
        if not isinstance(first, dict) or not _is_header(["filename", *first]):
            return None
        table = from_records(enumerate(({"filename": image, **answer} for image, answer in content.items()), 1))
    else:
        table = document.table
    if table is None or table.empty or not _is_header(table.columns):
        return None

    if _headings(table, "index") or "label_0" in table or len(_items(table.iloc[0, -1])) > 1:
        return table
    if "label" in table or table.shape[1] == 2 or len(table) == 1:
        return None
    # Numbered scores alone are a column for each class, unless they are ranked.
    scores = table.iloc[:, 1:].apply(pd.to_numeric, errors="coerce").to_numpy()
    return table if all(map(_descends, scores)) else None


def _descends(scores: Sequence[float]) -> bool:
    return all(better >= worse for better, worse in pairwise(scores))


def _headings(table: pd.DataFrame, name: str) -> list[str]:
    return [heading for heading in table.columns if heading.partition("_")[0] == name]


def _lists(table: pd.DataFrame, name: str) -> list[Any]:
    if name in table:
        return [_items(cell) for cell in table[name].tolist()]
    return table[_headings(table, name)].to_numpy(object).tolist()


def _items(cell: Any) -> Sequence[Any]:
    """A CSV file has lists as NumPy prints them: `[3 0]` or `['tabby, tabby cat' 'lynx']`, over several lines."""
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    if isinstance(cell, list):
        return cell
    if not isinstance(cell, str) or not (cell.startswith("[") and cell.endswith("]")):
        return (cell,)
    if quoted := _QUOTED.findall(cell):
        return [text[1:-1].encode("raw_unicode_escape").decode("unicode_escape") for text in quoted]
    return cell[1:-1].replace(",", " ").split()
