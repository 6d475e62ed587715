"""Finds a table's layout, and the image that each of its rows is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outgrow.data.answers.boxes import box_columns, most_confident
from outgrow.data.answers.cells import as_json, is_no_answer
from outgrow.data.answers.class_columns import Wide
from outgrow.data.answers.classes import by_name
from outgrow.data.answers.described import paths_in
from outgrow.data.answers.fields import Unclear
from outgrow.data.answers.layouts import read_layout
from outgrow.data.answers.listed import Listed
from outgrow.data.answers.references import match_references, with_folders
from outgrow.data.answers.sources import Table
from outgrow.data.formats.label_studio.values import image_name
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text, first_rows_of
from outgrow.errors import InputError, quote_first


@dataclass(frozen=True)
class Wanted:
    """The images that answers are wanted for."""

    names: Sequence[str] | None = None  # None for every image that the answers mention
    ordered: bool = False  # whether the caller chose their order, so that answers without references can follow it
    folder: object = None  # where they are, which tells their paths from those of another folder


@dataclass(frozen=True)
class Matched:
    layout: Listed | Wide
    image_field: str | None
    images: pd.Series  # by row, for the rows that have an answer and mean one of the images
    references: pd.Series  # by row, as they are written, for the rows that have an answer
    unmatched: list[str]
    rows_without_answer: int
    no_answer_words: list[str]
    several: set[str]  # images whose other boxes were left out


def match_rows(table: Table, wanted: Wanted, classes: Sequence[str] | None, kept_words: Sequence[str]) -> Matched:
    """`kept_words` are labels although they may look like none, such as a class called `None`."""
    source = table.source
    image_field, references, rows = split_references(table, wanted)
    corners = [name for name in box_columns(rows) if name not in table.fields.given.values()]
    corners = [] if by_name(corners, classes or []) else corners
    layout = read_layout(rows.drop(columns=corners), table.fields, classes, source)

    words: list[str] = []
    if isinstance(layout, Listed):
        labels = layout.entries["label"]
        if not table.is_from_outgrow:
            words = [label for label in labels.unique() if is_no_answer(label, classes is not None)]
        words = [word for word in words if word not in by_name(words, [*(classes or []), *kept_words])]
        layout = replace(layout, entries=layout.entries[~labels.isin(words)])
        sureness = layout.entries.groupby("row")["score"].max()
    else:
        sureness = layout.scores.max(axis=1).dropna()
    references = references[references.index.isin(sureness.index)]
    rows_without_answer = len(rows) - len(references)
    if references.empty:
        raise InputError(f"{source} holds no answers. Give a row for each image, with its label.")
    blank = references == ""
    if blank.any():
        raise InputError(f"{source}, row {blank.idxmax()}: an answer has no image. Name it, or delete the row.")

    several = set(table.several)
    if corners and sureness.notna().all():
        boxes = pd.util.hash_pandas_object(rows.loc[references.index, corners].astype(str), index=False)
        kept, several = most_confident(references, boxes, sureness)
        references = references[kept]

    first_rows = first_rows_of(references, references.index)
    if wanted.names is None:
        matches = {reference: reference for reference in first_rows}
    else:
        matches = match_references(first_rows, wanted.names, source, wanted.folder)
    if not matches:
        raise InputError(
            f"{source}, row {references.index[0]}: no answer matches an image. The answers name "
            f"{quote_first(first_rows, 2)}, and the images are {quote_first(wanted.names or [], 2)}"
            f"{f' in {wanted.folder}' if wanted.folder else ''}. Give each image's path relative to the image folder."
        )
    images = references.map(matches).dropna()
    unmatched = [reference for reference in first_rows if reference not in matches]
    several = {matches[reference] for reference in several if reference in matches}
    return Matched(layout, image_field, images, references, unmatched, rows_without_answer, words, several)


def split_references(table: Table, wanted: Wanted) -> tuple[str | None, pd.Series, pd.DataFrame]:
    """The heading of the images' column, each row's image, and the other columns."""
    source, rows = table.source, table.rows
    if rows.empty:
        raise InputError(f"{source} holds no answers. Give a row for each image, with its label.")
    name = image_column(table)
    if name is not None:
        place = list(rows.columns).index(name)
        references = rows.iloc[:, place].map(cell_text)
        if table.fields.image and not table.tool_fields:  # a described file may be Label Studio's
            references = references.map(image_name)
        others = rows.iloc[:, np.arange(rows.shape[1]) != place]
        folders = [heading for heading in others if columns.plain(heading) in (*columns.FOLDER, *columns.CAMERA)]
        for heading in folders if table.fields.image is None else []:
            parents = others.iloc[:, list(others.columns).index(heading)].map(cell_text)
            references = with_folders(references, parents, wanted.folder)
        return name, references, others
    if not wanted.ordered or wanted.names is None:
        texts = [str(heading) for heading, cell in rows.iloc[0].items() if isinstance(cell, str)]
        raise Unclear(
            f"{source}: no column among {quote_first(rows.columns, 8)} says which image each answer is for.",
            [{"image": path} for path in _paths_to_file_names(rows) or texts],
            "Add one headed 'image'. In Python, answers can instead follow the order of a list of images.",
        )
    if len(wanted.names) != len(rows):
        raise InputError(
            f"{source}: {len(rows)} answers for {len(wanted.names)} images. "
            "Give one answer for each image, and None where there is no answer."
        )
    return None, pd.Series(wanted.names, rows.index), rows


def _paths_to_file_names(rows: pd.DataFrame) -> list[str]:
    """Inside the first row's cells, as JMESPath."""
    records = [{heading: as_json(cell) for heading, cell in row.items()} for _, row in rows.head(1).iterrows()]
    return [path for record in records for path, cell in paths_in(record) if columns.is_file_name(cell)]


def image_column(table: Table) -> str | None:
    if table.fields.image is not None:
        if table.fields.image and table.fields.image in (table.fields.label, table.fields.score):
            raise InputError(f"{table.source}: {table.fields.image!r} is given for two fields. Change one --field.")
        return table.fields.image or None
    rows = table.rows.drop(columns=list(filter(None, table.fields.given.values())))
    name = columns.image_column_name(rows)
    if name is None and table.rows.shape[1] > 1 and not _paths_to_file_names(rows):
        return columns.find(rows.columns, columns.WEAK_IMAGE)
    return name
