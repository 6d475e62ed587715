"""Which alarms a run raises. The risk says whether something is wrong, and these rules say what."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from outgrow.evaluation.alarms.signs import Outputs

AT_CHANCE = 0.06  # an agreement or a consistency below this is none
FAINT = 0.15
SURE = 0.5
FEWEST_IMAGES = 3
FEWEST_ANSWERS = 30  # with fewer, few images have a similar one that was answered


class Cause(StrEnum):
    SWAPPED = "swapped"
    OUT_OF_ORDER = "out of order"
    SHUFFLED = "shuffled"
    NAMES = "names"
    OVERRULED = "overruled"
    WEAK = "weak"


@dataclass(frozen=True)
class Alarm:
    cause: Cause
    pairs: list[tuple[int, int]] = field(default_factory=list)  # the black box's class, and zero-shot's for its images


def mix_ups(outputs: Outputs) -> list[Alarm]:
    """Classes that both sources see clearly, but under different names.

    Nothing in the images says which source has the names right, so a run can be sure and wrong. These are therefore
    raised whatever the risk.
    """
    answers, zero_shot = outputs.labels["blackbox"], outputs.labels["zero_shot"]
    both = (answers >= 0) & (zero_shot >= 0)
    tally = _Tally(answers[both], zero_shot[both])
    # Where the two seldom agree at all, an unsure zero-shot is only guessing, and some of its guesses look like swaps.
    seldom_agree = outputs.sources_agree < FAINT
    if seldom_agree and outputs.zero_shot_sureness < SURE:
        return []
    if seldom_agree and len(renamed := tally.renamed_classes()) > 2:
        return [Alarm(Cause.OUT_OF_ORDER, renamed)]
    swaps = tally.swapped_classes()
    return [Alarm(Cause.SWAPPED, swaps)] if swaps else []


def causes_of_risk(outputs: Outputs) -> list[Alarm]:
    """For a run whose risk is high. Never empty."""
    sources_agree = outputs.sources_agree
    is_at_chance = outputs.consistency.get("blackbox", 1) < AT_CHANCE and not sources_agree >= AT_CHANCE
    are_shuffled = is_at_chance and (outputs.labels["blackbox"] >= 0).sum() >= FEWEST_ANSWERS
    # Against shuffled answers, agreement says nothing about the names. Zero-shot's own labels must then be judged.
    is_lost = outputs.zero_shot_sureness < SURE or outputs.consistency.get("zero_shot", 0) < 0.5
    found = [Alarm(Cause.SHUFFLED)] if are_shuffled else []
    if sources_agree < FAINT and (is_lost or not are_shuffled):
        found.append(Alarm(Cause.NAMES))
    if found:
        return found
    looks_sound = outputs.consistency.get("blackbox", 0) > 0.5 and outputs.agreement("final", "blackbox") < 0.8
    return [Alarm(Cause.OVERRULED if looks_sound else Cause.WEAK)]


def raised(outputs: Outputs, is_at_risk: bool) -> list[Alarm]:
    return mix_ups(outputs) or (causes_of_risk(outputs) if is_at_risk else [])


class _Tally:
    """How many images have each pair of classes: the black box's, then zero-shot's."""

    def __init__(self, answers: np.ndarray, zero_shot: np.ndarray) -> None:
        self.answers, self.zero_shot = Counter(answers.tolist()), Counter(zero_shot.tolist())
        self.pairs = Counter(zip(answers.tolist(), zero_shot.tolist(), strict=True))

    def renamed_classes(self) -> list[tuple[int, int]]:
        """Different classes that hold mostly the same images."""
        return [
            (first, second)
            for (first, second), count in self.pairs.most_common()
            if first != second and count >= max(FEWEST_IMAGES, self.answers[first] / 2, self.zero_shot[second] / 2)
        ]

    def swapped_classes(self) -> list[tuple[int, int]]:
        """Classes on which the two would agree far more if one of them exchanged the names."""
        swaps = []
        for (first, second), count in self.pairs.most_common():
            back, straight = self.pairs[second, first], self.pairs[first, first] + self.pairs[second, second]
            size = min(sizes[first] + sizes[second] for sizes in (self.answers, self.zero_shot))
            if first < second and back and count + back >= max(2 * FEWEST_IMAGES, 4 * straight, size / 2):
                swaps.append((first, second))
        return swaps
