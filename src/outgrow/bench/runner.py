"""`benchmark`: run methods on labelled tasks, and score them from outside."""

import itertools
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.bench.cases import CASES, Draw
from outgrow.bench.datasets import BenchTask, find_tasks
from outgrow.bench.results import Results
from outgrow.data.images import read_images
from outgrow.data.task import Task, read_task
from outgrow.data.truth import read_truth
from outgrow.encoders.cache import fingerprint
from outgrow.encoders.devices import find_device
from outgrow.errors import InputError, some
from outgrow.evaluation.metrics import measure
from outgrow.methods import make_method, method_class, setting_names
from outgrow.pipeline import adapt

DATASETS = ("office31", "eurosat", "digits", "folder")
_ADAPT_OPTIONS = ("teacher", "device", "precision")  # may be set like any method's setting


@dataclass(frozen=True)
class Variant:
    method: str
    settings: dict[str, Any]

    @property
    def title(self) -> str:
        return " ".join([self.method, *(f"{name}={value}" for name, value in self.settings.items())])

    def describe(self) -> dict[str, Any]:
        """Every setting, defaults too. Refuses bad ones."""
        own = {name: value for name, value in self.settings.items() if name not in _ADAPT_OPTIONS}
        return self.settings | asdict(make_method(self.method, own))


def benchmark(
    dataset: str,
    root: str | os.PathLike[str],
    methods: Sequence[str] = ("consensus",),
    *,
    tasks: list[str] | None = None,
    case: str = "whole",
    soft: bool = False,
    seed: int = 0,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    out: str | os.PathLike[str] = "outgrow-bench",
    settings: Mapping[str, Any] | None = None,
) -> Results:
    """Score each method on each task. A setting, fixed or swept, goes to the methods that have it.

    Finished scores and checkpoints are kept in `out`, so the same call goes on from where it stopped.
    """
    if dataset not in DATASETS or case not in CASES:
        raise InputError(f"The dataset must be one of {some(DATASETS)}, and the case one of {some(CASES)}.")
    variants = _variants(methods, {name: [value] for name, value in (settings or {}).items()} | dict(sweep or {}))
    found, folder = find_tasks(Path(root), soft, tasks), Path(out)
    (folder / "scores").mkdir(parents=True, exist_ok=True)

    scores = []
    for source in found:
        trial = Trial(source, case, soft, seed, folder)
        scores.append({"method": "black box", "task": source.name, **trial.black_box()})
        scores += [{"method": variant.title, "task": source.name, **trial.score(variant)} for variant in variants]
    results = Results(dataset, case, soft, scores)
    results.save(folder)
    return results


def _variants(methods: Sequence[str], values: Mapping[str, Sequence[Any]]) -> list[Variant]:
    variants, used = [], set()
    for method in dict.fromkeys(["zero-shot", *methods]):
        names = [name for name in values if name in (*setting_names(method_class(method)), *_ADAPT_OPTIONS)]
        used.update(names)
        for chosen in itertools.product(*(values[name] for name in names)):
            variants.append(Variant(method, dict(zip(names, chosen, strict=True))))
            variants[-1].describe()
    if unused := [name for name in values if name not in used]:
        raise InputError(f"None of the methods has the setting {some(unused)}. Check its spelling.")
    return variants


class Trial:
    """One task, posed one way. The true labels stay in here: `adapt` is given images and answers alone."""

    def __init__(self, source: BenchTask, case: str, soft: bool, seed: int, out: Path) -> None:
        self.name, self.case, self.seed, self.out = source.name, case, seed, out
        self.task: Task = read_task(read_images(source.images), source.answers, source.classes)
        scores = pd.DataFrame(self.task.answers, self.task.images.names, self.task.classes)[self.task.answered]
        self.labels = scores.idxmax(axis=1).reindex(self.task.images.names)
        self.answers = scores if soft else self.labels
        self.truth = read_truth(source.images, self.labels.to_frame(), self.task.classes)

    def black_box(self) -> dict[str, Any]:
        draws = CASES[self.case](self.task.images, self.truth)
        return _mean([self._measure(draw, self.labels[draw.originals(draw.scored)].to_numpy()) for draw in draws])

    def score(self, variant: Variant) -> dict[str, Any]:
        data = self.task.images.digests, self.task.classes, self.answers.to_json(), self.truth.to_json()
        key = fingerprint(variant.method, variant.describe(), data, self.case, self.seed, find_device(), _source_code())
        path = self.out / "scores" / f"{key}.json"
        if not path.exists():
            progress.say(f"{self.name}: {variant.title}")
            draws = CASES[self.case](self.task.images, self.truth)
            _write_json(path, _mean([self._run(variant, draw, f"{key}-{n}") for n, draw in enumerate(draws)]))
            progress.say(f"{self.name}: {variant.title}: {json.loads(path.read_bytes())['accuracy']:.1f}")
        return {**json.loads(path.read_bytes()), "settings": variant.describe()}

    def _run(self, variant: Variant, draw: Draw, key: str) -> dict[str, Any]:
        started, classes = time.perf_counter(), np.array(self.task.classes, object)
        originals = draw.originals(draw.adapt_on)
        kept = self.out / "scores" / f"{key}.curves.json"  # so that a resumed run has its early epochs
        curves = json.loads(kept.read_bytes()) if kept.exists() else {}

        def watch(epoch: int, outputs: dict[str, np.ndarray]) -> None:
            truth = self.truth[originals].to_numpy()
            for name, scores in outputs.items():
                curves.setdefault(name, [])[epoch - 1 :] = [100 * float((classes[scores.argmax(1)] == truth).mean())]
            _write_json(kept, curves)

        answers = self.answers.reindex(originals).set_axis(draw.adapt_on.names)
        options = {"classes": self.task.classes, "method": variant.method, "seed": self.seed, **variant.settings}
        run = adapt(draw.adapt_on, answers, out=self.out / "runs" / key, watch=watch, **options)
        labels = run.predictions["label"] if draw.predict_on is None else run.model.predict(draw.predict_on)
        return {**self._measure(draw, np.asarray(labels)), "seconds": time.perf_counter() - started, "curves": curves}

    def _measure(self, draw: Draw, labels: np.ndarray) -> dict[str, Any]:
        truth = self.truth[draw.originals(draw.scored)]
        metrics = measure(pd.Series(labels, truth.index), truth)
        return {"accuracy": metrics.accuracy, "per_class_mean": metrics.per_class_mean}


def _mean(draws: Sequence[Any]) -> Any:
    """Of numbers, of lists of numbers, or of dictionaries of those."""
    if isinstance(draws[0], dict):
        return {name: _mean([draw[name] for draw in draws]) for name in draws[0]}
    return np.mean(draws, axis=0).tolist()


def _write_json(path: Path, value: Any) -> None:
    staging = path.with_suffix(".partial")
    staging.write_text(json.dumps(value), encoding="utf-8")
    staging.replace(path)


@cache
def _source_code() -> str:
    """Part of each score's key, so that changed code never returns a stored score."""
    return fingerprint([path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))])
