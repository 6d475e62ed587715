"""`bench alarms`: how often bad runs raise an alarm and good ones do, with a risk that never saw their dataset."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.arrays import softmax
from outgrow.bench.corpus.alarm_fit import BAD, BETWEEN, GOOD, fit_risk, outcome, scores_of
from outgrow.bench.corpus.refit import weights_without
from outgrow.bench.corpus.solver import Solver, accuracy
from outgrow.bench.corpus.stress import MISTAKES, STRESSES, random_for
from outgrow.bench.corpus.suite import consensus_with, stress_cases
from outgrow.bench.corpus.tasks import CorpusTask, Sample, families, read_corpus
from outgrow.bench.markdown import markdown, save_suite
from outgrow.errors import InputError
from outgrow.evaluation.alarms.causes import causes_of_risk, mix_ups
from outgrow.evaluation.alarms.consistency import measure_consistency
from outgrow.evaluation.alarms.risk import DEFAULT, OTHER, RISK_FILE, RISKS, Risk
from outgrow.evaluation.alarms.signs import Outputs, labels_of, signs_of

MOST_IMAGES = 500  # of each set. A run's signs are shares and means, which more images would hardly change
TITLES = {BAD: "Bad runs", BETWEEN: "Runs between", GOOD: "Good runs"}


@dataclass(frozen=True)
class AlarmRates:
    runs: pd.DataFrame  # a row for each run, with its signs, its outcome and the causes that it `raised`
    risks: dict[str, Risk]  # fitted on all of them

    def rates(self, method: str = DEFAULT, by: str = "dataset") -> pd.DataFrame:
        """How many runs of each outcome raise an alarm, on the whole sets and their stress cases."""
        runs = self.runs[(self.runs["method"] == method) & self.runs["case"].isin(STRESSES)]
        groups = {"All": runs, **dict(list(runs.groupby(by, sort=False)))}
        cells = {
            name: {TITLES[kind]: _share(own[own["outcome"] == kind]) for kind in TITLES} for name, own in groups.items()
        }
        return pd.DataFrame(cells).T

    def causes(self) -> pd.DataFrame:
        """For each case, how many of the default method's runs that raise an alarm name each cause."""
        runs = self.runs[self.runs["method"] == DEFAULT]
        named = runs["raised"].str.get_dummies("+").drop(columns="", errors="ignore")
        named = named.assign(alarms=runs["raised"] != "", runs=1)
        named["bad runs without an alarm"] = (runs["outcome"] == BAD) & (runs["raised"] == "")
        return named.groupby(runs["case"], sort=False).sum()

    def to_markdown(self) -> str:
        sections = {
            "The default method, by dataset": self.rates(),
            "The default method, by case": self.rates(by="case"),
            "The causes that its alarms name": self.causes(),
            "Zero-shot, which stands for the other methods": self.rates(OTHER),
        }
        return "\n\n".join(["# Runs that raise an alarm", *(f"## {t}\n\n{markdown(x)}" for t, x in sections.items())])


def measure_alarms(
    root: str | os.PathLike[str],
    *,
    tasks: Sequence[str] | None = None,
    out: str | os.PathLike[str] = "outgrow-bench",
    settings: Mapping[str, Any] | None = None,
) -> AlarmRates:
    """Also writes the risk fitted on every dataset. To ship it, copy it over the package's file of that name."""
    method = consensus_with(settings, 1)
    corpus = read_corpus(Path(root), tasks, method.views(), MOST_IMAGES)
    family_of = {dataset: family[0] for family in families(corpus) for dataset in family}
    if len(set(family_of.values())) < 2:
        raise InputError(f"{root} has one dataset, so none can be left out. Give a folder of several.")
    rows = []
    for task in progress.counted("Alarms", corpus):
        solver = Solver(method, weights_without(task.dataset), task.whole)
        for case, answers, sample in _cases(task):
            names = {"task": task.name, "dataset": task.dataset, "family": family_of[task.dataset]}
            rows += [names | {"case": case, "answers": answers} | row for row in _runs(sample, solver.correct(sample))]

    results = judge(pd.DataFrame(rows))
    save_suite(Path(out), "alarms", results.runs, results.to_markdown())
    Path(out, RISK_FILE.name).write_bytes(RISKS.dump_json(results.risks, indent=1) + b"\n")
    return results


def _cases(task: CorpusTask) -> Iterator[tuple[str, str, Sample]]:
    yield from stress_cases(task, 1)
    for case, mistake in MISTAKES.items():
        yield case, "hard", mistake(task, random_for(task, case, 1)).hard()


def _runs(sample: Sample, corrected: np.ndarray) -> Iterator[dict[str, Any]]:
    """The default method's run, and that of `--method zero-shot`, which often does harm."""
    has_teacher, answered = bool(sample.text.any()), sample.answers.any(1)
    zero_shot = softmax(sample.zero_shot) if has_teacher else np.full_like(corrected, np.nan)
    for method, final in {DEFAULT: corrected, **({OTHER: zero_shot} if has_teacher else {})}.items():
        consistency = measure_consistency(sample.features, labels_of(sample.answers, zero_shot, final))
        outputs = Outputs(sample.answers, zero_shot, final, consistency)
        scores = {"blackbox": sample.answers, "zero_shot": sample.zero_shot, "model": final}
        figures = {whose: accuracy(own, sample.truth, answered) for whose, own in scores.items()}
        yield {
            "method": method,
            **figures,
            "outcome": outcome(figures["model"], figures["blackbox"]),
            "mix_up": "+".join(alarm.cause for alarm in mix_ups(outputs)),
            "if_at_risk": "+".join(alarm.cause for alarm in causes_of_risk(outputs)),
            **signs_of(outputs),
        }


def judge(runs: pd.DataFrame) -> AlarmRates:
    """Scores each family of datasets by a risk that was fitted on the others."""
    stressed = runs[runs["case"].isin(STRESSES)]
    # Another method's confidence says little, and zero-shot's runs alone would teach only that one method's faults.
    lessons = {
        DEFAULT: (stressed[stressed["method"] == DEFAULT], ["confidence", "final_consistency", "sources_agree"]),
        OTHER: (stressed, ["changed", "final_consistency", "blackbox_consistency"]),
    }
    scores = pd.Series(np.nan, runs.index)
    for (method, family), own in runs.groupby(["method", "family"]):
        examples, own_signs = lessons[method]
        scores[own.index] = scores_of(fit_risk(examples[examples["family"] != family], own_signs), own)
    raised = runs["mix_up"].mask((runs["mix_up"] == "") & (scores > 0), runs["if_at_risk"])
    return AlarmRates(runs.assign(risk=scores, raised=raised), {name: fit_risk(*one) for name, one in lessons.items()})


def _share(runs: pd.DataFrame) -> str:
    raised = int((runs["raised"] != "").sum())
    return f"{raised} of {len(runs)} ({raised / len(runs):.0%})" if len(runs) else ""
