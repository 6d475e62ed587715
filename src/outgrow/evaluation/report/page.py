"""Gathers a run's findings and pictures into one HTML file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from outgrow.arrays import joined
from outgrow.data.answers.sources import AnswersLike
from outgrow.data.images.pictures import Images
from outgrow.data.truth import SOURCE_COLUMNS, read_truth
from outgrow.errors import InputError
from outgrow.evaluation import TITLES, plots, verdict
from outgrow.evaluation.audit import Audit, describe
from outgrow.evaluation.report import drawings
from outgrow.evaluation.scoring import score_labels
from outgrow.runs.audit_plan import with_copies
from outgrow.runs.label_book import LabelBook
from outgrow.runs.layout import AUDIT_FILE
from outgrow.runs.record import RunRecord, is_changed
from outgrow.runs.run_images import RunImages

FLOWS, PER_FLOW, PER_GALLERY, HEAT_MAPS, MAP_POINTS, CLASSES_OPEN = 10, 6, 18, 12, 800, 15
COLUMNS = {**SOURCE_COLUMNS, "model": "label"}


def render(
    run: RunRecord, run_images: RunImages, folder: Path | None, truth: AnswersLike | None = None, heatmaps: bool = False
) -> str:
    """`folder` has the run's audit, if there is one."""
    table, classes = run.model_predictions, pd.Index(run.model.classes)
    numbers = {whose: classes.get_indexer(table[name]) for whose, name in COLUMNS.items()}
    scored = None if truth is None else _scored(run, truth, numbers)

    def cards(rows: Iterable[int], figure: str = "confidence") -> list[dict[str, Any]]:
        return [
            {**table.loc[row], "figure": table[figure][row], "url": drawings.thumbnail(run_images.get(row))}
            for row in rows
        ]

    changed = table[is_changed(run.scores("blackbox").to_numpy(), run.scores("final").to_numpy())]
    flows = sorted(changed.groupby(["blackbox_label", "label"]).groups.items(), key=lambda flow: -len(flow[1]))[:FLOWS]
    counts, distinct = verdict.class_counts(run), table[~run.evidence["sha256"].duplicated()]
    context = {
        "run": run,
        "counts": run.summary["counts"],
        "why": verdict.why_trusted(run),
        "concerns": verdict.concerns(run),
        "scored": scored,
        "audit": _audited(run, folder) if folder else None,
        "flows": [(*ends, len(rows), cards(rows[plots.sample_rows(len(rows), PER_FLOW)])) for ends, rows in flows],
        "classes": list(
            counts.iloc[np.argsort(-(counts["after"] - counts["before"]).abs(), kind="stable")].itertuples()
        ),
        "largest": max(counts.max(axis=None), 1),
        "unsure": cards(distinct.nsmallest(PER_GALLERY, "confidence").index),
        "unfamiliar": cards(distinct.nlargest(PER_GALLERY, "unfamiliar").index, "unfamiliar")
        if "unfamiliar" in table
        else [],
        "maps": _maps(run, run_images, numbers),
        "changes": drawings.confusion(
            numbers["blackbox"], numbers["model"], run.model.classes, ("black box", "outgrow")
        ),
        "curves": {} if run.history is None else drawings.curves(run.history),
        "heat": _heat_maps(run, run_images, numbers["model"]) if heatmaps else [],
    }
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(context, titles=TITLES, describe=describe, open=CLASSES_OPEN)


def _scored(run: RunRecord, truth: AnswersLike, numbers: dict[str, np.ndarray]) -> dict[str, Any]:
    """Images that the model was given a label for are left out, with their copies."""
    table = run.model_predictions.set_index("image")
    labels = table[list(COLUMNS.values())].set_axis(list(COLUMNS), axis=1)[~table.index.duplicated()]
    true = read_truth(truth, labels, None, run.model.classes, lambda: run.evidence)
    evaluation = score_labels(labels, true, table.index[run.taught])
    rows = pd.Index(run.model.classes).get_indexer(true[~true.index.isin(table.index[run.taught])].reindex(table.index))
    return {
        "left_out": evaluation.taught,
        "partial": evaluation.without_truth > 0,
        "metrics": {whose: evaluation.rows[whose] for whose in COLUMNS if whose in evaluation.rows},
        "confusions": {
            whose: drawings.confusion(rows, numbers[whose], run.model.classes, ("true class", TITLES[whose]))
            for whose in ("blackbox", "model")
        },
    }


def _audited(run: RunRecord, folder: Path) -> Any:
    try:
        answers = LabelBook(folder / AUDIT_FILE, run).read()
    except InputError:  # which the page lists among the unused labels
        return None
    return Audit.of(run).findings(with_copies(answers, run.evidence["sha256"])) if answers else None


def _maps(run: RunRecord, run_images: RunImages, numbers: dict[str, np.ndarray]) -> dict[str, str]:
    if not (found := run_images.present(plots.sample_rows(len(run_images.names), MAP_POINTS))):
        return {}
    features = joined(*run.model.embed(Images(list(found.values()), {}, []))[1])
    labels = {"Before: the black box's labels": numbers["blackbox"], "After: outgrow's labels": numbers["model"]}
    return drawings.maps(features, {title: own[list(found)] for title, own in labels.items()}, run.model.classes)


def _heat_maps(run: RunRecord, run_images: RunImages, labels: np.ndarray) -> list[dict[str, Any]]:
    from outgrow.model.attention import heat_maps

    if not (found := run_images.present(plots.sample_rows(len(labels), HEAT_MAPS))):
        raise InputError("Heat maps need the run's images, which have moved. Give their folder with --images.")
    drawn = zip(*heat_maps(run.model, list(found.values()), list(labels[list(found)])), strict=True)
    rows = run.model_predictions.loc[list(found)].to_dict("records")
    return [
        {**row, "figure": row["confidence"], "url": drawings.heat_map(*one)}
        for row, one in zip(rows, drawn, strict=True)
    ]
