"""A person's labels as rows of a table, and the images that they belong to. A label follows its image's content."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.data.answers.matching import Wanted
from outgrow.data.answers.reading import read_labels
from outgrow.data.answers.references import match_references
from outgrow.data.answers.sources import AnswersLike, Table, as_table
from outgrow.data.images.pictures import Images
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text, first_rows_of
from outgrow.data.truth import true_label_table

# Why a label is not used.
CHANGED = "the image has changed since it was labelled"
GONE = "the image is not among these"
COPIED = "its sha256 is that of another row's image. Empty that cell"
REPLACED = "the image has a newer label"


def contents(images: Images) -> pd.DataFrame:
    """`image` and `sha256`. Skipped files come last, so that their labels cannot go to an image of a similar name."""
    digests = images.digests + ["" for _ in images.skipped]
    return pd.DataFrame({"image": [*images.names, *images.skipped], "sha256": digests}, dtype="str")


def locate(rows: pd.DataFrame, images: pd.DataFrame, source: object, folder: object = None) -> pd.DataFrame:
    """The rows with each one's `place` in `images` or -1, and why it is `unused` if it is.

    A row with a `sha256` goes by that, whatever the image is now called. One without goes by name, and gains the hash.
    """
    hashed = rows["sha256"] != ""
    by_content: dict[object, int] = {}
    alike = images.loc[images["sha256"].isin(rows["sha256"][hashed]), ["image", "sha256"]]
    for place, name, digest in alike[::-1].itertuples():
        by_content[digest] = place
        by_content[cell_text(name), digest] = place  # among copies, the name decides

    by_name: dict[str, int] = {}
    if not hashed.all():
        readable = images["image"][images["sha256"] != ""]
        first_places = first_rows_of(readable, readable.index)
        references = first_rows_of(rows["image"][~hashed], rows.index[~hashed])
        matches = match_references(references, list(images["image"].unique()), str(source), folder)
        by_name = {reference: first_places.get(name, -1) for reference, name in matches.items()}

    places = []
    for name, digest in zip(rows["image"], rows["sha256"], strict=True):
        if not digest:
            places.append(by_name.get(name, -1))
        elif (name, digest) in by_content:
            places.append(by_content[name, digest])
        else:
            places.append(by_content.get(digest, -1))
    rows = rows.assign(place=np.array(places, int))
    # A row that was copied in a spreadsheet, and given another image's name, still has the first image's hash.
    is_exact = np.array([key in by_content for key in zip(rows["image"], rows["sha256"], strict=True)], bool)
    names_an_image = rows["image"].isin(images["image"][images["image"].isin(rows["image"][~is_exact])])
    copied = hashed & ~is_exact & names_an_image & rows["sha256"].isin(rows["sha256"][is_exact])
    rows.loc[copied, "place"] = -1
    found = rows["place"] >= 0
    rows.loc[found, "sha256"] = images["sha256"].iloc[rows["place"][found]].to_numpy()
    return rows.assign(unused=np.select([found, copied, hashed & names_an_image], ["", COPIED, CHANGED], GONE))


def describe_unused(reasons: Iterable[str], source: object) -> list[str]:
    """A sentence, or none if every label is used. `reasons` has an entry for each label, empty if it is used."""
    counts = pd.Series(list(reasons), dtype="str").value_counts()
    unused = counts.drop("", errors="ignore")
    if unused.empty:
        return []
    why = "; ".join(f"{count:,} because {reason}" for reason, count in unused.items())
    return [f"Not using {unused.sum():,} of the {counts.sum():,} labels in {source}: {why}."]


def read_given_labels(labels: AnswersLike, images: Images, classes: list[str] | None) -> tuple[Table, pd.DataFrame]:
    """The table that `--labels` gives, and its rows: `image` as written there, `label`, `sha256` and `time`."""
    given = as_table(labels, "The labels", by_person=True)
    whole = given.rows
    if {"label", "queue"} <= set(whole.columns):  # a sheet from a review, where these words are not classes
        words = {"no class", "skipped"} - set(classes or [])
        whole = whole[~whole["label"].map(cell_text).str.casefold().isin(words)]
    table = true_label_table(given.with_rows(whole))
    image = table.fields.image or columns.image_column_name(table.rows)
    found, reading = read_labels(table, Wanted(None if image else images.given, images.folder is None), classes)
    if given.is_file:
        progress.message(str(reading))
    rows = pd.DataFrame({"image": found.index, "label": found.to_numpy(), "sha256": ""}, dtype="str")
    if image:
        references = whole[image].map(cell_text)
        rows.index = rows["image"].map(first_rows_of(references, whole.index)).to_numpy()
        if digests := columns.find(whole.columns, ["sha256"]):
            rows["sha256"] = whole[digests][rows.index].map(cell_text).str.lower()
    time = written_at(Path(labels)) if isinstance(labels, str | os.PathLike) else now()
    return given, rows.assign(time=time)


def now() -> str:
    """Times are text that sorts in their order."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def written_at(path: Path) -> str:
    """No later than now, since a file from another machine may be dated in the future.

    A folder was written when anything in it last was.
    """
    seconds = max([path.stat().st_mtime, *(inner.lstat().st_mtime for inner in path.rglob("*"))])
    return min(datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds"), now())
