"""From pictures to features, in this process: one decode, and one forward pass for each encoder that needs it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

import numpy as np
from PIL import Image

from outgrow.compute.threads import stream
from outgrow.data.images.decoding import UnreadableImage
from outgrow.data.images.pictures import Picture
from outgrow.data.images.s3 import READERS, S3Path
from outgrow.encoders.devices import Device, Runner
from outgrow.encoders.encoder import Encoder
from outgrow.errors import OutgrowError

MOST_IN_MEMORY = 4400  # images being decoded or waiting for a GPU, at about 0.7 MB each


class Job(NamedTuple):
    picture: Picture
    encoders: tuple[int, ...]  # by number


@dataclass
class Computed:
    count: int = 0  # of pictures
    features: dict[int, dict[str, bytes]] = field(default_factory=dict)  # by encoder, then by `pixels_key`
    reasons: dict[str, str] = field(default_factory=dict)  # why a picture could not be decoded, by the same key

    def add(self, other: Computed) -> None:
        self.count += other.count
        self.reasons |= other.reasons
        for number, rows in other.features.items():
            self.features.setdefault(number, {}).update(rows)


class Forward:
    """A network is loaded when it is first needed, and once for all the crops that go through it."""

    def __init__(self, encoders: Sequence[Encoder], device: Device) -> None:
        self.encoders, self.device = encoders, device
        self._runners: dict[str, Runner] = {}

    def decoded(self, images: Sequence[Image.Image]) -> list[np.ndarray]:
        return self.cropped([self.crops(image) for image in images])

    def crops(self, image: Image.Image) -> list[np.ndarray]:
        return [encoder.preprocessing(image) for encoder in self.encoders]

    def cropped(self, images: Sequence[list[np.ndarray]]) -> list[np.ndarray]:
        """Each encoder's features, from each image's `crops`."""
        self._load(self.encoders)
        return [
            self._run(encoder, crops) for encoder, crops in zip(self.encoders, zip(*images, strict=True), strict=True)
        ]

    def batches(self, jobs: Sequence[Job]) -> Iterator[Computed]:
        self._load(self.encoders[number] for number in {number for job in jobs for number in job.encoders})
        workers = self.device.workers
        if isinstance(jobs[0].picture.source, S3Path):
            workers += READERS  # which wait on the network
        # A small job is cut finer, so that every thread has some of it to decode.
        size = min(self.device.batch_size, max(min(len(jobs), MOST_IN_MEMORY) // workers, 16))
        return stream(self._batch, batched(jobs, size, strict=False), workers)

    def __call__(self, jobs: Sequence[Job]) -> Computed:
        whole = Computed()
        for part in self.batches(jobs):
            whole.add(part)
        return whole

    def _batch(self, jobs: Sequence[Job]) -> Computed:
        result, pixels = Computed(len(jobs)), dict[int, dict[str, np.ndarray]]()
        for picture, numbers in jobs:
            wanted = {number: self.encoders[number].preprocessing for number in numbers}
            try:
                decoded = {side: picture.decode(side) for side in {step.decode_side for step in wanted.values()}}
            except UnreadableImage as reason:
                result.reasons[picture.pixels_key] = str(reason)
                continue
            for number, step in wanted.items():
                pixels.setdefault(number, {})[picture.pixels_key] = step(decoded[step.decode_side])
        for number, crops in pixels.items():
            features = self._run(self.encoders[number], crops.values())
            result.features[number] = {key: row.tobytes() for key, row in zip(crops, features, strict=True)}
        return result

    def _run(self, encoder: Encoder, crops: Iterable[np.ndarray]) -> np.ndarray:
        features = self._runners[encoder.network_key](np.stack(list(crops)))
        if not np.isfinite(features).all():
            raise OutgrowError(f"{encoder.name} gave features that are not numbers. Try --precision fp32.")
        return features

    def _load(self, encoders: Iterable[Encoder]) -> None:
        for encoder in encoders:
            if encoder.network_key not in self._runners:
                self._runners[encoder.network_key] = self.device.load(encoder)
