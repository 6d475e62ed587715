"""The report's counts of images: by class, and by pair of classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

MAX_MATRIX_CLASSES = 12  # more columns do not fit a phone
LONGEST_HEADING = 3  # letters; longer names head their columns by a key


@dataclass(frozen=True)
class Matrix:
    classes: list[str]  # of the rows, and of the columns
    keys: list[str]  # which head the columns
    counts: list[list[int]]


def matrix(rows: pd.Series, columns: pd.Series, classes: Sequence[str]) -> Matrix:
    """Both hold class names. An image that lacks either is not counted."""
    row_numbers, column_numbers = (pd.Index(classes).get_indexer(labels) for labels in (rows, columns))
    counts, both = np.zeros((len(classes), len(classes)), int), (row_numbers >= 0) & (column_numbers >= 0)
    np.add.at(counts, (row_numbers[both], column_numbers[both]), 1)
    are_short = max(map(len, classes)) <= LONGEST_HEADING
    keys = list(classes) if are_short else [chr(ord("A") + number) for number in range(len(classes))]
    return Matrix(list(classes), keys, counts.tolist())


def class_sizes(labels: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """By class: the images `before` and `after`, with the largest change first."""
    counts = {"before": labels["blackbox"].value_counts(), "after": labels["model"].value_counts()}
    sizes = pd.DataFrame(counts).reindex(classes).fillna(0).astype(int)
    return sizes.iloc[np.argsort(-(sizes["after"] - sizes["before"]).abs(), kind="stable")]


def recalls(labels: pd.DataFrame, true: pd.Series) -> pd.DataFrame:
    """By true class: its `images`, and how many of them each source got right. The model's most errors come first."""
    table = labels.eq(true, axis=0).groupby(true).sum().assign(images=true.value_counts())
    return table.iloc[np.argsort(table["model"] - table["images"], kind="stable")]


def confusions(labels: pd.DataFrame, true: pd.Series) -> pd.DataFrame:
    """By true class and wrong label: how often each source made that mistake. The model's commonest come first."""
    mistakes = labels.assign(true=true).melt("true", var_name="whose", value_name="given").dropna()
    counts = mistakes[mistakes["true"] != mistakes["given"]].groupby(["true", "given", "whose"]).size()
    table = counts.unstack(fill_value=0).reindex(columns=labels.columns, fill_value=0)
    ranked_by = [whose for whose in ("model", "blackbox") if whose in table]
    return table[table[ranked_by].any(axis=1)].sort_values(ranked_by, ascending=False, kind="stable")
