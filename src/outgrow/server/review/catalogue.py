"""What Browse shows: every image with the label that it has now, filtered and put in order."""

import threading
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from outgrow.data.labels import locate
from outgrow.errors import InputError
from outgrow.evaluation.limits import UNFAMILIAR
from outgrow.model.decision import THRESHOLDS_FILE, read_thresholds
from outgrow.runs.carry_over import with_entered_labels
from outgrow.runs.earlier_run import EarlierRun
from outgrow.runs.label_rows import newest_answers
from outgrow.runs.layout import AUDIT_FILE, LABELS_FILE, change_times
from outgrow.server.review.similarity import Similarity
from outgrow.workflows.review import Review
from outgrow.workflows.shared.current_labels import UNSURE_BELOW, unsure_by
from outgrow.workflows.shared.run import Run

CARD = ["image", "sha256", "label", "blackbox", "confidence", "yours", "audited", "was"]


class Filters(BaseModel):
    """As the page's address has them. An empty one lets every image through."""

    search: str = ""
    label: str = ""
    blackbox: str = ""
    was: str = ""  # the label before the last refit
    show: Literal["", "changed", "unsure", "unfamiliar", "yours", "audited", "no-class", "refit"] = ""
    order: Literal["", "name", "unfamiliar"] = ""  # least sure first, unless it says otherwise
    like: str = ""  # an image's sha256, which puts the most similar first


class Catalogue:
    def __init__(self, review: Review) -> None:
        self._review, self._similarity = review, Similarity(review)
        self.rows_by_digest = {digest: row for row, digest in reversed(list(enumerate(review.run_images.digests)))}
        self.before_refit = pd.Series(dtype="str")  # by row, where the last refit changed the label
        self._building = threading.Lock()
        self._built_for: object = None
        self._table()  # a damaged file of labels is reported now, and not in the browser

    def select(self, filters: Filters) -> list[int]:
        """The rows of the images that pass, in order."""
        table = self._table()
        passes = np.ones(len(table), bool)
        for column in ("label", "blackbox", "was"):
            if name := getattr(filters, column):
                if name not in self._review.run.model.classes:
                    raise InputError(f"This run has no class {name!r}.")
                passes &= (table[column] == name).to_numpy()
        if filters.show:
            passes &= table[filters.show].to_numpy()
        if text := filters.search.strip().casefold():
            passes &= self._folded_names.str.contains(text, regex=False).to_numpy()
        rows = np.flatnonzero(passes)
        rows = rows[np.argsort(self._ranks(table, filters)[rows], kind="stable")]
        if text:  # a link that names 1.png means that image, before 11.png
            rows = rows[np.argsort((self._folded_names != text).to_numpy()[rows], kind="stable")]
        return list(rows.tolist())

    def cards(self, rows: list[int]) -> list[dict[str, Any]]:
        table = self._table()
        if not all(0 <= row < len(table) for row in rows):
            raise InputError("There is no such image.")
        chosen = table.loc[rows, CARD].astype(object)
        return list(chosen.where(chosen.notna(), None).reset_index(names="row").to_dict("records"))

    def labels(self) -> pd.DataFrame:
        """Each image's label now, which is empty if no class fits, and whether a person gave it."""
        return self._table()[["label", "yours"]].fillna({"label": ""})

    def count_new_labels(self) -> int:
        """The images whose answers have yet to reach predictions.csv, or the model."""
        return int(self._table()["is_new"].sum())

    def _ranks(self, table: pd.DataFrame, filters: Filters) -> np.ndarray:
        if filters.like:
            if filters.like not in self.rows_by_digest:
                raise InputError("The image that this link compares with is not in the run.")
            return -self._similarity.to(self.rows_by_digest[filters.like])
        if filters.order == "name":
            return np.asarray(table["image"].rank(method="first"))
        if filters.order == "unfamiliar":
            return -np.asarray(table["unfamiliar_score"])
        return np.asarray(table["confidence"].mask(table["yours"], 2))  # what a person has answered comes last

    @cached_property
    def _folded_names(self) -> pd.Series:
        return self._review.run.evidence["image"].map(str.casefold)

    def _table(self) -> pd.DataFrame:
        """Built again only when the run or its files have changed."""
        with self._building:
            run, thresholds = self._review.run, self._review.folder / THRESHOLDS_FILE
            state = run.stamp, change_times(self._review.folder), thresholds.exists() and thresholds.stat().st_mtime_ns
            if state != self._built_for:
                self._built, self._built_for = _describe_images(run), state
            was = self.before_refit.reindex(self._built.index)
            return self._built.assign(was=was, refit=was.notna())


def _describe_images(run: Run) -> pd.DataFrame:
    """A row for each image, with the labels that were entered since the fit, and a column for each `show`."""
    assert run.folder
    classes, stored = run.model.classes, EarlierRun(run.folder, run.evidence["image"])
    audit, labels = (
        newest_answers(locate(stored.rows(name), run.evidence, run.folder / name), classes, run.folder / name)
        for name in (AUDIT_FILE, LABELS_FILE)
    )
    entered, model = with_entered_labels(run, pd.concat([audit, labels])), run.model_predictions
    label, saved_label = (one.checked_labels.fillna(model["label"]).mask(one.no_class) for one in (entered, run))
    yours = entered.by_person
    audited = run.evidence["sha256"].isin(audit["sha256"]) & ~run.taught
    # A label that was given during a refit reaches its output, but too late to be learned.
    unlearned = entered.checked_labels.notna() & ~audited & ~run.taught & (run.method == "consensus")

    try:
        unsure = unsure_by(read_thresholds(run.folder, classes), run)
    except InputError:  # a review can go on without them, and the commands that need them say what is wrong
        unsure = None
    unfamiliar = model.get("unfamiliar", pd.Series(0.0, model.index))
    return pd.DataFrame(
        {
            "image": model["image"],
            "sha256": run.evidence["sha256"],
            "label": label,
            "blackbox": model["blackbox_label"],
            "confidence": model["confidence"],
            "unfamiliar_score": unfamiliar,
            "is_new": (label.fillna("") != saved_label.fillna("")) | (yours != run.by_person) | unlearned,
            "changed": model["blackbox_label"].notna() & (label != model["blackbox_label"]),
            "unsure": ~yours & (model["confidence"] < UNSURE_BELOW if unsure is None else unsure),
            "unfamiliar": unfamiliar > UNFAMILIAR,
            "yours": yours,
            "audited": audited,
            "no-class": entered.no_class,
        }
    )
