"""The layouts that answers come in, each turned into one form: a label and perhaps a score per entry."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from outgrow.data import columns
from outgrow.data.classes import by_name
from outgrow.data.tables import cell_text
from outgrow.errors import InputError, some

BLANKS = ("", "n/a", "#n/a", "nan", "null")  # ways to write that there is no answer, unless a class has that name


@dataclass(frozen=True)
class Listed:
    """Any number of entries per row."""

    entries: pd.DataFrame  # row, label, score (NaN where none is given), rank
    score_heading: str = ""


@dataclass(frozen=True)
class Wide:
    """One column of scores per class."""

    scores: pd.DataFrame  # indexed by row; NaN where blank
    score_heading: str = ""


def read_layout(table: pd.DataFrame, classes: Sequence[str] | None, source: str) -> Listed | Wide:
    """`table` is without its image column."""
    repeated = table.columns[table.columns.duplicated()]
    if len(repeated := repeated[repeated != ""]):
        raise InputError(f"{source} has two columns named {repeated[0]!r}. Delete or rename one.")
    table = table.loc[:, ~table.columns.duplicated()]

    if ranked := _numbered_pairs(table):
        return _listed(table, ranked, classes, source)
    # A class may be called `tag` or `description`. A column of fractions is never a column of labels.
    label = columns.find((name for name in table if not _has_fractions(table[name])), columns.LABEL)
    if wide := _wide(table, label, classes, source):
        return wide
    score = columns.find(table, columns.SCORE)
    others = [name for name in table if name not in (score, "")]
    if label is None and len(others) == 1 and not _has_fractions(table[others[0]]):
        label = others[0]
    if label is None and (score is None or not any(map(_is_nested, table[score].head(100)))):
        raise InputError(
            f"{source} has no label column that we know among {some(table.columns, 8)}. "
            "Head it 'label', or give one column of scores per class."
        )
    return _listed(table, [(label, score)], classes, source)


def to_numbers(cells: pd.Series, source: str) -> pd.Series:
    """Scores as numbers, from `0.5`, `0,5` or `50%`. Blanks become NaN."""
    numbers, bad = _parse_numbers(cells)
    if bad.any():
        place = bad.to_numpy().argmax()
        raise InputError(
            f"{source}, row {cells.index[place]}: {cell_text(cells.iloc[place])!r} under {cells.name!r} "
            "is not a score. Write a finite number, or leave the cell empty."
        )
    return numbers


def _parse_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
        return numbers, numbers == np.inf
    text = cells.astype("str").fillna("").str.strip().str.lstrip("'")
    figures = text.str.rstrip("% \u00a0").str.replace(",", ".").str.replace("\u2212", "-")
    numbers = pd.to_numeric(figures, errors="coerce").astype(float) / np.where(text.str.endswith("%"), 100, 1)
    return numbers, (numbers.isna() & ~text.str.lower().isin(BLANKS)) | (numbers == np.inf)


def _is_numeric(cells: pd.Series) -> bool:
    """By majority, so that one mistyped cell is reported and does not hide its whole column."""
    numbers, bad = _parse_numbers(cells.head(200))
    return bool(numbers.notna().sum() >= max(bad.sum(), 1))


def _has_fractions(cells: pd.Series) -> bool:
    return _is_numeric(cells) and bool((_parse_numbers(cells.head(200))[0].dropna() % 1 != 0).any())


def _wide(table: pd.DataFrame, label: str | None, classes: Sequence[str] | None, source: str) -> Wide | None:
    numeric = [name for name in table if name not in (label, "") and _is_numeric(table[name])]
    prefixed = {name: name[match.end() :] for name in numeric if (match := columns.SCORE_PREFIX.match(name))}
    own_names = by_name(numeric, classes or [])
    if len(prefixed) > 1 and not own_names.keys() & prefixed.keys() and _share_a_prefix(prefixed, numeric):
        names, heading = prefixed, next(iter(prefixed))
    else:
        spare = (*columns.SCORE, *columns.RANK, *columns.BOOKKEEPING, *columns.WEAK_IMAGE, *columns.TRUE_LABEL)
        names, heading = {name: name for name in numeric if name in own_names or columns.plain(name) not in spare}, ""
        # Beside fractional scores, whole numbers above 1 are sizes, times or ids.
        if any(_has_fractions(table[name]) for name in names):
            names = {name: name for name in names if name in own_names or not _is_count(table[name])}
    if len(names) < 2:
        return None
    if label is not None:
        # With a label column present, the numbers are class scores only if they go by the labels' names.
        labels = {cell_text(cell) for cell in table[label].head(1000)} - {""}
        if len(by_name(labels, list(names.values()))) <= len(labels) / 2 and len(own_names) < 2:
            return None
    return Wide(pd.concat([to_numbers(table[name], source).rename(names[name]) for name in names], axis=1), heading)


def _share_a_prefix(prefixed: Mapping[str, str], numeric: Sequence[str]) -> bool:
    """`p_cat, p_dog` do. `p_trap, p_clamp, elbow, tee` are four classes."""
    prefixes = {name.removesuffix(rest).casefold() for name, rest in prefixed.items()}
    spare = (*columns.SCORE, *columns.BOOKKEEPING, *columns.WEAK_IMAGE)
    return len(prefixes) == 1 and len(prefixed) > sum(
        n not in prefixed and columns.plain(n) not in spare for n in numeric
    )


def _is_count(cells: pd.Series) -> bool:
    numbers = _parse_numbers(cells)[0].dropna()
    return bool((numbers % 1 == 0).all() and numbers.max() > 1)


def _numbered_pairs(table: pd.DataFrame) -> list[tuple[str | None, str | None]]:
    """`label_1, score_1, label_2, ...` or `top1, top1_score, ...`, best first."""
    places: dict[int, dict[str, str]] = {}
    for name in table:
        if match := re.fullmatch(r"(?:top)?([a-z]*?)(\d{1,3})([a-z]*)", columns.plain(name)):
            word = match[1] + match[3]
            if word in columns.SCORE:
                places.setdefault(int(match[2]), {})["score"] = name
            elif (word in columns.LABEL or (not word and not name.isdecimal())) and not _has_fractions(table[name]):
                places.setdefault(int(match[2]), {})["label"] = name
    pairs = [(place.get("label"), place.get("score")) for _, place in sorted(places.items())]
    complete = all(label for label, _ in pairs) and (len(pairs) > 1 or all(score for _, score in pairs))
    one_hot = all(score is None and label and _is_numeric(table[label]) for label, score in pairs)
    return pairs if complete and not one_hot else []


def _listed(
    table: pd.DataFrame, pairs: Sequence[tuple[str | None, str | None]], classes: Sequence[str] | None, source: str
) -> Listed:
    blank = pd.Series(None, index=table.index, dtype=object)
    rank_name = columns.find(table, columns.RANK)
    ranks = to_numbers(table[rank_name], source).fillna(0) if rank_name else pd.Series(0, index=table.index)
    found = []
    for place, (label, score) in enumerate(pairs):
        cells = zip(table.index, table.get(label, blank), table.get(score, blank), ranks + place, strict=True)
        for row, labels, scores, rank in cells:
            try:
                found += [(row, *entry, rank + n) for n, entry in enumerate(_entries(labels, scores, classes))]
            except ValueError as error:
                raise InputError(f"{source}, row {row}: {error}.") from error

    entries = pd.DataFrame(found, columns=["row", "label", "score", "rank"], dtype=object)
    entries["label"] = [cell_text(label) for label in entries["label"]]
    blanks = set(BLANKS) - {name.lower() for name in classes or []}
    entries = entries[[label.lower() not in blanks for label in entries["label"]]]
    heading = pairs[0][1] or ""
    scores = to_numbers(pd.Series(entries["score"].to_numpy(), entries["row"], name=heading or "score"), source)
    return Listed(entries.assign(score=scores.to_numpy()).astype({"row": int, "rank": float}), heading)


def _is_nested(cell: Any) -> bool:
    return isinstance(_unpacked(cell), list | tuple | np.ndarray | Mapping)


def _unpacked(cell: Any) -> Any:
    """A list or mapping that was written into a cell, by a JSON writer or by pandas."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(cell.strip())
            except (ValueError, SyntaxError, RecursionError, MemoryError):
                continue
    return cell


