"""The robustness suite: the default method on every task, posed in every hard way, against its own teachers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from outgrow import progress
from outgrow.arrays import softmax
from outgrow.bench.datasets import BenchTask, all_answered_tasks
from outgrow.bench.results import markdown
from outgrow.bench.stress import STRESSES, Material, Sample
from outgrow.data.hints import NO_HINTS, Hints
from outgrow.data.tables import write_csv
from outgrow.data.task import read_task
from outgrow.data.truth import read_truth
from outgrow.encoders.devices import find_device
from outgrow.encoders.encoder import find_teacher
from outgrow.encoders.features import Embedder
from outgrow.encoders.text import class_embeddings
from outgrow.errors import InputError
from outgrow.evaluation.metrics import calibration_error
from outgrow.labelling import most_helpful
from outgrow.methods import make_method
from outgrow.methods.consensus.method import Consensus
from outgrow.model.familiarity import fit_familiarity
from outgrow.pipeline import TEACHER

LABELS = 50
ACCURACY_SLACK, IMAGES_SLACK, RECALL_SLACK = 0.5, 2, 2


@dataclass(frozen=True)
class Robustness:
    scores: pd.DataFrame  # a row per task, case and kind of answer, averaged over the draws
    extras: pd.DataFrame  # a column per task: calibration, labels and unknown classes, from hard answers

    def failures(self) -> pd.DataFrame:
        """The rows that fall too far below the more accurate teacher, on the images that the black box answered."""
        s = self.scores
        box_is_better = s["blackbox"] >= s["zero_shot"]
        accuracy, recall = (s[f"blackbox{end}"].where(box_is_better, s[f"zero_shot{end}"]) for end in ("", "_recall"))
        slack = np.maximum(ACCURACY_SLACK, 100 * IMAGES_SLACK / s["answered"])
        return s[(s["model"] < accuracy - slack) | (s["model_recall"] < recall - RECALL_SLACK)]

    def to_markdown(self) -> str:
        s = self.scores
        cells = s[["blackbox", "zero_shot", "model"]].map("{:.1f}".format).agg(" / ".join, axis=1)
        cells[self.failures().index] += " ✗"
        sections = []
        for answers, rows in s.assign(cell=cells).groupby("answers", sort=False):
            table = rows.pivot(index="case", columns="task", values="cell").loc[
                rows["case"].unique(), rows["task"].unique()
            ]
            sections.append(f"## Black box / zero-shot / outgrow, from {answers} answers\n\n{markdown(table)}")
        failed = self.failures().set_index("task").drop(columns="all_images")
        sections.append(f"## ✗ Below the better teacher: {len(failed)} of {len(s)}\n\n{markdown(failed)}")
        return "\n\n".join(["# Robustness", *sections, f"## Whole tasks, from hard answers\n\n{markdown(self.extras)}"])


def robustness(
    root: str | os.PathLike[str],
    *,
    tasks: Sequence[str] | None = None,
    draws: int = 10,
    out: str | os.PathLike[str] = "outgrow-bench",
    settings: Mapping[str, Any] | None = None,
) -> Robustness:
    """`root` is a dataset with answer files, or a folder of such datasets. Settings are those of `consensus`."""
    method = make_method("consensus", settings or {})
    assert isinstance(method, Consensus)
    if draws < 1:
        raise InputError(f"There cannot be {draws} draws. Give 1 or more.")
    found = {task.name: task for task in all_answered_tasks(Path(root), True, tasks)}

    rows, extras = [], {}
    for name, task in found.items():
        material = _material(task, method)
        has_scores = material.whole.answers.max(1).min() < 1
        with progress.bar(name, len(STRESSES)) as advance:
            for case, stress in STRESSES.items():
                for draw in range(1 if case == "whole" else draws):
                    sample = stress(material, np.random.default_rng(draw))
                    for kind, posed in {"hard": _hard(sample), **({"soft": sample} if has_scores else {})}.items():
                        rows.append({"task": name, "case": case, "answers": kind, **_score(posed, method)})
                advance(1)
        extras[name] = _extras(_hard(material.whole), method) | _unknown_classes(material.whole, method)

    scores = pd.DataFrame(rows).groupby(["task", "case", "answers"], sort=False, as_index=False).mean()
    results, folder = Robustness(scores, pd.DataFrame(extras)), Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(scores, folder / "robustness.csv")
    (folder / "robustness.md").write_text(results.to_markdown() + "\n", encoding="utf-8")
    return results


def _material(source: BenchTask, method: Consensus) -> Material:
    assert isinstance(source.black_box, Path)
    task, device = read_task(source.target.images, source.black_box, source.classes), find_device()
    encoders = [find_teacher(TEACHER), *method.views()]
    images, features = Embedder(encoders, device)(task.images)
    truth = read_truth(source.target.truth, pd.DataFrame(index=images.names), task.classes).reindex(images.names)
    text, numbers = class_embeddings(encoders[0], task.prompts, device), pd.Index(task.classes).get_indexer(truth)
    whole = Sample(features, text, task.restricted_to(images).answers, numbers)
    return Material(whole.rows(numbers >= 0), images.only(truth.dropna().index), encoders)


def _hard(sample: Sample) -> Sample:
    best = np.eye(len(sample.text), dtype=np.float32)[sample.answers.argmax(1)]
    return replace(sample, answers=best * sample.answers.any(1, keepdims=True))


def _solve(sample: Sample, method: Consensus, hints: Hints = NO_HINTS) -> np.ndarray:
    return hints.imposed_on(method.solve(sample.features, sample.answers, sample.zero_shot, hints).probabilities)


def _accuracy(scores: np.ndarray, truth: np.ndarray, among: Any = slice(None)) -> float:
    return 100 * float(np.equal(scores.argmax(1), truth)[among].mean())


def _score(sample: Sample, method: Consensus) -> dict[str, float]:
    answered, truth, final = sample.answers.any(1), sample.truth, _solve(sample, method)
    figures = {"answered": float(answered.sum()), "all_images": _accuracy(final, truth)}
    for whose, scores in {"blackbox": sample.answers, "zero_shot": sample.zero_shot, "model": final}.items():
        recalls = [_accuracy(scores, truth, answered & (truth == number)) for number in np.unique(truth[answered])]
        figures |= {whose: _accuracy(scores, truth, answered), f"{whose}_recall": float(np.mean(recalls))}
    return figures


def _extras(sample: Sample, method: Consensus) -> dict[str, float]:
    truth, final = sample.truth, _solve(sample, method)
    chosen = np.isin(
        np.arange(len(truth)), most_helpful(final, softmax(sample.zero_shot), min(LABELS, len(truth) // 2))
    )
    taught = _solve(sample, method, Hints(labels=np.where(chosen, truth, -1)))
    shares = np.bincount(truth, minlength=len(sample.text)) / len(truth)
    return {
        "Accuracy": _accuracy(final, truth),
        "Mean confidence": 100 * float(final.max(1).mean()),
        "Calibration error, in points": 100 * calibration_error(final.max(1), final.argmax(1) == truth),
        "With the true class shares": _accuracy(_solve(sample, method, Hints(shares=shares)), truth),
        f"Other images, before {LABELS} chosen labels": _accuracy(final, truth, ~chosen),
        "Other images, after them": _accuracy(taught, truth, ~chosen),
    }


def _unknown_classes(sample: Sample, method: Consensus) -> dict[str, float]:
    """The last third of the classes leave the class list and the black box. Their images stay."""
    kept = len(sample.text) - len(sample.text) // 3
    if (known := sample.truth < kept).all():
        return {}
    posed = _hard(replace(sample, text=sample.text[:kept], answers=sample.answers[:, :kept]))
    final, without = _solve(posed, method), posed.rows(known)
    unfamiliar = fit_familiarity(posed.features, final, posed.text).unfamiliar(posed.features)
    return {
        "Unknown classes: AUROC of unfamiliar, in percent": 100 * roc_auc_score(~known, unfamiliar),
        "Known images, with every class listed": _accuracy(_solve(_hard(sample), method), sample.truth, known),
        "Known images, with the unknown ones removed": _accuracy(_solve(without, method), without.truth),
        "Known images, among the unknown ones": _accuracy(final, sample.truth, known),
    }
