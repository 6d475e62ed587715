"""From a validated task to a run: embed, fit a method, and gather the evidence."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outgrow.arrays import by_blocks, softmax
from outgrow.data.task import Task
from outgrow.encoders.devices import Device
from outgrow.encoders.encoder import find_teacher
from outgrow.encoders.features import Embedder
from outgrow.encoders.text import class_embeddings
from outgrow.errors import InputError
from outgrow.evaluation.alarms.consistency import measure_consistency
from outgrow.evaluation.alarms.signs import labels_of
from outgrow.methods.base import Inputs, Method, Outcome
from outgrow.model.familiarity import fit_familiarity
from outgrow.runs.record import RunRecord, count_answers, evidence_table
from outgrow.training.settings import Watch
from outgrow.util.memory import NO_MEMORY, Memory


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = round(time.perf_counter() - started, 3)


@dataclass(frozen=True)
class Fitting:
    name: str
    method: Method
    teacher: str | Path | None
    device: Device
    embedding_device: Device  # the same, unless a cluster or several processes embed the images
    seed: int = 0
    watch: Watch | None = None
    memory: Memory = NO_MEMORY

    def __call__(self, task: Task, workspace: Path | None, stage: Stopwatch) -> tuple[RunRecord, Path | None]:
        """The run, and a checkpoint to delete once it is saved."""
        with stage("find models"):
            encoders = ([find_teacher(self.teacher)] if self.teacher else []) + self.method.views()
        with stage("embed classes"):
            text = class_embeddings(encoders[0], task.prompts, self.device) if self.teacher else None
        with stage("embed images"):
            readable, features = self.memory.recall("features", Embedder(encoders, self.embedding_device), task.images)
            task = task.restricted_to(readable)
        if not task.answered.any():
            raise InputError("Every image that has an answer is unreadable. Convert those to JPEG or PNG.")
        with stage("fit"):
            inputs = Inputs(
                task,
                encoders,
                features,
                text,
                self.device,
                self.seed,
                workspace,
                self.watch,
                self.embedding_device,
                self.memory,
            )
            outcome = self.method.fit(inputs)
            outcome = replace(outcome, probabilities=task.hints.imposed_on(outcome.probabilities))
        with stage("embed with the model"):
            seen = inputs.embed(outcome.model.encoders)
            reads_names = self.teacher and outcome.model.encoders[0].features_key == encoders[0].features_key
            familiarity = fit_familiarity(seen, outcome.probabilities, text if reads_names else None)

        precision = self.embedding_device.feature_precision
        model = replace(outcome.model, familiarity=familiarity, fitted_precision=precision, scales=task.images.scales)
        evidence = _evidence(inputs, outcome)
        evidence["unfamiliar"] = familiarity.unfamiliar(seen)
        summary = _summary(task, outcome) | {"device": self.embedding_device.name, "seconds": stage.seconds}
        labels = labels_of(task.answers, inputs.zero_shot, outcome.probabilities)
        summary["consistency"] = measure_consistency(features or seen, labels, self.memory)
        summary["learned_from_teacher"] = bool(self.teacher) and self.method.TEACHER_USE != "unused"
        run = RunRecord(
            model, self.name, self._settings(inputs), precision, evidence, summary, outcome.history, task.images
        )
        return run, outcome.checkpoint

    def _settings(self, inputs: Inputs) -> dict[str, Any]:
        own = {key: str(value) if isinstance(value, Path) else value for key, value in asdict(self.method).items()}
        task, shares = inputs.task, inputs.task.hints.shares
        return own | {
            "seed": self.seed,
            "teacher": inputs.encoders[0].name if self.teacher else None,
            "teacher_revision": inputs.encoders[0].revision if self.teacher else None,
            "words": dict(zip(task.classes, task.words, strict=True)),
            "prompts": dict(zip(task.classes, task.prompts, strict=True)),
            "shares": None if shares is None else dict(zip(task.classes, shares.tolist(), strict=True)),
        }


def _evidence(inputs: Inputs, outcome: Outcome) -> pd.DataFrame:
    task, known = inputs.task, np.nan if inputs.class_embeddings is None else 1
    scores = {
        "blackbox": np.where(task.answered[:, None], task.answers, np.nan),
        "zero_shot": by_blocks(lambda logits: softmax(logits) * known, inputs.zero_shot),
        "final": outcome.probabilities,
    }
    table = evidence_table(task.images.names, task.images.digests, task.classes, scores)
    if task.hints.labels is not None:
        table["given_label"] = np.array([*task.classes, None], object)[task.hints.labels]
    if outcome.held_out is not None:
        table["held_out"] = outcome.held_out
    if task.hints.groups is not None:
        table["group"] = task.hints.groups
    return table


def _summary(task: Task, outcome: Outcome) -> dict[str, Any]:
    return {
        "images": task.images.folder and str(task.images.folder),
        "counts": {
            "images": len(task.images),
            "classes": len(task.classes),
            **count_answers(task.answers, outcome.probabilities),
            "labelled": task.hints.labelled,
            "skipped": len(task.images.skipped),
            "unmatched_answers": len(task.unmatched),
            "several_answers": task.several,
        },
        "skipped": [{"image": name, "reason": reason} for name, reason in task.images.skipped.items()],
        "cut_short": task.images.cut_short,
        "unmatched_answers": task.unmatched,
        "unused_labels": [],
        "trust": outcome.trust,
        **outcome.summary,
    }
