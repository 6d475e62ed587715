"""The validated input of `adapt`."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from os import PathLike

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.data.answers.class_list import Lines, read_classes
from outgrow.data.answers.classes import UnknownLabels, by_name, check_count, classes_among, fold
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.mapping import MappingLike, draft_mapping, read_mapping
from outgrow.data.answers.prompts import Descriptions, class_prompts
from outgrow.data.answers.reading import Answers, read_answers
from outgrow.data.answers.sources import AnswersLike
from outgrow.data.hints import NO_HINTS, Hints, SharesLike, read_groups, read_shares
from outgrow.data.images.pictures import Images, ImagesLike, read_images
from outgrow.errors import InputError, quote_first


@dataclass(frozen=True)
class Task:
    images: Images
    classes: list[str]
    answers: np.ndarray  # (images, classes): the black box's probabilities, all zero where it gave no answer
    words: list[list[str]]  # per class: its descriptions, or its name spelt out
    prompts: list[list[str]]  # per class: those words in every prompt
    unmatched: list[str]  # answers for images that are not here
    hints: Hints = NO_HINTS
    several: int = 0  # images whose answer is the most confident of several labels or boxes

    @property
    def answered(self) -> np.ndarray:
        return self.answers.sum(1) > 0

    def restricted_to(self, images: Images) -> Task:
        if len(images) == len(self.images):
            return replace(self, images=images)
        kept = pd.Index(self.images.names).isin(images.names)
        return replace(self, images=images, answers=self.answers[kept], hints=self.hints.rows(kept))


def read_task(
    images: ImagesLike | Images,
    predictions: AnswersLike,
    classes: Lines | None = None,
    descriptions: Descriptions | None = None,
    prompts: Lines | None = None,
    mapping: MappingLike | None = None,
    labels: pd.Series | None = None,
    groups: AnswersLike | None = None,
    shares: SharesLike | None = None,
    fields: Fields | None = None,
) -> Task:
    """`labels` are a person's class names, by the name of the image.

    `fields` is given for a user's answers, and then what was read from them is shown.
    """
    found = read_images(images)
    # Skipped files take part in matching, so that their answers cannot go to an image of a similar name.
    answers = read_black_box_answers(predictions, found.given, found.folder, classes, mapping, fields)
    if fields is not None:
        progress.message(str(answers.reading))
    source = str(predictions) if isinstance(predictions, str | PathLike) else "The black box"
    names, hints = answers.classes, NO_HINTS
    if labels is not None and len(labels):
        names, numbers = _with_new_classes(names, labels)
        hints = replace(hints, labels=numbers.reindex(found.names, fill_value=-1).to_numpy())
        hints = hints.with_labels_for_copies(found.digests)
    check_count(names, source, "List every class in a file, and give it with --classes.")
    if groups is not None:
        named = read_groups(groups, found.given, found.folder)
        hints = replace(hints, groups=pd.factorize(named.reindex(found.names))[0])
    if shares is not None:
        hints = replace(hints, shares=read_shares(shares, names))
    words, filled = class_prompts(names, descriptions, prompts)
    rows = np.pad(answers.rows_for(found.names), ((0, 0), (0, len(names) - len(answers.classes))))
    return Task(found, names, rows, words, filled, answers.unmatched, hints, answers.reading.images_with_several)


def read_black_box_answers(
    predictions: AnswersLike,
    names: list[str],
    folder: object,
    classes: Lines | None,
    mapping: MappingLike | None,
    fields: Fields | None,
) -> Answers:
    """For the images called `names`, which are in `folder` or were given as a list."""
    listed = None if classes is None else read_classes(classes)
    label_map = None if mapping is None else read_mapping(mapping, listed)
    try:
        return read_answers(predictions, names, listed, folder is None, label_map, folder, fields)
    except UnknownLabels as error:
        if all(re.fullmatch(r"-?\d+", label) for label in error.labels):  # no spelling can hint at their classes
            raise InputError(f"{error} If the indices do not count from 0, number the lines of --classes.") from None
        use = f"add its rows to {label_map.source}" if label_map else "save it and give it with --mapping"
        draft = draft_mapping(error.labels, listed or [])
        raise InputError(
            f"{error} Or map such labels to your classes. Check the draft below, in which an empty class means "
            f"that the label is ignored, then {use}:\n\n{draft}"
        ) from None


def _with_new_classes(classes: list[str], labels: pd.Series) -> tuple[list[str], pd.Series]:
    """A label may name a class that the black box never gave, unless it looks like a misspelling of another."""
    known = by_name(labels.unique(), classes)
    new = classes_among(label for label in labels if label not in known)
    labels = labels.map(lambda label: label if label in known else new[by_name([label], new)[label]])
    for label in new:
        mixes_names_and_numbers = label.isdecimal() != classes[0].isdecimal()
        near_spellings = get_close_matches(fold(label), [fold(name) for name in classes], n=1, cutoff=0.75)
        if mixes_names_and_numbers or near_spellings:
            raise InputError(
                f"The label {label!r}, given to {labels.eq(label).idxmax()}, is not among the black box's classes "
                f"({quote_first(classes)}). Correct it, or if it is a class, list every class in --classes."
            )
    if new:
        progress.message(f"The labels add classes that the black box never gave: {quote_first(new)}")
    return [*classes, *new], labels.map(by_name(labels.unique(), [*classes, *new]))
