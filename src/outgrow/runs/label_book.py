"""A file of labels that a review adds to."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from outgrow.data.labels import locate, now
from outgrow.runs.edits import REPLACES, read_edits
from outgrow.runs.folder_swap import run_folder_lock
from outgrow.runs.label_rows import AUDITED, COLUMNS, NOTES, newest_answers, read_rows, to_answers, write_rows
from outgrow.runs.record import RunRecord


class LabelBook:
    """The file is read again for every change, so that edits by hand, or from another page, are never overwritten."""

    def __init__(self, path: Path, run: RunRecord) -> None:
        self.path, self.run = path, run

    def rows(self) -> pd.DataFrame:
        return newest_answers(self.stored(), self.run.model.classes, self.path)

    def read(self) -> dict[int, int]:
        """By row of the run, oldest first. Images that the run lacks, or that have changed, are left out."""
        return to_answers(self.rows(), self.run.model.classes)

    def write(self, answers: Mapping[int, int | None], time: str | None = None, audited: Collection[int] = ()) -> None:
        """None takes an image's row out. `time` is when the answers were given, if that was not now.

        The labels of the `audited` rows are noted as not to be learned.
        """
        evidence, classes, time = self.run.evidence, self.run.model.classes, time or now()
        rows = []
        for row, number in answers.items():
            if number is not None:
                label, note = classes[number] if number >= 0 else "", AUDITED if row in audited else ""
                rows.append((evidence["image"][row], label, NOTES.get(number, note), evidence["sha256"][row], time))
        added = pd.DataFrame(rows, columns=COLUMNS)
        with run_folder_lock(self.path.parent):
            edits = read_edits(self.path.parent, self.run)[0].query("time < @time")
            if (replaced := added["sha256"].map(dict(zip(edits["sha256"], edits["label"], strict=True)))).notna().any():
                added[REPLACES] = replaced
            table = self.stored()
            kept = table[~table["sha256"].isin(evidence["sha256"][list(answers)])]
            write_rows(pd.concat([kept, added]), self.path)

    def take_back(self, time: str, replaced: pd.DataFrame) -> int:
        """Removes the rows that were given at `time` and still stand, and returns how many.

        Their images get back the rows that they had in `replaced`.
        """
        with run_folder_lock(self.path.parent):
            table = self.stored()
            own = table["time"] == time
            if own.any():
                restored = replaced[replaced["sha256"].isin(table["sha256"][own])]
                write_rows(pd.concat([table[~own], restored]), self.path)
        return int(own.sum())

    def stored(self) -> pd.DataFrame:
        """Every row of the file, with its image's place in the run."""
        return locate(read_rows(self.path), self.run.evidence, self.path)
