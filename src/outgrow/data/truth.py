"""Labels to be scored, and the true labels to score them against."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from outgrow import progress
from outgrow.data.answers.classes import by_name, match_labels
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.matching import Wanted, image_column
from outgrow.data.answers.reading import read_labels
from outgrow.data.answers.references import match_references
from outgrow.data.answers.rivals import label_columns, true_label_columns
from outgrow.data.answers.sources import AnswersLike, Table, as_table
from outgrow.data.formats import folders
from outgrow.data.formats.recognition import TOOLS, recognise
from outgrow.data.images.listing import list_files
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError, quote_first

SOURCE_COLUMNS = {"blackbox": "blackbox_label", "zero_shot": "zero_shot_label"}


def read_scored(labels: Table, classes: list[str] | None) -> tuple[pd.DataFrame, int]:
    """By image: the labels as `model`, with `blackbox` and `zero_shot` where the table has them.

    Also how many of the table's images have no label.
    """
    table, image = labels.rows, image_column(labels)
    headings = {whose: columns.find(table, [columns.plain(heading)]) for whose, heading in SOURCE_COLUMNS.items()}
    others = {whose: name for whose, name in headings.items() if name and name != labels.fields.label}
    own = labels.with_rows(table.drop(columns=list(others.values())))
    # In what outgrow writes the label decides, since a person may have corrected it and left the scores.
    starts_like_ours = list(table.columns[:3]) == ["image", "label", "confidence"] and table.columns.is_unique
    if starts_like_ours and table["image"].is_unique and not labels.fields.given and label_columns(table) == ["label"]:
        own = own.only("image", "label")
    scored = _read_and_say(own, Wanted(), classes)[0].to_frame("model")
    if not image:
        return scored, 0
    for whose, name in others.items():
        if table[name].replace("", None).notna().any():
            scored[whose] = read_labels(labels.only(image, name), Wanted(), classes)[0]
    mentioned = set(table[image].map(cell_text)) - {""}
    return scored, max(len(mentioned) - len(scored), 0)


def _read_and_say(
    table: Table, wanted: Wanted, classes: list[str] | None, known: Sequence[str] = ()
) -> tuple[pd.Series, list[str]]:
    """The labels, and the references that match no image."""
    labels, reading = read_labels(table, wanted, classes, known)
    if table.is_file:
        progress.message(str(reading))
    return labels, list(reading.unmatched)


def read_truth(
    truth: AnswersLike,
    scored: pd.DataFrame,
    classes: list[str] | None,
    evidence: Callable[[], pd.DataFrame | None] = lambda: None,
) -> pd.Series:
    """The true class of each image of `scored` that has one, spelt as in `scored`."""
    return match_truth(truth, scored, classes, None, evidence)[0]


def match_truth(
    truth: AnswersLike,
    scored: pd.DataFrame,
    classes: list[str] | None,
    spellings: list[str] | None,
    evidence: Callable[[], pd.DataFrame | None],
) -> tuple[pd.Series, list[str]]:
    """The true classes by image, and the images that have a true label but are not in `scored`.

    With `classes`, a true label outside that list is an error. `spellings` only says how to spell the classes.
    `evidence` gives a run's images with their hashes, for an export that had to rename some.
    """
    names = list(scored.index)
    known = classes or spellings or list(scored.stack().dropna().unique())
    if isinstance(truth, str | os.PathLike) and Path(truth).is_dir() and not _is_an_export(Document(Path(truth))):
        source = str(truth)
        labels, unmatched = _folder_labels(Path(truth), names, known)
    else:
        table = true_label_table(as_table(truth, "The true labels", by_person=True))
        if table.tool_fields and table.rows["sha256"].any() and (images := evidence()) is not None:
            table = table.with_rows(_with_the_runs_names(table.rows, images))
        source = table.source
        labels, unmatched = _read_and_say(table, Wanted(names, ordered=True), classes, known)

    distinct = list(labels.unique())
    numbers = match_labels(dict.fromkeys(distinct, 1), known, source) if classes else by_name(distinct, known)
    if not numbers:
        raise InputError(
            f"{source}: no true class ({quote_first(distinct)}) is among the predicted ones ({quote_first(known)}). "
            "Use the same names in both, or give --classes if one side has indices."
        )
    return labels.map(lambda label: known[numbers[label]] if label in numbers else label), unmatched


def _with_the_runs_names(rows: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    by_content = rows["sha256"].map(images.drop_duplicates("sha256").set_index("sha256")["image"])
    return rows.assign(image=rows["image"].where(rows["image"].isin(images["image"]) | by_content.isna(), by_content))


def true_label_table(truth: Table) -> Table:
    """Only its images and true labels, if it holds predictions or scores too."""
    if truth.fields.given:  # a known tool's file
        return truth
    table = truth.rows
    image = columns.image_column_name(table)
    if image is None:
        return truth
    plain_labels = [name for name in columns.LABEL if name not in columns.PREDICTION]
    added = true_label_columns(table.loc[:, ~table.columns.duplicated()])
    true = columns.find(table.columns, (*columns.TRUE_LABEL, *plain_labels)) or next(iter(added), None)
    if true is None:
        return truth
    rivals = [name for name in added if name != true]
    if rivals and columns.plain(true) not in columns.TRUE_LABEL:
        raise InputError(
            f"{truth.source}: {quote_first([true, *rivals])} could each hold the true labels. "
            "Head the right column 'true_label'."
        )
    return truth.only(image, true)


def read_black_box(
    predictions: AnswersLike, scored: pd.DataFrame, classes: list[str] | None, fields: Fields
) -> pd.Series:
    table, known = as_table(predictions, "The answers", fields), list(scored["model"].unique())
    labels, _ = _read_and_say(table, Wanted(list(scored.index), ordered=True), classes, known)
    if not by_name(labels.unique(), known):
        raise InputError(
            f"None of the black box's classes ({quote_first(labels.unique())}) is among the labels being scored. "
            "Use the same names in both, or give --classes if one side has indices."
        )
    return labels


def _is_an_export(folder: Document) -> bool:
    """From `outgrow labels` or another tool, as against a plain folder for each class."""
    if any(file.name == folders.FILE for file in folder.files.values()):
        return True
    return recognise(folder, False, [tool for tool in TOOLS if tool != "folders"]) is not None


def _folder_labels(folder: Path, names: Sequence[str], known: Sequence[str]) -> tuple[pd.Series, list[str]]:
    """An image's class is the nearest folder above it that is named for one, or else the folder that holds it."""
    files = [name for name in list_files(folder) if "/" in name]
    matches = match_references({name: row for row, name in enumerate(names, 2)}, files, "The labels")
    if not matches:
        raise InputError(
            f"{folder} has none of the images ({quote_first(names, 2)}) in a folder named for its class. "
            "Give a folder with one subfolder per class, or a file of image and label."
        )
    parents = {name: PurePosixPath(file).parts[-2::-1] for name, file in matches.items()}
    named = by_name({part for parts in parents.values() for part in parts}, known)
    labels = {}
    for name, nearest_first in parents.items():
        class_folders = [part for part in nearest_first if part in named]
        labels[name] = class_folders[0] if class_folders else nearest_first[0]
    return pd.Series(labels), sorted(set(files) - set(matches.values()))
