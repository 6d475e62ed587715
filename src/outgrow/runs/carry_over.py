"""Carries a person's labels and audit from the run in a folder over to the run that replaces it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from outgrow.data.labels import locate
from outgrow.errors import InputError
from outgrow.runs.audit_plan import NO_CLASS, AuditPlan, with_copies
from outgrow.runs.earlier_run import EarlierRun
from outgrow.runs.label_rows import COLUMNS, is_skip, newest_answers, no_rows, read_rows, to_answers, write_rows
from outgrow.runs.layout import AUDIT_FILE, LABELS_FILE, SHEET_MARKER
from outgrow.runs.record import RunRecord
from outgrow.runs.unused_labels import unused_in_audit


def carry_over(run: RunRecord, folder: Path, new_folder: Path, reviewed_in: Path | None = None) -> RunRecord:
    """The run with the audit continued, and the person's labels standing in its output.

    The labels and the audit are written to `new_folder` if they gain rows or hashes. `reviewed_in` is
    another folder, in which this very run was given labels. Those are added, and its audit is the one that goes on.
    """
    earlier_run, notes = EarlierRun(folder, run.evidence["image"]), list(run.summary["unused_labels"])
    reviewed = EarlierRun(reviewed_in, run.evidence["image"]) if reviewed_in else None
    added = {name: reviewed.rows(name) if reviewed else no_rows() for name in (AUDIT_FILE, LABELS_FILE)}
    audited = earlier_run
    if reviewed and (reviewed.folder / SHEET_MARKER).exists():
        (new_folder / SHEET_MARKER).touch()
        audited = reviewed
    elif reviewed and len(added[AUDIT_FILE]):
        audited = reviewed

    books = []
    for name in (AUDIT_FILE, LABELS_FILE):
        path = folder / name
        try:
            rows = earlier_run.rows(name)
            if len(added[name]):
                rows = pd.concat([rows, added[name]], ignore_index=True).fillna("").drop_duplicates(COLUMNS)
            if name == AUDIT_FILE:
                run = _continuing_audit(run, audited, rows)
            rows, compared = locate(rows, run.evidence, path), ["sha256", "label"]
            if rows[compared].to_numpy().tolist() != read_rows(path)[compared].to_numpy().tolist():
                write_rows(rows, new_folder / name)
            books.append(newest_answers(rows, run.model.classes, path))
            if name == AUDIT_FILE:
                notes += unused_in_audit(books[-1], run, path)
        except InputError as error:  # a finished fit is not lost to a file that cannot be read
            notes.append(f"Not using the labels in {path}. {error}")
    run = with_entered_labels(run, pd.concat(books)) if books else run
    return replace(run, summary={**run.summary, "unused_labels": list(dict.fromkeys([*notes, *earlier_run.edits[1]]))})


def with_entered_labels(run: RunRecord, rows: pd.DataFrame) -> RunRecord:
    """The run with each image's newest answer standing in its output. `rows` come from `newest_answers`."""
    rows = rows[~is_skip(rows) & (rows["unused"] == "")].sort_values("time", kind="stable")
    if run.given is not None:
        given_at = dict(zip(run.given["sha256"], run.given["time"], strict=True))
        is_newer = [time >= given_at.get(digest, "") for digest, time in zip(rows["sha256"], rows["time"], strict=True)]
        rows = rows[np.array(is_newer, bool)]
    answers = pd.Series(with_copies(to_answers(rows, run.model.classes), run.evidence["sha256"]), dtype=int)
    labels = answers.map(dict(enumerate(run.model.classes))).astype("str")

    checked, no_class = run.checked_labels.copy(), run.no_class.copy()
    checked[answers.index] = labels.mask(labels == run.given_labels[answers.index])  # a learned label stands already
    no_class[answers.index] = answers == NO_CLASS
    evidence = run.evidence.drop(columns=["checked_label", "no_class"], errors="ignore")
    if checked.notna().any():
        evidence = evidence.assign(checked_label=checked)
    if no_class.any():
        evidence = evidence.assign(no_class=no_class)
    return replace(run, evidence=evidence)


def _continuing_audit(run: RunRecord, earlier_run: EarlierRun, rows: pd.DataFrame) -> RunRecord:
    sheet_is_out = (earlier_run.folder / SHEET_MARKER).exists()
    if not (len(rows) or sheet_is_out) or not (earlier := earlier_run.run):
        return run
    answered = sheet_is_out | earlier.evidence["sha256"].isin(rows["sha256"]).to_numpy()
    cohorts, ranks = AuditPlan.of(earlier).continued(answered, _origins(run.evidence, earlier.evidence))
    return replace(run, evidence=run.evidence.assign(audit_cohort=cohorts, audit_order=ranks))


def _origins(new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """For each new row, the old row of the same image or -1. Copies are paired by name, and the rest in order."""
    origins = np.full(len(new), -1)
    for key in (["sha256", "image"], ["sha256"]):
        unpaired = new.loc[origins < 0, key], old.loc[~old.index.isin(origins), key]
        ours, theirs = (rows.assign(copy=rows.groupby(key).cumcount(), row=rows.index) for rows in unpaired)
        pairs = ours.merge(theirs, on=[*key, "copy"], suffixes=("", "_before"))
        origins[pairs["row"]] = pairs["row_before"]
    return origins
