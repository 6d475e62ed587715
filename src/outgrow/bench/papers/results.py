"""A benchmark's scores as tables."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from outgrow.bench.domains import plain_name
from outgrow.bench.markdown import markdown
from outgrow.bench.papers.published import SOURCE_ONLY, published
from outgrow.bench.papers.setups import SETUPS
from outgrow.data.tables.cell_text import write_csv

BLACK_BOX = "black box"
HARD_BELOW = 65  # the papers' H.Mean is over the tasks on which the black box scores less
METRICS = {"accuracy": "Accuracy", "per_class_mean": "Per-class mean recall"}
COSTS = {
    "seconds_per_epoch": "Seconds per epoch",
    "seconds": "Total seconds",
    "peak_gb": "Peak GB",
    "million_parameters": "Million parameters",
    "gflops": "GFLOPs per image",
}
NOTES = (
    "Our rows score the last epoch. `Best epoch †` is the mean of each task's best epoch. Most papers print that, but "
    "it takes true labels to find. `H.Mean` is the mean over the hard tasks, on which the black box scores under "
    f"{HARD_BELOW}. With several seeds, ± is the standard deviation between seeds, and `Span` is the best seed's mean "
    "minus the worst's."
)
COST_NOTES = (
    "Seconds leave out embedding the images, since methods share those features. Memory is that of the whole process, "
    "so a row may include memory that an earlier method left in use. A multiply and an add count as two operations."
)


@dataclass(frozen=True)
class Results:
    dataset: str
    case: str
    soft: bool
    # One per method, task and seed: accuracy, per_class_mean, and for a run its conditions, costs and curves.
    scores: list[dict[str, Any]]

    def table(self, figure: str = "accuracy") -> pd.DataFrame:
        """A row per method and a column per task, averaged over seeds."""
        return self._by_seed(figure).groupby("method", sort=False).mean()

    def curves(self) -> pd.DataFrame:
        """method, task, output, epoch, accuracy. In the dataset's metric, averaged over seeds."""
        rows = [
            (score["method"], score["task"], output, epoch, accuracy)
            for score in self.scores
            for output, curve in score.get("curves", {}).items()
            for epoch, accuracy in enumerate(curve, 1)
        ]
        keys = ["method", "task", "output", "epoch"]
        return pd.DataFrame(rows, columns=[*keys, "accuracy"]).groupby(keys, sort=False, as_index=False).mean()

    def to_markdown(self) -> str:
        metric = SETUPS[self.dataset].metric
        (other,) = set(METRICS) - {metric}
        sections = {METRICS[metric]: f"{markdown(self._headline(metric))}\n\n{NOTES}"}
        sections[METRICS[other]] = markdown(self._with_means(self._by_seed(other)))
        last = self.curves().query("output != 'model'").drop_duplicates(["method", "task", "output"], keep="last")
        if len(last):
            parts = last.assign(method=last["method"] + ": " + last["output"], seed=0)
            sections["Each part at the last epoch"] = markdown(self._with_means(_column_per_task(parts, "accuracy")))
        costs = {heading: self.table(name).mean(axis=1) for name, heading in COSTS.items()}
        costs[COSTS["seconds"]] = self.table("seconds").sum(axis=1)
        costs[COSTS["peak_gb"]] = self.table("peak_gb").max(axis=1)
        sections["Cost"] = markdown(pd.DataFrame(costs).drop(BLACK_BOX), decimals=2) + f"\n\n{COST_NOTES}"
        title = f"# {self.dataset}: {self.case}, {'soft' if self.soft else 'hard'} answers"
        return "\n\n".join([title, *(f"## {name}\n\n{text}" for name, text in sections.items())])

    def save(self, folder: Path) -> None:
        (folder / "results.md").write_text(self.to_markdown() + "\n", encoding="utf-8")
        document = {**vars(self), "published": self._published().to_dict("index")}
        (folder / "results.json").write_text(json.dumps(document, indent=1, default=str), encoding="utf-8")
        write_csv(pd.DataFrame(self.scores).drop(columns=["curves", "settings"]), folder / "results.csv")
        curves = self.curves()
        if len(curves):
            from outgrow.bench.papers.figures import draw_curves

            write_csv(curves, folder / "curves.csv")
            draw_curves(curves, folder / "curves.png")

    def _by_seed(self, figure: str) -> pd.DataFrame:
        return _column_per_task(pd.DataFrame(self.scores).reindex(columns=["method", "seed", "task", figure]), figure)

    def _published(self) -> pd.DataFrame:
        tasks = list(self.table().columns)
        table = published(self.dataset).rename(columns=plain_name).reindex(columns=map(plain_name, tasks))
        table = table.set_axis(tasks, axis=1).dropna()
        return table if self.case == "whole" else table.head(0)  # the papers have no other case

    def _headline(self, metric: str) -> pd.DataFrame:
        conditions = pd.DataFrame(self.scores).groupby("method", sort=False)[["encoders", "depth", "answers"]].first()
        figures = self._with_means(self._by_seed(metric), self.table(metric).loc[BLACK_BOX])
        table = conditions.rename(columns=str.capitalize).join(figures)
        table["Best epoch †"] = self.table("best_epoch").mean(axis=1)
        papers = self._published()
        if len(papers):
            rows = papers.rename(index="{} (published)".format).rename_axis("method")
            table = pd.concat([table, self._with_means(rows, papers.loc[SOURCE_ONLY])])
            backbone = Path(SETUPS[self.dataset].backbone).stem
            for name, row in zip(papers.index, rows.index, strict=True):
                answers = {SOURCE_ONLY: None, "CVH-TDN": "hard"}.get(name, "soft")
                encoders = f"{backbone} + CLIP ViT-B/32" if name == "AEM" else backbone
                table.loc[row, ["Encoders", "Depth", "Answers"]] = encoders, "all", answers
        return table.dropna(axis=1, how="all")

    @staticmethod
    def _with_means(by_seed: pd.DataFrame, black_box: pd.Series | None = None) -> pd.DataFrame:
        """Text for each method and task, then for the means."""
        means = by_seed.mean(axis=1)
        if by_seed.shape[1] > 1:
            hard = {} if black_box is None else {"H.Mean": by_seed.loc[:, black_box < HARD_BELOW].mean(axis=1)}
            by_seed = by_seed.assign(Mean=means, **hard)

        def cell(seeds: pd.Series) -> str | None:
            spread = f" ± {seeds.std():.1f}" if len(seeds) > 1 else ""
            return f"{seeds.mean():.1f}{spread}" if seeds.notna().all() else None

        table = by_seed.groupby("method", sort=False).agg(cell)
        seeds = means.groupby("method")
        if seeds.size().max() > 1:
            table["Span"] = (seeds.max() - seeds.min())[seeds.size() > 1].map("{:.2f}".format)
        return table


def _column_per_task(rows: pd.DataFrame, figure: str) -> pd.DataFrame:
    """A row per method and seed, and a column per task, each in the order that they came."""
    order = pd.MultiIndex.from_frame(rows[["method", "seed"]].drop_duplicates())
    return rows.pivot(index=["method", "seed"], columns="task", values=figure).loc[order, rows["task"].unique()]
