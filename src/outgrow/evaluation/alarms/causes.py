"""Which alarms a run raises. The risk says whether something is wrong, and these rules say what."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from outgrow.evaluation.alarms.signs import Outputs

AT_CHANCE = 0.06  # an agreement or a consistency below this is none
FAINT = 0.15
MOST = 0.6  # of a class's images
FEWEST_IMAGES = 3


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
    pairs = _renamed_classes(outputs)
    if len(pairs) > 2 and outputs.agreement("blackbox", "zero_shot") < FAINT:
        return [Alarm(Cause.OUT_OF_ORDER, pairs)]
    swaps = [(first, second) for first, second in pairs if first < second and (second, first) in pairs]
    return [Alarm(Cause.SWAPPED, swaps)] if swaps else []


def causes_of_risk(outputs: Outputs) -> list[Alarm]:
    """For a run whose risk is high. Never empty."""
    sources_agree = outputs.agreement("blackbox", "zero_shot")
    are_shuffled = outputs.consistency.get("blackbox", 1) < AT_CHANCE and not sources_agree >= AT_CHANCE
    # Against shuffled answers, agreement says nothing about the names. Zero-shot's own labels must then be judged.
    is_lost = outputs.zero_shot_sureness < 0.5 or outputs.consistency.get("zero_shot", 0) < 0.5
    found = [Alarm(Cause.SHUFFLED)] if are_shuffled else []
    if sources_agree < FAINT and (is_lost or not are_shuffled):
        found.append(Alarm(Cause.NAMES))
    if found:
        return found
    looks_sound = outputs.consistency.get("blackbox", 0) > 0.5 and outputs.agreement("final", "blackbox") < 0.8
    return [Alarm(Cause.OVERRULED if looks_sound else Cause.WEAK)]


def raised(outputs: Outputs, is_at_risk: bool) -> list[Alarm]:
    return mix_ups(outputs) or (causes_of_risk(outputs) if is_at_risk else [])


def _renamed_classes(outputs: Outputs) -> list[tuple[int, int]]:
    """Pairs of different classes such that the black box's first and a sure zero-shot's second are the same images."""
    answers, zero_shot = outputs.labels["blackbox"], outputs.labels["zero_shot"]
    rows = np.flatnonzero((answers >= 0) & (zero_shot >= 0))
    answers, zero_shot, sureness = answers[rows], zero_shot[rows], outputs.zero_shot.max(1)[rows]
    codes, places, counts = np.unique(answers * outputs.classes + zero_shot, return_inverse=True, return_counts=True)
    first, second = np.divmod(codes, outputs.classes)
    sizes = np.maximum(np.bincount(answers)[first], np.bincount(zero_shot)[second])
    is_sure = np.bincount(places, sureness) / counts > 0.7
    is_renamed = (first != second) & (counts >= FEWEST_IMAGES) & (counts >= MOST * sizes) & is_sure
    return list(zip(first[is_renamed].tolist(), second[is_renamed].tolist(), strict=True))
