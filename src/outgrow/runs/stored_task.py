"""The task that a run was fitted to, rebuilt from what the run stores."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outgrow.data.hints import Hints
from outgrow.data.images.pictures import Images
from outgrow.data.task import Task
from outgrow.runs.record import RunRecord


def task_of(run: RunRecord, images: Images, labels: pd.Series | None = None) -> Task:
    """`images` are the run's own, in its order. `labels` are a person's class names, by the name of the image."""
    classes, evidence, settings = run.model.classes, run.evidence, run.settings
    hints = Hints(groups=evidence["group"].to_numpy() if "group" in evidence else None)
    if labels is not None:
        numbers = pd.Index(classes).get_indexer(labels.reindex(evidence["image"]))
        hints = replace(hints, labels=numbers).with_labels_for_copies(evidence["sha256"])
    if shares := settings.get("shares"):
        hints = replace(hints, shares=np.array([shares[name] for name in classes]))
    return Task(
        images=replace(images, skipped={entry["image"]: entry["reason"] for entry in run.summary["skipped"]}),
        classes=classes,
        answers=run.scores("blackbox").fillna(0).to_numpy(np.float32),
        words=[settings["words"][name] for name in classes],
        prompts=[settings["prompts"][name] for name in classes],
        unmatched=run.summary["unmatched_answers"],
        hints=hints,
        several=run.summary["counts"].get("several_answers", 0),
    )
