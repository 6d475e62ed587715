"""How far to believe each teacher, judged without labels."""

import math
from dataclasses import dataclass

import numpy as np

from outgrow.arrays import beyond_chance, blocks, by_blocks, entropy, softmax, unit

NEIGHBOURS = 10
MAX_IMAGES = 4000  # more changes the signs little, and finding neighbours is quadratic
MOST_CLASSES_FITTED = 31  # carried on to hundreds of classes, the weights' trend drowns a good black box
# Consistency starts from a guess that is worth this many nats of labels. The guess decides when images are few or
# nearly all of one class. It favours the black box, which was at least made for these classes.
GUESS_WEIGHT = 30
BLACK_BOX_GUESS, ZERO_SHOT_GUESS = 0.75, 0.5


@dataclass(frozen=True)
class Signs:
    """Each runs from 0, which is chance, to 1."""

    blackbox_consistency: float  # a good teacher gives similar images the same class
    zero_shot_consistency: float
    zero_shot_confidence: float
    agreement: float  # between the teachers
    answered: float  # the share of images

    def weights(self, classes: int) -> "Weights":
        """Each sign enters as a ratio to a middling value. The powers were fitted on labelled tasks."""
        classes = min(classes, MOST_CLASSES_FITTED)
        signs = self.blackbox_consistency, self.zero_shot_consistency, self.agreement
        blackbox, zero_shot, agreement = ((sign + 0.02) / 0.4 for sign in signs)
        confidence, doubt = (self.zero_shot_confidence + 0.02) / 0.5, (1.02 - self.zero_shot_confidence) / 0.5
        # Names that mean nothing also sort images consistently. They show as disagreement with a sound black box.
        understood = _chance(29 * agreement**1.7 * blackbox**-1.3 * doubt**-0.65)
        # Where zero-shot is sure and consistent, its agreement with the black box measures how often that is right.
        witness = max(1 - doubt, 0) * min(2 * zero_shot / blackbox, 1)
        vouched = min(self.agreement / (self.zero_shot_confidence + 1e-6), 1) ** (2 * witness)
        return Weights(
            blackbox=blackbox**0.33 * zero_shot**-0.8 * vouched * (classes / 10) ** -0.2,
            zero_shot=1.55 * understood * self.answered**0.7 * blackbox**-0.57 * (classes / 10) ** 0.3,
            bias_removed=1.2 * _chance(1.2 * confidence**-3.6),
            balance_odds=0.5 * agreement**-0.8,
        )


@dataclass(frozen=True)
class Weights:
    blackbox: float
    zero_shot: float
    bias_removed: float  # the share of zero-shot's standing preference for a class that is taken off
    balance_odds: float

    def balance(self, evenness: float) -> float:
        """The chance that the classes are of like size, given how evenly the teachers' evidence is spread."""
        return _chance(self.balance_odds * math.exp(30 * (evenness - 0.9)))


def read_signs(
    view: np.ndarray, rows: np.ndarray, answers: np.ndarray, zero_shot: np.ndarray, groups: np.ndarray
) -> Signs:
    """From one answered image of each group. The images are `rows` of a view that neither teacher should use."""
    answered, classes = answers.any(1), answers.shape[1]
    judged = np.flatnonzero(answered)[np.unique(groups[answered], return_index=True)[1]]
    share = len(judged) / (int(groups.max()) + 1)
    judged = judged[:: -(-len(judged) // MAX_IMAGES)]
    best, second = answers[judged] == answers[judged].max(1, keepdims=True), zero_shot[judged].argmax(1)
    # An answer that fits several classes alike takes one of them at random, so that it cannot seem consistent.
    first = (best * (1 + np.random.default_rng(0).random(best.shape, np.float32))).argmax(1)

    blackbox, text = BLACK_BOX_GUESS, ZERO_SHOT_GUESS
    if len(judged) > 2:
        centre = sum(unit(view[rows[block]]).sum(0) for block in blocks(len(rows))) / np.float32(len(rows))
        neighbours = _neighbours(unit(unit(view[rows[judged]]) - centre))
        blackbox, text = _consistency(first, neighbours, blackbox), _consistency(second, neighbours, text)
    if not zero_shot.any():  # no second teacher: the signs are those of names that mean nothing
        return Signs(blackbox, 0.15, 0.0, 0.03, share)
    agreement = (beyond_chance((first == second).mean(), classes) * len(judged) + 2.5) / (len(judged) + 5)
    confidence = by_blocks(lambda logits: softmax(logits).max(1), zero_shot).mean()
    return Signs(blackbox, text, beyond_chance(confidence, classes), agreement, share)


def _chance(odds: float) -> float:
    return odds / (1 + odds)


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
    return entropy(np.unique(labels, return_counts=True)[1] / len(labels))
