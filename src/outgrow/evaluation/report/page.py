"""Gathers a run's verdict, tables and pictures into one HTML file."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from outgrow import progress
from outgrow.evaluation import TITLES, plots
from outgrow.evaluation.audit import describe
from outgrow.evaluation.limits import UNFAMILIAR
from outgrow.evaluation.measurement import Measurements, TruthScore, labels_by_source
from outgrow.evaluation.metrics import Metrics
from outgrow.evaluation.overview import why_trusted
from outgrow.evaluation.reasons import unanswered
from outgrow.evaluation.report import charts, markup, tables
from outgrow.evaluation.report.pictures import Kept, Pictures
from outgrow.evaluation.verdict import verdict_of
from outgrow.runs.record import RunRecord
from outgrow.runs.run_images import RunImages
from outgrow.util.wording import count_of

FLOWS, PER_FLOW, PER_GALLERY = 6, 6, 12
ROWS_OPEN, MAX_LISTED = 12, 50  # of a long table: the rows that show at first, and the most that a ranking has
UNSURE_BELOW = 0.9


def render(
    run: RunRecord,
    run_images: RunImages,
    measured: Measurements,
    earlier_report: Path | None,
    heatmaps: bool = False,
    edited: Metrics | None = None,
) -> str:
    """`edited` scores the run's predictions.csv, if a person has changed that."""
    table, labels, classes = run.model_predictions, labels_by_source(run), run.model.classes
    pictures = Pictures(run, run_images, earlier_report)

    def card(row: int, picture: Kept | None) -> dict[str, Any]:
        return {**table.loc[row], "picture": picture}

    def cards(rows: Iterable[int]) -> list[dict[str, Any]]:
        return [card(row, pictures.thumbnail(row)) for row in rows]

    changed = table[table["blackbox_label"].notna() & (table["blackbox_label"] != table["label"])]
    flows = sorted(changed.groupby(["blackbox_label", "label"]).groups.items(), key=lambda flow: -len(flow[1]))
    unchecked = table[~run.evidence["sha256"].duplicated() & ~run.by_person]
    unsure = unchecked["confidence"][unchecked["confidence"] < UNSURE_BELOW].sort_values(kind="stable")
    unfamiliar = unchecked.get("unfamiliar", pd.Series(dtype=float))
    unfamiliar = unfamiliar[unfamiliar > UNFAMILIAR].sort_values(ascending=False, kind="stable")
    fits_a_matrix = len(classes) <= tables.MAX_MATRIX_CLASSES

    context = {
        "run": run,
        "counts": run.summary["counts"],
        "verdict": verdict_of(run, measured),
        "measured": measured,
        "edited": edited,
        "why": why_trusted(run),
        "mistakes": measured.truth and _mistakes(measured.truth, labels, classes),
        "flows": [
            (*ends, len(rows), cards(rows[plots.sample_rows(len(rows), PER_FLOW)])) for ends, rows in flows[:FLOWS]
        ],
        "other_flows": [(*ends, len(rows)) for ends, rows in flows[FLOWS:]],
        "changes": tables.matrix(labels["blackbox"], labels["model"], classes) if flows and fits_a_matrix else None,
        "sizes": tables.class_sizes(labels, classes),
        "unsure": (len(unsure), cards(unsure.index[:PER_GALLERY])),
        "unfamiliar": (len(unfamiliar), cards(unfamiliar.index[:PER_GALLERY])),
        "map": _map(pictures, table, classes),
        "curves": [] if run.history is None else charts.curves(run.history),
        "heat": [card(row, picture) for row, picture in pictures.heat_maps(heatmaps).items()],
    }
    for gap in (gaps := pictures.gaps()):
        progress.message(gap)
    return _template().render(context, gaps=gaps)


def _mistakes(truth: TruthScore, labels: pd.DataFrame, classes: list[str]) -> dict[str, Any]:
    """Matrices if the classes are few, and otherwise a ranking. Both have true classes that the run lacks."""
    sources = [whose for whose in TITLES if whose in truth.evaluation.rows]
    given, true = labels.loc[truth.true.index, sources], truth.true
    every_class = [*classes, *sorted(set(true) - set(classes))]
    found = {"sources": sources, "recalls": tables.recalls(given, true), "matrices": {}, "confusions": None}
    if len(every_class) > tables.MAX_MATRIX_CLASSES:
        return found | {"confusions": tables.confusions(given, true)}
    compared = [whose for whose in sources if whose != "zero_shot"]
    return found | {"matrices": {whose: tables.matrix(true, given[whose], every_class) for whose in compared}}


def _map(pictures: Pictures, table: pd.DataFrame, classes: list[str]) -> dict[str, Any] | None:
    if not (layout := pictures.layout()):
        return None
    shown = table.loc[layout.rows]
    labels = {"Before: the black box's labels": shown["blackbox_label"], "After: outgrow's labels": shown["label"]}
    return {"kept": layout.kept, "dots": len(shown), "chart": charts.scatter(layout.points, labels, classes)}


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    templates.filters |= {
        "name": markup.isolated,
        "sentence": markup.sentence,
        "number": "{:,}".format,
        "counted": count_of,
        "query": partial(urlencode, quote_via=quote),
    }
    templates.globals |= {
        "style": style,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "titles": TITLES,
        "describe": describe,
        "unanswered": unanswered,
        "ROWS_OPEN": ROWS_OPEN,
        "MAX_LISTED": MAX_LISTED,
        "UNSURE_BELOW": UNSURE_BELOW,
        "UNFAMILIAR": UNFAMILIAR,
        "MAP_SIDE": charts.SIDE,
    }
    return templates.get_template("report.html")
