"""`bench audit`: simulates many audits from true labels, and counts how often their intervals hold the truth."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.bench.datasets import all_answered_tasks
from outgrow.bench.markdown import markdown
from outgrow.data.tables.cell_text import write_csv
from outgrow.data.truth import read_truth
from outgrow.evaluation.audit import Audit, Findings
from outgrow.workflows.adapt import adapt

BUDGETS = (25, 50, 200)
GAIN_QUEUE = ", from the gain queue"
LATE_SHARE, REFITTED_SHARE = 0.2, 0.05  # of a folder that grows: the images that arrive, and those that change class


@dataclass(frozen=True)
class Coverage:
    table: pd.DataFrame  # task, figure, labels, and in percent: covered, too_few, and half_width in points

    def to_markdown(self) -> str:
        return markdown(self.table.set_index("task"))


def simulate_audits(
    root: str | os.PathLike[str],
    *,
    tasks: Sequence[str] | None = None,
    audits: int = 1000,
    out: str | os.PathLike[str] = "outgrow-bench",
    settings: Mapping[str, Any] | None = None,
) -> Coverage:
    """Audits of the default method.

    `too_few` is the share of audits with too few labels for an interval, and `covered` the share of the others whose
    interval held the true figure.
    """
    rows = []
    for name, task in all_answered_tasks(Path(root), tasks).items():
        assert isinstance(task.black_box, Path)
        run = adapt(task.target.images, task.black_box, classes=task.classes, settings=settings)
        names, classes = run.predictions["image"], run.model.classes
        truth = pd.Index(classes).get_indexer(read_truth(task.target.truth, pd.DataFrame(index=names), classes)[names])
        labels, everything = Audit.of(run).labels, np.ones(len(truth), bool)
        with progress.bar(name, audits) as advance:
            for seed in range(audits):
                audit = Audit(labels, classes, np.random.default_rng(seed).random(len(truth)), everything)
                rows += [{"task": name, **row} for row in _outcomes(audit, truth, seed)]
                advance(1)
    table = pd.DataFrame(rows).groupby(["task", "figure", "labels"], as_index=False).mean()
    Path(out).mkdir(parents=True, exist_ok=True)
    write_csv(table, Path(out) / "audits.csv")
    return Coverage(table)


def _outcomes(audit: Audit, truth: np.ndarray, seed: int) -> Iterator[dict[str, Any]]:
    answered = audit.labels["blackbox"] >= 0
    right = {whose: 100.0 * (labels == truth) for whose, labels in audit.labels.items()}
    gain = (right["model"] - right["blackbox"])[answered].mean()
    gain_over_zero_shot = (right["model"] - right["zero_shot"]).mean()
    for case, budget, found in _audits(audit, truth, seed):
        figures = {f"gain{case}": (found.gain, gain)}
        if case != GAIN_QUEUE:  # that queue measures no accuracy
            figures[f"gain over zero-shot{case}"] = found.gain_over_zero_shot, gain_over_zero_shot
            for whose, interval in found.accuracy.items():
                scored = right[whose][answered] if whose == "blackbox" else right[whose]
                figures[f"{whose} accuracy{case}"] = interval, scored.mean()
        for figure, (interval, true) in figures.items():
            row = {"figure": figure, "labels": budget, "too_few": 100.0 if interval is None else 0.0}
            if interval:
                is_covered = interval.low - 1e-9 <= true <= interval.high + 1e-9
                row["covered"] = 100.0 if is_covered else 0.0
                row["half_width"] = (interval.high - interval.low) / 2
                row["widest_side"] = max(interval.high - interval.value, interval.value - interval.low)
            yield row


def _audits(audit: Audit, truth: np.ndarray, seed: int) -> Iterator[tuple[str, int, Findings]]:
    """Each case, its number of labels, and what they show."""

    def finding(simulated: Audit, rows: Iterable[int]) -> Findings:
        return simulated.findings({row: truth[row] for row in rows}, by_class=False)

    for budget in BUDGETS:
        yield "", budget, finding(audit, audit.queue()[:budget])
    yield GAIN_QUEUE, 50, finding(audit, audit.queue(only_gain=True)[:50])
    grown, done = _after_growth(audit, truth, np.random.default_rng([seed, 1]), 30)
    for budget in (30, 50):
        yield ", after growth", budget, finding(grown, list(dict.fromkeys([*done, *grown.queue()]))[:budget])


def _after_growth(audit: Audit, truth: np.ndarray, random: np.random.Generator, count: int) -> tuple[Audit, np.ndarray]:
    """An audit that began on part of the images, and the rows that it labelled then. The later images are harder."""
    model, places = audit.labels["model"], np.arange(len(truth))
    is_late = random.random(len(truth)) < LATE_SHARE * np.where(model == truth, 1, 2)
    was_otherwise = (random.random(len(truth)) < REFITTED_SHARE) & (audit.labels["blackbox"] >= 0)
    before = {**audit.labels, "model": np.where(was_otherwise, audit.labels["blackbox"], model)}
    first = Audit(before, audit.classes, audit.ranks, ~is_late)
    done = first.queue()[:count]
    cohorts, ranks = first.continued(np.isin(places, done), np.where(is_late, -1, places))
    return Audit(audit.labels, audit.classes, ranks, np.ones(len(truth), bool), cohorts), done
