"""`Run`: what `adapt` returns, and what every function takes in place of a run's folder."""

import os
from dataclasses import dataclass, fields, replace
from html import escape
from pathlib import Path
from typing import Self

from outgrow.errors import InputError
from outgrow.model.decision import Thresholds
from outgrow.runs.layout import run_stamp
from outgrow.runs.publishing import Destination
from outgrow.runs.record import RunRecord
from outgrow.runs.run_images import RunImages
from outgrow.runs.storage import read_run


@dataclass(eq=False, repr=False)
class Run(RunRecord):
    """Corrected labels, the model that was fitted to them, and the evidence for both."""

    folder: Path | None = None  # where it was last saved, or loaded from
    stamp: str = ""  # of that folder then
    is_reviewed: bool = False  # labels that were entered through this object go wherever it is saved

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
            saved = save_run(record, destination, report, reviewed_in=reviewed_in)
        self.folder, self.stamp = saved.folder, saved.stamp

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
        from outgrow.evaluation.overview import overview
        from outgrow.evaluation.verdict import concerns

        lines = "<br>".join(map(escape, overview(self)))
        notes = "".join(f"<li><b>{escape(one.title)}.</b> {escape(one.advice)}</li>" for one in concerns(self))
        table = self.predictions.head().to_html(index=False, float_format="{:.2f}".format, na_rep="")
        # The two classes keep MathJax from reading a $ in a name as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p><ul>{notes}</ul>{table}</div>'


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
) -> Run:
    """The run as it was saved, with the folder's labels in its output. The checkpoint is then deleted."""
    saved = destination.publish(record, _render_report if report else None, reviewed_in, keep_report)
    if checkpoint:
        checkpoint.unlink()
    return Run.of(saved, destination.folder)


def _render_report(run: RunRecord, folder: Path) -> str:
    from outgrow.evaluation.report.page import render  # matplotlib is slow to import

    return render(run, RunImages(run), folder)
