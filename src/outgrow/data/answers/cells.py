"""What one cell of an answers table can hold: a number however written, or a whole list of labels and scores."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.errors import InputError, quote_first

BLANKS = ("", "n/a", "#n/a", "nan", "null")  # ways to write that there is no answer, unless a class has that name
MAX_NESTING = 8
_SAMPLED_CELLS = 200
_SEQUENCES = (list, tuple, np.ndarray)


def parse_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The numbers, from `0.5`, `0,5` or `50%` with NaN for a blank, and a mask of the cells that are invalid."""
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
        return numbers, numbers == np.inf
    text = cells.astype("str").fillna("")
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
    step = len(filled) // _SAMPLED_CELLS + 1
    numbers, bad = parse_numbers(filled[::step])
    return numbers.dropna() if numbers.notna().sum() >= bad.sum() else numbers[:0]


def is_nested(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.lstrip().startswith(("[", "{"))
    return isinstance(cell, (*_SEQUENCES, Mapping))


def entries(labels: Any, scores: Any, classes: Sequence[str] | None, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """The labels and scores in one row's two cells, best first where there are no scores."""
    if depth > MAX_NESTING:
        raise ValueError(f"the answer is nested more than {MAX_NESTING} deep. Give a list of labels and scores")
    labels, scores = _parse_cell(labels), _parse_cell(scores)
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
    elif len(labels) == 2 and pd.api.types.is_number(labels[1]) and (depth or isinstance(labels[0], str)):
        yield labels[0], labels[1]
    else:
        for item in labels:
            yield from entries(item, None, classes, depth + 1)


def _from_mapping(mapping: Mapping[Any, Any], classes: Sequence[str] | None, depth: int) -> Iterator[tuple[Any, Any]]:
    """From a record such as `{"label": "cat", "score": 0.7}`, or from scores by name such as `{"cat": 0.7}`."""
    fields = {str(key): value for key, value in mapping.items()}
    label = columns.find(fields, columns.LABEL)
    score = columns.find(fields, columns.SCORE)
    has_label = label and not isinstance(fields[label], float)  # a float is the score of a class with such a name
    if has_label or (score and is_nested(fields[score])):
        return entries(fields.get(label or ""), fields.get(score or ""), classes, depth + 1)
    if score and not any(name.casefold() == score.casefold() for name in classes or []):
        raise ValueError(
            f"a record has a score, but no label among {quote_first(fields)}. Name the label's field 'label'"
        )
    return ((name, value) for name, value in fields.items() if value is not None)


def _with_score_list(labels: Any, scores: Any, classes: Sequence[str] | None, depth: int) -> Iterator[tuple[Any, Any]]:
    if isinstance(labels, _SEQUENCES):
        if len(labels) != len(scores):
            raise ValueError(f"there are {len(labels)} labels and {len(scores)} scores. Give one score per label")
        return zip(labels, scores, strict=True)
    if not len(scores) or isinstance(scores[0], Mapping):
        return entries(scores, None, classes, depth + 1)
    if classes is None or len(scores) != len(classes):
        remedy = "Give --classes with one class per score, in order. With --mapping, the file must name each score"
        raise ValueError(f"{len(scores)} scores have no names. {remedy}")
    return zip(classes, scores, strict=True)


def _are_scores(values: Any) -> bool:
    """Whole numbers are a ranking of class indices, unless one repeats, as in a one-hot row."""
    if not all(map(pd.api.types.is_number, values)):
        return False
    if any(map(pd.api.types.is_float, values)) or len(set(values)) < len(values):
        return True
    if sorted(values) == [0, 1]:
        raise ValueError(
            f"{list(values)} could be two scores or two class indices. "
            "Head the column 'scores' if they are scores, or else write class names"
        )
    return False


def _parse_cell(cell: Any) -> Any:
    """A list or mapping that was written into a cell, by a JSON writer, by pandas or by NumPy."""
    if not (isinstance(cell, str) and cell.lstrip().startswith(("[", "{", "('"))):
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
