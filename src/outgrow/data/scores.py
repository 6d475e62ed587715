"""From scores on whatever scale a black box uses to probabilities."""

import numpy as np

from outgrow.errors import InputError

ROUNDING = 0.03  # how far a sum of rounded probabilities may miss 1


def is_logits(scores: np.ndarray, heading: str) -> bool:
    if "log" in heading.casefold() or (scores < 0).any():
        return True
    # Scores for every class that pass 1, and do not add up to 100, can only be logits.
    given = ~np.isnan(scores)
    if not given.any(1).all() or not given.all() or scores.max() <= 1:
        return False
    return bool(
        abs(np.median(scores.sum(1)) / 100 - 1) > ROUNDING and "%" not in heading and np.median(scores.max(1)) < 50
    )


def to_probabilities(scores: np.ndarray, heading: str, rows: np.ndarray, source: str) -> np.ndarray:
    """(images, classes), from scores that are NaN for the classes that an answer leaves out."""
    given = ~np.isnan(scores)
    if is_logits(scores, heading):
        values = np.where(given, scores, -np.inf)
        log_probabilities = (
            np.exp(values.clip(max=1)).sum(1).max() <= 1 + ROUNDING and "logit" not in heading.casefold()
        )
        if not log_probabilities:
            values = values - values.max(1, keepdims=True)
        values = np.exp(values)
        values = values if log_probabilities else values / values.sum(1, keepdims=True)
    else:
        values = np.where(given, scores, 0)
        if (peaks := values.max(1)).max() > 1.001:
            if peaks.max() > 100.1 or np.median(peaks) <= 1:
                raise InputError(
                    f"{source}, row {rows[peaks.argmax()]}: the score {peaks.max():g} is not on the scale of the "
                    "others. Give all scores from 0 to 1, or all from 0 to 100, or head the column 'logit'."
                )
            values = values / 100
    return _complete(values, given)


def _complete(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Share out what the scores leave over, so that a weak answer stays weak and its best label stays best."""
    values = np.where(given, np.maximum(values, 1e-7), 0)
    values /= np.maximum(values.sum(1, keepdims=True), 1)
    left = 1 - values.sum(1, keepdims=True)
    lowest = np.where(given, values, np.inf).min(1, keepdims=True)
    unlisted = np.maximum((~given).sum(1, keepdims=True), 1)
    values = np.where(given, values, np.minimum(left / unlisted, lowest / 2 + (lowest / 2 - 1e-6).clip(0)))
    return (values + (1 - values.sum(1, keepdims=True)).clip(0) / values.shape[1]).astype(np.float32)
