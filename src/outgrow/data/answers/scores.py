"""From scores on whatever scale a black box uses to probabilities."""

import re

import numpy as np

from outgrow.arrays import softmax
from outgrow.errors import InputError

ROUNDING = 0.03  # how far a sum of rounded probabilities may miss 1


def find_scale(
    scores: np.ndarray, heading: str, rows: np.ndarray, source: str, given: str | None, of_two_classes: bool = False
) -> str:
    """`scores` is (images, labels), with NaN for the labels that an answer leaves out. `given` must fit them."""
    if not scores.size:
        return given or "probability"
    negative = (scores < 0).any(1)
    could_be_failures = negative.mean() < 0.5 and np.nanmax(scores) <= 1
    if negative.any() and given != "logit" and (given or _says_probability(heading) or could_be_failures):
        raise InputError(
            f"{source}, row {rows[negative.argmax()]}: a score is below 0, where the others are probabilities. "
            "Leave a failed call's scores empty, or give --scores logit if they are logits."
        )
    if given == "logit" or (given is None and _are_logarithms(scores, heading)):
        # Top-k log-probabilities are true probabilities once exponentiated, and may leave a remainder for other
        # classes. Logits have no such scale, so they are normalised to add up to 1.
        is_partial = np.isnan(scores).any() and np.nanmax(scores) <= 0 and not of_two_classes
        return "log-probability" if is_partial and not given and "logit" not in heading.casefold() else "logit"

    peaks = np.nanmax(scores, 1)
    is_mostly_small = np.median(peaks) <= 1 and not of_two_classes
    scale = given or ("probability" if peaks.max() <= 1.001 or is_mostly_small else "percent")
    if peaks.max() > (1.001 if scale == "probability" else 100.1):
        remedy = "give --scores logit" if peaks.max() > 100.1 else "give --scores percent or --scores logit"
        raise InputError(
            f"{source}, row {rows[peaks.argmax()]}: the score {peaks.max():g} is too high for a {scale}. "
            f"Correct it, or {remedy}."
        )
    return scale


def to_fractions(scores: np.ndarray, scale: str) -> np.ndarray:
    """Scores from 0 to 1, with NaN where they had it."""
    if scale == "log-probability":
        return np.exp(scores)
    if scale != "logit":
        return scores / 100 if scale == "percent" else scores
    given = ~np.isnan(scores)
    values = np.where(given, scores, -np.inf).clip(-1e30)
    alone = given.sum(1, keepdims=True) == 1  # a lone logit is the odds of its class against all others
    return np.where(given, np.where(alone, np.exp(-np.logaddexp(0, -values)), softmax(values)), np.nan)


def _says_probability(heading: str) -> bool:
    return bool(re.search(r"(?i)%|percent|conf|prob", heading)) and "log" not in heading.casefold()


def _are_logarithms(scores: np.ndarray, heading: str) -> bool:
    if re.search(r"(?i)logit|log.?p", heading) or (scores < 0).any():
        return True
    if _says_probability(heading) or np.median((~np.isnan(scores)).sum(1)) < 2:
        return False
    # Several scores above 1 that do not add up to 100 are logits, unless they are too large for that.
    peak, total = np.median(np.nanmax(scores, 1)), np.median(np.nansum(scores, 1))
    return bool(1.001 < peak < 50 and abs(total / 100 - 1) > ROUNDING)


def to_probabilities(values: np.ndarray) -> np.ndarray:
    """Rows that add up to 1. The remainder goes to the classes without a score, but lifts none above a listed one."""
    given = ~np.isnan(values)
    values = np.where(given, np.maximum(values, 1e-7), 0)
    independent = values.sum(1) > 1 + ROUNDING
    values[independent] = _as_one_choice(values[independent])
    values /= np.maximum(values.sum(1, keepdims=True), 1)
    even_share = (1 - values.sum(1, keepdims=True)) / np.maximum((~given).sum(1, keepdims=True), 1)
    below_listed = (np.where(given, values, np.inf).min(1, keepdims=True) - 1e-6).clip(0)
    values = np.where(given, values, np.minimum(even_share, below_listed).clip(0))
    return (values + (1 - values.sum(1, keepdims=True)).clip(0) / values.shape[1]).astype(np.float32)


def _as_one_choice(values: np.ndarray) -> np.ndarray:
    """Scores that were given to each class on its own, lowered until they add up to 1.

    Every class's odds are divided by one number. Dividing the scores would lose the lead of 0.998 over 0.9.
    """
    odds = values / (1 - values.astype(float) + 1e-4)
    factor = np.zeros((len(values), 1))
    for _ in range(25):  # Newton's method, which cannot overshoot on this concave sum
        slopes = odds / (1 + factor * odds)
        factor += (1 - (factor * slopes).sum(1, keepdims=True)) / (slopes / (1 + factor * odds)).sum(1, keepdims=True)
    return factor * odds / (1 + factor * odds)
