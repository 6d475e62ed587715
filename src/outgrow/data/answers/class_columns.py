"""Reads a wide table, which has one column of scores per class, and tells those columns from other numbers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from outgrow.data.answers.cells import has_fractions, is_numeric, parse_numbers, to_numbers
from outgrow.data.answers.classes import by_name
from outgrow.data.answers.fields import Unclear
from outgrow.data.answers.rivals import says_true
from outgrow.data.answers.scores import ROUNDING
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.field_options import as_key
from outgrow.errors import quote_first

_WORD = r"(p|pr|probs?|proba|probability|scores?|conf|confidence|logits?|\.?pred|prediction|class|species)"
_AFFIXES = (
    re.compile(rf"(?i){_WORD}\((?P<name>.+)\)"),
    re.compile(rf"(?i){_WORD}([_ .:-]+|(?=\d+$))(?P<name>.+)"),
    re.compile(rf"(?i)(?P<name>.+?)[_ .:-]+{_WORD}"),
)
_NOT_CLASSES = (*columns.SCORE, *columns.RANK, *columns.BOOKKEEPING, *columns.WEAK_IMAGE, *columns.TRUE_LABEL)
_MEASURES = {*columns.SCORE, *columns.MEASURES} - {"p"}
_ENOUGH_ROWS = 5  # for sums of 1 to be more than chance
_MOST_EXTRA_COLUMNS = 6  # on either side of the classes


@dataclass(frozen=True)
class Wide:
    scores: pd.DataFrame  # a column per class, indexed by row; NaN where blank
    label_only: pd.Series  # by row: whether it has a label and no scores. It is given a 1 under that label
    fields: dict[str, str]  # what `--field` would say to read the same
    found: str  # the same in words
    score_heading: str = ""
    converted_from: str | None = None  # the scale that the scores had, if they are already probabilities

    @property
    def in_class_order(self) -> bool:
        return all(map(str.isdecimal, self.scores.columns))


def read_wide(table: pd.DataFrame, label: str | None, classes: Sequence[str] | None, source: str) -> Wide | None:
    """None if the table is not wide. `label` is the heading of its column of labels, if it has one."""
    parsed = {name: parse_numbers(table[name]) for name in table if name and is_numeric(table[name])}
    parsed = {name: cells for name, cells in parsed.items() if not says_true(name) or has_fractions(table[name])}
    numbers = pd.DataFrame({name: values for name, (values, _) in parsed.items()})
    if label in numbers and _is_one_hot(numbers):  # one of the classes is called `tag` or the like
        label = None
    numbers = numbers.drop(columns=[label], errors="ignore")
    if numbers.shape[1] < 2:
        return None
    labels = table[label].map(cell_text) if label else pd.Series("", table.index)
    labelled = list(set(labels) - {""})
    known = by_name(numbers, classes or labelled)

    # `names` has the class of each column. It is certain if an affix, --classes or a sum of 1 shows it.
    affix, names = _with_one_affix([name for name in numbers if name not in known], len(known))
    if not names and classes and len(known) == len(classes):
        names = {name: name for name in known}
    if not names:
        names = {name: name for name in _adding_up(numbers, known)}
    is_certain = bool(names)
    if not is_certain:
        names = {name: name for name in _plausible(numbers, known)}

    if len(names) < 2:
        return None
    if label and not _are_scores_of_labels(list(names.values()), labelled, classes, is_certain):
        fractions = numbers[[name for name in names if has_fractions(numbers[name])]]
        if len(table) >= _ENOUGH_ROWS and len(_adding_up(fractions, {})) == len(names):
            raise Unclear(
                f"{source}: {quote_first(names)} add up like scores for each class, but are not named after the "
                f"labels under {label!r}.",
                [_as_fields(names, numbers), {"label": label}],
                "Head each column of scores with its class, or delete those columns.",
            )
        return None
    if is_certain and not affix and not known:
        left_out = [name for name in _plausible(numbers, known) if name not in names]
        if left_out:
            raise Unclear(
                f"{source}: the scores add up without {quote_first(left_out)}, so it is unclear which columns are "
                "classes.",
                [_as_fields(some, numbers) for some in (names, names | {name: name for name in left_out})],
                "List the classes in --classes.",
            )

    scores = pd.concat(
        [to_numbers(table[key], source, parsed[key]).rename(name) for key, name in names.items()], axis=1
    )
    all_zero = scores.fillna(0).eq(0).all(axis=1)  # a failed call, which is no answer
    scores = scores.mask(all_zero, np.nan, axis=0)
    label_places = labels.map(by_name(labelled, list(scores.columns)))
    # Beside sure columns, `label` may be the truth. A prediction that differs from them was made by another rule.
    if not is_certain or columns.plain(label or "") in columns.PREDICTION:
        texts = [name for name in table if name and name not in numbers and not says_true(name)]
        _check_guess(scores, label_places, texts, label, _as_fields(names, numbers), source)
    label_only = scores.isna().all(axis=1) & label_places.notna()
    is_own_label = label_places.to_numpy()[:, None] == range(len(names))
    scores = scores.mask(label_only.to_numpy()[:, None] & is_own_label, 1)
    found = f"a score for each class in {quote_first(names, 3)}"
    return Wide(scores, label_only, _as_fields(names, numbers), found, affix)


def _as_fields(names: dict[str, str], numbers: pd.DataFrame) -> dict[str, str]:
    """A pattern if one fits just these columns, and else a JMESPath expression that lists them."""
    heading, name = next(iter(names.items()))
    start, _, end = heading.partition(name) if heading.startswith(name) else heading.rpartition(name)
    fitting = {heading for heading in numbers if heading.startswith(start) and heading.endswith(end)}
    if fitting == {f"{start}{name}{end}" for name in names.values()}:
        return {"score": f"{start}*{end}"}
    return {"score": "{" + ", ".join(f"{as_key(name)}: {as_key(heading)}" for heading, name in names.items()) + "}"}


def _is_one_hot(numbers: pd.DataFrame) -> bool:
    return numbers.shape[1] > 2 and bool(numbers.isin([0, 1]).all(axis=None) and numbers.sum(axis=1).eq(1).all())


def _are_scores_of_labels(names: list[str], labels: list[str], classes: Sequence[str] | None, is_certain: bool) -> bool:
    """Whether columns beside a column of labels are those labels' scores, and not sizes, times or other measures."""
    if classes and is_certain and all(map(str.isdecimal, names)):
        return True
    return len(by_name(names, classes or labels)) >= (1 if is_certain else 2)


