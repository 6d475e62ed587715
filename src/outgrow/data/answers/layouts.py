"""The layouts that answers come in, each turned into one form: a label and perhaps a score per entry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from outgrow.data.answers import cells
from outgrow.data.answers.cells import BLANKS, has_fractions, is_nested, is_numeric, to_numbers
from outgrow.data.answers.class_columns import Wide, read_wide
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.errors import InputError, quote_first


@dataclass(frozen=True)
class Listed:
    """Answers as entries of a label and its score. One row of the table may give any number of them."""

    entries: pd.DataFrame  # row, label, score (NaN where none is given), rank
    score_heading: str = ""


def read_layout(table: pd.DataFrame, classes: Sequence[str] | None, source: str) -> Listed | Wide:
    """`table` is without its image column."""
    repeated = [name for name in table.columns[table.columns.duplicated()] if name != ""]
    if repeated:
        raise InputError(f"{source} has two columns named {repeated[0]!r}. Delete or rename one.")
    table = table.loc[:, ~table.columns.duplicated()]

    if ranked := _numbered_pairs(table):
        return _listed(table, ranked, classes, source)
    # A class may be called `tag` or `description`. A column of fractions is never a column of labels.
    label = columns.find((name for name in table if not has_fractions(table[name])), columns.LABEL)
    if wide := read_wide(table, label, classes, source):
        return wide
    score = columns.find(table, columns.SCORE)
    if not score:  # a list of labels with their scores says more than the label beside it
        nested = (name for name in table if any(map(_holds_scores, table[name].head(100))))
        label = columns.find(nested, columns.LABEL) or label
    others = [name for name in table if name not in (score, "")]
    if label is None and len(others) == 1 and not has_fractions(table[others[0]]):
        label = others[0]
    if label is None and (score is None or not any(map(is_nested, table[score].head(100)))):
        raise InputError(
            f"{source} has no column of labels. Beside the images it has {quote_first(table.columns, 8) or 'nothing'}. "
            "Head the column of labels 'label', or give one column of scores per class."
        )
    return _listed(table, [(label, score)], classes, source)


def _holds_scores(cell: Any) -> bool:
    return is_nested(cell) and bool(re.search(r"\d\.\d", str(cell)))


def _numbered_pairs(table: pd.DataFrame) -> list[tuple[str | None, str | None]]:
    """`label_1, score_1, label_2, ...` or `top1, top1_score, ...`, best first."""
    places: dict[int, dict[str, str]] = {}
    for name in table:
        if match := re.fullmatch(r"(?:top)?([a-z]*?)(\d{1,3})([a-z]*)", columns.plain(name)):
            word = match[1] + match[3]
            if word in columns.SCORE:
                places.setdefault(int(match[2]), {})["score"] = name
            elif (word in columns.LABEL or (not word and not name.isdecimal())) and not has_fractions(table[name]):
                places.setdefault(int(match[2]), {})["label"] = name
    pairs = [(place.get("label"), place.get("score")) for _, place in sorted(places.items())]
    complete = all(label for label, _ in pairs) and (len(pairs) > 1 or all(score for _, score in pairs))
    one_hot = all(score is None and label and is_numeric(table[label]) for label, score in pairs)
    return pairs if complete and not one_hot else []


def _listed(
    table: pd.DataFrame, pairs: Sequence[tuple[str | None, str | None]], classes: Sequence[str] | None, source: str
) -> Listed:
    blank = pd.Series(None, index=table.index, dtype=object)
    rank_name = columns.find((name for name in table if is_numeric(table[name])), columns.RANK)
    ranks = to_numbers(table[rank_name], source).fillna(0) if rank_name else pd.Series(0, index=table.index)
    found = []
    for place, (label, score) in enumerate(pairs):
        rows = zip(table.index, table.get(label, blank), table.get(score, blank), ranks + place, strict=True)
        for row, labels, scores, rank in rows:
            try:
                found += [(row, *entry, rank + n) for n, entry in enumerate(cells.entries(labels, scores, classes))]
            except ValueError as error:
                raise InputError(f"{source}, row {row}: {error}.") from error

    entries = pd.DataFrame(found, columns=["row", "label", "score", "rank"], dtype=object)
    entries["label"] = [cell_text(label) for label in entries["label"]]
    blanks = set(BLANKS) - {name.lower() for name in classes or []}
    entries = entries.loc[[label.lower() not in blanks for label in entries["label"]]]
    heading = pairs[0][1] or ""
    scores = to_numbers(pd.Series(entries["score"].to_numpy(), entries["row"], name=heading or "score"), source)
    return Listed(entries.assign(score=scores.to_numpy()).astype({"row": int, "rank": float}), heading)
