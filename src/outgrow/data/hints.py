"""What the user knows beyond the answers: some true labels, bursts of images, and the classes' shares."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outgrow.data.answers.cells import to_numbers
from outgrow.data.answers.classes import match_labels
from outgrow.data.answers.references import match_references
from outgrow.data.answers.sources import AnswersLike, as_table
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text, first_rows_of
from outgrow.data.tables.documents import read_table
from outgrow.errors import InputError, quote_first

type SharesLike = str | os.PathLike[str] | Mapping[Any, float] | pd.Series

_GROUP = ("group", "groupid", "burst", "burstid", "sequence", "seqid", "video", "event")
_SHARE = ("share", "shares", "fraction", "percent", "proportion", "count", "prior")


@dataclass(frozen=True)
class Hints:
    labels: np.ndarray | None = None  # a class number for each image, or -1
    groups: np.ndarray | None = None  # a group number for each image, or -1
    shares: np.ndarray | None = None  # for each class; they add up to 1

    @property
    def labelled(self) -> int:
        return 0 if self.labels is None else int((self.labels >= 0).sum())

    def rows(self, kept: Any) -> Hints:
        by_image = {"labels": self.labels, "groups": self.groups}
        return replace(self, **{name: values[kept] for name, values in by_image.items() if values is not None})

    def with_labels_for_copies(self, digests: Sequence[str]) -> Hints:
        """An image without a label takes that of an identical one."""
        labels = pd.Series(self.labels).where(lambda numbers: numbers >= 0)
        of_copies = labels.groupby(list(digests)).transform("first")
        return replace(self, labels=labels.fillna(of_copies).fillna(-1).to_numpy(int))

    def one_hot(self, images: int, classes: int) -> np.ndarray:
        """The labels as (images, classes), all zero for an image without one."""
        return self.imposed_on(np.zeros((images, classes), np.float32))

    def imposed_on(self, probabilities: np.ndarray) -> np.ndarray:
        """A copy in which each labelled image is certain of its label."""
        if self.labels is None:
            return probabilities
        given = self.labels[:, None] == np.arange(probabilities.shape[1])
        return np.where(self.labels[:, None] < 0, probabilities, given)


NO_HINTS = Hints()


def read_groups(groups: AnswersLike, names: Sequence[str], folder: object) -> pd.Series:
    """The group of each image that has one. Groups are names, compared exactly."""
    if isinstance(groups, str | os.PathLike):
        source = str(groups)
        table = read_table(Path(groups), lambda name: columns.plain(name) in columns.IMAGE)
    else:
        source, table = "The groups", as_table(groups, "The groups").rows
    image = columns.image_column_name(table)
    others = [name for name in table if name != image]
    group = columns.find(others, _GROUP)
    if group is None and len(others) == 1:
        group = others[0]
    if group is not None and image is None and folder is None and len(table) == len(names):
        table, image = table.assign(image=list(names)), "image"
    if group is None or image is None:
        raise InputError(f"{source} must have a column headed image and one headed group.")

    rows = table[[image, group]].map(cell_text).set_axis(["image", "group"], axis=1)
    rows = rows.query("image != '' and group != ''")
    first_rows = first_rows_of(rows["image"], rows.index)
    rows = (
        rows.assign(image=rows["image"].map(match_references(first_rows, names, source, folder)))
        .dropna()
        .drop_duplicates()
    )
    if rows.empty:
        raise InputError(f"{source} gives no image a group. Give each image's path relative to the image folder.")
    repeated = rows["image"][rows["image"].duplicated()]
    if not repeated.empty:
        raise InputError(
            f"{source}, row {repeated.index[0]}: {repeated.iloc[0]!r} is in two groups. Keep one of its rows."
        )
    return rows.set_index("image")["group"]


def read_shares(shares: SharesLike, classes: Sequence[str]) -> np.ndarray:
    """From `equal`, or a number for every class: a fraction, a percentage or a count."""
    if isinstance(shares, str | os.PathLike):
        if str(shares) == "equal":
            return np.full(len(classes), 1 / len(classes))
        source = str(shares)
        table = read_table(Path(shares), lambda name: columns.plain(name) in _SHARE)
        label = columns.find(table.columns, columns.LABEL)
        share = columns.find(table.columns, _SHARE)
        if list(table.columns) == ["image", "label"]:  # how a JSON object is read
            label, share = table.columns
        if not (label and share):
            raise InputError(f"{source} must have a column headed class and one headed share.")
        names, values = table[label], table[share]
    else:
        source = "The shares"
        by_class = dict(shares)
        rows = range(1, len(by_class) + 1)
        names = pd.Series(list(by_class), rows)
        values = pd.Series(list(by_class.values()), rows, name="share")

    _refuse_thousands(values, source)
    names, values = names.map(cell_text), to_numbers(values, source)
    numbers = names.map(match_labels(first_rows_of(names, names.index), classes, source))
    invalid = numbers.duplicated() | ~(values >= 0)
    if invalid.any():
        row = invalid.idxmax()
        raise InputError(
            f"{source}, row {row}: the share of {names[row]!r} is repeated, empty or negative. "
            "Give each class one share, of 0 or more."
        )
    if missing := [name for number, name in enumerate(classes) if number not in set(numbers)]:
        raise InputError(f"{source} has no share for {quote_first(missing)}. Give every class one, 0 if it is absent.")
    if not values.sum():
        raise InputError(f"{source}: every share is 0. Give the classes that are present a share.")
    return values.to_numpy()[numbers.to_numpy().argsort()] / values.sum()


def _refuse_thousands(shares: pd.Series, source: str) -> None:
    """`1,000` and `1.000` are one or a thousand. Another share such as `0,25` or `12,5` shows which."""
    texts = {row: cell.strip() for row, cell in shares.items() if isinstance(cell, str)}
    grouped = {
        row: text for row, text in texts.items() if re.fullmatch(r"[1-9]\d{0,2}([,.' \u00a0\u202f]\d{3})+", text)
    }
    for row, text in grouped.items():
        mark = text[-4]
        is_decimal_mark = any(mark in other for place, other in texts.items() if place not in grouped)
        if not is_decimal_mark or text.count(mark) > 1:
            raise InputError(
                f"{source}, row {row}: the share {text!r} may have a thousands separator or a decimal mark. Write "
                f"{text.replace(mark, '')} for a count, or add a fourth decimal place."
            )
