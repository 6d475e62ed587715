"""The corpus in memory: each set's features and true classes, and its black boxes' answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from outgrow.arrays import unit
from outgrow.bench.datasets import BenchTask, all_answered_tasks
from outgrow.data.answers.prompts import class_prompts
from outgrow.data.task import read_task
from outgrow.data.truth import read_truth
from outgrow.encoders.devices import find_device
from outgrow.encoders.encoder import TEACHER, Encoder, find_teacher
from outgrow.encoders.features import Embedder
from outgrow.encoders.text import class_embeddings

_CODE_NAMES = (
    "falcon amber tango maple otter comet delta walnut violin harbour ember quartz lotus badger saffron anchor "
    "pepper zephyr cobalt fable marble nectar orbit pilot raven sierra tulip umber velvet willow yarrow"
)


@dataclass(frozen=True)
class Sample:
    """One job for the method, and the true classes to score it by."""

    features: list[np.ndarray]  # for each encoder
    text: np.ndarray  # (classes, width), all zero for no zero-shot
    answers: np.ndarray  # (images, classes)
    truth: np.ndarray  # class numbers

    @property
    def classes(self) -> int:
        return len(self.text)

    @cached_property
    def zero_shot(self) -> np.ndarray:
        return unit(self.features[0]) @ self.text.T

    @property
    def has_scores(self) -> bool:
        return bool(((self.answers > 0) & (self.answers < 1)).any())

    def rows(self, kept: np.ndarray) -> Sample:
        return Sample([view[kept] for view in self.features], self.text, self.answers[kept], self.truth[kept])

    def answered_with(self, labels: np.ndarray) -> Sample:
        return replace(self, answers=np.eye(self.classes, dtype=np.float32)[labels])

    def hard(self) -> Sample:
        best = self.answered_with(self.answers.argmax(1)).answers
        return replace(self, answers=best * self.answers.any(1, keepdims=True))


@dataclass(frozen=True)
class CorpusTask:
    """One black box on one set of images."""

    name: str
    dataset: str  # the name of its folder
    whole: Sample  # with the black box's scores, if it has any
    digests: frozenset[str]
    teacher: Encoder

    def embed_names(self, names: Sequence[str]) -> np.ndarray:
        return class_embeddings(self.teacher, class_prompts(names)[1], find_device())

    @cached_property
    def meaningless_names(self) -> list[np.ndarray]:
        """Embeddings of product codes, and of code names: class names that say nothing about the images."""
        words = _CODE_NAMES.split()
        codes = [f"sku_{1000 + 37 * number}" for number in range(len(words))]
        return [self.embed_names(names[: self.whole.classes]) for names in (codes, words)]


def read_corpus(
    root: Path, only: Sequence[str] | None, views: Sequence[Encoder], most_images: int | None = None
) -> list[CorpusTask]:
    """A set with more than `most_images` is cut to a fixed sample of that many."""
    tasks = all_answered_tasks(root, only)
    encoders = [find_teacher(TEACHER), *views]
    return [_read(name, task, encoders, most_images) for name, task in tasks.items()]


def _read(name: str, source: BenchTask, encoders: list[Encoder], most_images: int | None) -> CorpusTask:
    assert isinstance(source.black_box, Path)
    scores, device = source.black_box.with_suffix(".probs.csv"), find_device()
    task = read_task(source.target.images, scores if scores.is_file() else source.black_box, source.classes)
    sampled = sorted(task.images.pictures, key=lambda picture: picture.digest)[:most_images]
    images, features = Embedder(encoders, device)(task.images.only(picture.name for picture in sampled))
    truth = read_truth(source.target.truth, pd.DataFrame(index=images.names), task.classes).reindex(images.names)
    numbers = pd.Index(task.classes).get_indexer(truth)
    text = class_embeddings(encoders[0], task.prompts, device)
    whole = Sample(features, text, task.restricted_to(images).answers, numbers).rows(numbers >= 0)
    return CorpusTask(name, name.partition("/")[0], whole, frozenset(images.digests), encoders[0])


def families(corpus: Sequence[CorpusTask]) -> list[list[str]]:
    """The datasets' names, grouped so that datasets which share an image are left out of a fit together."""
    found: list[tuple[list[str], set[str]]] = []  # each family's dataset names and image digests
    for dataset, tasks in groupby(corpus, lambda task: task.dataset):
        dataset_digests = {digest for task in tasks for digest in task.digests}
        names, digests, unrelated = [], set(dataset_digests), []
        for family_names, family_digests in found:
            if family_digests & dataset_digests:
                names += family_names
                digests |= family_digests
            else:
                unrelated.append((family_names, family_digests))
        found = [*unrelated, ([*names, dataset], digests)]
    return [names for names, _ in found]
