"""Names images and hashes their content. Pixels stay on disk until an encoder asks for them."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from outgrow import progress
from outgrow.compute.ray_cluster import Cluster, hidden_from_workers
from outgrow.compute.threads import stream
from outgrow.data.images.decoding import UnreadableImage, decode, open_header
from outgrow.data.images.listing import list_files
from outgrow.data.images.s3 import READERS, S3Path, location
from outgrow.errors import InputError
from outgrow.util.folders import printable_path

ImagesLike = str | os.PathLike[str] | Image.Image | np.ndarray | Iterable[Any]
Source = Path | S3Path | Image.Image | np.ndarray
Named = tuple[str, Source]

HASHED_AT_ONCE = 512  # by a worker of a cluster


@dataclass(frozen=True)
class Picture:
    name: str
    digest: str
    source: Source = field(compare=False, repr=False)

    def decode(self, side: int) -> Image.Image:
        return decode(self.content(), side)

    def content(self) -> bytes | Image.Image | np.ndarray:
        """Refuses a file that has changed, whose features would be cached under the old content's hash."""
        if not isinstance(self.source, Path | S3Path):
            return self.source
        try:
            content = self.source.read_bytes()
        except OSError as error:
            raise UnreadableImage(f"cannot be read: {error}") from error
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise UnreadableImage("changed while outgrow was running")
        return content

    def preview(self, side: int, quality: int) -> bytes:
        """A JPEG of at most `side` pixels each way, without metadata."""
        image = self.decode(side).copy()
        image.thumbnail((side, side))
        image.info = {}
        file = io.BytesIO()
        image.save(file, "JPEG", quality=quality)
        return file.getvalue()


@dataclass(frozen=True)
class Images:
    pictures: list[Picture]
    skipped: dict[str, str]  # name: reason
    given: list[str]  # every name, skipped ones too, in the order given
    folder: Path | S3Path | None = None

    def __post_init__(self) -> None:
        if not self.pictures:
            first = ""
            if self.skipped:
                name, reason = next(iter(self.skipped.items()))
                first = f" ({name}: {reason})"
            raise InputError(
                f"{self.folder or 'The list of images'} holds no readable image{first}. "
                "Give JPEG, PNG, WebP, TIFF, BMP or GIF images."
            )

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def names(self) -> list[str]:
        return [picture.name for picture in self.pictures]

    @property
    def digests(self) -> list[str]:
        return [picture.digest for picture in self.pictures]

    def only(self, names: Iterable[str]) -> Images:
        kept = set(names)
        return replace(self, pictures=[picture for picture in self.pictures if picture.name in kept])

    def without(self, reasons: Mapping[str, str]) -> Images:
        kept = [picture for picture in self.pictures if picture.name not in reasons]
        return replace(self, pictures=kept, skipped={**self.skipped, **reasons})


def read_images(images: ImagesLike | Images, on_cluster: bool = False) -> Images:
    """A folder, here or in S3; one image; or a sequence of paths, PIL images or arrays."""
    if isinstance(images, Images):
        return images
    folder = location(images) if isinstance(images, str | os.PathLike) else None
    if isinstance(folder, S3Path) or (folder and folder.is_dir()):
        sources: list[Named] = list(list_files(folder).items())
    else:
        folder = None
        sources = [_named(position, item) for position, item in enumerate(_as_sequence(images))]

    found = _hash_on_cluster(sources) if on_cluster and sources else hash_all(sources)
    pictures, skipped = [], {}
    with progress.bar("Reading images", len(sources)) as advance:
        for (name, _), picture in zip(sources, found, strict=True):
            if isinstance(picture, Picture):
                pictures.append(picture)
            else:
                skipped[name] = picture
            advance(1)
    return Images(pictures, skipped, [name for name, _ in sources], folder)


def hash_all(sources: Sequence[Named]) -> Iterator[Picture | str]:
    """For each, its picture or the reason that it has none."""
    if sources and isinstance(sources[0][1], S3Path):
        return stream(_hash, sources, READERS)
    return map(_hash, sources)


def _hash(named: Named) -> Picture | str:
    name, source = named
    try:
        return Picture(name, _digest(source), source)
    except UnreadableImage as reason:
        return str(reason)


def _hash_on_cluster(sources: list[Named]) -> Iterator[Picture | str]:
    def hash_some(some: Sequence[tuple[int, Named]]) -> dict[int, Picture | str]:
        by_place = dict(some)
        return dict(zip(by_place, hash_all(list(by_place.values())), strict=True))

    parts = Cluster(0, 1).map(lambda: hash_some, list(enumerate(sources)), HASHED_AT_ONCE)  # on every core
    arrived: dict[int, Picture | str] = {}
    for place, named in enumerate(sources):
        while place not in arrived:
            arrived |= next(parts)
        picture = arrived.pop(place)
        if isinstance(picture, str) and isinstance(_hash(named), Picture):  # it can be read here, but not there
            raise hidden_from_workers(named[0], picture)
        yield picture
    next(parts, None)  # lets Ray free its workers


def _as_sequence(images: Any) -> Iterable[Any]:
    if isinstance(images, str | os.PathLike):
        if not Path(images).exists():
            raise InputError(f"{images} does not exist. Give a folder of images or an image file.")
        return [images]
    if isinstance(images, np.ndarray) and images.dtype.kind in "biuf":
        one_picture = images.ndim == 2 or (images.ndim == 3 and images.shape[-1] in (1, 3, 4))
        return [images] if one_picture else images
    if isinstance(images, Image.Image):
        return [images]
    if not isinstance(images, Iterable) or hasattr(images, "columns"):
        raise InputError(f"Images cannot be a {type(images).__name__}. Give a folder, or paths, PIL images or arrays.")
    return images


def _named(position: int, item: Any) -> Named:
    if isinstance(item, str | os.PathLike):
        return printable_path(Path(item)), Path(item).absolute()
    if isinstance(item, Image.Image):
        return str(position), item
    pixels = np.asarray(item)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if (
        pixels.dtype.kind not in "biuf"
        or not pixels.size
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (3,), (4,))
    ):
        raise InputError(
            f"Image {position} has shape {pixels.shape} and type {pixels.dtype}. "
            "Give a path, a PIL image, or numbers as height by width by 1, 3 or 4 channels."
        )
    return str(position), pixels


def _digest(source: Source) -> str:
    if isinstance(source, np.ndarray):
        return hashlib.sha256(repr((source.shape, source.dtype)).encode() + source.tobytes()).hexdigest()
    try:
        if isinstance(source, Image.Image):
            rotation = source.getexif().get(ExifTags.Base.Orientation)
            layout = source.mode, source.size, source.getpalette(), source.info.get("transparency"), rotation
            return hashlib.sha256(repr(layout).encode() + source.tobytes()).hexdigest()
        if isinstance(source, Path) and not source.is_file():
            raise UnreadableImage("no such file")
        file = source.open("rb") if isinstance(source, Path) else io.BytesIO(source.read_bytes())
        with file:
            open_header(file)
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError) as error:
        raise UnreadableImage(f"cannot be read: {error}") from error
