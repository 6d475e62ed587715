"""`report`: write a run's report again."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from outgrow import progress
from outgrow.data.answers.sources import AnswersLike
from outgrow.encoders.devices import find_device
from outgrow.evaluation.report.page import render
from outgrow.runs.folder_swap import run_folder_lock
from outgrow.runs.layout import REPORT
from outgrow.runs.run_images import RunImages
from outgrow.runs.unused_labels import unused_labels
from outgrow.util.atomic_files import replacing
from outgrow.workflows.shared.run import Run, RunLike, open_run


def report(
    run: RunLike,
    *,
    truth: AnswersLike | None = None,
    images: str | os.PathLike[str] | None = None,
    heatmaps: bool = False,
    device: str = "auto",
) -> Path:
    """Write the run's report.html again, and return its path. `truth` may label some of the images, or all.

    The report of a `Run` that no folder holds goes to a temporary folder.
    """
    opened = run.as_saved() if isinstance(run, Run) else open_run(run, with_thresholds=False)
    folder = opened.saved_in
    unused = unused_labels(opened, folder) if folder else opened.summary["unused_labels"]
    for note in unused:
        progress.message(note)
    model = replace(opened.model, device=find_device(device, fitted=opened.precision))
    shown = replace(opened, model=model, summary=opened.summary | {"unused_labels": unused})
    page = render(shown, RunImages(shown, images), folder, truth, heatmaps)

    path = (folder or Path(tempfile.mkdtemp(prefix="outgrow-"))) / REPORT
    with run_folder_lock(path.parent), replacing(path) as staging:
        staging.write_text(page, encoding="utf-8")
    return path if isinstance(run, Run) else Path(run) / REPORT
