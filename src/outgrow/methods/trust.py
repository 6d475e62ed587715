"""Which teacher to believe, judged without labels: a good teacher gives similar images the same class."""

import numpy as np

from outgrow.arrays import unit

NEIGHBOURS = 10
MAX_IMAGES = 6000  # more changes the scores little, and finding neighbours is quadratic
# Consistency starts from a guess that is worth this many nats of labels. The guess decides when images are few or
# nearly all of one class. It favours the black box, which was at least made for these classes.
GUESS_WEIGHT = 30
BLACK_BOX_GUESS, ZERO_SHOT_GUESS = 0.75, 0.5


def weigh_teachers(features: np.ndarray, answers: np.ndarray, zero_shot: np.ndarray) -> dict[str, float]:
    """A weight from 0 to 1 for each teacher. The more consistent one gets 1."""
    if not zero_shot.any():
        return {"blackbox": 1.0, "zero_shot": 0.0}
    judged = np.flatnonzero(answers.any(1))
    judged = judged[:: -(-len(judged) // MAX_IMAGES) or 1]
    if len(judged) < 3:
        return {"blackbox": 1.0, "zero_shot": 1.0}

    neighbours = _neighbours(unit(features[judged] - features.mean(0)))
    black_box = _consistency(answers[judged].argmax(1), neighbours, BLACK_BOX_GUESS)
    text = _consistency(zero_shot[judged].argmax(1), neighbours, ZERO_SHOT_GUESS)
    return {"blackbox": min(1.0, black_box / text), "zero_shot": min(1.0, text / black_box) ** 2}


def _neighbours(features: np.ndarray) -> np.ndarray:
    distance = -(features @ features.T)
    np.fill_diagonal(distance, np.inf)
    count = min(NEIGHBOURS, max(len(features) // 10, 1))
    return np.argpartition(distance, count - 1, axis=1)[:, :count]


def _consistency(labels: np.ndarray, neighbours: np.ndarray, guess: float) -> float:
    """The share of the information in an image's label that its neighbours' labels hold, and strangers' do not."""
    strangers = np.random.default_rng(0).permutation(labels)
    own = np.repeat(labels, neighbours.shape[1])
    near, chance = (_mutual_information(own, others[neighbours].ravel()) for others in (labels, strangers))
    prior = GUESS_WEIGHT / len(labels)
    return (max(near - chance, 0.0) + guess * prior) / (_entropy(labels) + prior)


def _mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    return _entropy(first) + _entropy(second) - _entropy(first * (second.max() + 1) + second)


def _entropy(labels: np.ndarray) -> float:
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(-shares @ np.log(shares))
