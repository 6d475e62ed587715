"""The labels that a person changed in a run's predictions.csv."""

from pathlib import Path

import pandas as pd

from outgrow.data.answers.cells import parse_numbers
from outgrow.data.labels import describe_unused, locate, written_at
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.errors import InputError
from outgrow.runs.label_rows import COLUMNS, NOT_A_CLASS, as_classes, no_rows, read_rows
from outgrow.runs.layout import PREDICTIONS, predictions_edited
from outgrow.runs.record import RunRecord

EDITED = f"edited in {PREDICTIONS}"
# An edit has only its file's time, which moves on with every save. So a label that came after an edit names it here.
REPLACES = "replaces"


def read_edits(folder: Path, run: RunRecord) -> tuple[pd.DataFrame, list[str]]:
    """The edits as rows of labels, and sentences on those that cannot be taken."""
    path = folder / PREDICTIONS
    if not predictions_edited(folder):
        return no_rows(), []
    remedy = "A new run keeps that file as predictions.edited-N.csv. Copy the corrected rows into labels.csv."
    try:
        rows = locate(read_rows(path).assign(sha256=""), run.evidence, path)
    except InputError as error:
        return no_rows(), [f"Not using the edits to {path}. {str(error).partition('. ')[0]}. {remedy}"]
    rows = rows[(rows["place"] >= 0) & (rows["label"] != "")]
    before = run.predictions.iloc[rows["place"]].set_axis(rows.index)
    labels = as_classes(rows["label"], run.model.classes)
    differs = (labels != before["label"]) & (rows["label"] != before["label"].map(cell_text))
    if differs.any() and _is_from_another_fit(rows, before["confidence"], differs):
        reason = "Its confidences are those of another fit, so edits cannot be told from that fit's labels."
        return no_rows(), [f"Not using the edits to {path}. {reason} {remedy}"]

    edits = rows.assign(label=labels, note=EDITED, time=written_at(path))[differs].drop_duplicates("place")
    reasons = edits["label"].isna().map({True: NOT_A_CLASS, False: ""})
    return edits[COLUMNS].dropna(), describe_unused(reasons, f"the edits to {path}")


def _is_from_another_fit(rows: pd.DataFrame, expected: pd.Series, differs: pd.Series) -> bool:
    """As when a spreadsheet stayed open through a refit. It may round the numbers, and a person may set theirs to 1."""
    if (name := columns.find(rows.columns, ["confidence"])) is None:
        return False
    found = parse_numbers(rows[name])[0]
    found = found[found.notna() & ~(differs & (found == 1))]
    decimals = next((count for count in range(5) if (found - found.round(count)).abs().max() < 1e-9), 5)
    return bool(((found - expected[found.index]).abs() > 0.6 * 10.0**-decimals).any())
