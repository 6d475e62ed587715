"""The labels that a run, or the output of `predict`, holds now, and the images that they belong to."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.data.images.pictures import Picture, read_images
from outgrow.data.images.s3 import S3Path, location
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.documents import read_table
from outgrow.errors import InputError, quote_first
from outgrow.model.decision import UNSURE, Thresholds
from outgrow.runs.carry_over import carry_over
from outgrow.runs.record import RunRecord, is_changed
from outgrow.runs.run_images import RunImages
from outgrow.workflows.shared.run import Run, RunLike, open_run

UNSURE_BELOW = 0.8  # of confidence, where no thresholds say what is unsure
Folder = str | os.PathLike[str] | None


@dataclass
class CurrentLabels:
    """`table` has image, label, confidence and sha256, and columns that are true or false.

    Those are `by_person`; `given`, if that was with --labels; `unsure`, by the thresholds; `no_class`, where a person
    said that none fits; and for a run, `changed`. An image of no class has no label.
    """

    table: pd.DataFrame
    classes: list[str]
    has_thresholds: bool  # that can make an answer unsure
    folder: Path | S3Path | None  # of the images
    run_images: RunImages | None = None

    def pictures(self, rows: Sequence[int]) -> list[Picture]:
        if self.run_images:
            return self.run_images.each_of(rows)
        names = self.table["image"][rows]
        if missing := [name for name in names if name not in self._pictures_by_name]:
            raise InputError(
                f"{self.folder} lacks {len(missing):,} of the images, such as {quote_first(missing, 2)}. "
                "Give --images the folder that predict was given."
            )
        return [self._pictures_by_name[name] for name in names]

    @cached_property
    def _pictures_by_name(self) -> dict[str, Picture]:
        if self.folder is None:
            raise InputError("The output of predict does not say where its images are. Give their folder as --images.")
        return {cell_text(picture.name): picture for picture in read_images(str(self.folder)).pictures}


def current_labels(source: RunLike | pd.DataFrame, images: Folder) -> CurrentLabels:
    if isinstance(source, pd.DataFrame):
        return _of_predictions(source.reset_index(drop=True), "The table", images)
    if not isinstance(source, Run) and Path(source).is_file():
        return _of_predictions(read_table(Path(source)), str(source), images)
    if isinstance(source, Run):
        return _of_run(source.as_saved(), source.model.thresholds, images)
    run = open_run(source)
    return _of_run(run, run.model.thresholds, images)


def _of_run(saved: Run, thresholds: Thresholds, images: Folder) -> CurrentLabels:
    run: RunRecord = saved
    if saved.saved_in:  # labels that a person has entered since the last fit stand too
        with tempfile.TemporaryDirectory() as unused:
            run = carry_over(saved, saved.saved_in, Path(unused))
        for note in run.summary["unused_labels"]:
            progress.message(note)

    table = run.predictions[["image", "label", "confidence"]].assign(sha256=run.evidence["sha256"])
    given = run.given if run.given is not None else pd.DataFrame({"sha256": []})
    final, classes = run.scores("final").to_numpy(), run.model.classes
    unsure = unsure_by(thresholds, run)
    table = table.assign(
        no_class=run.no_class,
        by_person=run.by_person,
        given=run.taught & run.checked_labels.isna() & table["sha256"].isin(given["sha256"]),
        unsure=False if unsure is None else unsure,
        changed=is_changed(run.scores("blackbox").to_numpy(), final),
    )
    run_images = RunImages(run, images)
    return CurrentLabels(table, classes, unsure is not None, run_images.folder, run_images)


def unsure_by(thresholds: Thresholds, run: RunRecord) -> np.ndarray | None:
    """For each image, whether the thresholds call it unsure. None if they are not of a kind that can."""
    if not thresholds:
        return None
    unfamiliar = run.evidence.get("unfamiliar", pd.Series(0, run.evidence.index)).to_numpy()
    unsure = thresholds.decide(run.scores("final").to_numpy(), unfamiliar, run.model.classes)[0] == UNSURE
    return unsure if thresholds.unsure_below or thresholds.unfamiliar_above or unsure.any() else None


def _of_predictions(whole: pd.DataFrame, source: str, images: Folder) -> CurrentLabels:
    if not {"image", "label", "confidence"} <= set(whole.columns) or whole.empty:
        raise InputError(
            f"{source} is not the output of predict, which has rows of image, label and confidence. "
            "Give that file, or a run's folder."
        )
    if "blackbox_label" in whole.columns:
        raise InputError(f"{source} is part of a run. Give the run itself, which also knows its images and classes.")
    table = whole[["image", "label"]].map(cell_text).assign(confidence=pd.to_numeric(whole["confidence"], "coerce"))
    wrong = table["image"].duplicated() | (table["label"] == "") | ~table["confidence"].between(0, 1)
    if wrong.any():
        raise InputError(
            f"{source}, row {wrong.idxmax()}: each image must have one row, with a label and a confidence from 0 to 1. "
            "Correct the row, or run predict again."
        )
    classes = _classes_of(whole, table["label"])
    unsure = (table["label"] == UNSURE) & (UNSURE not in classes)
    table = table.assign(label=table["label"].mask(unsure), sha256="", by_person=False, given=False, unsure=unsure)
    table["no_class"] = False
    return CurrentLabels(
        table.reset_index(drop=True), classes, bool(unsure.any()), location(images) if images else None
    )


def _classes_of(whole: pd.DataFrame, labels: pd.Series) -> list[str]:
    """With --probabilities, predict also names the classes that no image got."""
    seen = sorted(set(labels) - {UNSURE})
    headings = [str(name) for name in whole.columns if name not in ("image", "label", "confidence", "unfamiliar")]
    for listed in (headings, [name.removeprefix("p_") for name in headings]):
        if listed and set(seen) <= set(listed):
            return listed
    return seen
