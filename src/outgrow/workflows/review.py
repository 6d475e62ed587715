"""`Review`: a person's review of a run: what to label next, what the labels show, and fitting again with them."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pandas as pd
from platformdirs import user_data_path

from outgrow import progress
from outgrow.data.answers.classes import by_name
from outgrow.data.labels import REPLACED, locate, written_at
from outgrow.data.tables.cell_text import write_csv
from outgrow.errors import InputError, OutgrowError, quote_first
from outgrow.evaluation.audit import Audit, Findings
from outgrow.runs.audit_plan import NO_CLASS, SKIPPED, with_copies
from outgrow.runs.label_book import LabelBook
from outgrow.runs.label_rows import NOT_A_CLASS, newest_answers, read_rows, to_answers, unused_in
from outgrow.runs.layout import AUDIT_FILE, LABELS_FILE, SHEET_MARKER
from outgrow.runs.publishing import Destination
from outgrow.runs.run_images import RunImages
from outgrow.runs.training_labels import gather_labels
from outgrow.runs.unused_labels import unused_labels
from outgrow.workflows.choose_labels import choose_labels
from outgrow.workflows.current_report import CurrentReport
from outgrow.workflows.shared.refitting import fit_again, memory_for, rehearse
from outgrow.workflows.shared.run import Run, RunLike, open_run, save_run

QUEUES = {"audit": AUDIT_FILE, "gain": AUDIT_FILE, "improve": LABELS_FILE}
CHOSEN_AT_ONCE = 50


@dataclass(frozen=True)
class Refit:
    labels: int  # that the model was fitted to
    changes: pd.DataFrame  # image, before, after


class Review:
    """The queues are `audit`, `gain` (the audit's disagreements alone) and `improve`. Only the last is learned from."""

    def __init__(self, run: RunLike, images: str | os.PathLike[str] | None = None, device: str = "auto") -> None:
        """A `Run` that has no folder is saved in one first, since labels must outlive the process."""
        self.device = device  # for a refit
        self._given, self._images = run if isinstance(run, Run) else None, images
        self._open(_with_folder(run).as_saved() if isinstance(run, Run) else open_run(run, with_thresholds=False))

    def _open(self, loaded: Run) -> None:
        assert loaded.folder
        self.folder = loaded.folder
        self._current_report = CurrentReport(self.folder)
        self.run_images = RunImages(loaded, self._images)
        self._memory = memory_for(loaded)
        self._take(loaded)

    def _follow_given_run(self) -> None:
        """If the `Run` was saved again since this review began, its labels are now kept with that copy."""
        given = self._given
        if given and given.saved_in and (given.folder, given.stamp) != (self.run.folder, self.run.stamp):
            self._open(given.as_saved())

    def __repr__(self) -> str:
        return f"<Review of {self.folder}>"

    def _take(self, run: Run) -> None:
        self.run, self._audit, self._chosen = run, Audit.of(run), list[int]()
        self._rows = {name: row for row, name in reversed(list(enumerate(run.evidence["image"])))}

    def book(self, queue: str) -> LabelBook:
        if queue not in QUEUES:
            raise InputError(f"There is no queue {queue!r}. Choose from {quote_first(QUEUES)}.")
        self._follow_given_run()
        return LabelBook(self.folder / QUEUES[queue], self.run)

    def answers(self, queue: str) -> dict[int, int]:
        """A class number, NO_CLASS or SKIPPED, by row of the run."""
        return with_copies(self.book(queue).read(), self.run.evidence["sha256"])

    def next_rows(self, queue: str, count: int) -> list[int]:
        done = self.answers(queue)
        if queue != "improve":
            order = self._audit.queue(queue == "gain")
            return [int(row) for row in order[: count + len(done)] if row not in done][:count]
        # An audited image is never offered for training, so that the audit can go on scoring the model.
        done |= self.book("audit").read()
        self._chosen = [row for row in self._chosen if row not in done]
        if len(self._chosen) < count:
            taken = self.run.evidence["image"][[*done, *self._chosen]]
            self._chosen += [self._rows[n] for n in choose_labels(self.run, max(count, CHOSEN_AT_ONCE), exclude=taken)]
        return self._chosen[:count]

    def next(self, queue: str = "audit", count: int = 50) -> list[str]:
        """The names of the images to label next."""
        return list(self.run.evidence["image"][self.next_rows(queue, count)])

    def label(self, queue: str, labels: Mapping[str, str | None]) -> None:
        """Saves each image's class, or None for an image of no class."""
        numbers = by_name(filter(None, labels.values()), self.run.model.classes)
        for name, label in labels.items():
            if name not in self._rows:
                raise InputError(f"The run has no image {name!r}. Use the names in its predictions.")
            if label is not None and label not in numbers:
                raise InputError(
                    f"{label!r} is not one of the run's classes ({quote_first(self.run.model.classes)}), so nothing "
                    "was saved. Give None for an image of no class, or adapt again with this one among the classes."
                )
        self.book(queue).write(
            {self._rows[n]: NO_CLASS if label is None else numbers[label] for n, label in labels.items()}
        )

    def undo(self, queue: str) -> int | None:
        """Takes back the queue's last label, and returns its row."""
        row = next(reversed(self.book(queue).read()), None)
        if row is not None:
            self.book(queue).write({row: None})
            self._chosen = [row, *self._chosen] if queue == "improve" else self._chosen
        return row

    def findings(self) -> Findings:
        answers = self.answers("audit")
        return self._audit.findings(answers)

    def unused_labels(self) -> list[str]:
        """Sentences that say how many of the folder's labels the model and the audit do not use, and why."""
        self._follow_given_run()
        return unused_labels(self.run, self.folder)

    def write_sheet(self, path: str | os.PathLike[str], queue: str = "audit", count: int = 50) -> int:
        """A CSV file with an empty label for each of the queue's next images. Returns how many."""
        path = Path(path)
        if path.exists() or path.suffix.lower() != ".csv" or not path.parent.is_dir():
            raise InputError(f"The sheet cannot be written to {path}. Name a new .csv file, in a folder that exists.")
        images = self.run.evidence.loc[self.next_rows(queue, count), ["image", "sha256"]]
        where = [str((self.run_images.folder or Path()) / name) for name in images["image"]]
        table = images.assign(label="", queue=queue, location=where)
        if queue != "improve":
            (self.folder / SHEET_MARKER).touch()
        write_csv(table[["image", "label", "queue", "location", "sha256"]], path, self.run.model.classes)
        return len(table)

    def read_sheet(self, path: str | os.PathLike[str], report: bool = True) -> int:
        """Saves a filled sheet's labels, and returns how many. An empty row above a filled one counts as skipped.

        Without `report`, the report is left for `update_report`.
        """
        path = Path(path)
        if not path.is_file():
            raise InputError(f"{path} is not a file. Check the path.")
        table, classes = locate(read_rows(path), self.run.evidence, path), self.run.model.classes
        queues = table.get("queue", pd.Series("", table.index, "str")).str.casefold()
        foreign = table.index[~queues.isin(QUEUES) | (table["sha256"] == "")]
        if len(foreign):
            raise InputError(
                f"{path}, row {foreign[0]}: its image or queue is not this run's. Keep both as the sheet had them."
            )
        passed = table["label"].ne("")[::-1].cummax()[::-1] & table["label"].eq("")
        table["note"] = table["note"].mask(passed & table["note"].eq(""), "skipped")
        rows, time = newest_answers(table, classes, path), written_at(path)
        unknown = rows["label"][rows["unused"] == NOT_A_CLASS]
        if len(unknown):
            raise InputError(
                f"{path}, row {unknown.index[0]}: {unknown.iloc[0]!r} is not a class ({quote_first(classes)}). "
                "Correct it, or write 'no class'."
            )
        # A sheet that is read again must not undo what was entered since it was saved.
        entered = pd.concat([self.book(queue).rows() for queue in ("audit", "improve")]).query("note != 'skipped'")
        rows.loc[rows["sha256"].isin(entered["sha256"][entered["time"] > time]), "unused"] = REPLACED
        for note in unused_in(rows, path):
            progress.message(note)
        found = {str(queue): to_answers(own, classes) for queue, own in rows.groupby(queues)}
        for queue, answers in found.items():
            earlier = self.book(queue).read()
            self.book(queue).write({r: one for r, one in answers.items() if one != SKIPPED or r not in earlier}, time)
        if found.keys() - {"improve"} and len(rows) == len(table):
            (self.folder / SHEET_MARKER).unlink(missing_ok=True)
        if report:
            self.update_report()
        return sum(answer != SKIPPED for answers in found.values() for answer in answers.values())

    def prepare_refit(self) -> None:
        """Does ahead of time the part of a refit that does not depend on the labels, if the run has such a part."""
        if self._memory.keeps:
            with progress.hidden(), suppress(OutgrowError, OSError):  # the refit will say what is wrong
                rehearse(self.run, self.run_images.all(), self.device, self._memory)

    def refit(self, report: bool = True) -> Refit:
        """Fits the run again with every label but the audit's, which only stand in its output. Saves it in place.

        Without `report`, the earlier fit's report stays until `update_report`.
        """
        self._follow_given_run()
        before = self.run.predictions
        with Destination(self.folder) as destination:
            if not self.run.saved_in:
                raise InputError(
                    f"{self.folder} was replaced since this review began. Your labels are safe: start it again."
                )
            images = self.run_images.all()
            training_labels = gather_labels(self.folder, None, images, self.run.model.classes)
            record, checkpoint = fit_again(
                self.run, images, training_labels, self.device, destination.workspace, self._memory
            )
            new = save_run(record, destination, False, checkpoint, keep_report=True)
        self._take(new)
        if self._given:
            self._given.take_refit(new)
        if report:
            self.update_report()
        changes = pd.DataFrame({"image": before["image"], "before": before["label"], "after": new.predictions["label"]})
        return Refit(int(new.given_labels.notna().sum()), changes.query("before != after"))

    def update_report(self) -> None:
        """Writes the report again, if the run has one, and it or its labels have changed since."""
        self._follow_given_run()
        self._current_report.update(self.run, self._images, self.device)


def _with_folder(run: Run) -> Run:
    run.refuse_if_replaced()
    if run.folder is None:
        runs = user_data_path("outgrow") / "runs"
        runs.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{date.today()}-", dir=runs))  # which only this user can read
        run.save(folder, report=False)
        warnings.warn(f"The run had no folder, so it and your labels are kept in {folder}", stacklevel=3)
    run.is_reviewed = True
    return run
