"""The papers' pictures, each drawn on one set of axes. Class names are never read as mathematics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_POINTS = 1500
MAX_NAMED_CLASSES = 40
MAX_NAMES_ON_A_MAP = 12


def sample_rows(count: int, most: int = MAX_POINTS) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def tsne(rows: np.ndarray) -> np.ndarray:
    """(rows, 2)."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if len(rows) < 5 or not rows.std(0).any():
        return np.c_[np.arange(len(rows)), np.zeros(len(rows))]
    reduced = PCA(min(40, *rows.shape), random_state=0).fit_transform(rows)
    return TSNE(perplexity=min(25, len(rows) / 4), max_iter=400, angle=0.8, random_state=0).fit_transform(reduced)


def draw_map(axes: Axes, points: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> None:
    """`labels` are class numbers, or -1 for none."""
    from matplotlib import colormaps

    palette = np.vstack([colormaps[name](range(20)) for name in ("tab20", "tab20b")])
    palette = np.vstack([palette[:20:2], palette[1:20:2], palette[20:]])  # the strong colours first
    colours = np.where(labels[:, None] < 0, (0.85, 0.85, 0.85, 1), palette[labels % len(palette)])
    axes.scatter(points[:, 0], points[:, 1], c=colours, s=np.clip(8000 / len(points), 6, 40), linewidths=0)
    axes.set(xticks=[], yticks=[])
    if len(classes) > MAX_NAMES_ON_A_MAP:
        return
    for number in np.unique(labels[labels >= 0]):
        x, y = np.median(points[labels == number], 0)
        backing = {"facecolor": "white", "alpha": 0.7, "pad": 1, "linewidth": 0}
        axes.text(x, y, _short(classes[number]), ha="center", fontsize=8, parse_math=False, bbox=backing)


def draw_confusion(axes: Axes, rows: np.ndarray, columns: np.ndarray, classes: Sequence[str]) -> None:
    """Each row's share in each column. Both are class numbers, or -1 for none."""
    counts, both = np.zeros((len(classes), len(classes))), (rows >= 0) & (columns >= 0)
    np.add.at(counts, (rows[both], columns[both]), 1)
    axes.imshow(counts / np.maximum(counts.sum(1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1)
    names = [_short(name) for name in classes] if len(classes) <= MAX_NAMED_CLASSES else []
    size = 8 if len(names) <= 15 else 5.5
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size, parse_math=False)
    axes.set_yticks(range(len(names)), names, fontsize=size, parse_math=False)


def draw_heat(axes: Axes, pixels: np.ndarray, heat: np.ndarray) -> None:
    axes.imshow(pixels)
    axes.imshow(heat, cmap="turbo", alpha=0.45, vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[])


def _short(name: str) -> str:
    name = "".join(filter(str.isprintable, name))  # SVG cannot hold control characters
    return name if len(name) <= 20 else f"{name[:19]}…"
