"""How many of a folder's labels its run does not use, and why."""

from pathlib import Path

import numpy as np
import pandas as pd

from outgrow.errors import InputError
from outgrow.runs.audit_plan import AuditPlan, with_copies
from outgrow.runs.edits import read_edits
from outgrow.runs.label_book import LabelBook
from outgrow.runs.label_rows import AUDITED, to_answers, unused_in
from outgrow.runs.layout import AUDIT_FILE, GIVEN_FILE, LABELS_FILE, PREDICTIONS
from outgrow.runs.record import RunRecord

NOT_LEARNED = "the model has not learned it: it came after the fit, or the image has a newer label"
TAUGHT = "the model learned that image's label, so it cannot be scored on it"
EARLY = "it counts only once the images before it in the audit's queue are labelled"


def unused_labels(run: RunRecord, folder: Path) -> list[str]:
    """A sentence for each file that has any."""
    edits, notes = read_edits(folder, run)
    if len(edits):
        notes.append(f"Not using the {len(edits):,} edited in {folder / PREDICTIONS} until the run is refitted.")
    for path in (folder / AUDIT_FILE, folder / LABELS_FILE, folder / GIVEN_FILE):
        try:
            rows = LabelBook(path, run).rows()
        except InputError as error:
            notes.append(f"Not using the labels in {path}. {error}")
        else:
            notes += unused_in_audit(rows, run, path) if path.name == AUDIT_FILE else _unused_in_fit(rows, run, path)
    return notes


def unused_in_audit(rows: pd.DataFrame, run: RunRecord, path: Path) -> list[str]:
    if rows.empty:
        return []
    digests, used = run.evidence["sha256"], rows["unused"] == ""
    counted = AuditPlan.of(run).counted(with_copies(to_answers(rows, run.model.classes), digests))
    taught, early = used & rows["sha256"].isin(digests[run.taught]), used & ~rows["sha256"].isin(digests[counted])
    reasons = np.select([taught, early], [TAUGHT, EARLY], rows["unused"].to_numpy(str))
    return unused_in(rows.assign(unused=reasons), path)


def _unused_in_fit(rows: pd.DataFrame, run: RunRecord, path: Path) -> list[str]:
    classes, learned = run.model.classes, run.given_labels
    answers = to_answers(rows[rows["note"] != AUDITED], classes)
    waiting = rows["place"].isin([row for row, n in answers.items() if n >= 0 and learned[row] != classes[n]])
    return unused_in(rows.assign(unused=rows["unused"].mask(waiting & (rows["unused"] == ""), NOT_LEARNED)), path)
