"""What one cell of an answers table can hold: a number however written, or a whole list of labels and scores."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.records import could_be_score
from outgrow.errors import InputError, quote_first

BLANKS = ("", "n/a", "#n/a", "nan", "null", "undefined", "<na>", "na", "none")  # ways to write that a cell is empty
NO_ANSWER = (*BLANKS, "-1", "-1.0")
MAX_NESTING = 8
_SAMPLED_CELLS = 200
_FIGURES = re.compile(r"[\d\s.,%eE+\-\u2212']+")
_SEQUENCES = (list, tuple, np.ndarray)


class UnclearRecord(ValueError):
    """A record inside a cell does not say which of `labels` is the key of its label."""

    def __init__(self, message: str, labels: Sequence[str], score: str | None) -> None:
        super().__init__(message)
        self.labels, self.score = labels, score


def is_no_answer(label: str, has_class_list: bool) -> bool:
    """For a label that is not a listed class. `none` and `Na` are common classes, where `None` and `NA` are not."""
    if label.lower() in ("na", "none") and not has_class_list:
        return label in ("NA", "None")
    return label.lower() in NO_ANSWER


def parse_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The numbers, from `0.5`, `0,5` or `50%` with NaN for a blank, and a mask of the cells that are invalid."""
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
        return numbers, numbers == np.inf
    text = (cells.map(str, na_action="ignore") if cells.dtype == object else cells).astype("str").fillna("")
    try:  # a column of plain numbers, as most are, converts many times faster in one step
        return parse_numbers(text.astype("float64[pyarrow]").astype(float))
    except ValueError:
        text = text.str.strip().str.lstrip("'")
    figures = text.str.rstrip("% \u00a0").str.replace(",", ".").str.replace("\u2212", "-")
    numbers = pd.to_numeric(figures, errors="coerce").astype(float) / np.where(text.str.endswith("%"), 100, 1)
    return numbers, (numbers.isna() & ~text.str.lower().isin(BLANKS)) | (numbers == np.inf)


def to_numbers(cells: pd.Series, source: str, parsed: tuple[pd.Series, pd.Series] | None = None) -> pd.Series:
    """Raises for the first invalid cell. `parsed` is the result of `parse_numbers`, if the caller has it."""
    numbers, bad = parsed or parse_numbers(cells)
    if bad.any():
        place = bad.to_numpy().argmax()
        raise InputError(
            f"{source}, row {cells.index[place]}: {cell_text(cells.iloc[place])!r} under {cells.name!r} "
            "is not a finite number. Correct that cell."
        )
    return numbers


def is_numeric(cells: pd.Series) -> bool:
    """By majority, so that one mistyped cell is reported and does not hide its whole column."""
    return len(_sampled_numbers(cells)) > 0


def has_fractions(cells: pd.Series) -> bool:
    return bool((_sampled_numbers(cells) % 1 != 0).any())


