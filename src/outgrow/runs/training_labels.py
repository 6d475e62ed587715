"""The labels that a run learns from: for each image, the newest from `--labels` and from the run's folder."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from outgrow import progress
from outgrow.data.answers.classes import fold
from outgrow.data.answers.sources import AnswersLike
from outgrow.data.images.pictures import Images
from outgrow.data.labels import REPLACED, contents, describe_unused, locate
from outgrow.runs.earlier_run import EarlierRun
from outgrow.runs.edits import EDITED
from outgrow.runs.given_labels import TOOL, given_before, given_now
from outgrow.runs.label_rows import (
    AUDITED,
    COLUMNS,
    as_classes,
    is_skip,
    newest_answers,
    no_rows,
    unused_in,
)
from outgrow.runs.layout import GIVEN_FILE, LABELS_FILE
from outgrow.runs.record import RunRecord
from outgrow.runs.storage import read_given


@dataclass(frozen=True)
class TrainingLabels:
    labels: pd.Series  # class names, by the name of the image
    given: pd.DataFrame  # the rows of `--labels`, for the next run. `note` has any label that a row replaced
    notes: list[str]  # on labels that are not used

    def recorded_in(self, run: RunRecord) -> RunRecord:
        summary = {**run.summary, "unused_labels": self.notes}
        return replace(run, summary=summary, given=self.given if len(self.given) else None)


def gather_labels(
    folder: Path | None, labels: AnswersLike | None, images: Images, classes: list[str] | None
) -> TrainingLabels:
    """`folder` is where the run will be saved. Without `labels`, those that were last given to it still count."""
    present = contents(images)
    earlier_run = EarlierRun(folder, present["image"]) if folder else None
    book_path, given_path = ((folder or Path()) / name for name in (LABELS_FILE, GIVEN_FILE))
    book, remembered = (
        (earlier_run.rows(LABELS_FILE), read_given(earlier_run.folder)) if earlier_run else (no_rows(), no_rows())
    )
    if folder and isinstance(labels, str | os.PathLike) and Path(labels).resolve() == book_path and book_path.exists():
        labels = None
    if labels is None and book.empty and remembered.empty:
        return TrainingLabels(pd.Series(dtype="str"), no_rows(), [])

    notes: list[str] = []
    if labels is None:
        source, given = str(given_path), given_before(remembered, present, classes, given_path)
    else:
        source, given, notes = given_now(labels, remembered, images, classes, given_path)

    known = classes or (earlier_run.run.model.classes if earlier_run and len(book) and earlier_run.run else [])
    book = newest_answers(locate(book, present, book_path), known, book_path, open_ended=not classes)
    book = book[~is_skip(book)]
    given, book = _settle_conflicts(given, book)
    notes += [*describe_unused(given["unused"], source), *unused_in(book, book_path)]

    found = []
    for where, rows, is_stored in ((source, given, labels is None), (str(book_path), book, True)):
        used = rows[(rows["unused"] == "") & (rows["label"] != "") & (rows["note"] != AUDITED)]
        if is_stored and len(used):
            edits = (used["note"] == EDITED).sum()
            edited = f", {edits:,} of them {EDITED}" if edits else ""
            progress.message(f"Using {len(used):,} of your labels from {where}{edited}")
        names = as_classes(used["label"], classes) if classes else used["label"]
        found.append(pd.Series(list(names), present["image"].iloc[used["place"]], dtype="str"))
    for note in notes:
        progress.message(note)
    merged = pd.concat(found)
    stored = given.filter([*COLUMNS, TOOL]).fillna("")
    return TrainingLabels(merged[~merged.index.duplicated(keep="last")], stored, notes)


def _settle_conflicts(given: pd.DataFrame, book: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables, with the older of two labels for one image marked as unused."""
    book = book.copy()
    live = book[book["unused"] == ""].drop_duplicates("sha256", keep="last")
    rivals = {row.sha256: row for row in live.itertuples()}
    notes, reasons, beaten = [], [], set()
    for row in given.itertuples():
        note, reason = row.note, row.unused
        if (rival := rivals.get(row.sha256)) and fold(rival.label) != fold(row.label):
            # A row that is edited by hand keeps its old time. It shows by not being the label that was replaced.
            replacing = f"replaces {rival.label or rival.note}"
            if row.time > rival.time and (row.is_new or note == replacing):
                note = replacing
                beaten.add(row.sha256)
            else:
                reason = REPLACED
        notes.append(note)
        reasons.append(reason)
    book.loc[book["sha256"].isin(beaten), "unused"] = REPLACED
    return given.assign(note=notes, unused=reasons), book
