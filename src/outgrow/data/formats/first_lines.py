"""The start of a file, by which a tool can be recognised whatever the file's ending and size."""

import json
from typing import Any

from outgrow.data.tables.documents import Document

_LONGEST_LINE = 2**20


def first_line(document: Document) -> str:
    """Without reading the rest. Empty for a folder."""
    if document.is_folder:
        return ""
    with document.open() as file:
        return file.read(_LONGEST_LINE).decode("utf-8-sig", "replace").lstrip().partition("\n")[0].strip()


def first_record(document: Document) -> dict[str, Any]:
    """The object on the first line. Empty if that line holds anything else."""
    try:
        record = json.loads(first_line(document))
    except ValueError, RecursionError:
        return {}
    return record if isinstance(record, dict) else {}
