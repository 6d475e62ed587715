"""How unlike every known class an image is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from outgrow.arrays import beyond_chance, blocks, by_blocks, joined, softmax, unit

DEVIATIONS = 3  # below the median fit, at which an image scores one half


@dataclass(frozen=True)
class Familiarity:
    """An image's fit to each class is linear in its unit features. Its best fit decides."""

    weight: np.ndarray  # (features, classes)
    bias: np.ndarray  # (classes,)

    def unfamiliar(self, features: Sequence[np.ndarray]) -> np.ndarray:
        """From 0 to 1."""
        best = by_blocks(lambda *views: (joined(*views) @ self.weight + self.bias).max(1), *features)
        return (1 - np.tanh(best / 2)) / 2


def fit_familiarity(features: Sequence[np.ndarray], probabilities: np.ndarray, text: np.ndarray | None) -> Familiarity:
    """Fit is likeness to a class's images, and to its name so far as the teacher, the first encoder, knows the names.

    Only the name can expose a whole group of alike strangers among the images that were adapted on.
    """

    def best_fits(weight: np.ndarray, views: Sequence[np.ndarray] = features) -> np.ndarray:
        return by_blocks(lambda *rows: (joined(*rows) @ weight).max(1), *views)

    def class_sums(rows: slice) -> np.ndarray:
        members = probabilities[rows] == probabilities[rows].max(1, keepdims=True)
        return members.T.astype(np.float32) @ joined(*(view[rows] for view in features))

    classes = probabilities.shape[1]
    weight = unit(np.asarray(sum(map(class_sums, blocks(len(probabilities)))))).T
    weight /= _deviation(best_fits(weight))
    if text is not None:
        confidence = by_blocks(lambda rows: softmax(unit(rows) @ text.T).max(1), features[0]).mean()
        understood = min(beyond_chance(confidence, classes), 1)
        # A lead over very few other names says little, and the likeness itself says more.
        names = (text if classes < 5 else text - text.mean(0)).T
        weight *= 1 - understood
        weight[: len(names)] += understood * names / _deviation(best_fits(names, features[:1]))
    best = best_fits(weight)
    scale = _deviation(best)
    bias = np.full(classes, DEVIATIONS - np.median(best) / scale, np.float32)
    return Familiarity((weight / scale).astype(np.float32), bias)


def _deviation(values: np.ndarray) -> float:
    """From the upper half alone, which strangers do not reach."""
    middle, upper = np.percentile(values, [50, 84])
    return max(float(upper - middle), 0.01 * abs(float(middle)), 1e-6)
