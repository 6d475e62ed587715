"""Two teachers give evidence about each image, and similar images vote on it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from pydantic.dataclasses import dataclass
from scipy import sparse

from outgrow import progress
from outgrow.arrays import beyond_chance, blocks, by_blocks, entropy, softmax, unit
from outgrow.data.hints import NO_HINTS, Hints
from outgrow.methods.consensus.groups import distinct, find_groups
from outgrow.methods.consensus.ridge import Ridge, Space
from outgrow.methods.consensus.trust import Signs, Weights, read_signs

THIN_CLASS = 6.5  # a class of this many images gets half of the vote's weight
SIZE_PENALTY = 1.8  # logits taken from a class each time its size grows by a factor of e
FULL_SKILL = 0.25  # how much more of the vote a class's own images must get than others, for it to count in full
MAX_SPREAD_LABELS = 1000


@dataclasses.dataclass(frozen=True)
class Solution:
    probabilities: np.ndarray  # (images, classes); the user's labels count in them, but are not imposed
    trust: dict[str, float]  # how hard each teacher typically pushes, with the stronger at 1
    signs: Signs
    unrecognised: list[int]  # classes that new images get only at their base rate
    # For a new image, logits = joined unit features @ weight + bias + zero_shot_weight * zero-shot logits.
    weight: np.ndarray
    bias: np.ndarray
    zero_shot_weight: float


@dataclass(frozen=True)
class Voting:
    answer_weight: NonNegativeFloat = 3.3  # in logits, for the answer of a middling black box
    vote_weight: NonNegativeFloat = 60.0  # in logits, for a unanimous vote on a typical image of a large class
    rare_class_lift: Annotated[float, Field(ge=0, le=1)] = 1.0  # votes are divided by class size to at most this power
    ridge_penalty: PositiveFloat = 0.8
    rounds: Annotated[int, Field(ge=0, le=1000)] = 24

    def solve(
        self, views: Sequence[np.ndarray], answers: np.ndarray, zero_shot: np.ndarray, hints: Hints = NO_HINTS
    ) -> Solution:
        """`answers` are probabilities, all zero for no answer, and `zero_shot` logits. Both are (images, classes)."""
        firsts, copy_of = distinct(views)
        answers, classes = _pool(answers, copy_of), answers.shape[1]
        zero_shot = zero_shot[firsts].astype(np.float32, copy=False)
        zero_shot -= zero_shot.mean(1, keepdims=True)
        space = Space(views, firsts)
        ridge = Ridge(space.points, find_groups(space.points, copy_of, hints.groups), self.ridge_penalty)

        signs = read_signs(views[-1], firsts, answers, zero_shot, ridge.groups)
        weights = signs.weights(classes)
        top, choices = answers.max(1, keepdims=True), (answers.argmax(1), zero_shot.argmax(1))
        sureness = (top / top[top > 0].mean()) ** 1.8  # 1 for every bare label
        # Each teacher's evidence takes its scores' place. At 600,000 images by 345 classes each is nearly 1 GB.
        from_answers, from_text = answers, zero_shot
        from_answers *= self.answer_weight * weights.blackbox * sureness / np.maximum(top, 1e-9)
        from_text *= weights.zero_shot
        known = _Known(hints.labels, copy_of, classes, space.points)
        logits, beliefs, scale, bias = self._vote(ridge, from_answers, from_text, weights, known, hints.shares)

        chosen, answered = logits.argmax(1), top[:, 0] > 0
        kept = max((choices[0] == chosen)[answered].mean(), (choices[1] == chosen).mean() * from_text.any())
        temperature = _temperature(logits, kept)
        pushes = {"blackbox": _lead(from_answers, answered), "zero_shot": _lead(from_text)}
        del answers, zero_shot, from_answers, from_text

        # Groups may mix classes, so the head learns from each image on its own.
        alone = Ridge(space.points, np.arange(len(beliefs)), self.ridge_penalty)
        weight, intercept = alone.fit(beliefs.__getitem__)
        weight, bias = weight * scale / temperature, (intercept * scale + bias) / temperature
        unrecognised = _hosts(alone, chosen, classes)
        for number, (host, odds) in unrecognised.items():
            weight[:, number], bias[number] = weight[:, host], bias[host] + np.log(odds)
        return Solution(
            by_blocks(lambda rows: softmax(logits[rows] / temperature), copy_of),
            {teacher: push / max(*pushes.values(), 1e-9) for teacher, push in pushes.items()},
            signs,
            list(unrecognised),
            weight := space.projection @ weight,
            bias - space.centre @ weight,
            weights.zero_shot / temperature,
        )

    def _vote(
        self,
        ridge: Ridge,
        from_answers: np.ndarray,
        from_text: np.ndarray,
        weights: Weights,
        known: "_Known",
        shares: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The final logits and beliefs. Then, by class, the vote's typical scale and the bias, for new images."""
        barred = np.float32(0) if shares is None else np.where(shares > 0, 0, -1e3).astype(np.float32)
        logits = from_answers + from_text
        logits += barred
        beliefs = by_blocks(softmax, logits)
        # The vote knows little of a class with a handful of images, or of an image that is unlike any other.
        class_size = (beliefs @ (ridge.weights @ beliefs))[:, None]
        say = self.vote_weight * class_size / (class_size + THIN_CLASS) * (1 - ridge.leverage) ** 1.4
        heeded = _recognition(ridge, logits.argmax(1), beliefs.shape[1])[0][logits.argmax(1), None]
        total, classes, parts = ridge.weights.sum(), beliefs.shape[1], blocks(len(beliefs))
        lift, (preference, prior) = np.ones(classes, np.float32), np.zeros((2, classes), np.float32)

        for _ in progress.counted("Voting", range(self.rounds)):
            known.impose(beliefs)
            sizes = ridge.weights @ beliefs
            sums = sum((beliefs[rows] * ridge.weights[rows, None]).T @ from_text[rows] for rows in parts)
            preference = weights.bias_removed * _standing_preference(np.asarray(sums), sizes)
            if shares is None:
                spread = sum(ridge.weights[r] @ softmax(from_answers[r] + from_text[r] - preference) for r in parts)
                evenness = entropy(spread / total) / np.log(classes)
                lift = (sizes + 0.2) ** -(self.rare_class_lift * weights.balance(evenness))
                prior = -SIZE_PENALTY * np.log1p(sizes)
            else:
                lift = ((shares * total + 0.2) / (sizes + 0.2)).astype(np.float32)
                prior = 4 * np.log(lift)

            corrections = known.corrections(logits)
            for rows, votes in ridge.leave_out(beliefs.__getitem__):
                votes = votes.clip(0) * lift
                votes /= votes.sum(1, keepdims=True) + 1e-6
                evidence = from_answers[rows] + from_text[rows] - preference
                step = evidence + heeded[rows] * (say[rows] * (votes + corrections(rows)) + prior) + barred
                beliefs[rows], logits[rows] = (beliefs[rows] + softmax(step)) / 2, (logits[rows] + step) / 2

        known.impose(beliefs)
        return (
            logits,
            beliefs,
            max(np.median(say), _lead(logits)) * lift / (lift @ beliefs.mean(0)),
            prior + barred - preference,
        )


