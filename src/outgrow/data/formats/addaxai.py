"""AddaxAI's exported tables: `results_detections.csv` up to version 6, and the Files and Detections tables after it."""

import pandas as pd

from outgrow.data.formats.authors import choose_by_author
from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.scored_labels import one_box
from outgrow.data.formats.table_cells import numbers, table_with, texts
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError

_NOTHING_THERE = ("blank", "false detection")


def read(document: Document, by_person: bool) -> Findings | None:
    if (table := table_with(document, "absolute_path", "relative_path", "data_type", "human_verified")) is not None:
        if "label" not in table:
            raise InputError(
                f"{document} is AddaxAI's list of files, which has no labels. Give results_detections.csv."
            )
        fields, verified = "label, confidence", "human_verified"
        rows = zip(
            table.index, texts(table, "relative_path"), texts(table, "label"), numbers(table, "confidence"), strict=True
        )
        boxes = [one_box(*row) for row in rows]
    elif (table := table_with(document, "file_id", "relative_path", "classification_label", "is_verified")) is not None:
        has_original = "ai_classification_label" in table and not by_person
        prefix = "ai_classification" if has_original else "classification"
        fields, verified = f"{prefix}_label, {prefix}_confidence", "is_verified"
        images = _images(document, table)
        boxes = _boxes(table, images, prefix)
        if has_original:
            return Findings("an AddaxAI table", fields, boxes, "probability")
    else:
        return None

    is_verified = [text.lower() in ("true", "1") for text in texts(table, verified)]
    from_model = [finding for finding, checked in zip(boxes, is_verified, strict=True) if not checked]
    from_people = [finding for finding, checked in zip(boxes, is_verified, strict=True) if checked]
    found = choose_by_author(document, by_person, from_model, from_people, f"{verified} set to True")
    return Findings("an AddaxAI table", fields, found, "probability")


def _images(document: Document, table: pd.DataFrame) -> list[str]:
    """A relative path starts at its deployment's folder, so two deployments can have the same one."""
    paths = texts(table, "relative_path")
    if len(set(paths)) == len(set(texts(table, "file_id"))):
        return paths
    if "absolute_path" not in table:
        raise InputError(
            f"{document} gives files of different deployments the same relative_path. "
            "Give AddaxAI's Files table, which has the whole paths."
        )
    return texts(table, "absolute_path")


def _boxes(table: pd.DataFrame, images: list[str], prefix: str) -> list[Finding]:
    """A box without a species has the detector's category: animal, person or vehicle."""
    rows = zip(
        table.index,
        images,
        texts(table, f"{prefix}_label"),
        numbers(table, f"{prefix}_confidence"),
        texts(table, "detection_category" if "detection_category" in table else "observation_type"),
        numbers(table, "detection_confidence"),
        strict=True,
    )
    found = []
    for row, image, species, score, category, confidence in rows:
        if species in _NOTHING_THERE:  # any other box in the image comes first
            found.append(one_box(row, image, "blank", score)._replace(box=0.0))
        elif species:
            found.append(one_box(row, image, species, score)._replace(box=confidence or 1.0))
        else:
            found.append(one_box(row, image, category, confidence) if category else Finding(row, image))
    return found
