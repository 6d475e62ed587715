"""A black box's answers, from a file or from Python, as probabilities over named classes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from outgrow.arrays import by_blocks
from outgrow.data.answers.class_columns import Wide
from outgrow.data.answers.classes import classes_among, match_labels
from outgrow.data.answers.gather import best_listed, gather_listed, gather_wide
from outgrow.data.answers.layouts import Listed, read_layout
from outgrow.data.answers.mapping import LabelMap, map_scores
from outgrow.data.answers.references import match_references
from outgrow.data.answers.scores import to_fractions, to_probabilities
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text, first_rows_of
from outgrow.data.tables.documents import read_table
from outgrow.data.tables.records import from_frame, from_json
from outgrow.errors import InputError, quote_first

type AnswersLike = str | os.PathLike[str] | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]

_UNUSED = "\ue000"  # a private character, which starts no label


class Table(NamedTuple):
    source: str  # what to call it in a message
    rows: pd.DataFrame


@dataclass(frozen=True)
class Answers:
    classes: list[str]
    names: list[str]  # the images that have an answer
    probabilities: np.ndarray  # (names, classes); a label without a score is a one-hot row
    unmatched: list[str]  # references to images that are not here

    def rows_for(self, names: Sequence[str]) -> np.ndarray:
        """(names, classes), with zeros for an image that has no answer."""
        places = pd.Index(self.names).get_indexer(names)
        rows = self.probabilities[places]
        rows[places < 0] = 0
        return rows


def read_answers(
    answers: AnswersLike | Table,
    names: Sequence[str] | None,
    classes: list[str] | None = None,
    ordered: bool = False,
    mapping: LabelMap | None = None,
) -> Answers:
    """Answers for the images called `names`, or for every image that they mention if that is None.

    `ordered` says that the caller chose the order of `names`, so answers without references can follow it.
    """
    matched = _match(answers, names, classes, ordered, mapping)
    source, layout, images, references, labels, vocabulary, unmatched = matched
    numbers = match_labels(labels, vocabulary, source)
    distinct = images.drop_duplicates()
    if isinstance(layout, Wide):
        scores = gather_wide(layout, images, numbers, len(vocabulary), source)
        label_only = layout.label_only[distinct.index].to_numpy()
    else:
        scores, label_only = gather_listed(layout, images, references, numbers, len(vocabulary), source)
    if not label_only.all():
        scores[~label_only] = to_fractions(
            scores[~label_only], layout.score_heading, distinct.index[~label_only], source
        )

    if mapping:
        targets = [[] if label.startswith(_UNUSED) else mapping.of(label, classes) for label in vocabulary]
        rows = {name: labels[label] for label, names in zip(vocabulary, targets, strict=True) for name in names}
        vocabulary = classes or mapping.classes(rows)
        numbers = match_labels(rows, vocabulary, source)
        scores = map_scores(scores, [{numbers[name] for name in names} for names in targets], len(vocabulary))
    kept = ~np.isnan(scores).all(1)
    if not kept.any():
        raise InputError(f"{source}: the mapping leaves no image with an answer. Give some labels a class.")

    def probabilities(rows: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(scores[rows]).astype(np.float32)
        values[~label_only[rows]] = to_probabilities(scores[rows[~label_only[rows]]])
        return values

    return Answers(vocabulary, list(distinct[kept]), by_blocks(probabilities, np.flatnonzero(kept)), unmatched)


def read_labels(
    answers: AnswersLike | Table, names: Sequence[str] | None, classes: list[str] | None = None, ordered: bool = False
) -> pd.Series:
    """Each image's best label alone. Unlike `read_answers`, it needs no memory for every image and class."""
    source, layout, images, references, labels, vocabulary, _ = _match(answers, names, classes, ordered, None)
    numbers = match_labels(labels, vocabulary, source)
    if isinstance(layout, Wide):
        best = np.nanargmax(gather_wide(layout, images, numbers, len(vocabulary), source), 1)
    else:
        best = best_listed(layout, images, references, numbers, source)
    return pd.Series(np.array(vocabulary, object)[best], list(images.unique()))


class _Matched(NamedTuple):
    source: str
    layout: Listed | Wide
    images: pd.Series  # by row, for the rows that mean one of the images
    references: pd.Series  # by row, as they are written
    labels: dict[str, int]  # the row in which each first stands
    vocabulary: list[str]  # the classes, or with a mapping, the black box's own labels
    unmatched: list[str]


