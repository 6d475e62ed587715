"""`report`: write a run's report again."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from outgrow import progress
from outgrow.data.answers.class_list import Lines, read_classes
from outgrow.data.answers.sources import AnswersLike
from outgrow.encoders.devices import find_device
from outgrow.errors import InputError
from outgrow.evaluation.measurement import Measurements, measure_run
from outgrow.evaluation.metrics import Metrics
from outgrow.evaluation.report.page import render
from outgrow.runs.folder_swap import run_folder_lock
from outgrow.runs.layout import PREDICTIONS, REPORT, predictions_edited
from outgrow.runs.run_images import RunImages
from outgrow.runs.unused_labels import unused_labels
from outgrow.util.atomic_files import replacing
from outgrow.workflows.evaluate import evaluate
from outgrow.workflows.shared.run import Run, RunLike, open_run


def report(
    run: RunLike,
    *,
    truth: AnswersLike | None = None,
    classes: Lines | None = None,
    forget_truth: bool = False,
    images: str | os.PathLike[str] | None = None,
    heatmaps: bool = False,
    device: str = "auto",
) -> Path:
    """Write the run's report.html again, and return its path.

    `truth` may label some of the images or all, by name, or by index into `classes`. The run keeps it for later
    reports, and never learns from it. The report of a `Run` that no folder holds goes to a temporary folder.
    """
    if truth is not None and forget_truth:
        raise InputError(
            "--truth replaces the true labels that the run keeps, and --forget-truth drops them. Give one."
        )
    if truth is None and classes is not None:
        raise InputError("--classes names the indices in the true labels. Give those with --truth, or leave it out.")
    own = open_run(run, with_thresholds=False)
    opened, folder = own.as_saved() if own is run else own, own.saved_in
    model = replace(opened.model, device=find_device(device, fitted=opened.precision))
    run_images = RunImages(opened, images)
    if truth is not None or forget_truth:
        own.keep_truth(truth, None if classes is None else read_classes(classes))

    unused = unused_labels(opened, folder) if folder else opened.summary["unused_labels"]
    for note in unused:
        progress.message(note)
    shown = replace(opened, model=model, summary=opened.summary | {"unused_labels": unused})
    measured, earlier = measure_run(shown, folder, own.truth), folder / REPORT if folder else None
    page = render(shown, run_images, measured, earlier, heatmaps, _score_of_edits(folder, measured))

    path = earlier or Path(tempfile.mkdtemp(prefix="outgrow-")) / REPORT
    with run_folder_lock(path.parent):
        if own.saved_in != folder:  # a refit took the folder meanwhile, and must not get its forerunner's report
            return report(run, images=images, heatmaps=heatmaps, device=device)
        with replacing(path) as staging:
            staging.write_text(page, encoding="utf-8")
    return path if isinstance(run, Run) else Path(run) / REPORT


def _score_of_edits(folder: Path | None, measured: Measurements) -> Metrics | None:
    """What `evaluate` says of a predictions.csv that a person has changed, to stand beside the model's figures."""
    if not (folder and measured.truth and predictions_edited(folder)):
        return None
    try:
        return evaluate(folder / PREDICTIONS, measured.truth.true.to_dict()).model
    except InputError:  # which is listed among the unused labels
        return None
