"""A benchmark's scores as tables and curves."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from outgrow.bench.published import PUBLISHED
from outgrow.data.tables import write_csv


@dataclass(frozen=True)
class Results:
    dataset: str
    case: str
    soft: bool
    scores: list[dict[str, Any]]  # method, task, accuracy, per_class_mean, and for a run: seconds, settings, curves

    def table(self, figure: str = "accuracy") -> pd.DataFrame:
        """A row per method and a column per task."""
        return _by_task(pd.DataFrame(self.scores), ["method"], figure)

    def curves(self) -> pd.DataFrame:
        """method, task, output, epoch, accuracy."""
        rows = [
            (score["method"], score["task"], output, epoch, accuracy)
            for score in self.scores
            for output, curve in score.get("curves", {}).items()
            for epoch, accuracy in enumerate(curve, 1)
        ]
        return pd.DataFrame(rows, columns=["method", "task", "output", "epoch", "accuracy"])

    def to_markdown(self) -> str:
        accuracy = self.table()
        if self.case == "whole" and self.dataset in PUBLISHED:
            published = PUBLISHED[self.dataset].reindex(columns=accuracy.columns).rename(index="{} (published)".format)
            accuracy = pd.concat([accuracy, published.dropna()])
        sections = {"Accuracy": accuracy, "Per-class mean recall": self.table("per_class_mean")}
        curves = self.curves()
        if len(last := curves[curves["output"] != "model"].drop_duplicates(["method", "task", "output"], keep="last")):
            sections["Accuracy of each part at the last epoch"] = _by_task(last, ["method", "output"], "accuracy")
        sections["Seconds"] = self.table("seconds").dropna()
        title = f"# {self.dataset}: {self.case}, {'soft' if self.soft else 'hard'} answers"
        return "\n\n".join([title, *(f"## {name}\n\n{_markdown(table)}" for name, table in sections.items())])

    def save(self, folder: Path) -> None:
        (folder / "results.md").write_text(self.to_markdown() + "\n", encoding="utf-8")
        (folder / "results.json").write_text(json.dumps(vars(self), indent=1, default=str), encoding="utf-8")
        write_csv(pd.DataFrame(self.scores).drop(columns=["curves", "settings"]), folder / "results.csv")
        if len(curves := self.curves()):
            write_csv(curves, folder / "curves.csv")
            _draw_curves(curves, folder / "curves.png")


def _by_task(rows: pd.DataFrame, keys: list[str], figure: str) -> pd.DataFrame:
    rows = rows.assign(title=rows[keys].agg(": ".join, axis=1))
    return rows.pivot(index="title", columns="task", values=figure).loc[rows["title"].unique(), rows["task"].unique()]


def _markdown(table: pd.DataFrame) -> str:
    if table.shape[1] > 1:
        table = table.assign(Mean=table.mean(axis=1))
    lines = [["", *table.columns], ["---", *["--:"] * table.shape[1]]]
    lines += [[title, *(f"{value:.1f}" for value in values)] for title, *values in table.itertuples()]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _draw_curves(curves: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    methods, tasks = list(curves["method"].unique()), list(curves["task"].unique())
    figure = Figure(figsize=(4 * len(tasks), 3 * len(methods)), layout="constrained")
    axes = figure.subplots(len(methods), len(tasks), squeeze=False)
    for (method, task), rows in curves.groupby(["method", "task"]):
        plot = axes[methods.index(method), tasks.index(task)]
        for output, curve in rows.groupby("output"):
            plot.plot(curve["epoch"], curve["accuracy"], label=output)
        plot.set_title(f"{task}\n{method}", fontsize=9, parse_math=False)
        plot.set(xlabel="epoch", ylabel="accuracy")
        plot.legend(fontsize=7)
    figure.savefig(path)
