"""Whether images that look alike were given the same label. Labels that belong to other images are not."""

from collections.abc import Mapping, Sequence

import numpy as np

from outgrow.arrays import joined
from outgrow.util.hashing import fingerprint
from outgrow.util.memory import NO_MEMORY, Memory

MOST_IMAGES = 2000
NEIGHBOURS = 5
NEAR_COPY = 0.1  # of the usual squared distance between two images. Frames of one burst share even random answers
LONGEST_BURST = 10  # more near copies than this may be a whole class, as on a production line


def measure_consistency(
    views: Sequence[np.ndarray], labels: Mapping[str, np.ndarray], memory: Memory = NO_MEMORY
) -> dict[str, float]:
    """For each set of class numbers, 0 at chance and 1 if similar images always agree. -1 is no label.

    A set that says too little to be judged is left out.
    """
    found = {}
    for whose, own in labels.items():
        rows = np.flatnonzero(own >= 0)
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:MOST_IMAGES]]
        sizes = np.bincount(own[rows])
        if len(rows) <= 2 * NEIGHBOURS or np.count_nonzero(sizes) < 2:
            continue
        neighbours = memory.recall(f"neighbours of {fingerprint(rows.tolist())}", _neighbours, views, rows)
        agreeing = own[rows][neighbours] == own[rows, None]
        chance = sizes @ (sizes - 1) / (len(rows) * (len(rows) - 1))
        # A class of three images has only two that could agree with each of them.
        possible = np.minimum(sizes[own[rows]] - 1, NEIGHBOURS).mean() / NEIGHBOURS
        if possible > chance:
            found[whose] = round(float((agreeing.mean() - chance) / (possible - chance)), 4)
    return found


def _neighbours(views: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    points = joined(*(view[rows] for view in views))
    lengths = np.square(points).sum(1)
    distances = lengths[:, None] + lengths - 2 * points @ points.T
    is_near_copy = distances < NEAR_COPY * np.median(distances)
    distances[is_near_copy & (is_near_copy.sum(1, keepdims=True) <= LONGEST_BURST)] = np.inf
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
