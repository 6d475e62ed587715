"""Hugging Face datasets: Parquet files, and the metadata of an imagefolder."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from outgrow.data.formats import marks as mark
from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Findings
from outgrow.data.formats.rivals import FieldPaths, refuse_rivals
from outgrow.data.images.row_names import row_names
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.documents import PARQUET, Document
from outgrow.data.tables.field_options import as_key
from outgrow.errors import InputError, quote_first

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_CONFIRM = f"To confirm a label, make it true in a column called {mark.CHECKED!r}."


class _Columns(NamedTuple):
    label: str
    score: str | None
    is_prediction: bool


class _Part(NamedTuple):
    """What was read of one file."""

    file: Document
    images: list[Any]
    cells: Mapping[str, list[Any]]  # by column
    chosen: _Columns
    classes: Sequence[str] = ()  # of a ClassLabel


def read(document: Document, by_person: bool) -> Findings | None:
    files = document.files if document.is_folder else {document.name: document}
    metadata = {name: file for name, file in files.items() if file.name in _METADATA}
    alone = not document.is_folder
    if parts := [part for name, file in metadata.items() if (part := _read_metadata(file, name, by_person, alone))]:
        # A table that only has this name may hold each image's best few labels, which is a layout of its own.
        if alone and len(set(parts[0].images)) < len(parts[0].images):
            return None
        return _findings(parts, "Hugging Face imagefolder", Collector(document, by_person))

    parts = [part for file in files.values() if file.suffix in PARQUET and (part := _read_shard(file, by_person))]
    if not parts:
        return None
    names = iter(row_names({str(part.file): part.images for part in parts}))
    parts = [part._replace(images=list(islice(names, len(part.images)))) for part in parts]
    return _findings(parts, "Hugging Face dataset", Collector(document, by_person))


def _read_metadata(file: Document, name: str, by_person: bool, alone: bool) -> _Part | None:
    table = file.read_table()
    if "file_name" not in table.columns or not table.columns.is_unique:
        return None
    chosen = _choose(file, "file_name", list(table.columns), (), by_person)
    if chosen is None:
        return None
    others = table.drop(columns=["file_name", chosen.label, *mark.ALL], errors="ignore").astype(str)
    if alone and not by_person and (others.isin(set(table[chosen.label].astype(str)) - {""}).mean() >= 0.5).any():
        return None  # a second column of the same classes is a rival, as in any table
    table = table.filter(["file_name", chosen.label, chosen.score, *mark.ALL]).astype(object)
    cells = table.where(table.notna(), None).to_dict("list")
    folder = name.removesuffix(file.path.name)
    return _Part(file, [folder + cell_text(image) for image in cells["file_name"]], cells, chosen)


def _read_shard(file: Document, by_person: bool) -> _Part | None:
    with file.open() as stream:
        shard = pq.ParquetFile(stream)
        schema = shard.schema_arrow
        classes = _class_labels(schema)
        pictures = [field.name for field in schema if _is_image(field.type)]
        image = columns.find(pictures, columns.IMAGE) or next(iter(pictures), None)
        if image is None and classes:
            image = columns.find(schema.names, columns.IMAGE)
        if image is None:
            return None
        where = f"{as_key(image)}.path" if pictures else as_key(image)
        chosen = _choose(file, where, [name for name in schema.names if name != image], classes, by_person)
        if chosen is None:
            raise InputError(
                f"{file} has images, but no column that is clearly their labels. "
                f"It has {quote_first(schema.names, 20)}. "
                f"Rename that column to label, or give {FieldPaths(where, 'COLUMN').options()}."
            )
        wanted = [name for name in (chosen.label, chosen.score, *mark.ALL) if name in schema.names]
        table = shard.read([f"{image}.path" if pictures else image, *wanted])  # never the images' bytes
        paths = table.select([image]).flatten().column(0).to_pylist()
        return _Part(file, paths, table.select(wanted).to_pydict(), chosen, classes.get(chosen.label, ()))


def _is_image(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}


def _class_labels(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of the classes, for each column that is a ClassLabel or a list of them."""
    info = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    classes = {}
    for name, feature in (info.get("features") or {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if name in schema.names and inner.get("_type") == "ClassLabel":
            classes[name] = inner["names"]
    return classes


def _choose(
    file: Document, image: str, names: list[str], class_labels: Collection[str], by_person: bool
) -> _Columns | None:
    """A column that is named as a prediction is the model's. Any other column of labels may be a person's."""
    predicted = [name for name in names if columns.plain(name) in columns.PREDICTION]
    others = [
        name
        for name in names
        if name not in (*predicted, *mark.ALL) and (name in class_labels or _is_named_as_labels(name))
    ]
    true = [name for name in others if columns.plain(name) in columns.TRUE_LABEL]
    candidates = (true or others or predicted) if by_person else (predicted or others)
    if not candidates:
        return None
    owns_scores = candidates is predicted or not (predicted or candidates is true)
    score = columns.find(names, columns.SCORE) if owns_scores else None
    readings = {name: FieldPaths(image, as_key(name), score and as_key(score)) for name in candidates}
    note = "A ClassLabel is then read as numbers, so list its names in --classes too." if class_labels else ""
    refuse_rivals(file, readings, by_person, note)
    return _Columns(candidates[0], score, candidates is predicted)


def _is_named_as_labels(name: str) -> bool:
    plain = columns.plain(name)
    return plain in columns.TRUE_LABEL or plain.endswith(("label", "labels", "class", "category", "species"))


def _findings(parts: list[_Part], tool: str, collector: Collector) -> Findings:
    row = 0
    for part in parts:
        classes = {-1: None, **dict(enumerate(part.classes))}
        mark_columns = [name for name in mark.ALL if name in part.cells]
        for place, (image, cell) in enumerate(zip(part.images, part.cells[part.chosen.label], strict=True)):
            row += 1
            marks = {name: part.cells[name][place] for name in mark_columns}
            labels = [label for label in (cell if isinstance(cell, list) else [cell]) if label not in (None, "", -1)]
            labels = [classes[label] for label in labels] if part.classes else labels
            if not labels:
                collector.add_no_answer(row, image, marks)
            scores = _scores(part.cells[part.chosen.score][place] if part.chosen.score else None, len(labels))
            for label, score in zip(labels, scores, strict=True):
                box = collector.rank(score) if len(labels) > 1 else None
                by_model = part.chosen.is_prediction or score is not None
                collector.add(row, image, [label], [score], box=box, marks=marks, by_model=by_model)
    return collector.findings(tool, " and ".join(filter(None, parts[0].chosen[:2])), _CONFIRM)


def _scores(cell: Any, count: int) -> list[Any]:
    """One for each of an image's labels. Beside one label, a longer list has every class's score."""
    scores = cell if isinstance(cell, list) else [None if cell == "" else cell]
    return scores if len(scores) == count else [None] * count
