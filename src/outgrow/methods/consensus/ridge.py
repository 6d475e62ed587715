"""What the other images say about each one: ridge regression that leaves the image's own group out.

Nothing here copies an array that has a row per image. The work goes block by block.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from outgrow.arrays import BLOCK, blocks, by_blocks, joined

DIRECTIONS = 512

Targets = Callable[[np.ndarray], np.ndarray]  # from some rows' numbers to their targets


class Space:
    """Some rows of the views: at length one, centred, spread alike, joined, and cut to their main directions."""

    def __init__(self, views: Sequence[np.ndarray], rows: np.ndarray) -> None:
        def take(some: np.ndarray) -> np.ndarray:
            return joined(*(view[some] for view in views))

        parts, widths = [rows[block] for block in blocks(len(rows))], [view.shape[1] for view in views]
        self.centre = (sum(take(part).sum(0, np.float64) for part in parts) / np.float64(len(rows))).astype(np.float32)
        variances = sum(np.square(take(part) - self.centre).sum(0) for part in parts) / np.float32(len(rows))
        totals = np.add.reduceat(variances, np.cumsum([0, *widths[:-1]]))
        spread = np.maximum(np.sqrt(len(views) * totals), 1e-3).repeat(widths)
        scaled = ((take(part) - self.centre) / spread for part in parts)

        if len(rows) < min(len(spread), BLOCK):  # the smaller of the two products gives the same directions
            whole = next(scaled)
            sizes, mixtures = (part[..., -DIRECTIONS:] for part in np.linalg.eigh(whole @ whole.T))
            directions = whole.T @ (mixtures * (sizes > 1e-3) / np.sqrt(sizes.clip(1e-3)))
        else:
            directions = np.linalg.eigh(sum(part.T @ part for part in scaled))[1][:, -DIRECTIONS:]
        self.projection = directions / spread[:, None]
        self.points = by_blocks(lambda some: (take(some) - self.centre) @ self.projection, rows)


class Ridge:
    """A group of images counts as one, at its mean."""

    def __init__(self, points: np.ndarray, groups: np.ndarray, penalty: float) -> None:
        self.points, self.groups = points, groups
        self.weights = (1 / np.bincount(groups)[groups]).astype(np.float32)
        self._blocks = [_Block(rows, groups[rows], self.weights[rows]) for rows in _whole_groups(groups)]
        gram = penalty * np.eye(points.shape[1] + 1)
        for block in self._blocks:
            means = block.pool @ self._design(block)
            gram += means.T @ means
        self._inverse = np.linalg.inv(gram).astype(np.float32)

        self.leverage, self._pull = np.empty((2, len(points), 1), np.float32)
        for block in self._blocks:
            design = self._design(block)
            means = block.means(design)
            reach = means @ self._inverse
            self.leverage[block.rows] = leverage = (reach * means).sum(1, keepdims=True).clip(max=1 - 1e-6)
            self._pull[block.rows] = (reach * design).sum(1, keepdims=True) / (1 - leverage)

    def fit(self, targets: Targets) -> tuple[np.ndarray, np.ndarray]:
        """Weight and bias."""
        products = (
            self._design(block).T @ (self.weights[block.rows, None] * block.means(targets(block.rows)))
            for block in self._blocks
        )
        coefficients = self._inverse @ sum(products)
        return coefficients[:-1], coefficients[-1]

    def leave_out(self, targets: Targets) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows, and their targets as predicted by a fit to all the other groups, so that none confirms its own error.

        The targets of rows that have been yielded are not read again.
        """
        weight, bias = self.fit(targets)
        for block in self._blocks:
            fitted = self.points[block.rows] @ weight + bias
            yield block.rows, fitted - self._pull[block.rows] * block.means(targets(block.rows) - fitted)

    def _design(self, block: "_Block") -> np.ndarray:
        return np.hstack([self.points[block.rows], np.ones((len(block.rows), 1), np.float32)])


class _Block:
    def __init__(self, rows: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> None:
        self.rows, self._places = rows, np.unique(groups, return_inverse=True)[1]
        self.pool = sparse.csr_array((weights, (self._places, np.arange(len(rows)))))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each row replaced by its group's mean."""
        return (self.pool @ values)[self._places]


def _whole_groups(groups: np.ndarray) -> list[np.ndarray]:
    """Blocks of rows that split no group."""
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], groups[order[::BLOCK]])
    return np.split(order, np.unique(starts)[1:])
