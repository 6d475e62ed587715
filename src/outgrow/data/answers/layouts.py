"""The layouts that answers come in, each turned into one form: a label and perhaps a score per entry."""

import re
from collections.abc import Sequence

import pandas as pd

from outgrow.data.answers.cells import has_fractions, is_nested, is_numeric
from outgrow.data.answers.class_columns import Wide, read_wide
from outgrow.data.answers.described import nested_readings
from outgrow.data.answers.fields import Fields, Unclear
from outgrow.data.answers.listed import Listed, read_listed
from outgrow.data.answers.rivals import label_columns, rival_labels, says_true, score_column
from outgrow.data.answers.two_classes import class_in_heading, read_one_probability
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.errors import InputError, quote_first


def read_layout(table: pd.DataFrame, fields: Fields, classes: Sequence[str] | None, source: str) -> Listed | Wide:
    """`table` is without its image column."""
    repeated = [name for name in table.columns[table.columns.duplicated()] if name != ""]
    if repeated:
        raise InputError(f"{source} has two columns named {repeated[0]!r}. Delete or rename one.")
    table = table.loc[:, ~table.columns.duplicated()]

    if not fields.names_the_answers and (ranked := _numbered_pairs(table, source)):
        return read_listed(table, ranked, classes, source)
    labels = label_columns(table) if fields.label is None else [fields.label] if fields.label else []
    if not labels and fields.label is None:  # classes may have names such as `0.5`
        labels = [name for name in table if columns.plain(name) in columns.LABEL and _are_classes(table[name], classes)]
    labels = [name for name in labels if name != fields.score or fields.label]
    label = next(iter(labels), None)
    if not fields.names_the_answers and fields.score is None and (wide := read_wide(table, label, classes, source)):
        if len(labels) > 1 and wide.label_only.any():
            raise rival_labels(table, labels, source)
        return wide
    score_is_whole_answer = fields.score and fields.label is None and _has_named_scores(table[fields.score])
    if score_is_whole_answer:
        labels, label = [], None
    if len(labels) > 1:
        raise rival_labels(table, labels, source)

    if label and fields.score is None and has_fractions(table[label]) and not _are_classes(table[label], classes):
        return read_one_probability(table[label], classes, fields.scale, source)
    score = score_column(table, label, source) if fields.score is None else fields.score or None
    others = [name for name in table if name not in (score, "") and not says_true(name)]
    if label is None and fields.label is None and not fields.score and len(others) == 1:
        is_yes_or_no = classes and len(classes) == 2 and class_in_heading(others[0], classes) is not None
        if not (has_fractions(table[others[0]]) or (is_yes_or_no and is_numeric(table[others[0]]))):
            label = others[0]
        elif score is None:
            score = others[0]
    if label is None and score and is_numeric(table[score]) and (fields.score or set(others) <= {score}):
        return read_one_probability(table[score], classes, fields.scale, source)
    if label is None and (score is None or not any(map(is_nested, table[score].head(100)))):
        raise _no_labels(table, source)
    return read_listed(table, [(label, score)], classes, source)


def _are_classes(cells: pd.Series, classes: Sequence[str] | None) -> bool:
    return set(cells.head(1000).map(cell_text)) <= {"", *(classes or [])}


def _has_named_scores(cells: pd.Series) -> bool:
    return any(isinstance(cell, dict) for cell in cells.head(100))


def _no_labels(table: pd.DataFrame, source: str) -> Unclear:
    """A column in which no text repeats is one of names or times."""
    plain = [name for name in table if name and not any(map(is_nested, table[name].head(100)))]
    plain = [name for name in plain if has_fractions(table[name]) or len(table) < 20 or table[name].duplicated().any()]
    return Unclear(
        f"{source} has no column of labels. Beside the images it has {quote_first(table.columns, 8) or 'nothing'}.",
        nested_readings(table) or [{"score" if has_fractions(table[name]) else "label": name} for name in plain],
        "Head the column of labels 'label', or give one column of scores per class.",
    )


def _numbered_pairs(table: pd.DataFrame, source: str) -> list[tuple[str | None, str | None]]:
    """`label_1, score_1, label_2, ...` or `top1, top1_score, ...`, best first."""
    places: dict[int, dict[str, str]] = {}
    for name in table:
        if match := re.fullmatch(r"(?:top)?([a-z]*?)(\d{1,3})([a-z]*)", columns.plain(name)):
            word = match[1] + match[3]
            if word in columns.SCORE:
                places.setdefault(int(match[2]), {})["score"] = name
            elif not name.isdecimal() and not has_fractions(table[name]):
                places.setdefault(int(match[2]), {})["label" if word in (*columns.LABEL, "") else "other"] = name
    ordered = [place for _, place in sorted(places.items()) if place.keys() != {"other"}]
    if len(ordered) > 1 and all(place.keys() == {"other", "score"} for place in ordered):
        first = {"label": ordered[0]["other"], "score": ordered[0]["score"]}
        raise Unclear(
            f"{source}: {first['label']!r}, {first['score']!r} and the like look like ranked answers, and not like a "
            "score for each class.",
            [{name: re.sub(r"\d+", "*", heading, count=1) for name, heading in first.items()}],
            "Head them label_1, score_1 and so on.",
        )
    pairs = [(place.get("label"), place.get("score")) for place in ordered]
    complete = all(label for label, _ in pairs) and (len(pairs) > 1 or all(score for _, score in pairs))
    one_hot = all(score is None and label and is_numeric(table[label]) for label, score in pairs)
    return pairs if complete and not one_hot else []
