"""Runs whose labels a test chooses, made without any model."""

from dataclasses import replace

import numpy as np

import outgrow
from outgrow.runs.record import count_answers, evidence_table
from outgrow.runs.storage import read_run

from helpers import STORED


def with_errors(true, wrong, classes=4):
    """The true class numbers, but for the next class in the rows `wrong`."""
    labels = true.copy()
    labels[wrong] = (labels[wrong] + 1) % classes
    return labels


def made_up_run(model, blackbox, zero_shot, classes="abcd", **summary):
    """Labels are class numbers, and -1 is no answer. The images, `0.jpg` and so on, are nowhere."""
    base, classes, count = read_run(STORED / "run-format-1"), list(classes), len(model)
    one_hot = np.vstack([np.eye(len(classes), dtype="f"), np.full(len(classes), np.nan, "f")])
    scores = {"blackbox": one_hot[blackbox], "zero_shot": one_hot[zero_shot], "final": one_hot[model]}
    evidence = evidence_table([f"{n}.jpg" for n in range(count)], [f"{n:064}" for n in range(count)], classes, scores)
    counts = {"images": count, "classes": len(classes), **count_answers(scores["blackbox"], scores["final"])}
    head = replace(base.model.head, bias=np.zeros((1, len(classes)), "f"))
    record = replace(
        base,
        model=replace(base.model, classes=classes, head=head),
        evidence=evidence,
        summary=base.summary | {"counts": base.summary["counts"] | counts} | summary,
    )
    return outgrow.Run.of(record)


def truth_of(true, classes="abcd", rows=None):
    return {f"{row}.jpg": classes[true[row]] for row in (range(len(true)) if rows is None else rows)}
