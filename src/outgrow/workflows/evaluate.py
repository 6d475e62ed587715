"""`evaluate`: score labels against true ones, beside the black box's and zero-shot's."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from outgrow import progress
from outgrow.data.answers.class_list import Lines, read_classes
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.sources import AnswersLike, as_table
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.truth import read_black_box, read_scored, read_truth
from outgrow.evaluation.scoring import Evaluation, score_labels
from outgrow.runs.layout import PREDICTIONS, is_run, predictions_edited
from outgrow.runs.record import BY_A_PERSON, CHECKED, TAUGHT
from outgrow.runs.storage import read_evidence, read_taught
from outgrow.workflows.shared.run import Run


def evaluate(
    labels: AnswersLike | Run,
    truth: AnswersLike,
    *,
    predictions: AnswersLike | None = None,
    fields: Mapping[str, str] | None = None,
    scores: str | None = None,
    classes: Lines | None = None,
) -> Evaluation:
    """Score `labels`: a run, its folder, its predictions, or any answers.

    `truth` is a folder of class folders, or a table.
    `predictions` are the black box's answers, for labels that do not carry them.
    `fields` and `scores` describe `predictions` as they do for `adapt`, or without those, `labels`.
    """
    evidence = partial(_evidence, labels)
    if isinstance(labels, Run):
        labels = labels.predictions
    if isinstance(labels, str | os.PathLike) and (Path(labels) / PREDICTIONS).exists():
        run = read_evidence(Path(labels)) if predictions_edited(Path(labels)) else None  # edits are not the model's
        if run:
            progress.message(f"Scoring the model, without the edits to {Path(labels) / PREDICTIONS}.")
        labels = run.predictions if run else Path(labels) / PREDICTIONS
    elif isinstance(labels, str | os.PathLike) and _is_an_edited_run_file(Path(labels)):
        progress.message(f"Scoring {labels} with its edits. To score the model alone, give the run's folder.")
    listed = None if classes is None else read_classes(classes)
    described = Fields.of(fields, scores)
    table = as_table(labels, "The labels", described if predictions is None else None)
    rows, taught_names = _as_the_model_said(table.rows)
    scored, without_label = read_scored(table.with_rows(rows), listed)
    if predictions is not None:
        scored["blackbox"] = read_black_box(predictions, scored, listed, described)
    true = read_truth(truth, scored, listed, evidence=evidence)
    return score_labels(scored, true, [*taught_names, *_taught(labels)], without_label)


def _is_an_edited_run_file(path: Path) -> bool:
    return path.name == PREDICTIONS and is_run(path.parent) and predictions_edited(path.parent)


def _evidence(labels: AnswersLike | Run) -> pd.DataFrame | None:
    """That of the run that the labels are, if they are one."""
    if isinstance(labels, Run):
        return labels.evidence
    if not isinstance(labels, str | os.PathLike):
        return None
    path = Path(labels)
    run = read_evidence(path.parent if path.name == PREDICTIONS else path)
    return run.evidence if run else None


def _as_the_model_said(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A run's predictions without the labels that a person checked, and the images whose labels the model learned."""
    image = columns.image_column_name(table)
    label, origin, own = (columns.find(table.columns, [name]) for name in ("label", "labelfrom", "modellabel"))
    if not (image and label and origin):
        return table, []
    origins = table[origin].map(cell_text).str.casefold()
    if own:
        table = table.assign(**{label: table[label].mask(origins == CHECKED, table[own])})
    unscored = origins.isin([TAUGHT] if own else [TAUGHT, CHECKED])
    return table.drop(columns=list(filter(None, (origin, own)))), list(table[image][unscored].map(cell_text))


def _taught(labels: AnswersLike) -> list[str]:
    """The images whose labels the model learned, for a run's predictions that lack the column that says so."""
    if isinstance(labels, pd.DataFrame | pd.Series):
        return [] if "label_from" in pd.DataFrame(labels) else list(labels.attrs.get(BY_A_PERSON, []))
    path = Path(labels) if isinstance(labels, str | os.PathLike) else Path()
    return list(read_taught(path.parent)["image"]) if path.name == PREDICTIONS else []
