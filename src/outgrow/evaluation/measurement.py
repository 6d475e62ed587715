"""What is known of a run's accuracy: from the true labels that its report was given, and from its audit."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from outgrow.data.answers.classes import by_name
from outgrow.data.answers.sources import AnswersLike
from outgrow.data.labels import locate
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.truth import SOURCE_COLUMNS, match_truth
from outgrow.errors import InputError, quote_first
from outgrow.evaluation.audit import Audit, Findings, Interval, findings_of
from outgrow.evaluation.scoring import Evaluation, score_labels
from outgrow.runs.audit_plan import NO_CLASS, with_copies
from outgrow.runs.kept_truth import COLUMNS, read_kept_truth
from outgrow.runs.label_book import LabelBook
from outgrow.runs.layout import AUDIT_FILE, TRUTH_FILE
from outgrow.runs.record import RunRecord

LABEL_COLUMNS = {**SOURCE_COLUMNS, "model": "label"}


@dataclass(frozen=True)
class TruthScore:
    evaluation: Evaluation  # the figures of `evaluate`
    findings: Findings  # what those say of all the run's images
    true: pd.Series  # the class of each image that was scored, by its name
    unmatched: list[str]  # images that have a true label and are not in the run
    is_complete: bool  # every image that can be scored has a true label


@dataclass(frozen=True)
class Measurements:
    truth: TruthScore | None = None
    audit: Findings | None = None
    problems: list[str] = field(default_factory=list)  # why true labels that were given could not be used


def measure_run(
    run: RunRecord, folder: Path | None, truth: pd.DataFrame | None = None, audit_folder: Path | None = None
) -> Measurements:
    """From what `folder` holds. `truth` stands in for its true labels, and `audit_folder` has a newer audit."""
    audit_folder = audit_folder or folder
    audit = _audited(run, audit_folder) if audit_folder else None
    try:
        rows = read_kept_truth(folder) if truth is None and folder else truth
        return Measurements(None if rows is None else score_truth(run, rows), audit)
    except InputError as error:  # a finished fit is not lost to labels that only score it
        return Measurements(None, audit, [f"The true labels that the report was given are not used. {error}"])


def gain_with_taught_labels(run: RunRecord, gain: Interval | None) -> Interval | None:
    """The gain on every answered image, from `gain` on those that were not taught. A person's labels count as right."""
    table = run.predictions.dropna(subset="blackbox_label")
    taught = table[run.taught[table.index]]
    if gain is None or taught.empty:
        return None
    known = 100 * float((taught["label"] != taught["blackbox_label"]).sum()) / len(table)
    rest = 1 - len(taught) / len(table)
    return Interval(*(known + rest * figure for figure in (gain.value, gain.low, gain.high)))


def labels_by_source(run: RunRecord) -> pd.DataFrame:
    """By image: the label of the `blackbox`, of `zero_shot` and of the `model`."""
    table = run.model_predictions.set_index("image")
    return table[list(LABEL_COLUMNS.values())].set_axis(list(LABEL_COLUMNS), axis=1)[~table.index.duplicated()]


def truth_rows(run: RunRecord, truth: AnswersLike, classes: list[str] | None = None) -> pd.DataFrame:
    """A user's true labels as a run keeps them, with the hash of each image's content."""
    true, unmatched = match_truth(truth, labels_by_source(run), classes, run.model.classes, lambda: run.evidence)
    if not by_name(true.unique(), run.model.classes):
        raise InputError(
            f"No true class ({quote_first(true.unique())}) is among the run's ({quote_first(run.model.classes)}). "
            "Use the run's names in --classes."
        )
    digests = run.evidence.drop_duplicates("image").set_index("image")["sha256"]
    matched = zip(true.index, digests[true.index], true, strict=True)
    return pd.DataFrame([*matched, *((name, "", "") for name in unmatched)], columns=COLUMNS, dtype="str")


def score_truth(run: RunRecord, rows: pd.DataFrame) -> TruthScore:
    """Images that the model was given a label for are left out, with their copies."""
    classes, names, labels = run.model.classes, run.evidence["image"], labels_by_source(run)
    hashed = rows[rows["sha256"] != ""]
    places = locate(hashed.assign(image=hashed["image"].map(cell_text)), run.evidence, TRUTH_FILE)["place"]
    found = hashed[places >= 0]
    if found.empty:
        raise InputError("None of their images is in this run. Give others, or drop them with --forget-truth.")
    respelt = {label: classes[number] for label, number in by_name(found["label"].unique(), classes).items()}
    true = found["label"].map(lambda label: respelt.get(label, label)).set_axis(names[places[found.index]])
    true = true[~true.index.duplicated()]

    evaluation = score_labels(labels, true, names[run.taught])
    labels = labels[~labels.index.isin(names[run.taught])]
    true = true[true.index.isin(labels.index)]
    unmatched = list(rows["image"].drop(found.index))
    return TruthScore(evaluation, _as_a_sample(labels, true, classes), true, unmatched, len(true) == len(labels))


def _as_a_sample(labels: pd.DataFrame, true: pd.Series, classes: list[str]) -> Findings:
    """The true labels count as a random sample of the images. If they cover all, the intervals have no width."""
    numbers = {whose: pd.Index(classes).get_indexer(labels[whose]) for whose in labels}
    labelled, true_numbers = labels.index.get_indexer(true.index), pd.Index(classes).get_indexer(true)
    answers = dict(zip(labelled.tolist(), np.where(true_numbers < 0, NO_CLASS, true_numbers).tolist(), strict=True))
    labelled_first = np.r_[labelled, np.setdiff1d(np.arange(len(labels)), labelled)]
    return findings_of(numbers, [labelled_first], answers)


def _audited(run: RunRecord, folder: Path) -> Findings | None:
    try:
        answers = LabelBook(folder / AUDIT_FILE, run).read()
    except InputError:  # which is listed among the unused labels
        return None
    if not answers:
        return None
    findings = Audit.of(run).findings(with_copies(answers, run.evidence["sha256"]), by_class=False)
    return findings if findings.labels else None
