"""The estimator's input: embeddings, answers and logits as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from outgrow.data.answers.class_list import read_classes
from outgrow.data.answers.classes import by_name, check_count
from outgrow.data.answers.reading import read_answers
from outgrow.data.tables.cell_text import cell_text
from outgrow.errors import InputError, quote_first


def read_embeddings(embeddings: Any) -> list[np.ndarray]:
    several = isinstance(embeddings, list | tuple) and len(embeddings) > 0 and np.ndim(embeddings[0]) == 2
    views = [_matrix(view, "X") for view in (embeddings if several else [embeddings])]
    if len({len(view) for view in views}) > 1:
        raise InputError(f"The arrays in X have {[len(view) for view in views]} rows. Give one row per image in each.")
    return views


def read_labels(labels: Any, count: int, classes: Sequence[Any] | None) -> tuple[np.ndarray, np.ndarray]:
    """The classes, of the type that they were given in, and probabilities with a zero row for no answer."""
    if isinstance(labels, pd.DataFrame | pd.Series):
        labels = labels.reset_index(drop=True)
    values = np.asarray(labels, dtype=object)
    if values.ndim == 2 and classes is None and not isinstance(labels, pd.DataFrame):
        classes = range(values.shape[1])
    if values.ndim == 1 and classes is None and all(map(pd.api.types.is_number, values[pd.notna(values)])):
        classes = sorted(set(values[pd.notna(values)]))

    names = [str(row) for row in range(count)]
    answers = read_answers(labels, names, None if classes is None else read_classes(classes), ordered=True)
    check_count(answers.classes, "y", "Give every class in `classes`.")
    return np.array(answers.classes if classes is None else list(classes)), answers.rows_for(names)


def read_logits(logits: Any, count: int, classes: np.ndarray, order_known: bool) -> np.ndarray:
    """(count, classes), all zero if there are none. A DataFrame's columns are matched by name."""
    if logits is None:
        return np.zeros((count, len(classes)), np.float32)
    if isinstance(logits, pd.DataFrame):
        names = [cell_text(name) for name in classes]
        headings = [cell_text(name) for name in logits.columns]
        places = by_name(names, headings)
        if missing := [name for name in names if name not in places]:
            raise InputError(f"zero_shot has no column for {quote_first(missing)}. Give one per class.")
        logits = logits.iloc[:, [places[name] for name in names]]
    elif not order_known:
        raise InputError("zero_shot's columns have no names. Give it as a DataFrame, or give their order in `classes`.")
    matrix = _matrix(logits, "zero_shot")
    if matrix.shape != (count, len(classes)):
        raise InputError(f"zero_shot has shape {matrix.shape}. Give {count} rows, and a column per class in `classes`.")
    return matrix


def _matrix(values: Any, name: str) -> np.ndarray:
    try:
        matrix = np.asarray(values, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, in rows of one length: {error}.") from error
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"{name} has shape {matrix.shape}. Give one row of numbers per image.")
    finite = np.isfinite(matrix).all(1)
    if not finite.all():
        raise InputError(f"{name}, row {finite.argmin()}: a value is NaN or infinite. Remove or repair the row.")
    return matrix
