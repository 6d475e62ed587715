"""How alike a run's images are, by the features that its model sees."""

import threading

import numpy as np

from outgrow.arrays import by_blocks, joined
from outgrow.errors import InputError, OutgrowError
from outgrow.workflows.review import Review


class Similarity:
    def __init__(self, review: Review) -> None:
        self._review, self._loading = review, threading.Lock()
        self._features: np.ndarray | None = None

    def to(self, row: int) -> np.ndarray:
        """For each image of the run, higher if it is more like this one."""
        with self._loading:
            if self._features is None:
                self._features = self._load()
        wanted = self._features[row].astype(np.float32)
        return by_blocks(lambda features: features.astype(np.float32) @ wanted, self._features)

    def _load(self) -> np.ndarray:
        """From the cache alone, since embedding a whole folder could take hours. Half precision is enough to rank."""
        model, images = self._review.run.model, self._review.run_images
        keys = images.all().pixels_keys if model.scales else images.digests
        try:
            return by_blocks(lambda some: joined(*model.embed.stored(list(some))).astype(np.float16), np.array(keys))
        except OutgrowError as error:
            raise InputError(
                "Similar images cannot be found, since the cache no longer has this run's features. "
                "A refit computes them again."
            ) from error
