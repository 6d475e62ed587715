"""Scores as a service gives them, and as the probabilities that `query` writes."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from outgrow.errors import InputError

LARGEST_LOGIT = 30  # logits seldom pass this, while the best percentage of a few images nearly always does


@dataclass(frozen=True)
class Scores:
    """One answer's best scores, and what is needed of all of them to turn those into probabilities."""

    best: np.ndarray
    count: int
    least: float
    total: float
    log_total: float  # the logarithm of the sum of their exponentials

    @classmethod
    def of(cls, descending: list[float], kept: int) -> Scores:
        values = np.array(descending)
        return cls(values[:kept], len(values), values[-1], values.sum(), np.logaddexp.reduce(values))

    def probabilities(self, scale: str) -> np.ndarray:
        match scale:
            case "logit":
                values = np.exp(self.best - self.log_total) if self.count > 1 else expit(self.best)
            case "log-probability":
                values = np.exp(self.best)
            case "count":
                values = self.best / (self.total or 1)
            case "percent":
                values = self.best / 100
            case _:
                values = self.best
        return values.clip(0, 1)


def find_scale(answers: list[Scores], given: str | None, name: str) -> str:
    """One scale for all of a service's answers. `name` is what the service calls its scores, if that is known."""
    least = min(scores.least for scores in answers)
    peak = max(scores.best[0] for scores in answers)
    # Some services that give probabilities write -1 for "no score", so a few negatives do not mean logits.
    answers_with_negatives = sum(scores.least < 0 for scores in answers)
    has_negatives = least < 0 and (peak > 1.001 or answers_with_negatives >= len(answers) / 2)
    if given:
        highest_allowed = 100.1 if given == "percent" else 1.001
        if given != "logit" and (has_negatives or peak > highest_allowed):
            raise InputError(
                f"The scores run from {least:g} to {peak:g}, which does not fit --scores {given}. "
                "Change --scores or leave it out. The replies are in the journal, so they are not requested again."
            )
        return given
    if has_negatives or "logit" in name.lower():
        return "log-probability" if all(scores.log_total <= 0.01 for scores in answers) else "logit"
    if peak <= 1.001:
        return "probability"
    if peak > 100.1:
        return "count"  # such as votes, or a quantised model's 0 to 255
    adds_up = all(abs(scores.total - 100) <= 3 for scores in answers)
    if adds_up or peak > LARGEST_LOGIT or re.search(r"(?i)conf|prob|percent|pct", name):
        return "percent"
    return "logit"