def _sampled_numbers(cells: pd.Series) -> pd.Series:
    """Numbers from all over the column, since tables are often sorted by class. Empty if most cells are not numbers."""
    filled = cells.dropna()
    if filled.dtype == "str":
        filled = filled[filled != ""]
    sample = filled[:: len(filled) // _SAMPLED_CELLS + 1]
    if not any(
        isinstance(cell, Number) or (isinstance(cell, str) and _FIGURES.fullmatch(cell)) for cell in sample.tolist()
    ):
        return pd.Series(dtype=float)  # many times faster than parsing, which tells in a table of many columns
    numbers, bad = parse_numbers(sample)
    return numbers.dropna() if numbers.notna().sum() >= bad.sum() else numbers[:0]


def is_nested(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.lstrip().startswith(("[", "{"))
    return isinstance(cell, (*_SEQUENCES, Mapping))


def may_be_nested(cell: Any) -> bool:
    return is_nested(cell) or (isinstance(cell, str) and cell.lstrip().startswith("('"))


def as_json(cell: Any, depth: int = 0) -> Any:
    """A cell as JSON would give it, which is what JMESPath can look into."""
    with suppress(ValueError):
        cell = parse_cell(cell)
    if depth > MAX_NESTING:
        return cell
    if isinstance(cell, Mapping):
        return {key: as_json(value, depth + 1) for key, value in cell.items()}
    if isinstance(cell, _SEQUENCES):
        return [as_json(item, depth + 1) for item in (cell.tolist() if isinstance(cell, np.ndarray) else cell)]
    return cell


def entries(labels: Any, scores: Any, classes: Sequence[str] | None, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """The labels and scores in one row's two cells, best first where there are no scores."""
    if depth > MAX_NESTING:
        raise ValueError(f"the answer is nested more than {MAX_NESTING} deep. Give a list of labels and scores")
    labels, scores = parse_cell(labels), parse_cell(scores)
    if isinstance(scores, dict):
        yield from scores.items()
    elif isinstance(scores, _SEQUENCES):
        yield from _with_score_list(labels, scores, classes, depth)
    elif isinstance(labels, Mapping):
        yield from _from_mapping(labels, classes, depth)
    elif not isinstance(labels, _SEQUENCES):
        if depth and pd.api.types.is_float(labels) and labels % 1:
            raise ValueError(f"the score {labels} stands where a label should. Give pairs of label and score")
        yield labels, scores
    elif depth == 0 and _are_scores(labels):
        yield from _with_score_list(None, labels, classes, depth)
    elif (
        len(labels) == 2
        and pd.api.types.is_number(labels[1])
        and (depth or type(labels[1]) is float or isinstance(labels[0], str))
    ):
        yield labels[0], labels[1]
    else:
        for item in labels:
            yield from entries(item, None, classes, depth + 1)


def _from_mapping(mapping: Mapping[Any, Any], classes: Sequence[str] | None, depth: int) -> Iterator[tuple[Any, Any]]:
    """From a record such as `{"label": "cat", "score": 0.7}`, or from scores by name such as `{"cat": 0.7}`."""
    fields = {str(key): value for key, value in mapping.items()}
    headed, score = _label_and_score_keys(tuple(fields))
    labels = [key for key in headed if not isinstance(fields[key], float)]  # a float is such a class's score
    labels = [key for key in labels if is_nested(fields[key]) and len(fields[key]) and not score][:1] or labels
    if len({str(fields[key]) for key in labels}) > 1:
        seen = ", ".join(f"{key!r} is {str(fields[key])[:40]!r}" for key in labels)
        raise UnclearRecord(f"several fields of a record could be its label: {seen}", labels, score)
    if labels or (score and is_nested(fields[score])):
        return entries(fields[labels[0]] if labels else None, fields.get(score or ""), classes, depth + 1)
    if score and not any(name.casefold() == score.casefold() for name in classes or []):
        others = [key for key in fields if key != score]
        raise UnclearRecord(f"a record has a score, but no label among {quote_first(fields)}", others, score)
    if not all(map(could_be_score, fields.values())):
        raise UnclearRecord(f"a record has neither a label nor a score by name among {quote_first(fields)}", [], None)
    return ((name, value) for name, value in fields.items() if value is not None)


@lru_cache(maxsize=1000)
def _label_and_score_keys(keys: tuple[str, ...]) -> tuple[list[str], str | None]:
    """A prediction comes before other labels, and a name before a description or an index."""
    labels = [key for key in keys if columns.plain(key) in columns.LABEL]
    predictions = [key for key in labels if columns.plain(key) in columns.PREDICTION]
    found = predictions or labels
    names = [key for key in found if not columns.plain(key).endswith(("description", "id", "idx", "index"))]
    return names or found[:1], columns.find(keys, columns.SCORE)


def _with_score_list(labels: Any, scores: Any, classes: Sequence[str] | None, depth: int) -> Iterator[tuple[Any, Any]]:
    if isinstance(labels, _SEQUENCES):
        if not len(scores):
            scores = [None] * len(labels)
        if len(labels) != len(scores):
            raise ValueError(f"there are {len(labels)} labels and {len(scores)} scores. Give one score per label")
        return zip(labels, scores, strict=True)
    if not len(scores) or isinstance(scores[0], Mapping):
        return entries(scores, None, classes, depth + 1)
    if classes and (len(scores), len(classes)) == (1, 2) and isinstance(scores[0], float) and 0 <= scores[0] <= 1:
        scores = [1 - scores[0], scores[0]]  # the probability of the second class
    if classes is None or len(scores) != len(classes):
        remedy = "Give --classes with one class per score, in order. With --mapping, the file must name each score"
        raise ValueError(f"{len(scores)} scores have no names. {remedy}")
    return zip(classes, scores, strict=True)


def _are_scores(values: Any) -> bool:
    """Whole numbers are a ranking of class indices, unless one repeats, as in a one-hot row."""
    if not all(map(pd.api.types.is_number, values)):
        return False
    if list(map(type, values)) == [int, float] and abs(sum(values) - 1) > 1e-6 and 0 < values[1] < 1:
        return False  # an index and its score
    if any(map(pd.api.types.is_float, values)) or len(set(values)) < len(values):
        return True
    if sorted(values) == [0, 1]:
        raise ValueError(
            f"{list(values)} could be two scores or two class indices. "
            "Head the column 'scores' if they are scores, or else write class names"
        )
    return False


def parse_cell(cell: Any) -> Any:
    """A list or mapping that was written into a cell, by a JSON writer, by pandas or by NumPy."""
    if not (isinstance(cell, str) and may_be_nested(cell)):
        return cell
    python = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell.strip())
    if re.fullmatch(r"\s*\[(\s*(?:'[^']*'|[^\s,'\]]+)(?=[\s\]]))+\s*\]\s*", cell):  # NumPy writes no commas
        python = "[" + ",".join(re.findall(r"'[^']*'|[^\s\[\]]+", cell)) + "]"
    for parse, text in ((json.loads, cell), (ast.literal_eval, python)):
        try:
            return parse(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    if python.startswith(("[(", "[[", "[{", "{'", '{"')):
        raise ValueError(f"{cell[:40]!r} is not a whole list of labels and scores. Write it as JSON")
    return cell
