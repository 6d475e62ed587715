"""The stress cases: the ways in which a user's folder differs from a benchmark's."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from outgrow.arrays import unit
from outgrow.arrays.representatives import spread_out
from outgrow.bench.corpus.tasks import CorpusTask, Sample

BURSTS, FRAMES = 100, 5
FRAME_DISTANCE = 0.3  # how far a frame is from its image, as a share of the distance between two unrelated images


def _places(sample: Sample, random: np.random.Generator) -> np.ndarray:
    """Each image's place in a shuffle of its own class."""
    places = np.zeros(len(sample.truth), int)
    for number in np.unique(sample.truth):
        places[sample.truth == number] = random.permutation((sample.truth == number).sum())
    return places


def whole(task: CorpusTask, random: np.random.Generator) -> Sample:
    return task.whole


def long_tailed(task: CorpusTask, random: np.random.Generator) -> Sample:
    sample, classes = task.whole, len(task.whole.text)
    sizes = np.bincount(sample.truth, minlength=classes) * 20.0 ** -(random.permutation(classes) / (classes - 1))
    return sample.rows(_places(sample, random) < np.maximum(sizes.round(), 1)[sample.truth])


def dominant(task: CorpusTask, random: np.random.Generator) -> Sample:
    """One class keeps all its images. The others share the remaining 15% of the folder evenly."""
    sample = task.whole
    common = sample.truth == random.choice(np.unique(sample.truth))
    turns = np.where(common, -1, _places(sample, random) + random.random(len(common)))
    return sample.rows(np.argsort(turns, kind="stable")[: int(common.sum() / 0.85)])


def bursts(task: CorpusTask, random: np.random.Generator) -> Sample:
    """Each frame has its image's answer, and its image's features moved a little, so that nothing need be embedded."""
    whole = task.whole
    sample = whole.rows(np.repeat(random.permutation(len(whole.truth))[:BURSTS], FRAMES))
    mixtures = unit(random.standard_normal((len(sample.truth), len(whole.truth)), np.float32))
    moves = [FRAME_DISTANCE * mixtures @ (view - view.mean(0)) for view in whole.features]
    return replace(sample, features=[view + move for view, move in zip(sample.features, moves, strict=True)])


def absent(task: CorpusTask, random: np.random.Generator) -> Sample:
    present = random.permutation(np.unique(task.whole.truth))
    return task.whole.rows(np.isin(task.whole.truth, present[: max(len(present) // 3, 1)]))


def sixty(task: CorpusTask, random: np.random.Generator) -> Sample:
    return task.whole.rows(random.permutation(len(task.whole.truth))[:60])


def tenth(task: CorpusTask, random: np.random.Generator) -> Sample:
    """Answers for a tenth of the images, chosen as `query --budget` does, from a random 95% so that draws differ."""
    sample = task.whole.rows(random.random(len(task.whole.truth)) < 0.95)
    asked = np.isin(np.arange(len(sample.truth)), spread_out(sample.features[-1], max(len(sample.truth) // 10, 1)))
    return replace(sample, answers=sample.answers * asked[:, None])


def random_answers(task: CorpusTask, random: np.random.Generator) -> Sample:
    return replace(task.whole, answers=random.permuted(task.whole.answers, axis=1))


def confused(task: CorpusTask, random: np.random.Generator) -> Sample:
    return confuse_two_classes(task.whole, random)


def confuse_two_classes(sample: Sample, random: np.random.Generator) -> Sample:
    """The black box always calls one class by another's name. In about half of the draws it swaps the two."""
    answers = sample.answers.copy()
    first, second = random.permutation(answers.shape[1])[:2]
    swap = answers[:, [second, first]]
    answers[:, [first, second]] = swap if random.random() < 0.5 else swap.sum(1)[:, None] * [1, 0]
    return replace(sample, answers=answers)


def meaningless(task: CorpusTask, random: np.random.Generator) -> Sample:
    """Class names that say nothing. If there are too few of them, each further class gets a blend."""
    names = task.meaningless_names[random.integers(2)]
    blends = random.dirichlet(np.full(len(names), 0.1), task.whole.classes - len(names)) @ names
    text = np.vstack([names, np.linalg.norm(names[0]) * unit(blends)], dtype=np.float32)
    return replace(task.whole, text=random.permutation(text))


def no_teacher(task: CorpusTask, random: np.random.Generator) -> Sample:
    return without_teacher(task.whole, random)


def without_teacher(sample: Sample, random: np.random.Generator) -> Sample:
    """As `--teacher none` leaves it: the second encoder alone, and no class names."""
    text = np.zeros((sample.classes, sample.features[-1].shape[1]), np.float32)
    return replace(sample, features=sample.features[-1:], text=text)


def swapped_names(task: CorpusTask, random: np.random.Generator) -> Sample:
    """Two classes have each other's descriptions."""
    text, pair = task.whole.text.copy(), random.permutation(np.unique(task.whole.truth))[:2]
    text[pair] = text[pair[::-1]]
    return replace(task.whole, text=text)


def random_and_meaningless(task: CorpusTask, random: np.random.Generator) -> Sample:
    return replace(meaningless(task, random), answers=random.permutation(task.whole.answers))


def shifted_indices(task: CorpusTask, random: np.random.Generator) -> Sample:
    """The list of classes is one line out."""
    return replace(task.whole, answers=np.roll(task.whole.answers, 1, axis=1))


def random_for(task: CorpusTask, case: str, draw: int) -> np.random.Generator:
    return np.random.default_rng([draw, *f"{task.name} {case}".encode()])


# A user's own slips, from which no method can recover. The alarms must name them.
MISTAKES = {
    "swapped-names": swapped_names,
    "random-meaningless": random_and_meaningless,
    "shifted-indices": shifted_indices,
}
STRESSES: dict[str, Callable[[CorpusTask, np.random.Generator], Sample]] = {
    "whole": whole,
    "long-tailed": long_tailed,
    "dominant": dominant,
    "bursts": bursts,
    "absent": absent,
    "sixty": sixty,
    "tenth": tenth,
    "random": random_answers,
    "confused": confused,
    "meaningless": meaningless,
    "no-teacher": no_teacher,
}
