"""The rows of the files in which a run keeps a person's labels, and what they come to."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from outgrow.data.answers.classes import by_name, fold
from outgrow.data.labels import REPLACED, describe_unused, written_at
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text, write_csv
from outgrow.data.tables.documents import read_table
from outgrow.errors import InputError
from outgrow.runs.audit_plan import NO_CLASS, SKIPPED

NOTES = {NO_CLASS: "no class", SKIPPED: "skipped"}
# The note on a label that stands in the output and is not learned, so that its image can stay in the audit.
AUDITED = "audited"
NOT_A_CLASS = "it is not one of the run's classes"
COLUMNS = ["image", "label", "note", "sha256", "time"]
TIME_PATTERN = r"\d{4}-\d\d-\d\dT[\d:.]{15}\+00:00"


def no_rows() -> pd.DataFrame:
    return pd.DataFrame(columns=COLUMNS, dtype="str")


def read_rows(path: Path) -> pd.DataFrame:
    """As text, with all of `COLUMNS` and any others. A row that was written by hand has the file's time."""
    table = read_table(path).map(cell_text) if path.exists() else no_rows()
    if table.empty:
        return no_rows()
    names = {
        columns.image_column_name(table): "image",
        columns.find(table.columns, (*columns.TRUE_LABEL, *columns.LABEL)): "label",
    }
    names |= {found: name for name in (*COLUMNS[2:], "queue") if (found := columns.find(table.columns, [name]))}
    table = table.rename(columns=names)
    if None in names or not table.columns.is_unique:
        raise InputError(f"{path} must have one column headed image and one headed label.")
    table = table.assign(**{name: "" for name in COLUMNS if name not in table}).astype("str")
    times = table["time"].where(table["time"].str.fullmatch(TIME_PATTERN), written_at(path))
    return table.assign(sha256=table["sha256"].str.lower(), time=times)


def write_rows(rows: pd.DataFrame, path: Path) -> None:
    write_csv(rows.drop(columns=["place", "unused"], errors="ignore").fillna(""), path)


def as_classes(labels: pd.Series, classes: Sequence[str]) -> pd.Series:
    """As the classes are spelt, or missing. A table's tools may have turned the class 3 into 3.0."""
    whole = {label: label.removesuffix(".0") for label in labels.unique()}
    numbers = by_name([*whole, *whole.values()], classes)
    found = {label: numbers.get(label, numbers.get(shorter)) for label, shorter in whole.items()}
    return labels.map({label: classes[n] for label, n in found.items() if n is not None}).astype("str")


def newest_answers(
    located: pd.DataFrame, classes: Sequence[str], source: object, open_ended: bool = False
) -> pd.DataFrame:
    """The rows that say something, oldest first, with `no class` and `skipped` as notes. Each image uses its newest.

    If the classes are `open_ended`, a label may add one.
    """
    said, known = located["label"].map(fold).astype("str"), as_classes(located["label"], classes)
    is_note = said.isin(NOTES.values()) & known.isna()
    is_unknown = known.isna() & ~is_note & (said != "") & (located["unused"] == "") & (not open_ended)
    rows = located.assign(
        label=known.fillna(located["label"]).mask(is_note, ""),
        note=located["note"].str.casefold().mask(is_note, said),
        unused=located["unused"].mask(is_unknown, NOT_A_CLASS),
    )
    rows = rows[(rows["label"] != "") | rows["note"].isin(NOTES.values())].sort_values("time", kind="stable")

    usable = rows["unused"] == ""
    distinct = rows[usable].drop_duplicates(["image", "place", "time", "label"])
    repeated = distinct["image"][distinct.duplicated(["image", "place", "time"])]
    if len(repeated):
        raise two_labels_error(source, repeated.index[0], repeated.iloc[0])
    older = usable & rows["place"].where(usable).duplicated(keep="last")
    return rows.assign(unused=rows["unused"].mask(older, REPLACED))


def two_labels_error(source: object, line: int, image: str) -> InputError:
    return InputError(f"{source}, row {line}: {image!r} has two labels. Keep one of its rows.")


def to_answers(rows: pd.DataFrame, classes: Sequence[str]) -> dict[int, int]:
    """A class number, NO_CLASS or SKIPPED, by place. `rows` come from `newest_answers`."""
    numbers, notes = {name: n for n, name in enumerate(classes)}, {text: code for code, text in NOTES.items()}
    used = rows.loc[rows["unused"] == "", ["place", "label", "note"]].itertuples(index=False)
    return {int(place): numbers[label] if label else notes[note] for place, label, note in used}


def is_skip(rows: pd.DataFrame) -> pd.Series:
    return (rows["label"] == "") & (rows["note"] == NOTES[SKIPPED])


def unused_in(rows: pd.DataFrame, source: object) -> list[str]:
    """A skipped image has no label to lose."""
    return describe_unused(rows["unused"][~is_skip(rows)], source)