def _match(
    answers: AnswersLike | Table,
    names: Sequence[str] | None,
    classes: list[str] | None,
    ordered: bool,
    mapping: LabelMap | None,
) -> _Matched:
    source, table = answers if isinstance(answers, Table) else as_table(answers, "The answers")
    references, table = _split_references(table, names if ordered else None, source)
    layout = read_layout(table, None if mapping else classes, source)

    answered = layout.entries["row"].unique() if isinstance(layout, Listed) else layout.scores.dropna(how="all").index
    references = references[references.index.isin(answered)]
    if references.empty:
        raise InputError(f"{source} holds no answers. Give a row for each image, with its label.")
    blank = references == ""
    if blank.any():
        raise InputError(f"{source}, row {blank.idxmax()}: an answer has no image. Name it, or delete the row.")

    first_rows = first_rows_of(references, references.index)
    matches = {r: r for r in first_rows} if names is None else match_references(first_rows, names, source)
    if not matches:
        raise InputError(
            f"{source}, row {references.index[0]}: no answer matches an image. The answers name "
            f"{quote_first(first_rows, 2)}, and the images are {quote_first(names or [], 2)}. "
            "Give each image's path relative to the image folder."
        )
    images = references.map(matches).dropna()

    if mapping and isinstance(layout, Listed):
        layout = _without_unused_labels(layout, images, mapping, classes)
    if isinstance(layout, Wide):
        labels = dict.fromkeys(layout.scores.columns, references.index[0] - 1)
        mentions = labels
    else:
        labels = first_rows_of(layout.entries["label"], layout.entries["row"])
        mentions = layout.entries["label"]
    vocabulary = classes if classes and not mapping else classes_among(mentions)
    unmatched = [reference for reference in first_rows if reference not in matches]
    return _Matched(source, layout, images, references, labels, vocabulary, unmatched)


def _without_unused_labels(layout: Listed, images: pd.Series, mapping: LabelMap, classes: list[str] | None) -> Listed:
    """Renames the labels that map to no class as numbers that start again for each image.

    Their scores still count towards the scale, but a vendor's thousands of labels no longer need a column each.
    """
    entries = layout.entries
    unused = entries["label"].map({label: not mapping.of(label, classes) for label in entries["label"].unique()})
    codes = pd.Series(pd.factorize(entries["label"])[0], entries.index)[unused]
    slots = codes.groupby(entries["row"].map(images).fillna("")).rank(method="dense").astype(int).astype(str)
    return replace(layout, entries=entries.assign(label=entries["label"].mask(unused, _UNUSED + slots)))


def as_table(answers: AnswersLike, title: str) -> Table:
    if isinstance(answers, str | os.PathLike):
        if not Path(answers).is_file():
            raise InputError(f"{answers} is not a file. Check the path.")
        return Table(str(answers), read_table(Path(answers)))
    if isinstance(answers, pd.Series):
        answers = answers.to_frame("label")
    if isinstance(answers, pd.DataFrame):
        return Table(title, from_frame(answers))
    if not isinstance(answers, Iterable):
        raise InputError(f"{title} cannot be a {type(answers).__name__}. Give a file, DataFrame, dict, list or array.")
    if not isinstance(answers, Mapping):
        if isinstance(answers, np.ndarray) and answers.shape[1:] > (1,) and np.isin(answers, (0, 1)).all():
            answers = answers.astype(float)  # one-hot rows
        answers = answers.tolist() if hasattr(answers, "tolist") else list(answers)
        if not any(map(_names_its_image, answers)):
            return Table(title, from_frame(pd.DataFrame({"label": pd.Series(answers, dtype=object)})))
    try:
        return Table(title, from_json(answers))
    except ValueError as error:
        raise InputError(f"{title} cannot be read: {error}.") from error


def _names_its_image(answer: Any) -> bool:
    if isinstance(answer, Mapping):
        return columns.find(map(str, answer), columns.IMAGE) is not None
    return isinstance(answer, list | tuple) and len(answer) > 1 and columns.is_file_name(answer[0])


def _split_references(table: pd.DataFrame, order: Sequence[str] | None, source: str) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's image, and the other columns."""
    if table.empty:
        raise InputError(f"{source} holds no answers. Give a row for each image, with its label.")
    name = columns.image_column_name(table)
    if name is None and table.shape[1] > 1:
        name = columns.find(table.columns, columns.WEAK_IMAGE)
    if name is not None:
        place = list(table.columns).index(name)
        return table.iloc[:, place].map(cell_text), table.iloc[:, np.arange(table.shape[1]) != place]
    if order is None:
        raise InputError(
            f"{source}: no column among {quote_first(table.columns, 8)} says which image each answer is for. "
            "Add one headed 'image'. In Python, answers can instead follow the order of a list of images."
        )
    if len(order) != len(table):
        raise InputError(
            f"{source}: {len(table)} answers for {len(order)} images. "
            "Give one answer for each image, and None where there is no answer."
        )
    return pd.Series(order, table.index), table
