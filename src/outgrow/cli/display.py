"""Results in plain words and tables, on standard output."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from outgrow.evaluation import TITLES
from outgrow.util.wording import count_of

if TYPE_CHECKING:
    import pandas as pd

    from outgrow.evaluation.audit import Findings
    from outgrow.evaluation.scoring import Evaluation
    from outgrow.evaluation.verdict import Verdict
    from outgrow.workflows.labels import ExportedLabels
    from outgrow.workflows.query import Query
    from outgrow.workflows.review import Refit
    from outgrow.workflows.shared.run import Run


def printable(text: str) -> str:
    """Names come from users' files, and must not carry escape codes to a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def show_query(query: Query, images: str, out: Path | None) -> None:
    """Without `out`, a dry run."""
    asking = f"{printable(query.address)} about {count_of(query.asked, 'distinct image')}"
    if out is None:
        print(f"Would ask {asking}, in {count_of(query.requests, 'request')}.")
        print("Retries add requests, and so does a model that turns out to take no batches.")
    else:
        print(f"Asked {asking}, in {count_of(query.requests, 'request')}.")
    print(f"The journal already had {count_of(query.known, 'answer')}.")
    if query.failures:
        print(f"{count_of(len(query.failures), 'image')} failed. The same command tries them again.")
    for name, reason in query.failures.items():
        print(printable(f"  {name}: {reason}"))
    if out and (answered := query.answers["image"].nunique()):
        print(f"{out} has the answers for {answered:,} of {count_of(query.images, 'image')}.")
        print(f"Next:  outgrow adapt {shlex.quote(images)} --predictions {shlex.quote(str(out))} --out run/")


def show_run(run: Run, out: Path) -> None:
    verdict = run.verdict()
    _show_changes(run, verdict)
    print(f"The labels are in {out / 'predictions.csv'}. Look first at those of lowest confidence.")
    if (out / "report.html").exists():
        print(f"The report is in {out / 'report.html'}.")
    _show_verdict(verdict, out)
    _show_other_commands(run, verdict, out)


def show_verdict(run: Run, folder: Path) -> None:
    verdict = run.verdict()
    _show_verdict(verdict, folder)
    _show_other_commands(run, verdict, folder)


def show_distilled(run: Run, out: Path) -> None:
    found = run.summary["distilled"]
    print(
        f"The student gave the original run's label to {found['agreement']:.1f}% of the {found['held_out']:,} images "
        "that it did not train on."
    )
    table = _table("", "Million parameters", "Images a second")
    for whose, title in {"teacher": "Original", "student": "Student"}.items():
        table.add_row(title, *map(_figure, found[whose].values()))
    _print(table)
    show_verdict(run, out)


def show_refit(refit: Refit) -> None:
    print(f"Refitted with {count_of(refit.labels, 'label')}. {count_of(len(refit.changes), 'image')} changed class.")
    for (before, after), count in refit.changes[["before", "after"]].value_counts().head(10).items():
        print(printable(f"  {before} to {after}: {count:,}"))


def show_findings(findings: Findings) -> None:
    from outgrow.evaluation.audit import describe
    from outgrow.evaluation.reasons import unanswered

    if not findings.labels:
        return
    print(f"From an audit of {count_of(findings.labels, 'image')}, in percent, with 95% intervals:")
    print(f"  Gain over the black box: {describe(findings.gain)}")
    if "zero_shot" in findings.accuracy:
        print(f"  Gain over zero-shot: {describe(findings.gain_over_zero_shot)}")
    for whose, interval in findings.accuracy.items():
        print(f"  {TITLES[whose]} accuracy: {describe(interval)}")
    for name, (precision, recall) in findings.classes.items():
        if precision or recall:
            print(printable(f"  {name}: precision {describe(precision)}, recall {describe(recall)}"))
    if findings.unanswered:
        print(unanswered(findings))


def show_demo(run: Run, evaluation: Evaluation, out: Path | None) -> None:
    print("The black box learned printed digits, and was given handwriting. Adapting saw no true label.\n")
    verdict = run.verdict()
    _show_changes(run, verdict)
    _show_headline(evaluation)
    if out:
        print(f"The images, the answers, the true labels and the run, with its report, are in {out}.")
    _show_verdict(verdict, out and out / "run")
    print("\nOn your own images:  outgrow adapt IMAGES --predictions ANSWERS.csv --out RUN")


def show_predicted(table: pd.DataFrame, out: Path) -> None:
    print(f"Labelled {count_of(len(table), 'image')} in {out}.")
    _show_skipped(table.attrs["skipped"], len(table.attrs["skipped"]))
    _show_cut_short(table.attrs["cut_short"], len(table.attrs["cut_short"]))


