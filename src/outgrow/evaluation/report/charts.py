"""The shapes of the report's charts. The page draws them as SVG, so that they follow its colours and its font."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

SIDE = 400  # of a map
COLOURS = 10  # in report.css
# From a point: a circle, a triangle, a square and a diamond.
SHAPES = (
    "m-4 0a4 4 0 108 0a4 4 0 10-8 0",
    "m0-5l5 9h-10z",
    "m-3.5-3.5h7v7h-7z",
    "m0-5l5 5l-5 5l-5-5z",
)
MAX_MARKED_CLASSES = COLOURS * len(SHAPES)


@dataclass(frozen=True)
class Mark:
    colour: int | str = "none"
    shape: str = SHAPES[0]


@dataclass(frozen=True)
class Map:
    legend: dict[str, Mark]  # by class
    has_others: bool  # dots of a class that is not in the legend, or of none
    panels: dict[str, list[tuple[str, Mark, str]]]  # by title: each class, its mark, and the path of its dots


def scatter(points: np.ndarray, labels: Mapping[str, pd.Series], classes: Sequence[str]) -> Map:
    """One layout, marked by each set of labels. Of many classes, the commonest get a mark of their own."""
    low, high = points.min(0), points.max(0)
    places = np.rint(10 + (SIDE - 20) * (points - low) / np.maximum(high - low, 1e-9)).astype(int)
    every_label = pd.concat(labels.values())
    commonest = set(every_label.value_counts().index[:MAX_MARKED_CLASSES])
    marked = [name for name in classes if name in commonest]
    legend = {name: Mark(number % COLOURS, SHAPES[number // COLOURS]) for number, name in enumerate(marked)}

    def layers(own: pd.Series) -> list[tuple[str, Mark, str]]:
        found = []
        for name, rows in own.fillna("").reset_index(drop=True).groupby(own.fillna("").to_numpy()).groups.items():
            mark = legend.get(name, Mark())
            found.append((name, mark, "".join(f"M{x} {y}{mark.shape}" for x, y in places[rows])))
        return sorted(found, key=lambda layer: layer[0] in legend)  # grey dots lie underneath

    return Map(legend, not every_label.isin(marked).all(), {title: layers(own) for title, own in labels.items()})


@dataclass(frozen=True)
class Curve:
    title: str
    points: str  # in a square of side 100
    values: tuple[float, float]  # the lowest and the highest
    epochs: tuple[int, int]


def curves(history: pd.DataFrame) -> list[Curve]:
    drawn = []
    for name in history.columns.drop(["epoch", "seconds"]):
        known = history[["epoch", name]][np.isfinite(history[name].astype(float))].to_numpy(float)
        if not len(known):
            continue
        low, high = known.min(0), known.max(0)
        varies = ~np.isclose(high, low, rtol=1e-3, atol=0)  # a curve that moves only by rounding is drawn flat
        shares = np.divide(known - low, high - low, out=np.full_like(known, 0.5), where=varies)
        # The first point comes twice, so that a single epoch still shows as a dot.
        points = " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in [shares[0], *shares])
        drawn.append(Curve(name.replace("_", " "), points, (low[1], high[1]), (int(low[0]), int(high[0]))))
    return drawn
