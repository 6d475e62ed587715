"""Folders of any size, and photos of any size, made by cropping and recolouring a task's images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

from outgrow import progress
from outgrow.compute.threads import cores, stream
from outgrow.data.images.pictures import Images, Picture, read_images
from outgrow.data.tables.cell_text import write_csv
from outgrow.encoders.features import Embedder

SMALL, PHOTO = (320, 240), (4000, 3000)
GRAIN = 4  # levels of noise, which bring a photo's file to a camera's size
FEATURE_NOISE = 0.5  # as a share of the standard deviation of the source images' features


@dataclass(frozen=True)
class SyntheticDataset:
    """`root` is a dataset as `bench` reads it, with one task."""

    root: Path
    images: Images
    sources: np.ndarray  # for each image, the number of the one that it was made from

    @property
    def folder(self) -> Path:
        return self.root / "images"

    @property
    def answers(self) -> Path:
        return self.root / "blackbox" / "made.csv"

    def borrow_features(self, embedder: Embedder, sources: Images) -> None:
        """Caches, for each image, its source image's features plus noise. That saves embedding a large folder."""
        random = np.random.default_rng(0)
        for table, view in zip(embedder.tables, embedder(sources)[1], strict=True):
            noise = random.standard_normal((len(self.sources), view.shape[1]), np.float32)
            rows = view[self.sources] + FEATURE_NOISE * view.std(0) * noise
            table.put({digest: row.tobytes() for digest, row in zip(self.images.digests, rows, strict=True)})


def make_images(
    root: Path, sources: Sequence[Picture], answers: Sequence[str], count: int, size: tuple[int, int], seed: int
) -> SyntheticDataset:
    """Each new image has the same class folder and the same answer as the source image that it is made from."""
    origins = np.arange(count) % len(sources)
    folders = [Path(Path(source.name).parent.name) for source in sources]
    names = [(folders[origin] / f"{number}.jpg").as_posix() for number, origin in enumerate(origins.tolist())]
    decoded = [picture.decode(256).resize(SMALL) for picture in sources[:count]]

    def write(number: int) -> None:
        path = root / "images" / names[number]
        path.parent.mkdir(parents=True, exist_ok=True)
        _varied(decoded[origins[number]], size, np.random.default_rng([seed, number])).save(path, quality=90)

    with progress.bar("Making images", count) as advance:
        for _ in stream(write, range(count), cores()):
            advance(1)
    images = read_images(root / "images")
    dataset = SyntheticDataset(root, images, pd.Series(origins, names)[images.names].to_numpy())
    dataset.answers.parent.mkdir()
    write_csv(pd.DataFrame({"image": names, "label": np.array(answers)[origins]}), dataset.answers)
    return dataset


def _varied(image: Image.Image, size: tuple[int, int], random: np.random.Generator) -> Image.Image:
    left, top, right, bottom = random.uniform(0, 0.15, 4) * np.tile(image.size, 2)
    image = ImageEnhance.Color(image).enhance(random.uniform(0.5, 1.5))
    image = image.resize(size, Image.Resampling.BILINEAR, (left, top, image.width - right, image.height - bottom))
    if size == SMALL:
        return image
    grain = random.integers(-2 * GRAIN, 2 * GRAIN + 1, (size[1], size[0], 1), np.int16)
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))
