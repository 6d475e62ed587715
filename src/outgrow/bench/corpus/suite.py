"""`bench corpus`: the default method on every dataset and black box, with weights that never saw that dataset."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.arrays import joined
from outgrow.bench.corpus.baselines import ceiling, cleanlab_accuracy
from outgrow.bench.corpus.refit import weights_without
from outgrow.bench.corpus.solver import Solver, accuracy, score
from outgrow.bench.corpus.stress import STRESSES, random_for
from outgrow.bench.corpus.summaries import PERFECT, RENAMED, CorpusResults
from outgrow.bench.corpus.tasks import CorpusTask, Sample, read_corpus
from outgrow.bench.markdown import save_suite
from outgrow.errors import InputError
from outgrow.methods import make_method
from outgrow.methods.consensus.keep_answers import SETTLING_LABELS, changes_are_doubtful
from outgrow.methods.consensus.method import Consensus
from outgrow.methods.consensus.weights import shipped_weights


def benchmark_corpus(
    root: str | os.PathLike[str],
    *,
    tasks: Sequence[str] | None = None,
    draws: int = 1,
    out: str | os.PathLike[str] = "outgrow-bench",
    settings: Mapping[str, Any] | None = None,
) -> CorpusResults:
    """`root` is a dataset with answer files, or a folder of such datasets. Settings are those of `consensus`."""
    method = consensus_with(settings, draws)
    rows = []
    image_sets = set()  # a perfect black box is tried once on each
    for task in progress.counted("Corpus", read_corpus(Path(root), tasks, method.views())):
        solver = Solver(method, weights_without(task.dataset), task.whole)
        whole = task.whole.hard()
        cases = [*stress_cases(task, draws), *_renamed(task)]
        if (task.dataset, task.digests) not in image_sets:
            image_sets.add((task.dataset, task.digests))
            cases.append((PERFECT, "hard", whole.answered_with(whole.truth)))
        for case, answers, sample in cases:
            final = solver.correct(sample)
            row = {"task": task.name, "case": case, "answers": answers, **score(sample, final)}
            row |= {"classes": sample.classes, "doubtful": changes_are_doubtful(final, sample.answers)}
            if (case, answers) == ("whole", "hard"):
                row |= _comparisons(solver, sample, final) | _on_new_images(solver, sample)
            rows.append(row)

    results = CorpusResults(pd.DataFrame(rows))
    save_suite(Path(out), "corpus", results.scores, results.to_markdown())
    return results


def consensus_with(settings: Mapping[str, Any] | None, draws: int) -> Consensus:
    method = make_method("consensus", settings or {})
    assert isinstance(method, Consensus)
    if draws < 1:
        raise InputError(f"The number of draws cannot be {draws}. Give 1 or more.")
    return method


def stress_cases(task: CorpusTask, draws: int) -> Iterator[tuple[str, str, Sample]]:
    """Each case's name, `hard` or `soft`, and its sample."""
    for case, stress in STRESSES.items():
        case_draws = 1 if case == "whole" else draws
        for draw in range(1, case_draws + 1):
            sample = stress(task, random_for(task, case, draw))
            yield case, "hard", sample.hard()
            if task.whole.has_scores:
                yield case, "soft", sample


def _renamed(task: CorpusTask) -> Iterator[tuple[str, str, Sample]]:
    """Two classes under other names that an inspection line might use. The commoner class takes the first."""
    if task.whole.classes == 2:
        for case in RENAMED:
            names = case.split("/")
            if task.whole.truth.mean() >= 0.5:
                names.reverse()
            yield case, "hard", replace(task.whole.hard(), text=task.embed_names(names))


def _comparisons(solver: Solver, sample: Sample, final: np.ndarray) -> dict[str, float]:
    taught, others = solver.with_chosen_labels(sample, final, SETTLING_LABELS)
    answered = sample.answers.any(1)
    return {
        "shipped": accuracy(replace(solver, weights=shipped_weights()).correct(sample), sample.truth, answered),
        "cleanlab": cleanlab_accuracy(sample, solver.distinct_images(sample)),
        "ceiling": ceiling(sample, solver.distinct_images(sample), solver.method.ridge_penalty),
        "before_labels": accuracy(final, sample.truth, others),
        "after_labels": accuracy(taught, sample.truth, others),
    }


def _on_new_images(solver: Solver, sample: Sample) -> dict[str, float]:
    """Fits on three quarters of the groups. Returns the scores on the rest, and what the run expected them to be."""
    images = solver.distinct_images(sample)
    is_new = images.groups[images.copy_of] % 4 == 3
    old, new = sample.rows(~is_new), sample.rows(is_new & sample.answers.any(1))
    if not len(new.truth) or not old.answers.any():
        return {}
    solution = solver.solve(old)
    assert solution.outlook
    return {
        "new_model": accuracy(solution.head.logits(joined(*new.features), new.zero_shot), new.truth),
        "new_blackbox": accuracy(new.answers, new.truth),
        "new_zero_shot": accuracy(new.zero_shot, new.truth),
        "expected_gain": solution.outlook.model - solution.outlook.blackbox,
        "can_replace": solution.outlook.can_replace,
    }
