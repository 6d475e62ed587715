"""Labels that a person entered, in files inside the run that `adapt --labels` reads."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from filelock import FileLock

from outgrow.data import columns
from outgrow.data.classes import by_name
from outgrow.data.hints import still_current
from outgrow.data.images import Images
from outgrow.data.tables import cell_text, read_table, write_csv
from outgrow.errors import InputError, some
from outgrow.evaluation.audit import NO_CLASS, SKIPPED
from outgrow.model.run import Run

NOTES = {NO_CLASS: "no class", SKIPPED: "skipped"}


def read_rows(path: Path) -> pd.DataFrame:
    """As text, with `image`, `label` and `note` under those names, and any other columns as they are."""
    table = read_table(path).map(cell_text)
    names = {
        columns.image_column_name(table): "image",
        columns.find(table.columns, (*columns.TRUE_LABEL, *columns.LABEL)): "label",
    }
    if None in names or not table.columns.is_unique:
        raise InputError(f"{path} must have one column headed image and one headed label.")
    table = table.rename(columns=names | {columns.find(table.columns, [name]): name for name in ("note", "queue")})
    return table if "note" in table else table.assign(note="")


def to_answers(table: pd.DataFrame, run: Run, source: Path) -> dict[int, int]:
    """A class number, NO_CLASS or SKIPPED, by row. Images that the run lacks, or that have changed, are left out."""
    numbers = by_name(table["label"], run.model.classes)
    notes = {text: code for code, text in NOTES.items()}
    evidence, answers = run.evidence, dict[int, int]()
    names = evidence["image"][::-1].map(cell_text)
    names = names[names.isin(table["image"])]
    rows = dict(zip(names, names.index, strict=True))
    table = still_current(table, dict(zip(names, evidence["sha256"][names.index], strict=True)))
    for line, name, label, note in table[["image", "label", "note"]].itertuples():
        answer = numbers.get(label, notes.get((label or note).casefold()))
        if label and answer is None:
            raise InputError(
                f"{source}, row {line}: {label!r} is not a class ({some(run.model.classes)}). "
                "Correct it, or write 'no class'."
            )
        if name in rows and answer is not None and answers.setdefault(int(rows[name]), answer) != answer:
            raise InputError(f"{source}, row {line}: {name!r} has two labels. Keep one of its rows.")
    return answers


class LabelBook:
    """The file is read again for every change, so that edits by hand, or from another page, are never overwritten."""

    def __init__(self, path: Path, run: Run) -> None:
        self.path, self.run = path, run

    def read(self) -> dict[int, int]:
        return to_answers(self._rows(), self.run, self.path)

    def write(self, answers: Mapping[int, int | None]) -> None:
        """None takes an image's row out."""
        names, classes = self.run.evidence["image"], self.run.model.classes
        added = [
            {
                "image": names[row],
                "label": classes[answer] if answer >= 0 else "",
                "note": NOTES.get(answer, ""),
                "sha256": self.run.evidence["sha256"][row],
            }
            for row, answer in answers.items()
            if answer is not None
        ]
        with FileLock(self.path.with_name(".labels.lock")):
            table = self._rows()
            kept = table[~table["image"].isin(names[list(answers)].map(cell_text))]
            write_csv(pd.concat([kept, pd.DataFrame(added)]).fillna(""), self.path)

    def _rows(self) -> pd.DataFrame:
        return read_rows(self.path) if self.path.exists() else pd.DataFrame(columns=["image", "label", "note"])


def entered_labels(path: Path, images: Images) -> pd.DataFrame | None:
    """The rows of a run's own labels file that label one of `images`, if any do."""
    if not path.is_file() or b"sha256" not in path.read_bytes()[:1000].lower():  # not written by review
        return None
    digests = dict(zip(map(cell_text, images.names), images.digests, strict=True))
    table = still_current(read_rows(path), digests).query("label != ''")
    table = table[table["image"].isin(digests)]
    return table[["image", "label"]] if len(table) else None
