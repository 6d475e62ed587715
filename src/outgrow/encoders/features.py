"""Image features: from the cache where they are there, and otherwise computed, here or on a cluster."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from outgrow import progress
from outgrow.arrays import by_blocks
from outgrow.compute.ray_cluster import hidden_from_workers
from outgrow.data.images.decoding import UnreadableImage
from outgrow.data.images.pictures import Images, Picture
from outgrow.encoders.cache import DECODING_VERSION, QUANTISING_VERSION, CacheTable
from outgrow.encoders.devices import Device, find_device
from outgrow.encoders.encoder import Encoder
from outgrow.encoders.forward import Computed, Forward, Job
from outgrow.errors import InputError, OutgrowError

SECONDS_BETWEEN_SAVES = 2  # the most work that a killed run loses
BATCHES_FOR_A_WORKER = 32  # at a time: a few seconds of work


class Embedder:
    def __init__(self, encoders: Sequence[Encoder], device: Device) -> None:
        self.encoders, self.device, self.forward = encoders, device, Forward(encoders, device)
        method = DECODING_VERSION, device.feature_precision, QUANTISING_VERSION if device.shortcut == "int8" else None
        self.tables = [CacheTable("features", *encoder.features_key, method) for encoder in encoders]

    def __call__(self, images: Images) -> tuple[Images, list[np.ndarray]]:
        """The images that could be decoded, and for each encoder their features, (images, width)."""
        images = self.store(images)
        return images, self.stored(images.pixels_keys)

    def fresh(self, images: Sequence[Image.Image]) -> list[np.ndarray]:
        """Each encoder's features for one batch, with nothing read from the cache or written to it."""
        return self.forward.decoded(images)

    def store(self, images: Images) -> Images:
        """Those that could be decoded. The cache then has their features."""
        processes = self.device.processes
        if processes.size > 1:  # each process on a machine puts a share in its cache
            self.fill(images.pictures[processes.local_rank :: processes.local_size])
            processes.wait()
        reasons = self.fill(images.pictures)
        return images.without({p.name: reasons[p.pixels_key] for p in images.pictures if p.pixels_key in reasons})

    def stored(self, pixels_keys: Sequence[str]) -> list[np.ndarray]:
        def read(table: CacheTable, keys: np.ndarray) -> np.ndarray:
            if len(rows := table.get(keys)) < len(set(keys)):
                raise OutgrowError("The cache was emptied while outgrow was using it. Run this again.")
            return np.frombuffer(b"".join(rows[key] for key in keys), np.float32).reshape(len(keys), -1)

        return [by_blocks(partial(read, table), np.array(pixels_keys, object)) for table in self.tables]

    def fill(self, pictures: Sequence[Picture]) -> dict[str, str]:
        """Computes what the cache lacks. Returns why each damaged picture failed, by its `pixels_key`."""
        distinct = {picture.pixels_key: picture for picture in pictures}
        lacking = [table.lacks(distinct) for table in self.tables]
        jobs = [
            Job(picture, numbers)
            for key, picture in distinct.items()
            if (numbers := tuple(number for number, keys in enumerate(lacking) if key in keys))
        ]
        # Damaged files are all that a rerun lacks, and no model should be loaded for them.
        reasons: dict[str, str] = {}
        for job in jobs:
            reason = _damage(job.picture)
            if reason is None:
                break
            reasons[job.picture.pixels_key] = reason
        jobs = jobs[len(reasons) :]
        if not jobs:
            return reasons

        unsaved, saved_at = Computed(), time.monotonic()
        with progress.bar("Embedding images", len(jobs)) as advance:
            for part in self._compute(jobs):
                if self.device.cluster:
                    _check_workers_can_read(distinct, part.reasons)
                reasons |= part.reasons
                unsaved.add(part)
                if time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                    self._save(unsaved)
                    unsaved, saved_at = Computed(), time.monotonic()
                advance(part.count)
        self._save(unsaved)
        return reasons

    def _compute(self, jobs: list[Job]) -> Iterator[Computed]:
        if cluster := self.device.cluster:
            start = partial(_on_a_worker, self.encoders, replace(self.device, cluster=None))
            return cluster.map(start, jobs, BATCHES_FOR_A_WORKER * self.device.batch_size)
        return self.forward.batches(jobs)

    def _save(self, computed: Computed) -> None:
        for number, rows in computed.features.items():
            self.tables[number].put(rows)


def _on_a_worker(encoders: Sequence[Encoder], device: Device) -> Forward:
    try:
        find_device(device.name, device.feature_precision)
    except InputError as error:
        shared = "fp16" if device.name == "cuda" else "fp32"
        raise InputError(
            f"It cannot run {device.feature_precision} on {device.name}, as another can. Give --precision {shared}."
        ) from error
    return Forward(encoders, device)


def _check_workers_can_read(pictures: Mapping[str, Picture], reasons: Mapping[str, str]) -> None:
    """A file that fails on a worker and not here is hidden from the workers, and must not be skipped as damaged."""
    for key, reason in reasons.items():
        if not _damage(pictures[key]):
            raise hidden_from_workers(pictures[key].name, reason)


def _damage(picture: Picture) -> str | None:
    try:
        picture.decode(1)
    except UnreadableImage as reason:
        return str(reason)
    return None
