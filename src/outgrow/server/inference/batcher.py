"""Classifies the images of many requests together, on threads. Nothing of an image is cached or kept."""

import io
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from PIL import Image

from outgrow.data.images.decoding import UnreadableImage, decode, open_header, reduce_jpeg
from outgrow.model.classifier import Model

CPU_BATCH = 4
LARGE_IMAGE = 4_000_000  # pixels, as decoded. Such images take turns


@dataclass(frozen=True)
class Result:
    probabilities: np.ndarray
    label: str
    confidence: float
    unfamiliar: float


Job = tuple[bytes | np.ndarray, Future[Result]]


class Batcher:
    def __init__(self, model: Model, observe_batch: Callable[[int], object]) -> None:
        self.model, self.observe_batch, device = model, observe_batch, model.embed.device
        self.side = max(encoder.preprocessing.decode_side for encoder in model.encoders)
        self.size, self.jobs = max(device.batch_size, CPU_BATCH), queue.SimpleQueue[Job | None]()
        # On a CPU each thread has a core of its own to fill. A GPU is filled by one large batch.
        self.sharers = device.workers if device.name == "cpu" else 1
        model.embed.fresh([Image.new("RGB", (64, 64))])  # loads the encoders, so that ready means ready
        self._large = threading.Lock()
        self.threads = [threading.Thread(target=self._work, daemon=True) for _ in range(device.workers)]
        for thread in self.threads:
            thread.start()

    def submit(self, image: bytes | np.ndarray) -> Future[Result]:
        future = Future[Result]()
        self.jobs.put((image, future))
        return future

    def close(self) -> None:
        self.jobs.put(None)
        for thread in self.threads:
            thread.join()

    def _work(self) -> None:
        while self._classify_next():
            pass

    def _classify_next(self) -> bool:
        """Takes what is waiting, and never waits for more. False once closed."""
        jobs = [self.jobs.get()]
        try:
            for _ in range(min(self.jobs.qsize() // self.sharers, self.size - 1)):
                jobs.append(self.jobs.get_nowait())
        except queue.Empty:
            pass
        images = {}
        for source, future in filter(None, jobs):
            try:
                if future.set_running_or_notify_cancel():
                    images[future] = self._crops(source)
            except Exception as error:  # whatever a decoder makes of hostile bytes is that request's fault
                future.set_exception(error if isinstance(error, UnreadableImage) else UnreadableImage("damaged"))
        if images:
            self._answer(images)
        if closed := any(job is None for job in jobs):
            self.jobs.put(None)
        return not closed

    def _crops(self, source: bytes | np.ndarray) -> list[np.ndarray]:
        """Each encoder's input. Only that waits for the rest of the batch, and not the whole picture."""
        if isinstance(source, bytes):
            header = open_header(io.BytesIO(source))
            reduce_jpeg(header, self.side)
            pixels = header.width * header.height
        else:
            pixels = source.shape[0] * source.shape[1]
        with self._large if pixels > LARGE_IMAGE else nullcontext():
            return self.model.embed.forward.crops(decode(source, self.side, self.model.scales))

    def _answer(self, images: dict[Future[Result], list[np.ndarray]]) -> None:
        try:
            probabilities, table = self.model.outcomes(self.model.embed.forward.cropped(list(images.values())))
        except Exception as error:
            for future in images:
                future.set_exception(error)
            return
        self.observe_batch(len(images))
        for future, *row in zip(images, probabilities, *(column.tolist() for column in table.values()), strict=True):
            future.set_result(Result(*row))
