"""Saves the labels that a page sends, and takes them back.

A page sends an entry until it is answered, so one may come late, or twice. The time at which the person gave it
orders it among the labels from elsewhere, and names it when it is undone.
"""

import json
from collections import Counter
from typing import Annotated

import pandas as pd
from pydantic import BaseModel, Field

from outgrow.encoders.cache import CacheTable
from outgrow.runs.audit_plan import NO_CLASS, SKIPPED
from outgrow.runs.folder_swap import run_folder_lock
from outgrow.runs.label_rows import TIME_PATTERN, is_skip
from outgrow.server.review.catalogue import Catalogue
from outgrow.server.review.queues import Queue
from outgrow.workflows.review import Review

# Why an answer is not saved.
GONE = "the image is no longer in the run"
NOT_A_CLASS = "the run no longer has that class"
NEWER = "the image has a newer label from elsewhere"
LABELLED = "the image was labelled elsewhere, and keeps that label"
CHANGED = "its label has changed since you saw it"

_UNDONE = b"undone"


class Answer(BaseModel):
    sha256: str
    row: int  # tells identical copies apart
    label: str | None  # None if no class fits, or the image is skipped
    yours: bool = False  # whether the page showed the image as labelled by the person


class EntryName(BaseModel):
    queue: Queue
    time: Annotated[str, Field(pattern=f"^{TIME_PATTERN}$")]


class Entry(EntryName):
    """All that one keystroke or click did."""

    answers: list[Answer]
    skip: bool = False
    confirm: bool = False  # the answers repeat labels that the person saw, and must not replace or revive their own


class Outcome(BaseModel):
    done: int
    refused: dict[str, int] = {}  # by reason


def save(review: Review, catalogue: Catalogue, entry: Entry) -> Outcome:
    rows_by_digest, current = catalogue.rows_by_digest, catalogue.labels() if entry.confirm else None
    book, digests, history = review.book(entry.queue), review.run_images.digests, _history(review)
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(review.run.model.classes)}
    numbers[None] = NO_CLASS
    with run_folder_lock(review.folder):
        if history.get([entry.time]).get(entry.time) == _UNDONE:
            return Outcome(done=0)
        stored, given = book.stored(), {answer.sha256: answer for answer in entry.answers}
        stored = stored[stored["sha256"].isin(given) & (stored["time"] != entry.time)]
        labelled = stored[~is_skip(stored)]
        protected = set(labelled["sha256"] if entry.skip else labelled["sha256"][labelled["time"] > entry.time])

        answers, refused = {}, Counter[str]()
        for digest, answer in given.items():
            if digest not in rows_by_digest:
                refused[GONE] += 1
            elif answer.label not in numbers:
                refused[NOT_A_CLASS] += 1
            elif digest in protected:
                refused[LABELLED if entry.skip else NEWER] += 1
            else:
                is_that_copy = 0 <= answer.row < len(digests) and digests[answer.row] == digest
                row = answer.row if is_that_copy else rows_by_digest[digest]
                if current is not None and _is_stale(answer, *current.loc[row]):
                    refused[CHANGED] += 1
                else:
                    answers[row] = SKIPPED if entry.skip else numbers[answer.label]
        if answers:
            history.remember(entry.time, lambda: json.dumps(stored.to_dict("list")))
            book.write(answers, entry.time, _audited(review) if entry.queue == "improve" else ())
    return Outcome(done=len(answers), refused=refused)


def _is_stale(confirmed: Answer, label: str, is_yours: bool) -> bool:
    """A model's label that a refit has changed since can still be confirmed."""
    return label != (confirmed.label or "") and (is_yours or confirmed.yours)


def undo(review: Review, entry: EntryName) -> Outcome:
    """Each image gets back the label that it had before, unless it has had another since."""
    history = _history(review)
    with run_folder_lock(review.folder):
        replaced = history.get([entry.time]).get(entry.time)
        if replaced == _UNDONE:
            return Outcome(done=0)
        done = 0
        if replaced:
            done = review.book(entry.queue).take_back(entry.time, pd.DataFrame(json.loads(replaced), dtype="str"))
        history.put({entry.time: _UNDONE})
    return Outcome(done=done, refused={} if done else {"the label has been replaced, or was never saved": 1})


def _history(review: Review) -> CacheTable:
    """The rows that each entry replaced, by its time. They are on the disk so that Undo outlasts a restart."""
    return CacheTable("replaced labels", str(review.folder))


def _audited(review: Review) -> set[int]:
    """The rows whose new labels must not be learned.

    People correct the images that are wrong. If learning took those out of the audit, only the right ones would be
    left in it. Nor may the new label replace the audit's, since it was given with the model's label in view.
    """
    taught = review.run.taught.to_numpy()
    return {row for row in review.answers("audit") if not taught[row]}
