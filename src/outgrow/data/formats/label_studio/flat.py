"""Label Studio's JSON-MIN and CSV. They hold only annotations, with a task's data and its controls side by side."""

import json
from contextlib import suppress
from typing import Any

from outgrow.data.formats import marks as mark
from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Findings
from outgrow.data.formats.first_lines import first_line
from outgrow.data.formats.label_studio import values
from outgrow.data.formats.rivals import FieldPaths, refuse_rivals
from outgrow.data.tables import columns
from outgrow.data.tables.documents import Document
from outgrow.data.tables.field_options import as_key
from outgrow.errors import InputError

_ALWAYS = ("annotation_id", "annotator", "lead_time")
_BOOKKEEPING = (*_ALWAYS, "id", "created_at", "updated_at", "agreement", "history", *mark.ALL)


def read(document: Document, by_person: bool) -> Findings | None:
    records = _records(document)
    if not records:
        return None
    image = values.image_key(next(iter(records.values())), document)
    control = _only_control(list(records.values()), image, document, by_person)

    collector = Collector(document, by_person)
    for row, record in records.items():
        name = values.image_name(record[image])
        marks = {field: record.get(field) for field in (mark.IMAGE, mark.SHA256)}
        if not record["lead_time"]:  # the annotation may have been made from our prediction, with nobody looking
            marks[mark.SUGGESTED] = record.get(mark.SUGGESTED)
        answers = [(label, value) for value in _values(record.get(control)) for label in values.labels_of(value)]
        if not answers:
            collector.add_no_answer(row, name, marks)
        for label, value in answers:
            # Each annotator of an image has a row, so one label in a row may still be one of several.
            collector.add(row, name, [label], box=collector.rank(None, values.area_of(value)), marks=marks)
    return collector.findings("Label Studio export", control, values.CONFIRM)


def _records(document: Document) -> dict[int, dict[str, Any]]:
    if document.suffix in (".csv", ".tsv"):
        header = first_line(document)
        if not all(name in header for name in _ALWAYS):
            return {}
        table = document.read_table()
        rows = zip(table.index, table.to_numpy().tolist(), strict=True)
        names = list(table.columns)
        return {row: dict(zip(names, cells, strict=True)) for row, cells in rows}
    content = document.json
    first = content[0] if isinstance(content, list) and content else None
    return dict(enumerate(content, 1)) if isinstance(first, dict) and set(_ALWAYS) <= first.keys() else {}


def _parsed(cell: Any) -> Any:
    """CSV holds anything but a single choice as JSON."""
    if isinstance(cell, str) and cell.startswith(("[{", '["', '{"')):
        with suppress(ValueError):
            return json.loads(cell)
    return cell


def _values(cell: Any) -> list[dict[str, Any]]:
    """A cell as the values of a control. A single choice is written as plain text."""
    cell = _parsed(cell)
    items = cell if isinstance(cell, list) else [cell]
    found = [{"choices": [item]} if isinstance(item, str) else item for item in items if item]
    return [value for value in found if isinstance(value, dict) and values.kind_of(value)]


def _only_control(records: list[dict[str, Any]], image: str, document: Document, by_person: bool) -> str:
    """Whatever a task has before it is annotated is its data. Other text could be a choice."""
    not_controls = {image, *_BOOKKEEPING}
    for record in records:
        if not record["annotation_id"]:
            not_controls.update(name for name, cell in record.items() if cell)
    readings: dict[str, FieldPaths] = {}
    for record in records:
        for name, cell in record.items():
            if name in not_controls or name in readings:
                continue
            if columns.plain(name) in columns.BOOKKEEPING or columns.is_file_name(cell):
                not_controls.add(name)
            elif _values(cell):
                readings[name] = FieldPaths(as_key(image), as_key(name) + _path_to_label(_parsed(cell)))
    if not readings:
        raise InputError(f"{document} has no choices or labelled regions. {values.CONFIRM}")
    refuse_rivals(document, readings, by_person)
    return next(iter(readings))


def _path_to_label(cell: Any) -> str:
    if isinstance(cell, list):
        return "[0]" + _path_to_label(cell[0])
    if isinstance(cell, dict) and (kind := values.kind_of(cell)) != "choices":
        return f".{kind}[0]" + ("[-1]" if kind == "taxonomy" else "")
    return ""
