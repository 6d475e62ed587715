"""Signs that a table was misread, although every cell of it could be read."""

from collections.abc import Sequence

import numpy as np

from outgrow.data.answers.classes import NumberedClasses, by_name, how_to_number
from outgrow.data.answers.fields import Unclear
from outgrow.errors import InputError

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


def check_variety(counts: dict[str, int], fields: dict[str, str], found: str, source: str) -> None:
    (name, count), *others = counts.items()
    if not others and count >= ENOUGH_IMAGES:
        raise Unclear(
            f"{source}: with {found}, all {count:,} images have one label, {name!r}, which usually means that the "
            "wrong field was read.",
            [fields],
            "Name the field that has the answers, as in --field label=HEADING.",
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
