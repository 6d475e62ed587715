"""Which columns of a table, if any, hold one class's scores each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from outgrow.data import columns
from outgrow.data.cells import has_fractions, is_numeric, parse_numbers, to_numbers
from outgrow.data.classes import by_name
from outgrow.data.scores import ROUNDING
from outgrow.data.tables import cell_text
from outgrow.errors import InputError, some

_WORD = r"(p|pr|probs?|proba|probability|scores?|conf|confidence|logits?)"
_AFFIXES = re.compile(rf"(?i){_WORD}[_ .:-]+(?P<name>.+)"), re.compile(rf"(?i)(?P<name>.+?)[_ .:-]+{_WORD}")
_NOT_CLASSES = (*columns.SCORE, *columns.RANK, *columns.BOOKKEEPING, *columns.WEAK_IMAGE, *columns.TRUE_LABEL)
_SAMPLE_ROWS = 200
_MOST_EXTRA_COLUMNS = 6  # on either side of the classes


@dataclass(frozen=True)
class Wide:
    scores: pd.DataFrame  # a column per class, indexed by row; NaN where blank
    score_heading: str = ""


def read_wide(table: pd.DataFrame, label: str | None, classes: Sequence[str] | None, source: str) -> Wide | None:
    """`label` is the heading of the table's column of labels, if it has one."""
    numeric = [name for name in table if name not in (label, "") and is_numeric(table[name])]
    if len(numeric) < 2:
        return None
    labels = table[label].map(cell_text) if label else pd.Series("", table.index)
    known = by_name(numeric, classes or list(set(labels) - {""}))
    sample = pd.DataFrame({name: parse_numbers(table[name].head(_SAMPLE_ROWS))[0] for name in numeric})

    heading, names = _with_one_affix([name for name in numeric if name not in known], len(known))
    certain = bool(names)
    if not certain:
        complete = list(known) if classes and len(known) == len(classes) else None
        found = complete or _adding_up(sample, known)
        if label and len(known) < 2 and not (found and all(map(str.isdecimal, found))) and not (found and known):
            return None  # sizes or times beside a plain column of labels
        left_out = [name for name in _plausible(sample, known) if found and name not in found]
        if left_out and not known:
            raise InputError(
                f"{source}: the scores add up without {some(left_out)}, so it is unclear which columns are classes. "
                "List the classes in --classes."
            )
        certain, names = bool(found), {name: name for name in found or _plausible(sample, known)}
    if len(names) < 2 or (label and not classes and not known and _are_indices(names, labels)):
        return None

    scores = pd.concat([to_numbers(table[column], source).rename(name) for column, name in names.items()], axis=1)
    scores = scores.mask(scores.fillna(0).eq(0).all(axis=1), np.nan, axis=0)  # a failed call, and no answer
    places = labels.map(by_name(labels.unique(), list(scores.columns)))
    if not certain:
        _check_guess(scores, places, [name for name in table if name not in numeric], label, source)
    for row, place in places[scores.isna().all(axis=1)].dropna().items():
        scores.iloc[scores.index.get_loc(row), int(place)] = 1
    return Wide(scores, heading)


def _with_one_affix(headings: Sequence[str], known: int) -> tuple[str, dict[str, str]]:
    """`p_cat, p_dog` or `cat_prob, dog_prob`: the affix, and each heading's class. `p_trap, elbow, tee` have none."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for heading, pattern in product(headings, _AFFIXES):
        if columns.plain(heading) not in _NOT_CLASSES and (match := pattern.fullmatch(heading)):
            groups[heading.replace(match["name"], "", 1).casefold()][heading] = match["name"]
    affix, names = max(groups.items(), key=lambda group: len(group[1]), default=("", {}))
    others = known + sum(name not in names and columns.plain(name) not in _NOT_CLASSES for name in headings)
    return (affix, names) if len(names) > max(others, 1) else ("", {})


def _adding_up(sample: pd.DataFrame, known: dict[str, int]) -> list[str] | None:
    """The widest run of neighbouring columns that adds up to 1, or to 100, in nearly every row."""
    values = sample.fillna(0).to_numpy()
    totals = np.hstack([np.zeros((len(values), 1)), values.cumsum(1)])
    for left, right in sorted(product(range(_MOST_EXTRA_COLUMNS + 1), repeat=2), key=sum):
        names = list(sample.columns[left : max(sample.shape[1] - right, 0)])
        if len(names) > 1 and set(known) <= set(names) and values[:, left : left + len(names)].min() >= 0:
            sums = totals[:, left + len(names)] - totals[:, left]
            sums = sums[sums != 0]
            if len(sums) and any((abs(sums / whole - 1) < ROUNDING).mean() >= 0.9 for whole in (1, 100)):
                return [name for name in names if _may_be_class(name, known) or sample[name].max() > 0.5]
    return None


def _plausible(sample: pd.DataFrame, known: dict[str, int]) -> list[str]:
    """For logits and independent scores, which have no sum to go by."""
    names = [name for name in sample if _may_be_class(name, known)]
    if any(has_fractions(sample[name]) for name in names):
        # Beside fractions, whole numbers above 1 are sizes, times or ids.
        names = [name for name in names if name in known or has_fractions(sample[name]) or sample[name].max() <= 1]
    return names


def _may_be_class(name: str, known: dict[str, int]) -> bool:
    return name in known or columns.plain(name) not in _NOT_CLASSES


def _are_indices(names: dict[str, str], labels: pd.Series) -> bool:
    """Numbered columns beside named labels, with no class list to join them."""
    return all(map(str.isdecimal, names.values())) and not by_name(labels.unique(), list(names.values()))


def _check_guess(scores: pd.DataFrame, places: pd.Series, texts: list[str], label: str | None, source: str) -> None:
    """Columns that were taken for classes by elimination must not contradict the rest of the table."""
    if label is None and (unknown := [name for name in texts if name]):
        raise InputError(
            f"{source}: it is unclear whether the answers are under {some(unknown)} or under {some(scores.columns)}. "
            "Head the column of labels 'label', or delete the columns that are not class scores."
        )
    best = pd.Series(scores.fillna(-np.inf).to_numpy().argmax(1), scores.index)
    differs = (best != places)[places.notna() & scores.notna().any(axis=1)]
    if differs.any():
        row = differs.idxmax()
        raise InputError(
            f"{source}, row {row}: the highest score is under {scores.columns[best[row]]!r}, which is not the row's "
            f"{label}. Delete the columns that are not class scores, or list the classes in --classes."
        )
