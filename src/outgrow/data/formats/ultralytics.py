"""Ultralytics results from `to_json`, `summary` or `to_csv`, and YOLOv5's from `pandas()` or `--save-csv`.

All but the last give each result a `name`, a `class` and a `confidence`, and leave it to the user to name the image.
"""

import csv
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.first_lines import first_line
from outgrow.data.formats.saved_replies import image_of_file, saved_replies, unnamed_replies
from outgrow.data.formats.scored_labels import one_box, ranked
from outgrow.data.formats.table_cells import numbers, table_with, texts
from outgrow.data.tables import columns
from outgrow.data.tables.documents import Document

_MARKS = ("name", "class", "confidence")
_BOX_MARKS = {"box", "xmin", "xcenter"}
_YOLOV5_HEADER = ["Image Name", "Prediction", "Confidence"]


def read(document: Document, by_person: bool) -> Findings | None:
    if document.table is not None and list(document.table.columns) == _YOLOV5_HEADER:
        return _from_yolov5(document.table)
    found = _from_one_table(document) or _from_folder_of_tables(document) or _from_replies(document)
    return Findings("Ultralytics results", "name, confidence", found, "probability") if found else None


def _is_result(record: Any) -> bool:
    match record:
        case {"name": str(name), "class": index, "confidence": _}:
            return str(index).isdigit() and not columns.is_file_name(name)
    return False


def _are_results(reply: Any) -> bool:
    return isinstance(reply, list) and bool(reply) and _is_result(reply[0])


def _findings(row: int, image: str, results: Iterable[dict[str, Any]]) -> list[Finding]:
    results = list(results)
    pairs = [(result["name"], float(result["confidence"])) for result in results]
    if results and not _BOX_MARKS.isdisjoint(results[0]):
        return [one_box(row, image, *pair) for pair in pairs]
    return [ranked(row, image, pairs)]


def _from_replies(document: Document) -> list[Finding]:
    if _are_results(document.json):
        return []  # results in one list are a table
    replies = saved_replies(document, _are_results, lambda _: ("[].name", "[].confidence"))
    return [finding for row, image, results in replies for finding in _findings(row, image, results or ())]


def _from_folder_of_tables(folder: Document) -> list[Finding]:
    files = {name: file for name, file in folder.files.items() if file.suffix == ".csv"}
    header = next(filter(None, map(_header, files.values())), [])
    if not set(_MARKS) <= set(header) or columns.find(header, columns.IMAGE):
        return []
    found = []
    for row, (name, file) in enumerate(files.items(), 1):
        found += _findings(row, image_of_file(name), csv.DictReader(file.text.strip().splitlines()))
    return found


def _header(file: Document) -> list[str]:
    """Empty for an image without results."""
    return [heading for heading in first_line(file).replace('"', "").split(",") if heading]


def _from_one_table(document: Document) -> list[Finding]:
    """The results of many images, joined, with a column added for the image."""
    table = document.read_table() if _are_results(document.json) else table_with(document, *_MARKS)
    if table is None or table.empty or not _is_result(table.iloc[0].to_dict()):
        return []
    are_boxes = not _BOX_MARKS.isdisjoint(table.columns)
    heading = columns.image_column_name(table)
    if heading is None and are_boxes:
        raise unnamed_replies(document)
    names = texts(table, "name")
    pairs = set(zip(names, texts(table, "class"), strict=True))
    if heading is None or len(pairs) != len({index for _, index in pairs}):
        return []  # `name` is not the name of the class, so this is someone's own table
    rows = zip(table.index, texts(table, heading), names, numbers(table, "confidence"), strict=True)
    found = [one_box(row, image, name, score) if name else Finding(row, image) for row, image, name, score in rows]
    return found if are_boxes else [finding._replace(box=None) for finding in found]


def _from_yolov5(table: pd.DataFrame) -> Findings | None:
    """A row for each box. The headings are ordinary, so every confidence must also have YOLOv5's two decimals."""
    if table.empty or not all(re.fullmatch(r"[01]\.\d\d", text) for text in texts(table, "Confidence")):
        return None
    rows = zip(
        table.index, texts(table, "Image Name"), texts(table, "Prediction"), numbers(table, "Confidence"), strict=True
    )
    return Findings("YOLOv5 detections", "Prediction, Confidence", [one_box(*row) for row in rows], "probability")
