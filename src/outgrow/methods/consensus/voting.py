"""The default method from top to bottom: gather opinions, weigh them, let the answers stand that should, fit a head."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat
from pydantic.dataclasses import dataclass

from outgrow import progress
from outgrow.arrays import best_classes, beyond_chance
from outgrow.data.hints import NO_HINTS, Hints
from outgrow.methods.consensus.distinct_images import DistinctImages
from outgrow.methods.consensus.evidence import Evidence, collect_evidence
from outgrow.methods.consensus.head import LinearHead, fit_head
from outgrow.methods.consensus.keep_answers import let_answers_stand
from outgrow.methods.consensus.opinions import gather_opinions
from outgrow.methods.consensus.outlook import Outlook, estimate_outlook
from outgrow.methods.consensus.ridge import Ridge
from outgrow.methods.consensus.self_training import Neighbourhood, scaled_to_shares
from outgrow.methods.consensus.sources import BlackBox, Opinions, Source, ZeroShot
from outgrow.methods.consensus.user_labels import MOST_LABELS, learn_from_labels
from outgrow.methods.consensus.weights import Weights, shipped_weights
from outgrow.util.memory import NO_MEMORY, Memory


@dataclasses.dataclass(frozen=True)
class Solution:
    probabilities: np.ndarray  # (images, classes)
    trust: dict[str, float]  # how often each source is right beyond chance, as estimated, with the better one at 1
    head: LinearHead
    outlook: Outlook | None


@dataclasses.dataclass(frozen=True)
class Assessment:
    """The opinions about the images of one part, and what was used to form them."""

    neighbourhood: Neighbourhood
    black_box: BlackBox
    opinions: Opinions
    evidence: Evidence


@dataclass(frozen=True)
class Voting:
    ridge_penalty: PositiveFloat = 0.8
    rounds: Annotated[int, Field(ge=0, le=1000)] = 12

    def solve(
        self,
        views: Sequence[np.ndarray],
        answers: np.ndarray,
        zero_shot: np.ndarray,
        hints: Hints = NO_HINTS,
        weights: Weights | None = None,
        memory: Memory = NO_MEMORY,
    ) -> Solution:
        """`answers` are probabilities, all zero for no answer. `zero_shot` is logits, all zero if there are none."""
        images = memory.recall("distinct images", DistinctImages.of, views, hints.groups)
        probabilities = self.correct(images, answers, zero_shot, hints, weights or shipped_weights(), memory)
        return self._conclude(images, probabilities, answers, zero_shot, hints)

    def correct(
        self,
        images: DistinctImages,
        answers: np.ndarray,
        zero_shot: np.ndarray,
        hints: Hints,
        weights: Weights,
        memory: Memory = NO_MEMORY,
    ) -> np.ndarray:
        """The probabilities of each distinct image's classes."""
        answers, labels = images.mean_answers(answers), images.labels(hints.labels)
        allowed = _allowed_classes(hints, answers.shape[1])
        answers[:, ~allowed] = 0
        classes, probabilities = np.flatnonzero(allowed), np.zeros_like(answers)
        if len(classes) == 1:
            return Hints(labels).imposed_on(probabilities + allowed)

        shares = None if hints.shares is None else hints.shares[classes].astype(np.float32)
        renumbered = np.where(allowed[labels] & (labels >= 0), np.searchsorted(classes, labels), -1)
        in_every_part = np.flatnonzero(renumbered >= 0)[:MOST_LABELS]  # so that each part learns from the labels
        parts = images.parts(len(classes))
        if len(parts) > 1:  # each then has the labelled images too, so its opinions change with the labels
            memory = NO_MEMORY
        for part in progress.counted("Voting", parts):
            rows = np.union1d(part, in_every_part)
            part_answers = answers[rows][:, classes]
            part_logits = zero_shot[images.first_rows[rows]][:, classes]
            assessment = memory.recall("assessment", self.assess, images, rows, part_answers, part_logits, shares)
            weighed = _weigh(assessment, weights, renumbered[rows], shares)
            probabilities[np.ix_(part, classes)] = weighed[np.isin(rows, part)]
            del assessment  # before the next one takes as much memory again
        let_answers_stand(probabilities, answers, shares_are_known=shares is not None)
        labelled = np.flatnonzero(labels >= 0)
        probabilities[labelled] = labels[labelled, None] == np.arange(len(allowed))
        return probabilities

    def assess(
        self,
        images: DistinctImages,
        rows: np.ndarray,
        answers: np.ndarray,
        zero_shot: np.ndarray,
        shares: np.ndarray | None = None,
    ) -> Assessment:
        """The arrays have a row for each of `rows`, which number the distinct images."""
        points, groups, classes = images.reduced.points[rows], images.groups[rows], answers.shape[1]
        ridge, fine_ridge = Ridge(points, groups, self.ridge_penalty), Ridge(points, groups, self.ridge_penalty / 5)
        expected = np.full(classes, 1 / classes, np.float32) if shares is None else shares
        neighbourhood = Neighbourhood(ridge, fine_ridge, self.rounds, expected)
        black_box = BlackBox.of(answers, ridge.weights)
        others: list[Source] = []
        if zero_shot.any():
            others.append(ZeroShot.of(zero_shot.astype(np.float32), ridge.weights))
        opinions = gather_opinions(neighbourhood, black_box, others)
        return Assessment(
            neighbourhood, black_box, opinions, collect_evidence(neighbourhood, black_box, others, opinions)
        )

    def _conclude(
        self,
        images: DistinctImages,
        probabilities: np.ndarray,
        answers: np.ndarray,
        zero_shot: np.ndarray,
        hints: Hints,
    ) -> Solution:
        """Adds a head to what `correct` found, and the estimates."""
        classes = probabilities.shape[1]
        sample = images.parts(classes)[0]
        corrected, logits = probabilities[sample], zero_shot[images.first_rows[sample]].astype(np.float32)
        head, predicted = fit_head(images.reduced, images.groups, probabilities, logits, sample, self.ridge_penalty)
        head.bias[~_allowed_classes(hints, classes)] = -1e3

        answer = best_classes(answers[images.first_rows[sample]], corrected)
        choices = {BlackBox.NAME: answer, ZeroShot.NAME: np.where(logits.any(), logits.argmax(1), -1)}
        skills = {name: _skill(corrected, labels) for name, labels in choices.items()}
        trust = {name: skill / max(*skills.values(), 1e-9) for name, skill in skills.items()}
        return Solution(probabilities[images.copy_of], trust, head, estimate_outlook(corrected, predicted, answer))


def _weigh(assessment: Assessment, weights: Weights, labels: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    probabilities = assessment.evidence.by_class(weights.chances(assessment.evidence), assessment.opinions)
    if shares is not None:
        probabilities = scaled_to_shares(probabilities, shares, np.ones(len(probabilities), np.float32), steps=10)
    return learn_from_labels(probabilities, labels, assessment.neighbourhood.ridge.points, assessment.opinions)


def _allowed_classes(hints: Hints, classes: int) -> np.ndarray:
    return np.ones(classes, bool) if hints.shares is None else hints.shares > 0


def _skill(probabilities: np.ndarray, choices: np.ndarray) -> float:
    rows = np.flatnonzero(choices >= 0)
    if not len(rows):
        return 0.0
    return beyond_chance(probabilities[rows, choices[rows]].mean(), probabilities.shape[1])
