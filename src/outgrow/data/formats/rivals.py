"""Stops where a file, or a folder, offers several readings that are equally good."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from outgrow.data.tables.documents import Document
from outgrow.data.tables.field_options import field_options
from outgrow.errors import InputError, quote_first


class FieldPaths(NamedTuple):
    """JMESPath expressions, relative to one record."""

    image: str
    label: str
    score: str | None = None

    def options(self) -> str:
        return field_options(self._asdict())


def literal(value: object) -> str:
    """A value in JMESPath."""
    return "`" + json.dumps(value, ensure_ascii=False).replace("`", r"\`") + "`"


def refuse_rivals(document: Document, readings: Mapping[str, FieldPaths], by_person: bool, note: str = "") -> None:
    """`note` is a sentence on anything else that the options need."""
    if len(readings) < 2:
        return
    found = f"{document} has labels in {len(readings)} places: {quote_first(readings, len(readings))}."
    if by_person:  # --field describes only the black box's answers
        raise InputError(f"{found} Give a copy that has only the one with your labels.")
    choices = "".join(f"\n  For {name}: {reading.options()}" for name, reading in readings.items())
    raise InputError(f"{found} Say which to read. {note}".strip() + choices)


def file_in(document: Document, pattern: str) -> Document | None:
    """A file itself, or the one file in a folder whose own name matches `pattern`."""
    if not document.is_folder:
        return document
    matches = re.compile(pattern).fullmatch
    names = [name for name, file in document.files.items() if matches(file.name)]
    if len(names) > 1:
        raise InputError(f"{document} holds several files of labels: {quote_first(names)}. Give one of them.")
    return document.files[names[0]] if names else None
