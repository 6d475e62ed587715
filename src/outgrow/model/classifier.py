"""The model that every method produces: encoders, and a linear head on their joined features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from outgrow.arrays import by_blocks, joined, softmax
from outgrow.data.images.pictures import Images, ImagesLike, read_images
from outgrow.data.images.scales import Scale
from outgrow.encoders.devices import Device, find_device
from outgrow.encoders.encoder import Encoder
from outgrow.encoders.features import Embedder
from outgrow.errors import InputError
from outgrow.model.decision import Thresholds
from outgrow.model.familiarity import Familiarity


@dataclass(frozen=True)
class Head:
    """The mean of one or more linear classifiers' probabilities."""

    weight: np.ndarray  # (classifiers, features, classes)
    bias: np.ndarray  # (classifiers, classes)
    unit_features: bool  # each encoder's features are scaled to length one first

    def __call__(self, features: Sequence[np.ndarray]) -> np.ndarray:
        return by_blocks(self._classify, *features)

    def _classify(self, *views: np.ndarray) -> np.ndarray:
        rows = joined(*views) if self.unit_features else np.hstack(views)
        return softmax(rows @ self.weight + self.bias[:, None]).mean(0)


@dataclass(frozen=True)
class Model:
    """Classifies new images, with neither the black box nor the images that it was adapted on."""

    classes: list[str]
    encoders: list[Encoder] = field(repr=False)
    head: Head = field(repr=False)
    device: Device | None = None  # None: the best that this machine has
    familiarity: Familiarity | None = field(default=None, repr=False)  # without it, `unfamiliar` is NaN
    thresholds: Thresholds = field(default_factory=Thresholds)
    fitted_precision: str = "int8"  # one that was fitted in floats predicts in floats, unless told otherwise
    scales: Sequence[Scale] = ()  # of the images that it was fitted to, where those had more than 8 bits

    @property
    def classes_(self) -> np.ndarray:
        """The class of each column of `predict_proba`."""
        return np.array(self.classes, dtype=object)

    def predict(self, images: ImagesLike | Images) -> np.ndarray:
        """A class name, or `unsure`, for each image, in the order given, or in order of name for a folder."""
        return self.outcomes(self._features(images))[1]["label"]

    def predict_proba(self, images: ImagesLike | Images) -> np.ndarray:
        """(images, classes). An unreadable image is an error here, since leaving it out would shift the rows."""
        return self.head(self._features(images))

    def _features(self, images: ImagesLike | Images) -> list[np.ndarray]:
        read, features = self.embed(read_images(images, scales=self.scales))
        if read.skipped:
            name, reason = next(iter(read.skipped.items()))
            raise InputError(f"{name}: {reason}. Remove it, or call outgrow.predict, which skips and lists such files.")
        return features

    def classify(self, images: Images) -> tuple[Images, np.ndarray]:
        """The images that could be decoded, and their probabilities."""
        images, features = self.embed(images)
        return images, self.head(features)

    def outcomes(self, features: Sequence[np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The probabilities, and each image's `label`, `confidence` and `unfamiliar`."""
        probabilities = self.head(features)
        unfamiliar = self.familiarity.unfamiliar(features) if self.familiarity else np.full(len(probabilities), np.nan)
        labels, confidence = self.thresholds.decide(probabilities, unfamiliar, self.classes)
        return probabilities, {"label": labels, "confidence": confidence, "unfamiliar": unfamiliar}

    @cached_property
    def embed(self) -> Embedder:
        keys = tuple(encoder.network_key for encoder in self.encoders)
        return _embedder(tuple(self.encoders), keys, self.device or find_device(fitted=self.fitted_precision))


@lru_cache(maxsize=1)
def _embedder(encoders: tuple[Encoder, ...], network_keys: tuple[str, ...], device: Device) -> Embedder:
    """The last model's networks stay loaded, for a program that calls `predict` with a run's folder again and again."""
    return Embedder(encoders, device)