class _Known:
    """The user's labels. Where one contradicts the model, the correction spreads to the images most like it."""

    def __init__(self, labels: np.ndarray | None, copy_of: np.ndarray, classes: int, points: np.ndarray) -> None:
        labels = np.zeros(0, int) if labels is None else labels
        given = np.flatnonzero(labels >= 0)
        self.rows, places = np.unique(copy_of[given], return_inverse=True)
        self.labels = _pool(labels[given, None] == np.arange(classes), places)
        self._some = slice(None, None, len(self.rows) // MAX_SPREAD_LABELS + 1)
        self._points, self._anchors = points, unit(points[self.rows[self._some]])
        among = self._likeness(self.rows[self._some])
        self._spread = 3 * np.linalg.inv(among + np.eye(len(among), dtype=np.float32))
        self._errors = np.zeros_like(self.labels[self._some])
        self._seconded: np.ndarray | None = None

    def impose(self, beliefs: np.ndarray) -> None:
        beliefs[self.rows] = self.labels

    def corrections(self, logits: np.ndarray) -> Callable[[np.ndarray], np.ndarray | int]:
        """For some rows, what to add to their votes.

        It builds up over the rounds. One that vanished once the labelled images were right would swing back and forth.
        But a label may be a slip, so it spreads only if another makes the same change to the teachers' choice.
        """
        labels, beliefs = self.labels[self._some], softmax(logits[self.rows[self._some]])
        if self._seconded is None:
            changes = beliefs.argmax(1) * labels.shape[1] + labels.argmax(1)
            self._seconded = (changes[:, None] == changes).sum(1, keepdims=True) > 1
        self._errors = 0.95 * self._errors + 0.15 * self._seconded * (labels - beliefs)
        errors = self._spread @ self._errors
        return lambda rows: self._likeness(rows) @ errors if len(errors) else 0

    def _likeness(self, rows: np.ndarray) -> np.ndarray:
        return np.exp(2 * (unit(self._points[rows]) @ self._anchors.T - 1))


def _recognition(ridge: Ridge, choices: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each class, from 0 to 1, whether the vote can recognise it at all; and the votes that its images get.

    The encoders may be blind to what sets a class apart, such as a small defect. The teachers then keep the last word.
    """
    one_hot, received = np.eye(classes, dtype=np.float32), np.zeros((classes, classes), np.float32)
    for rows, votes in ridge.leave_out(lambda rows: one_hot[choices[rows]]):
        received += (one_hot[choices[rows]] * ridge.weights[rows, None]).T @ votes
    sizes, own = np.bincount(choices, ridge.weights, classes).astype(np.float32), received.diagonal()
    skill = own / (sizes + 1e-6) - (received.sum(0) - own) / (sizes.sum() - sizes + 1e-6)
    return (skill / FULL_SKILL).clip(0, 1), received


def _hosts(ridge: Ridge, choices: np.ndarray, classes: int) -> dict[int, tuple[int, float]]:
    """For each sizeable class that cannot be recognised: the larger class that it hides in, and its odds there."""
    (recognition, votes), sizes = _recognition(ridge, choices, classes), np.bincount(choices, minlength=classes)
    order, hosts = np.argsort(-sizes, kind="stable"), {}
    for place, number in enumerate(order):
        if place and sizes[number] >= 10 and recognition[number] < 0.3:
            host = order[:place][votes[number, order[:place]].argmax()]
            hosts[int(number)] = int(host), sizes[number] / sizes[host]
    return hosts


def _standing_preference(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each class's mean logit over the images of other classes. Each of those counts once, whatever its size."""
    means, presence = sums / (sizes[:, None] + 1e-6), sizes / (sizes + 1.5)
    return (presence @ means - presence * means.diagonal()) / (presence.sum() - presence + 0.5)


def _lead(logits: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
    """The median lead of the best class over the second."""
    best = by_blocks(lambda rows: np.partition(rows, -2, axis=1)[:, -2:], logits)[among]
    return float(np.median(best[:, 1] - best[:, 0]))


def _temperature(logits: np.ndarray, kept: float) -> float:
    """Votes make errors look sure too. So confidence falls with the share `kept` of the closest teacher's choices."""
    return max(_lead(logits) * (0.11 + 0.22 * (1 - beyond_chance(kept, logits.shape[1]))), 2.5)


def _pool(answers: np.ndarray, copy_of: np.ndarray) -> np.ndarray:
    """The mean answer for each distinct image."""
    copies = np.ones(len(copy_of), np.float32), (copy_of, np.arange(len(copy_of)))
    pooled = sparse.csr_array(copies, shape=(copy_of.max(initial=-1) + 1, len(copy_of))) @ answers
    pooled /= np.maximum(pooled.sum(1, keepdims=True), 1e-9)
    return pooled.astype(np.float32, copy=False)