def _with_one_affix(headings: Sequence[str], known: int) -> tuple[str, dict[str, str]]:
    """`p_cat, p_dog` or `cat_prob, dog_prob`: the affix, and each heading's class. `p_trap, elbow, tee` have none."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for heading, pattern in product(headings, _AFFIXES):
        match = pattern.fullmatch(heading)
        if match and columns.plain(heading) not in _NOT_CLASSES:
            affix = heading.replace(match["name"], "", 1).casefold()
            groups[affix][heading] = match["name"]
    affix, names = max(groups.items(), key=lambda group: len(group[1]), default=("", {}))
    others = known + sum(name not in names and columns.plain(name) not in _NOT_CLASSES for name in headings)
    return (affix, names) if len(names) > max(others, 1) else ("", {})


def _adding_up(numbers: pd.DataFrame, known: dict[str, int]) -> list[str]:
    """The widest stretch of neighbouring columns that adds up to 1, or to 100, in nearly every row."""
    values = numbers.fillna(0).to_numpy().clip(-1e9, 1e9)
    running_totals = np.hstack([np.zeros((len(values), 1)), values.cumsum(1)])
    for start, skipped_at_end in sorted(product(range(_MOST_EXTRA_COLUMNS + 1), repeat=2), key=sum):
        end = max(numbers.shape[1] - skipped_at_end, 0)
        names = list(numbers.columns[start:end])
        if len(names) < 2 or not set(known) <= set(names) or values[:, start:end].min() < 0:
            continue
        sums = running_totals[:, end] - running_totals[:, start]
        sums = sums[sums != 0]
        if len(sums) and any((abs(sums / whole - 1) < ROUNDING).mean() >= 0.9 for whole in (1, 100)):
            return [name for name in names if _may_be_class(numbers[name], known) or numbers[name].max() > 0.5]
    return []


def _plausible(numbers: pd.DataFrame, known: dict[str, int]) -> list[str]:
    """The columns that could be classes. This is for logits and independent scores, which have no sum to go by."""
    names = [name for name in numbers if _may_be_class(numbers[name], known)]
    with_fractions = {name for name in names if has_fractions(numbers[name])}
    if not with_fractions:
        return names
    # Beside fractions, whole numbers above 1 are sizes, times or ids.
    return [name for name in names if name in known or name in with_fractions or numbers[name].max() <= 1]


def _may_be_class(column: pd.Series, known: dict[str, int]) -> bool:
    """A rank, an id or a width is a whole number, so fractions under `k`, `key` or `row` belong to a class."""
    word = columns.plain(column.name)
    return column.name in known or word not in _NOT_CLASSES or (word not in _MEASURES and has_fractions(column))


def _check_guess(
    scores: pd.DataFrame, places: pd.Series, texts: list[str], label: str | None, fields: dict[str, str], source: str
) -> None:
    """Columns that were taken for classes by elimination must not contradict the rest of the table."""
    if label is None and texts:
        raise Unclear(
            f"{source}: it is unclear whether the answers are under {quote_first(texts)} or under "
            f"{quote_first(scores.columns)}.",
            [fields, *({"label": name} for name in texts)],
            "Head the column of labels 'label', or delete the columns that are not class scores.",
        )
    best = pd.Series(scores.fillna(-np.inf).to_numpy().argmax(1), scores.index)
    is_highest = scores.eq(scores.max(axis=1), axis=0).to_numpy()
    differs = pd.Series(~is_highest[range(len(scores)), places.fillna(0).astype(int)], scores.index)
    differs = differs[places.notna() & scores.notna().any(axis=1)]
    if differs.any():
        row = differs.idxmax()
        raise Unclear(
            f"{source}, row {row}: the highest score is under {scores.columns[best[row]]!r}, which is not the row's "
            f"{label}.",
            [{"label": label or ""}, fields],
            "Delete the columns that are not class scores, or list the classes in --classes.",
        )
