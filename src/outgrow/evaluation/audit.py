"""Accuracy from a few labels, with intervals."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from outgrow.runs.audit_plan import AuditPlan, StratumSample

DRAWS = 2000
WIDEST = 60  # points; an interval beyond this says nothing
FEWEST = 5
MAX_CLASSES_SHOWN = 100

type Strata = Collection[np.ndarray]  # each has its rows in the order in which they are sampled


@dataclass(frozen=True)
class Interval:
    """In percent, at 95%."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"

    @property
    def is_exact(self) -> bool:
        return self.high - self.low < 1e-6

    @property
    def sign(self) -> int:
        """1 if all of it lies above zero, -1 if below, and otherwise 0. It goes by the figures as they are shown."""
        return (round(self.low, 1) > 0) - (round(self.high, 1) < 0)


def describe(interval: Interval | None) -> str:
    return str(interval) if interval else "too few labels to tell"


@dataclass(frozen=True)
class Findings:
    """None means too few labels to tell."""

    labels: int
    gain: Interval | None  # over the black box, on the images that it answered
    accuracy: dict[str, Interval | None]  # model, blackbox, and zero_shot if there is one
    classes: dict[str, tuple[Interval | None, Interval | None]] = field(repr=False)  # precision and recall
    gain_over_zero_shot: Interval | None = None  # on every image; also None if the run has no zero-shot labels
    unanswered: int = 0  # images without the black box's answer, which `gain` and its accuracy leave out


class Audit(AuditPlan):
    """An audit's plan, with the figures that a person's answers give."""

    def findings(self, answers: Mapping[int, int], by_class: bool = True) -> Findings:
        """`answers` holds a class number, NO_CLASS or SKIPPED, by row."""
        strata, model = list(self.strata.values()), self.labels["model"]
        everywhere = [StratumSample.of(rows, answers) for rows in strata]

        def of_class(number: int) -> tuple[Interval | None, Interval | None]:
            holding = [s for s in everywhere if (model[s.population] == number).any()]
            precision = _estimate(holding, lambda s: (s.truth == number, model[s.rows] == number))
            return precision, _estimate(everywhere, lambda s: (model[s.rows] == number, s.truth == number))

        truths = pd.Series([number for sample in everywhere for number in sample.truth if number >= 0], dtype=int)
        shown = sorted(truths.value_counts().index[:MAX_CLASSES_SHOWN]) if by_class else []
        classes = {self.classes[number]: of_class(number) for number in shown}
        return replace(findings_of(self.labels, strata, answers), classes=classes)


def findings_of(labels: Mapping[str, np.ndarray], strata: Strata, answers: Mapping[int, int]) -> Findings:
    """The figures for all classes together. `labels` are class numbers, or -1, by whose they are."""
    known = {whose: own for whose, own in labels.items() if (own >= 0).any()}
    gains = {whose: _gain(strata, answers, labels["model"], own) for whose, own in known.items() if whose != "model"}
    return Findings(
        labels=sum(len(StratumSample.of(rows, answers).rows) for rows in strata),
        gain=gains.get("blackbox"),
        accuracy={whose: _accuracy(strata, answers, own) for whose, own in known.items()},
        classes={},
        gain_over_zero_shot=gains.get("zero_shot"),
        unanswered=sum(int((labels["blackbox"][rows] < 0).sum()) for rows in strata),
    )


def _accuracy(strata: Strata, answers: Mapping[int, int], own: np.ndarray) -> Interval | None:
    """Of the labels `own`, on the images that have one."""
    return _estimate(_samples_among(own >= 0, strata, answers), lambda s: (own[s.rows] == s.truth, 1))


def _gain(strata: Strata, answers: Mapping[int, int], model: np.ndarray, other: np.ndarray) -> Interval | None:
    """The model's accuracy minus that of the `other` labels, on the images that have both.

    Where the two agree the difference is known to be zero, so only the images on which they differ are sampled.
    """
    compared = sum(int((other[rows] >= 0).sum()) for rows in strata)
    disputed = _samples_among((other >= 0) & (other != model), strata, answers)
    if not disputed:
        return Interval(0, 0, 0) if compared else None
    share = sum(len(sample.population) for sample in disputed) / compared
    return _estimate(disputed, lambda s: (1.0 * (model[s.rows] == s.truth) - (other[s.rows] == s.truth), 1), -1, share)


def _samples_among(kept: np.ndarray, strata: Strata, answers: Mapping[int, int]) -> list[StratumSample]:
    return [StratumSample.of(rows[kept[rows]], answers) for rows in strata if kept[rows].any()]


def _estimate(
    samples: list[StratumSample],
    observe: Callable[[StratumSample], tuple[np.ndarray, np.ndarray | int]],
    worst: float = 0,
    scale: float = 1,
) -> Interval | None:
    """The mean of some value over the images that count. `observe` gives a sample's values, and which of it count.

    The unseen images of each stratum are drawn, many times, from the outcomes seen in it. One imagined image, the
    worst for the lower bound and the best for the upper, joins the stratum where it moves the result most. With one
    large stratum that is the Clopper-Pearson interval, which stays honest when no error has been seen. People skip
    the hard images, so a skipped one counts as an imagined one.
    """
    tallies = []  # for each stratum: its distinct outcomes as value and count, and how often each was seen
    for sample in samples:
        values, counted = np.broadcast_arrays(*observe(sample))
        codes, times = np.unique(2 * (values * counted).astype(int) + counted, return_counts=True)
        tallies.append((np.c_[codes // 2, codes % 2], times))
    seen = sum(times @ outcomes[:, 1] for outcomes, times in tallies)
    if not seen or (seen < FEWEST and any(sample.unseen for sample in samples)):
        return None
    if sum(len(s.population) for s in samples if not len(s.rows)) > sum(len(s.population) for s in samples) / 3:
        return None
    means = np.array([times @ outcomes / max(times.sum(), 1) for outcomes, times in tallies])
    total, count = np.array([len(sample.population) for sample in samples]) @ means
    value, random = total / count, np.random.default_rng(0)

    def bound(extreme: float, percentile: float) -> float:
        reach = np.array([sample.unseen / (len(sample.rows) + 1) if len(sample.rows) else 0 for sample in samples])
        moves = reach * (np.abs(extreme - value - (means[:, 0] - value * means[:, 1])) + 1e-9)
        sums, weight = np.zeros((DRAWS, 2)), 0.7 if extreme < 0 else 1  # a loss lies two steps below a win
        for place, (sample, (outcomes, times)) in enumerate(zip(samples, tallies, strict=True)):
            imagined = sample.skipped + (weight if place == moves.argmax() or not len(times) else 0)
            chances = random.gamma(np.r_[times, imagined], size=(DRAWS, len(times) + 1))
            drawn = random.multinomial(sample.unseen, chances / chances.sum(1, keepdims=True))
            sums += (drawn + np.r_[times, 0]) @ np.vstack([outcomes, (extreme, 1)])
        return float(np.percentile(sums[:, 0] / sums[:, 1], percentile))

    low, high = bound(worst, 2.5), bound(1, 97.5)
    interval = Interval(*(float(100 * scale * figure) for figure in (np.clip(value, low, high), low, high)))
    return interval if interval.high - interval.low <= WIDEST else None
