"""A model with two classes often gives one number: the probability of one of them, whichever it chose."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outgrow.data.answers.cells import to_numbers
from outgrow.data.answers.class_columns import Wide
from outgrow.data.answers.classes import by_name
from outgrow.data.answers.fields import Unclear
from outgrow.data.answers.scores import find_scale, to_fractions
from outgrow.data.tables import columns
from outgrow.errors import InputError

ENOUGH_OF_EACH = 5


def read_one_probability(cells: pd.Series, classes: Sequence[str] | None, scale: str | None, source: str) -> Wide:
    """It is that of the class that its heading names, or else of the second class."""
    heading = str(cells.name)
    if classes is None or len(classes) != 2:
        raise InputError(
            f"{source} has one number for each image, under {heading!r}, and no labels. If it is a probability, give "
            "--classes with two classes: first the one that 0 means, then the one that 1 means."
        )
    named = class_in_heading(heading, classes)
    high = 1 if named is None else named
    numbers = to_numbers(cells, source).to_numpy()[:, None]
    answered = ~np.isnan(numbers[:, 0])
    scale = find_scale(numbers[answered], heading, cells.index[answered], source, scale, of_two_classes=True)
    chance = to_fractions(numbers, scale)[:, 0]
    scores = pd.DataFrame({classes[1 - high]: 1 - chance, classes[high]: chance}, cells.index)
    found = f"the probability of {classes[high]!r} in {heading!r}"
    return Wide(scores, pd.Series(False, cells.index), {"score": heading}, found, converted_from=scale)


def class_in_heading(heading: str, classes: Sequence[str]) -> int | None:
    """Which of two classes a heading such as `p_dog`, `prob_0` or `is_not_dog` speaks of."""
    words = columns.words(heading)
    if len(set(by_name(words, classes).values())) == 2:  # as in `cat_vs_dog`
        return None
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length + 1):
            name = " ".join(words[start : start + length])
            number = by_name([name], classes).get(name, {"0": 0, "1": 1, "p0": 0}.get(name))
            if number is not None:
                return 1 - number if words[:start][-1:] in (["not"], ["non"], ["no"]) else number
    return None


def as_chosen_labels_scores(scores: np.ndarray, fields: dict[str, str], source: str) -> np.ndarray | None:
    """For a label beside the probability of one fixed class, each label's own probability. None for other scores.

    That shows in one label's scores being under a half, which a model's choice between two classes never has.
    `fields` is empty if a person has said where the labels are.
    """
    given = ~np.isnan(scores)
    if scores.shape[1] != 2 or given.all(1).any() or given.sum(0).min() < ENOUGH_OF_EACH:
        return None
    usual = np.nanmedian(scores, 0)
    low = int(usual.argmin())
    if not usual[low] < 0.5 < usual[1 - low]:
        return None
    if np.nanmax(scores[:, low]) <= 0.5 <= np.nanmin(scores[:, 1 - low]):
        return np.where(np.arange(2) == low, 1 - scores, scores)
    if fields.keys() == {"label", "score"}:
        raise Unclear(
            f"{source}: {fields['score']!r} looks like the probability of one class, and {fields['label']!r} does not "
            "always follow it. So that may hold true labels, and not the black box's.",
            [{"label": "", "score": fields["score"]}, {"label": fields["label"], "score": ""}],
            "Keep one of those columns. The probability alone needs --classes with the two classes.",
        )
    return None
