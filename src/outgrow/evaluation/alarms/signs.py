"""What can be seen of a run without a true label, as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outgrow.arrays import best_classes, beyond_chance


@dataclass(frozen=True)
class Outputs:
    """Each is (images, classes). A row of `answers` or `zero_shot` is zero or NaN where there is none."""

    answers: np.ndarray
    zero_shot: np.ndarray
    final: np.ndarray
    consistency: Mapping[str, float]  # from `measure_consistency`

    @property
    def classes(self) -> int:
        return self.final.shape[1]

    @cached_property
    def labels(self) -> dict[str, np.ndarray]:
        return labels_of(self.answers, self.zero_shot, self.final)

    def agreement(self, first: str, second: str) -> float:
        """Cohen's kappa: 0 for labels that agree only by chance, and 1 for equal ones. NaN if either has none."""
        one, other = self.labels[first], self.labels[second]
        both = (one >= 0) & (other >= 0)
        if not both.any():
            return np.nan
        one_shares, other_shares = (np.bincount(own[both], minlength=self.classes) / both.sum() for own in (one, other))
        chance = one_shares @ other_shares
        return float((np.mean(one[both] == other[both]) - chance + 0.01) / (1.01 - chance))

    @cached_property
    def sources_agree(self) -> float:
        return self.agreement("blackbox", "zero_shot")

    @cached_property
    def zero_shot_sureness(self) -> float:
        return beyond_chance(self.zero_shot.max(1).mean(), self.classes)


def labels_of(answers: np.ndarray, zero_shot: np.ndarray, final: np.ndarray) -> dict[str, np.ndarray]:
    """Class numbers, with -1 for none."""
    scores = {"blackbox": answers, "zero_shot": zero_shot, "final": final}
    return {whose: best_classes(own, final) for whose, own in scores.items()}


def signs_of(outputs: Outputs) -> dict[str, float]:
    """NaN for a sign that this run does not have."""
    labels = outputs.labels
    answered = labels["blackbox"] >= 0
    signs = {
        "confidence": _log_odds(outputs.final.max(1).mean()),
        "changed": _log_odds(np.mean(labels["blackbox"][answered] != labels["final"][answered])),
        "sources_agree": outputs.sources_agree,
        "blackbox_consistency": outputs.consistency.get("blackbox", np.nan),
        "final_consistency": outputs.consistency.get("final", np.nan),
    }
    return {name: float(value) for name, value in signs.items()}


def _log_odds(share: float) -> float:
    return float(np.log((share + 0.01) / (1.01 - share)))
