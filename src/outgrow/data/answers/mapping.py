"""From a vendor's vocabulary to the user's classes."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from outgrow.data.answers.classes import by_name, classes_among, fold, match_labels
from outgrow.data.answers.scores import ROUNDING
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.documents import read_table
from outgrow.errors import InputError

MappingLike = str | os.PathLike[str] | Mapping[Any, Any]

ANY_OTHER = "*"
MAX_DRAFT_ROWS = 200
_FROM = ("label", "vendorlabel", "blackboxlabel", "from", "source")
_TO = ("class", "classes", "myclass", "to", "target", "mapsto")


@dataclass(frozen=True)
class LabelMap:
    source: str
    targets: dict[str, list[str]]  # by folded label; an empty list is no answer
    rows: dict[str, int]  # where each target first stands

    def of(self, label: str, classes: Sequence[str] | None) -> list[str]:
        """The classes that a label maps to. One without a row stays itself if it is a class, or no `*` row exists."""
        if fold(label) in self.targets:
            return self.targets[fold(label)]
        if by_name([label], classes or list(self.rows)):
            return [label]
        return self.targets.get(ANY_OTHER, [label])

    def classes(self, targets: Iterable[str]) -> list[str]:
        return classes_among([*self.rows, *targets])


def read_mapping(mapping: MappingLike, classes: Sequence[str] | None) -> LabelMap:
    """A label and a class in each row. A label may have several rows, or several classes between `|` or `;`."""
    rows: list[Any]
    if isinstance(mapping, Mapping):
        source = "The mapping"
        rows = [(row, *item) for row, item in enumerate(mapping.items(), 1)]
    else:
        source = str(mapping)
        table = read_table(Path(mapping), lambda name: columns.plain(name) in (*_FROM, *_TO))
        label = columns.find(table.columns, _FROM)
        target = columns.find(table.columns, _TO)
        if list(table.columns) == ["image", "label"]:  # how a JSON object is read
            label, target = table.columns
        if not (label and target and len(table)):
            raise InputError(f"{source} must have a column headed label, one headed class, and some rows.")
        rows = list(table[[label, target]].itertuples())

    targets: dict[str, list[str]] = {}
    first_rows: dict[str, int] = {}
    for row, label, cell in rows:
        names = [cell_text(name) for name in (cell if isinstance(cell, list | tuple) else [cell])]
        if len(names) == 1 and not by_name(names, classes or []):
            names = [name.strip() for name in re.split("[|;]", names[0])]
        names = [name for name in names if name]
        label = fold(cell_text(label))
        if not label and names:
            raise InputError(
                f"{source}, row {row}: the class {names[0]!r} has no label. Fill it in, or delete the row."
            )
        if label in targets and bool(targets[label]) != bool(names):
            raise InputError(
                f"{source}, row {row}: {label!r} has a class in one row and an empty class in another. "
                "Delete one of those rows."
            )
        targets.setdefault(label, []).extend(names)
        first_rows = dict.fromkeys(names, row) | first_rows
    if classes:
        match_labels(first_rows, classes, source)
    return LabelMap(source, targets, first_rows)


def map_scores(scores: np.ndarray, targets: Sequence[set[int]], count: int) -> np.ndarray:
    """(images, classes), from fractions for each label. NaN is no score, and a label's classes share its score.

    Where labels exclude each other, a class gets the sum of its labels. Where scores are independent, as for
    `animal` and `cat`, it gets the highest, so that many weak labels do not make a strong one.
    """
    exclusive = np.nansum(scores, 1).max() <= 1 + ROUNDING
    mapped = np.full((len(scores), count), np.nan)
    for column, numbers in zip(scores.T, targets, strict=True):
        for number in numbers:
            share = column / len(numbers)
            so_far = mapped[:, number]
            highest = np.fmax(so_far, share)  # fmax ignores a NaN, where a sum would become one
            mapped[:, number] = np.fmax(highest, so_far + share) if exclusive else highest
    return mapped


def draft_mapping(labels: Sequence[str], classes: Sequence[str]) -> str:
    """A mapping file with a guess for each label, from shared words or a near spelling."""

    def words(name: str) -> set[str]:
        return {word.removesuffix("s") for word in re.findall(r"[^\W_]{2,}", name.casefold())}

    by_spelling = {fold(name): name for name in classes}
    class_words = {name: words(name) for name in classes}
    guesses = {}
    for label in labels[: 10 * MAX_DRAFT_ROWS]:
        own = words(label)
        related = [name for name, theirs in class_words.items() if own and theirs and (own <= theirs or theirs <= own)]
        if not related:
            related = [by_spelling[near] for near in get_close_matches(fold(label), by_spelling, n=1, cutoff=0.8)]
        guesses[label] = related
    shown = sorted(guesses, key=lambda label: not guesses[label])[:MAX_DRAFT_ROWS]
    rows = [("label", "class"), *((label, "|".join(guesses[label])) for label in shown)]
    if len(labels) > len(shown):
        rows.append((ANY_OTHER, ""))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
