"""Signs that a table was misread, although every cell of it could be read."""

import re
from collections.abc import Sequence

import numpy as np

from outgrow.data.answers.account import Reading
from outgrow.data.answers.classes import NumberedClasses, by_name, how_to_number
from outgrow.data.answers.fields import Unclear
from outgrow.errors import InputError, quote_first

ENOUGH_IMAGES = 5  # for one label throughout to be more than chance
ENOUGH_FOR_INDICES = 20


def check_order(scores: np.ndarray, fields: dict[str, str], source: str) -> None:
    """For scores that were given to the classes by their place."""
    steps = np.diff(scores, axis=1)
    if min(scores.shape) >= 3 and (steps <= 0).all() and (steps < 0).any():
        raise Unclear(
            f"{source}: the scores fall from first to last in every row, as in {scores[0, :3].round(3).tolist()}. So "
            "they look like the best few scores, and not like one for each class in order, which is how they would "
            "be read.",
            [fields],
            "Give the labels that the scores belong to, under 'labels' or as label_1, score_1 and so on.",
        )


def check_variety(reading: Reading, fields: dict[str, str], found: str, has_class_list: bool) -> None:
    """One label for all images, labels that are lists, or nearly a label for each image."""
    source, counts = reading.source, reading.counts
    (name, count), *others = counts.items()
    if not others and count >= ENOUGH_IMAGES:
        edit = "Name the field that has the answers, as in --field label=HEADING."
        if reading.no_answer_words:
            edit = f"If {quote_first(reading.no_answer_words)} is a class, list every class in --classes."
        raise Unclear(
            f"{source}: with {found}, all {count:,} images have one label, {name!r}, which usually means that the "
            "wrong field was read.",
            [fields],
            edit,
        )
    if has_class_list:
        return
    tags = [re.split(r"\s*[;|, ]\s*", label) for label in counts]
    firsts, later = {parts[0] for parts in tags}, {part for parts in tags for part in parts[1:]}
    if len(firsts & later) > 1 and len(firsts | later) < len(counts):
        raise Unclear(
            f"{source}: labels such as {max(counts, key=len)!r} look like several tags in one cell, and each "
            "combination would be a class.",
            [fields],
            "Keep each image's best tag, or write the tags as a JSON list, best first.",
        )
    with_scores = [label for label in counts if re.search(r"\b[01]\.\d\d|\d%", label)]
    if len(with_scores) >= max(ENOUGH_FOR_INDICES, sum(counts.values()) / 2):
        raise Unclear(
            f"{source}: nearly every image has a label of its own, such as {with_scores[0][:60]!r}, which seems to "
            "have a score in it.",
            edit="Put the labels and the scores in separate columns.",
        )


def check_first_index(labels: Sequence[str], images: int, classes: Sequence[str], source: str) -> None:
    """Indices from 1 to one below the number of classes fit both ways of counting."""
    could_be_either = len(classes) > 2 and set(labels) == {str(index) for index in range(1, len(classes))}
    says_which = isinstance(classes, NumberedClasses) or by_name(labels, classes)
    if could_be_either and not says_which and images >= ENOUGH_FOR_INDICES:
        raise InputError(
            f"{source}: the indices run from 1 to {len(classes) - 1} for {len(classes)} classes, so they may count "
            f"from 1. {how_to_number(classes, 1)} If not, do the same from '0: {classes[0]}'."
        )
