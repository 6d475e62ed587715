"""Answers of any origin as a table: a known tool's file, a file that `--field` describes, or a plain table."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outgrow.data.answers.boxes import most_confident
from outgrow.data.answers.described import describe_json, describe_table
from outgrow.data.answers.fields import Fields
from outgrow.data.formats.findings import Findings
from outgrow.data.formats.recognition import recognise
from outgrow.data.formats.saved_replies import image_of_file
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.documents import JSON, JSON_LINES, PARQUET, SHEETS, Document
from outgrow.data.tables.records import from_frame, from_json
from outgrow.errors import InputError

type AnswersLike = str | os.PathLike[str] | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]

_FORMATS = {JSON: "JSON", JSON_LINES: "JSON Lines", PARQUET: "Parquet", SHEETS: "a spreadsheet"}
_TABLES = (*JSON_LINES, *PARQUET, *SHEETS, ".csv", ".tsv")


@dataclass(frozen=True)
class Table:
    source: str  # what to call it in a message
    rows: pd.DataFrame
    format: str = "a table"
    fields: Fields = field(default_factory=Fields)  # the columns and the scale, as far as they are known
    takes_options: bool = False  # whether `--field` applies to it, and so is a remedy
    tool_fields: str = ""  # where a known tool's file had the answers
    is_python_data: bool = False  # a list, array or dict, which has no columns to mistake for each other
    is_file: bool = False
    is_from_outgrow: bool = False
    several: frozenset[str] = frozenset()  # images whose other boxes were left out

    def with_rows(self, rows: pd.DataFrame) -> Table:
        return replace(self, rows=rows)

    def only(self, image: str, label: str) -> Table:
        return replace(self, rows=self.rows[[image, label]], fields=Fields(image, label, ""))


def as_table(answers: AnswersLike, title: str, fields: Fields | None = None, by_person: bool = False) -> Table:
    """`fields` is None for a table that `--field` does not apply to. `by_person` asks a tool's file for true labels."""
    told = fields or Fields()
    if not isinstance(answers, str | os.PathLike):
        rows, is_plain = _from_python(answers, title, told), not isinstance(answers, pd.DataFrame)
        table = Table(title, rows, f"a {type(answers).__name__}", told, is_python_data=is_plain)
    elif not Path(answers).exists():
        raise InputError(f"{answers} is not a file or a folder. Check the path.")
    else:
        table = replace(_from_document(Document(Path(answers)), told, by_person), is_file=True)
    return replace(table, takes_options=fields is not None, is_from_outgrow=columns.is_from_outgrow(table.rows))


def _from_document(document: Document, fields: Fields, by_person: bool) -> Table:
    if not fields.given and (findings := recognise(document, by_person)):
        return _from_findings(findings, str(document), fields.scale)
    if document.is_folder:
        return _from_folder(document, fields, by_person)
    source = str(document)
    if document.xml is not None:
        raise InputError(f"{source} is XML, but not a CVAT for images export. Give a table of image and label.")
    if document.table is not None:
        rows = describe_table(document.table, fields, source)
    elif fields.given:
        rows = describe_json(document.json, fields, source)
    else:
        rows = document.read_table()
    name = next((name for endings, name in _FORMATS.items() if document.suffix in endings), "a text table")
    return Table(source, rows, name, fields)


def _from_findings(findings: Findings, source: str, scale: str | None) -> Table:
    found = pd.DataFrame(findings.found, columns=["row", "image", "label", "score", "box", "sha256"], dtype=object)
    found["image"] = found["image"].map(cell_text)
    pairs = list(zip(found["label"], found["score"], strict=True))
    found["label"] = pd.Series([list(labels) or None for labels, _ in pairs], dtype=object)
    found["score"] = pd.Series([list(scores) or [None] * len(labels) for labels, scores in pairs], dtype=object)

    # What is said of a whole image comes before any box, and a box before a row that says nothing.
    said = found[found["score"].map(len) > 0]
    boxes = pd.Series(said.index, said.index).where(said["box"].notna(), -1)
    kept, several = most_confident(said["image"], boxes, pd.to_numeric(said["box"], "coerce").fillna(np.inf))
    found = pd.concat([said[kept], found[~found["image"].isin(said["image"])]]).sort_index()
    rows = found.set_axis(list(found["row"]) if found["row"].is_unique else range(1, len(found) + 1))
    return Table(
        source,
        rows[["image", "label", "score", "sha256"]],
        findings.tool,
        Fields("image", "label", "score", scale or findings.scale),
        tool_fields=findings.fields,
        several=frozenset(several),
    )


def _from_folder(folder: Document, fields: Fields, by_person: bool) -> Table:
    """One result for each image in a file of the image's name, or one table in several parts."""
    source = str(folder)
    kinds = (_TABLES, (*JSON, ".out"), (".txt", ".xml"))
    files = max(({n: file for n, file in folder.files.items() if file.suffix in kind} for kind in kinds), key=len)
    if not files:
        raise InputError(
            f"{source} holds no answers. Give a table, or a folder with one result file for each image or one "
            "subfolder for each class."
        )
    first = next(iter(files.values()))
    if len(files) == 1 or first.suffix == ".xml":
        return _from_document(first, fields, by_person)

    by_image = {image_of_file(name): file for name, file in files.items()}
    if first.suffix in _TABLES:
        parts = [file.read_table() for file in files.values()]
        if len({frozenset(part.columns) for part in parts if len(part)}) > 1:
            raise InputError(f"{source} holds tables with different columns. Give the file that has the answers.")
        if fields.image is None and not any(map(columns.image_column_name, parts)):
            parts = [part.assign(image=name) for name, part in zip(by_image, parts, strict=True)]
        rows = describe_table(from_frame(pd.concat(parts, ignore_index=True)), fields, source)
    else:
        results = {name: file.json if file.suffix in JSON else file.text.strip() for name, file in by_image.items()}
        rows = _from_python(results, source, fields)
    return Table(source, rows, f"a folder of {len(files):,} {first.suffix} files", fields)


def _from_python(answers: Any, title: str, fields: Fields) -> pd.DataFrame:
    if isinstance(answers, pd.Series):
        answers = answers.to_frame("label")
    if isinstance(answers, pd.DataFrame):
        return describe_table(from_frame(answers), fields, title)
    if not isinstance(answers, Iterable):
        raise InputError(f"{title} cannot be a {type(answers).__name__}. Give a file, DataFrame, dict, list or array.")
    if not isinstance(answers, Mapping):
        if isinstance(answers, np.ndarray) and answers.shape[1:] > (1,) and np.isin(answers, (0, 1)).all():
            answers = answers.astype(float)  # one-hot rows
        answers = answers.tolist() if hasattr(answers, "tolist") else list(answers)
        if not any(map(_names_its_image, answers)):
            labels = from_frame(pd.DataFrame({"label": pd.Series(answers, dtype=object)}))
            has_records = fields.given and any(isinstance(answer, Mapping) for answer in answers)
            return describe_json(answers, fields, title) if has_records else describe_table(labels, fields, title)
    if fields.given:
        return describe_json(answers, fields, title)
    try:
        return from_json(answers)
    except ValueError as error:
        raise InputError(f"{title} cannot be read: {error}.") from error


def _names_its_image(answer: Any) -> bool:
    if isinstance(answer, Mapping):
        return columns.find(map(str, answer), columns.IMAGE) is not None
    return isinstance(answer, list | tuple) and len(answer) > 1 and columns.is_file_name(answer[0])
