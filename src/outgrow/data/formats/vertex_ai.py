"""Vertex AI's batch predictions from an AutoML image model: one of the files, or the job's folder."""

from collections.abc import Iterator
from typing import Any

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.first_lines import first_record
from outgrow.data.formats.scored_labels import one_box, ranked
from outgrow.data.tables.documents import JSON_LINES, Document

_FILES_TO_TRY = 100  # a job may leave some of its files empty


def read(document: Document, by_person: bool) -> Findings | None:
    files = [
        file
        for file in document.files.values()
        if file.suffix in JSON_LINES or file.name.startswith(("prediction.results-", "prediction.errors-"))
    ]
    files = files or [document]
    if not any(_has_marks(first_record(file)) for file in files[:_FILES_TO_TRY]):
        return None
    found = [
        finding
        for file in files
        for row, record in file.json_lines.items()
        if "prediction" in record or "error" in record  # the job's input may have been saved in the same folder
        for finding in _findings(row, record)
    ]
    return Findings("Vertex AI batch predictions", "prediction.displayNames, confidences", found, "probability")


def _has_marks(record: dict[str, Any]) -> bool:
    match record:
        case {"prediction": {"displayNames": _, "confidences": _}} if "instance" in record or "key" in record:
            return True
        case {"instance": {"content": str()}, "error": _}:
            return True
        case {"instance": {"content": str()}, "prediction": dict(prediction)}:
            return not prediction
    return False


def _findings(row: int, record: dict[str, Any]) -> Iterator[Finding]:
    image = record["instance"]["content"] if "instance" in record else record["key"]
    prediction = record.get("prediction") or {}
    pairs = list(zip(prediction.get("displayNames", ()), prediction.get("confidences", ()), strict=True))
    if prediction.get("bboxes"):
        yield from (one_box(row, image, *pair) for pair in pairs)
    else:
        yield ranked(row, image, pairs)
