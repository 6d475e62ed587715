"""`Run`: what `adapt` returns, and what every function takes in place of a run's folder."""

import os
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd

from outgrow.data.answers.sources import AnswersLike
from outgrow.errors import InputError
from outgrow.model.decision import Thresholds
from outgrow.runs.kept_truth import keep_truth, read_kept_truth
from outgrow.runs.layout import AUDIT_FILE, REPORT, run_stamp
from outgrow.runs.publishing import Destination
from outgrow.runs.record import RunRecord
from outgrow.runs.run_images import RunImages
from outgrow.runs.storage import read_run

if TYPE_CHECKING:
    from outgrow.evaluation.verdict import Verdict


@dataclass(eq=False, repr=False)
class Run(RunRecord):
    """Corrected labels, the model that was fitted to them, and the evidence for both."""

    folder: Path | None = None  # where it was last saved, or loaded from
    stamp: str = ""  # of that folder then
    is_reviewed: bool = False  # labels that were entered through this object go wherever it is saved
    truth: pd.DataFrame | None = None  # what its report was given, while it has no folder to keep that in

    @classmethod
    def of(cls, record: RunRecord, folder: Path | None = None) -> Self:
        """`folder` holds this very run."""
        values = {field.name: getattr(record, field.name) for field in fields(RunRecord)}
        return cls(**values, folder=folder.resolve(), stamp=run_stamp(folder)) if folder else cls(**values)

    @property
    def saved_in(self) -> Path | None:
        """Its folder, unless it has none, or another run has taken that since."""
        return self.folder if self.folder and run_stamp(self.folder) == self.stamp else None

    def refuse_if_replaced(self) -> None:
        """Before writing in its folder on its behalf."""
        if self.folder and not self.saved_in:
            raise InputError(
                f"{self.folder} no longer holds this run. To work with the run that is there now, give that folder. "
                "To work with this one, save it somewhere else first."
            )

    def as_saved(self) -> Run:
        """The run in its folder, which also has that folder's labels and audit, with any images that are in memory."""
        folder = self.saved_in
        return replace(open_run(folder, with_thresholds=False), images=self.images) if folder else self

    def take_refit(self, refitted: Run) -> None:
        """Becomes the run that a refit has put in its folder."""
        model = replace(refitted.model, thresholds=self.model.thresholds)
        vars(self).clear()  # with the cached predictions
        vars(self).update(vars(refitted), model=model, is_reviewed=True)

    def save(self, folder: str | os.PathLike[str], *, report: bool = True) -> None:
        """Write the run folder. An earlier run there is replaced; files that a person added to it are kept."""
        with Destination(Path(folder)) as destination:
            record = self.without_thresholds() if self.saved_in == destination.folder else self
            reviewed_in = self.folder if self.is_reviewed and self.folder != destination.folder else None
            truth = None if self.saved_in == destination.folder else self.kept_truth()
            saved = save_run(record, destination, report, reviewed_in=reviewed_in, truth=truth)
        self.folder, self.stamp, self.truth = saved.folder, saved.stamp, None

    def kept_truth(self) -> pd.DataFrame | None:
        """The true labels that go with it to another folder. A damaged file of them stays behind."""
        with suppress(InputError):
            return read_kept_truth(folder) if (folder := self.saved_in) else self.truth
        return None

    def keep_truth(self, truth: AnswersLike | None, classes: list[str] | None = None) -> None:
        """Sets the true labels that score this run in its verdict and its next report. None drops them."""
        from outgrow.evaluation.measurement import score_truth, truth_rows

        rows = None if truth is None else truth_rows(self, truth, classes)
        if rows is not None:
            score_truth(self, rows)  # labels that cannot score are refused before they replace any that can
        if folder := self.saved_in:
            keep_truth(rows, folder)
        else:
            self.truth = rows

    def verdict(self) -> Verdict:
        """Whether its labels are better than the black box's, by all that is known now, and what to do next."""
        from outgrow.evaluation.measurement import measure_run
        from outgrow.evaluation.verdict import verdict_of

        folder = self.saved_in
        run = self.as_saved() if folder and (folder / AUDIT_FILE).exists() else self  # for the audit's order
        return verdict_of(run, measure_run(run, folder, self.truth))

    def without_thresholds(self) -> Self:
        """For saving in its own folder, whose thresholds are never older than the object's, and so must stay."""
        return replace(self, model=replace(self.model, thresholds=Thresholds()))

    def __repr__(self) -> str:
        counts = self.summary["counts"]
        where = f", in {self.folder}" if self.saved_in else ""
        sizes = f"{counts['images']:,} images, {counts['classes']:,} classes, {counts['changed']:,} labels changed"
        return f"<Run of {self.method}: {sizes}{where}>"

    def _repr_html_(self) -> str:
        """What Jupyter shows."""
        from outgrow.evaluation.report.notebook import render_for_notebook

        return render_for_notebook(self, self.verdict(), self.saved_in)


type RunLike = Run | str | os.PathLike[str]


def open_run(run: RunLike, with_thresholds: bool = True) -> Run:
    return run if isinstance(run, Run) else Run.of(read_run(Path(run), with_thresholds), Path(run))


def save_run(
    record: RunRecord,
    destination: Destination,
    report: bool,
    checkpoint: Path | None = None,
    reviewed_in: Path | None = None,
    keep_report: bool = False,
    truth: pd.DataFrame | None = None,
) -> Run:
    """The run as it was saved, with the folder's labels in its output. The checkpoint is then deleted.

    `truth` takes the place of any true labels that the folder keeps for its report.
    """
    render_report = partial(_render_report, folder=destination.folder, truth=truth) if report else None
    saved = destination.publish(record, render_report, reviewed_in, keep_report)
    if truth is not None:
        keep_truth(truth, destination.folder)
    if checkpoint:
        checkpoint.unlink()
    return Run.of(saved, destination.folder)


def _render_report(run: RunRecord, audit_folder: Path, folder: Path, truth: pd.DataFrame | None) -> str:
    from outgrow.evaluation.measurement import measure_run
    from outgrow.evaluation.report.page import render

    return render(run, RunImages(run), measure_run(run, folder, truth, audit_folder), folder / REPORT)
