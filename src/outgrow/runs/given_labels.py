"""What a new `--labels` does to the labels that were given before.

A person's table replaces their last table. A tool's export has only what they looked at that time, so it adds to
the rest, and its labels stay until newer ones replace them.
"""

import os
from pathlib import Path

import pandas as pd

from outgrow import progress
from outgrow.data.answers.classes import fold
from outgrow.data.answers.sources import AnswersLike
from outgrow.data.images.pictures import Images
from outgrow.data.labels import GONE, contents, describe_unused, locate, read_given_labels
from outgrow.errors import InputError, quote_first
from outgrow.runs.label_rows import NOT_A_CLASS, as_classes, two_labels_error
from outgrow.runs.layout import PREDICTIONS, predictions_edited
from outgrow.util.wording import count_of

TOOL = "tool"  # a column, with the kind of export that a label came from


def given_now(
    labels: AnswersLike, remembered: pd.DataFrame, images: Images, classes: list[str] | None, stored_in: Path
) -> tuple[str, pd.DataFrame, list[str]]:
    """A name for `labels` in messages, the located rows that now count, and sentences on those that no longer do."""
    if isinstance(labels, str | os.PathLike) and Path(labels).name == PREDICTIONS:
        _refuse_own_predictions(Path(labels))
    present = contents(images)
    table, rows = read_given_labels(labels, images, classes)
    given = _with_history(rows, remembered, present, table.source, images.folder, table.is_file)
    outlasts = pd.Series(remembered.get(TOOL, "") != "", remembered.index, bool) | bool(table.tool_fields)
    newest = given["sha256"].map(remembered[outlasts].groupby("sha256")["time"].max().to_dict())
    given = given[given["time"] >= newest.astype("str").fillna("")]
    if table.tool_fields:
        given = given.assign(**{TOOL: table.format})

    left_out = ~remembered["sha256"].isin(given["sha256"])
    stays = left_out & outlasts
    if stays.any():
        given = pd.concat([given, given_before(remembered[stays], present, classes, stored_in)], ignore_index=True)
        progress.message(
            f"Keeping {count_of(stays.sum(), 'label')} that you gave before. To withdraw one, delete its row in "
            f"{stored_in}."
        )
    reasons = ["the new --labels leaves it out" if is_dropped else "" for is_dropped in left_out & ~stays]
    return table.source, given, describe_unused(reasons, stored_in)


def _refuse_own_predictions(path: Path) -> None:
    if path.exists() and not predictions_edited(path.parent):
        raise InputError(
            f"{path} has a model's labels, just as outgrow wrote them, and its mistakes would be learned as the truth. "
            "Give --labels only the rows that a person has checked."
        )


def given_before(rows: pd.DataFrame, images: pd.DataFrame, classes: list[str] | None, path: Path) -> pd.DataFrame:
    rows = locate(rows, images, path).assign(is_new=False)
    if classes:
        rows.loc[as_classes(rows["label"], classes).isna(), "unused"] = NOT_A_CLASS
    return rows


def _with_history(
    rows: pd.DataFrame, remembered: pd.DataFrame, images: pd.DataFrame, source: str, folder: object, is_file: bool
) -> pd.DataFrame:
    """A row that was given before keeps its time. A file's row also keeps the image that its name meant then."""

    def as_before(table: pd.DataFrame, key: str) -> pd.DataFrame:
        earlier = remembered.assign(label=remembered["label"].map(fold)).drop_duplicates([key, "label"])
        wanted = table[[key]].assign(label=table["label"].map(fold))
        return wanted.astype("str").merge(earlier.astype("str"), "left", [key, "label"]).set_axis(table.index)

    if is_file and folder is not None:
        rows = rows.assign(sha256=rows["sha256"].mask(rows["sha256"] == "", as_before(rows, "image")["sha256"]))
    rows = locate(rows.fillna(""), images, source, folder)
    if ((rows["unused"] == GONE) & (rows["sha256"] == "")).all():
        raise InputError(
            f"{source}: no label matches an image. The labels name {quote_first(rows['image'], 2)}, and the images are "
            f"{quote_first(images['image'], 2)}. Give each image's path relative to the image folder."
        )
    distinct = rows[rows["place"] >= 0].drop_duplicates(["place", "label"])
    repeated = distinct["place"][distinct["place"].duplicated()]
    if len(repeated):
        raise two_labels_error(source, repeated.index[0], images["image"][repeated.iloc[0]])
    before = as_before(rows, "sha256")
    return rows.assign(
        time=before["time"].fillna(rows["time"]), note=before["note"].fillna(""), is_new=before["time"].isna()
    )
