"""A black box's answers, from a file or from Python, as probabilities over named classes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from outgrow.data import columns
from outgrow.data.classes import classes_among, match_labels
from outgrow.data.layouts import Listed, Wide, read_layout
from outgrow.data.references import match_references
from outgrow.data.scores import ROUNDING, to_probabilities
from outgrow.data.tables import cell_text, from_frame, from_json, read_table
from outgrow.errors import InputError, some

AnswersLike = str | os.PathLike[str] | pd.DataFrame | Mapping[Any, Any] | Iterable[Any]


class Table(NamedTuple):
    source: str  # what to call it in a message
    rows: pd.DataFrame


@dataclass(frozen=True)
class Answers:
    classes: list[str]
    names: list[str]  # the images that have an answer
    probabilities: np.ndarray  # (names, classes); a bare label is a one-hot row
    unmatched: list[str]  # references to images that are not here

    def rows_for(self, names: Sequence[str]) -> np.ndarray:
        """(names, classes), with zeros for an image that has no answer."""
        places = pd.Index(self.names).get_indexer(names)
        return np.where(places[:, None] >= 0, self.probabilities[places], 0)

    def labels(self) -> pd.Series:
        return pd.Series(np.array(self.classes, object)[self.probabilities.argmax(1)], self.names)


def read_answers(
    answers: AnswersLike | Table, names: Sequence[str] | None, classes: list[str] | None = None, ordered: bool = False
) -> Answers:
    """Answers for the images called `names`, or for every image that they mention if that is None.

    `ordered` says that the caller chose the order of `names`, so answers without references can follow it.
    """
    source, table = answers if isinstance(answers, Table) else as_table(answers, "The answers")
    references, table = _split_references(table, names if ordered else None, source)
    layout = read_layout(table, classes, source)

    answered = layout.entries["row"].unique() if isinstance(layout, Listed) else layout.scores.dropna(how="all").index
    references = references[references.index.isin(answered)]
    if references.empty:
        raise InputError(f"{source} holds no answers. Give a row for each image, with its label.")
    if (blank := references == "").any():
        raise InputError(f"{source}, row {blank.idxmax()}: an answer has no image. Name it, or delete the row.")

    first_rows = _first_rows(references, references.index)
    matches = {r: r for r in first_rows} if names is None else match_references(first_rows, names, source)
    if not matches:
        raise InputError(
            f"{source}, row {references.index[0]}: no answer matches an image. The answers name {some(first_rows, 2)}, "
            f"and the images are {some(names or [], 2)}. Give each image's path relative to the image folder."
        )
    images = references.map(matches).dropna()

    if isinstance(layout, Wide):
        labels = dict.fromkeys(layout.scores.columns, references.index[0] - 1)
    else:
        labels = _first_rows(layout.entries["label"], layout.entries["row"])
    classes = classes or classes_among(labels if isinstance(layout, Wide) else layout.entries["label"])
    numbers = match_labels(labels, classes, source)

    gather = _gather_wide if isinstance(layout, Wide) else _gather_listed
    firsts = images.drop_duplicates()
    scores, bare = gather(layout, images, numbers, len(classes), source)  # type: ignore[arg-type]
    probabilities = np.nan_to_num(scores).astype(np.float32)
    if not bare.all():
        probabilities[~bare] = to_probabilities(scores[~bare], layout.score_heading, firsts.index[~bare], source)
    return Answers(classes, list(firsts), probabilities, [r for r in first_rows if r not in matches])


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
        if (
            isinstance(answers, np.ndarray)
            and answers.ndim == 2
            and answers.shape[1] > 1
            and answers.dtype.kind in "biu"
        ):
            answers = answers.astype(float)  # one-hot rows, which would otherwise read as ranked indices
        answers = answers.tolist() if hasattr(answers, "tolist") else list(answers)
        if not any(isinstance(item, Mapping) and columns.find(map(str, item), columns.IMAGE) for item in answers):
            return Table(title, from_frame(pd.DataFrame({"label": pd.Series(answers, dtype=object)})))
    try:
        return Table(title, from_json(answers))
    except ValueError as error:
        raise InputError(f"{title} cannot be read: {error}.") from error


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
            f"{source}: no column among {some(table.columns, 8)} says which image each answer is for. Add one headed "
            "'image'. In Python, answers can instead follow the order of a list of images."
        )
    if len(order) != len(table):
        raise InputError(f"{source}: {len(table)} answers for {len(order)} images. Give one each, None for no answer.")
    return pd.Series(order, table.index), table


def _first_rows(values: Iterable[str], rows: Iterable[int]) -> dict[str, int]:
    first: dict[str, int] = {}
    for value, row in zip(values, rows, strict=True):
        first.setdefault(value, row)
    return first


def _gather_wide(
    layout: Wide, images: pd.Series, numbers: Mapping[str, int], count: int, source: str
) -> tuple[np.ndarray, np.ndarray]:
    """Scores, (distinct images, classes) with NaN where not given, and which rows are bare labels."""
    places = [numbers[name] for name in layout.scores.columns]
    if len(set(places)) < len(places):
        twins = [name for name in layout.scores.columns if places.count(numbers[name]) > 1]
        raise InputError(f"{source}: the columns {some(twins)} name one class. Delete one, or list both in --classes.")
    table = layout.scores.loc[images.index]
    if 0 < (gaps := table.isna().any(axis=1)).sum() <= len(table) / 2 and table[gaps].isna().sum(axis=1).max() == 1:
        row = gaps.idxmax()
        raise InputError(
            f"{source}, row {row}: the score for {table.loc[row].isna().idxmax()!r} is missing, where other rows have "
            "every class's. Fill it in, or delete the row."
        )
    if (repeats := images.duplicated(keep=False)).any():
        distinct = table[repeats].set_index(images[repeats].rename(None), drop=False).reset_index(names="\0")
        distinct = distinct.set_axis(images.index[repeats]).drop_duplicates()
        _refuse_conflicts(distinct["\0"].to_frame("image").assign(row=distinct.index), ["image"], source)
    scores = np.full((images.nunique(), count), np.nan)
    scores[:, places] = table[~images.duplicated()].to_numpy()
    return scores, np.zeros(len(scores), bool)


def _gather_listed(
    layout: Listed, images: pd.Series, numbers: Mapping[str, int], count: int, source: str
) -> tuple[np.ndarray, np.ndarray]:
    entries = layout.entries.assign(image=layout.entries["row"].map(images), label=layout.entries["label"].map(numbers))
    entries = entries.dropna(subset="image")
    bare = entries["score"].isna().groupby(entries["image"]).transform("any")
    # Without scores, only an image's first choice counts.
    entries = entries[~bare | (entries["rank"] == entries["rank"].groupby(entries["image"]).transform("min"))]
    unscored = entries[bare[entries.index]].drop_duplicates(["image", "label"])
    scored = entries[~bare[entries.index]].drop_duplicates(["image", "label", "score"])
    _refuse_conflicts(unscored, ["image"], source)
    _refuse_conflicts(scored, ["image", "label"], source)
    _refuse_conflicts(_rival_answers(scored), ["image"], source)

    names = pd.Index(images.unique())
    scores = np.full((len(names), count), np.nan)
    scores[names.get_indexer(unscored["image"]), unscored["label"]] = 1
    scores[names.get_indexer(scored["image"]), scored["label"]] = scored["score"]
    return scores, names.isin(unscored["image"])


def _rival_answers(scored: pd.DataFrame) -> pd.DataFrame:
    """In a file of one row per image, a second row is a runner-up only if the scores can both be true."""
    groups = scored.groupby("image")
    if scored.empty or groups["row"].nunique().median() > 1.5:
        return scored[:0]
    whole = 100 if scored["score"].max() > 1.001 else 1
    return scored[groups["score"].transform("sum") > whole * (1 + ROUNDING)].drop_duplicates("row")


def _refuse_conflicts(entries: pd.DataFrame, key: list[str], source: str) -> None:
    clashes = entries[entries.duplicated(key, keep=False)].sort_values([*key, "row"])
    if len(clashes):
        first, second = clashes.iloc[0], clashes.iloc[1]
        raise InputError(
            f"{source}, rows {first['row']} and {second['row']}: conflicting answers for {first['image']!r}. "
            "Keep one of them."
        )