def show_exported_labels(result: ExportedLabels, run: Path) -> None:
    if result.steps is None:
        print(f"Nothing was written, since no image that you have not labelled is {result.selection}.")
        return
    which = f": those that are {result.selection}, the least sure first" if result.selection else ""
    print(printable(f"Wrote the labels of {count_of(result.images, 'image')} to {result.path}{which}."))
    print(printable(f"\n{result.steps.load}\n\n{result.steps.correct}"))
    if result.unlabelled:
        print(f"There is no label to change for {count_of(result.unlabelled, 'unsure image')}. Add one where you can.")
    if result.no_class:
        print(f"There is no label for {count_of(result.no_class, 'image')} of which you said that no class fits.")
    adapt = "repeat your adapt command" if run.is_dir() else "adapt on these images"
    print(printable(f"\nTo bring them back, {adapt} with:  --labels {shlex.quote(str(result.steps.labels))}"))


def show_evaluation(evaluation: Evaluation) -> None:
    _show_headline(evaluation)
    sources = {whose: metrics for whose, metrics in evaluation.rows.items() if whose != "model"}
    table = _table("Class", "Images", "Recall", "Precision", "F1", *(f"{TITLES[whose]} recall" for whose in sources))
    for name, row in evaluation.model.per_class.iterrows():
        recalls = [metrics.per_class["recall"].get(name) for metrics in sources.values()]
        figures = map(_figure, [row["recall"], row["precision"], row["f1"], *recalls])
        table.add_row(printable(str(name)), f"{row['images']:,.0f}", *figures)
    _print(table)
    if evaluation.without_truth:
        print(f"Left out, since they have no true label: {count_of(evaluation.without_truth, 'image')}.")
    if evaluation.taught:
        print(f"Left out, since the model was given their labels: {count_of(evaluation.taught, 'image')}.")
    if evaluation.without_label:
        print(f"Left out, since they have no label to score: {count_of(evaluation.without_label, 'image')}.")


def show_timings(timings: pd.DataFrame) -> None:
    table = _table(*(heading[0].upper() + heading[1:] for heading in timings.columns))
    for row in timings.itertuples(index=False):
        table.add_row(*map(_cell, row))
    _print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return _figure(value)
    return f"{value:,}" if isinstance(value, int) else str(value)


def _show_verdict(verdict: Verdict, folder: Path | None) -> None:
    """Without a folder, there is nothing to take the next step on."""
    from outgrow.evaluation.next_steps import command_for

    print(f"\nVerdict: {verdict.title}.")
    for reason in [*verdict.reasons, *verdict.caveats]:
        print(printable(f"  {reason}"))
    for concern in verdict.concerns:
        print(printable(f"Note: {concern}"))
    if folder:
        print(f"Next: {verdict.next_step.advice}")
        if verdict.next_step.command:
            print(f"  {command_for(verdict.next_step.command, folder)}")


def _show_other_commands(run: Run, verdict: Verdict, folder: Path) -> None:
    from outgrow.evaluation.next_steps import command_for
    from outgrow.evaluation.other_commands import other_commands

    if commands := other_commands(run, verdict):
        print()
    for purpose, command in commands.items():
        print(f"{purpose + ':':<25}{command_for(command, folder)}")


def _show_changes(run: Run, verdict: Verdict) -> None:
    from outgrow.evaluation.overview import overview

    for line in overview(run, with_estimate=not verdict.is_measured_bad):
        print(printable(line))
    _show_skipped({entry["image"]: entry["reason"] for entry in run.summary["skipped"]}, 10)
    _show_cut_short(run.summary["cut_short"], 10)


def _show_skipped(skipped: Mapping[str, str], most: int) -> None:
    print(f"Skipped {count_of(len(skipped), 'file')}:" if skipped else "Skipped nothing.")
    _show_files([f"{name}: {reason}" for name, reason in skipped.items()], most)


def _show_cut_short(names: Sequence[str], most: int) -> None:
    if names:
        print(f"Used {count_of(len(names), 'JPEG file')} whose last bytes are missing:")
        _show_files(names, most)


def _show_files(lines: Sequence[str], most: int) -> None:
    for line in lines[:most]:
        print(printable(f"  {line}"))
    if len(lines) > most:
        print("  The rest are in summary.json.")


def _show_headline(evaluation: Evaluation) -> None:
    table = _table("", "Images", "Accuracy", "Per-class mean", "Macro-F1")
    for whose, title in TITLES.items():
        if metrics := evaluation.rows.get(whose):
            figures = map(_figure, [metrics.accuracy, metrics.per_class_mean, metrics.macro_f1])
            table.add_row(title if len(evaluation.rows) > 1 else "Labels", f"{metrics.images:,}", *figures)
    _print(table)


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _print(table: Table) -> None:
    Console(markup=False, emoji=False, highlight=False).print(table)


def _figure(value: float | None) -> str:
    return "-" if value is None or value != value else f"{value:.1f}"