def _entries(labels: Any, scores: Any, classes: Sequence[str] | None, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """The labels and scores in one row's cells, best first where there are no scores."""
    if depth > 8:
        raise ValueError("the answer is nested more than 8 deep. Give a list of labels and scores")
    labels, scores = _unpacked(labels), _unpacked(scores)
    sequence = list | tuple | np.ndarray
    if isinstance(scores, Mapping):
        yield from scores.items()
    elif isinstance(scores, sequence) and isinstance(labels, sequence):
        if len(labels) != len(scores):
            raise ValueError(f"there are {len(labels)} labels and {len(scores)} scores. Give one score per label")
        yield from zip(labels, scores, strict=True)
    elif isinstance(scores, sequence) and len(scores) and isinstance(scores[0], Mapping):
        yield from _entries(scores, None, classes, depth + 1)
    elif isinstance(scores, sequence):
        if classes is None or len(scores) != len(classes):
            raise ValueError(f"{len(scores)} scores have no names. Give --classes, with one class per score, in order")
        yield from zip(classes, scores, strict=True)
    elif isinstance(labels, Mapping):
        fields = {str(key): value for key, value in labels.items()}
        label, score = columns.find(fields, columns.LABEL), columns.find(fields, columns.SCORE)
        if (label and not isinstance(fields[label], float)) or (score and _is_nested(fields[score])):
            yield from _entries(fields.get(label or ""), fields.get(score or ""), classes, depth + 1)
        else:
            yield from ((name, value) for name, value in fields.items() if value is not None)
    elif isinstance(labels, sequence):
        if any(map(pd.api.types.is_float, labels)) and all(map(pd.api.types.is_number, labels)) and depth == 0:
            yield from _entries(None, labels, classes, depth + 1)
        elif len(labels) == 2 and pd.api.types.is_number(labels[1]) and (depth or isinstance(labels[0], str)):
            yield labels[0], labels[1]
        else:
            for item in labels:
                yield from _entries(item, None, classes, depth + 1)
    else:
        yield labels, scores
