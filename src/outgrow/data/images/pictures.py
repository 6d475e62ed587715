"""Names images and hashes their content. Pixels stay on disk until an encoder asks for them."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from outgrow import progress
from outgrow.compute.ray_cluster import Cluster, hidden_from_workers
from outgrow.compute.threads import cores, stream
from outgrow.data.images.cut_jpeg import is_cut_jpeg
from outgrow.data.images.decoding import FORMAT_NAMES, Content, UnreadableImage, decode, open_header, own_scale
from outgrow.data.images.listing import File
from outgrow.data.images.rotation import orientation_of
from outgrow.data.images.s3 import READERS, S3Path
from outgrow.data.images.scales import Scale, widest_of_each_type
from outgrow.data.images.sources import ImagesLike, Named, Source, find_sources
from outgrow.errors import InputError

MOST_MEASURED_AT_ONCE = 8  # each is a whole picture in floats
HASHED_AT_ONCE = 512  # by a worker of a cluster


@dataclass(frozen=True)
class Picture:
    name: str
    digest: str
    source: Source = field(compare=False, repr=False)
    scale: Scale | None = None  # None for 8 bits
    is_cut_short: bool = False  # a JPEG that lacks its last bytes

    @property
    def pixels_key(self) -> str:
        """Equal for pictures that decode alike."""
        return f"{self.digest} {self.scale.black} {self.scale.white}" if self.scale else self.digest

    def on_scales(self, scales: Sequence[Scale]) -> Picture:
        return replace(self, scale=self.scale.widened_by(scales)) if self.scale else self

    def decode(self, side: int) -> Image.Image:
        return decode(self.content(), side, [self.scale] if self.scale else [])

    def content(self) -> Content:
        """Refuses a file that has changed, whose features would be cached under the old content's hash."""
        if not isinstance(self.source, File):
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
        image = self.decode(side)
        image.thumbnail((side, side))
        file = io.BytesIO()
        image.save(file, "JPEG", quality=quality)
        return file.getvalue()


@dataclass(frozen=True)
class Images:
    pictures: list[Picture]
    skipped: dict[str, str]  # name: reason
    given: list[str]  # every name, skipped ones too, in the order given
    folder: Path | S3Path | None = None  # or the archive

    def __post_init__(self) -> None:
        if not self.pictures:
            first = ""
            if self.skipped:
                name, reason = next(iter(self.skipped.items()))
                first = f" ({name}: {reason})"
            raise InputError(
                f"{self.folder or 'The list of images'} holds no readable image{first}. Give {FORMAT_NAMES} images."
            )

    def __len__(self) -> int:
        return len(self.pictures)

    @property
    def names(self) -> list[str]:
        return [picture.name for picture in self.pictures]

    @property
    def digests(self) -> list[str]:
        return [picture.digest for picture in self.pictures]

    @property
    def pixels_keys(self) -> list[str]:
        return [picture.pixels_key for picture in self.pictures]

    @property
    def scales(self) -> list[Scale]:
        return widest_of_each_type(picture.scale for picture in self.pictures if picture.scale)

    @property
    def cut_short(self) -> list[str]:
        return [picture.name for picture in self.pictures if picture.is_cut_short]

    def only(self, names: Iterable[str]) -> Images:
        kept = set(names)
        return replace(self, pictures=[picture for picture in self.pictures if picture.name in kept])

    def without(self, reasons: Mapping[str, str]) -> Images:
        kept = [picture for picture in self.pictures if picture.name not in reasons]
        return replace(self, pictures=kept, skipped={**self.skipped, **reasons})


def read_images(images: ImagesLike | Images, on_cluster: bool = False, scales: Sequence[Scale] = ()) -> Images:
    """A folder, here or in S3; an archive; one image; or a sequence of paths, PIL images or arrays.

    `scales` are those that a model was fitted with. A type of pixel that has none gets one from these images.
    """
    if isinstance(images, Images):
        return images
    sources, folder = find_sources(images)
    found = _hash_on_cluster(sources) if on_cluster and sources else hash_all(sources)
    pictures, skipped = [], {}
    with progress.bar("Reading images", len(sources)) as advance:
        for (name, _), picture in zip(sources, found, strict=True):
            if isinstance(picture, Picture):
                pictures.append(picture)
            else:
                skipped[name] = picture
            advance(1)
    return Images(_on_shared_scales(pictures, scales), skipped, [name for name, _ in sources], folder)


def _on_shared_scales(pictures: list[Picture], known: Sequence[Scale]) -> list[Picture]:
    shared = list(known)
    own = {picture.scale: picture.name for picture in pictures if picture.scale}
    brightest = {scale.pixel_type: own[scale] for scale in sorted(own, key=lambda scale: scale.white)}
    for scale in widest_of_each_type(own):
        if all(scale.pixel_type != other.pixel_type for other in known):
            shared.append(scale)
            progress.message(
                f"Reading {scale.pixel_type} pixels with black at {scale.black:,} and white at {scale.white:,}, "
                f"to fit images such as {brightest[scale.pixel_type]!r}"
            )
    return [picture.on_scales(shared) for picture in pictures]


def hash_all(sources: Sequence[Named]) -> Iterator[Picture | str]:
    """For each, its picture or the reason that it has none."""
    if sources and isinstance(sources[0][1], S3Path):
        yield from stream(_hash, sources, READERS)
        return
    remaining = iter(sources)
    for named in remaining:
        yield (found := _hash(named))
        if isinstance(found, Picture) and found.scale:  # such images are decoded to be measured, which repays threads
            yield from stream(_hash, remaining, min(cores(), MOST_MEASURED_AT_ONCE))


def _hash(named: Named) -> Picture | str:
    name, source = named
    try:
        if isinstance(source, File):
            return _file_picture(name, source)
        return Picture(name, _digest_in_memory(source), source, own_scale(source))
    except UnreadableImage as reason:
        return str(reason)
    except (OSError, ValueError) as error:
        return f"cannot be read: {error}"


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


def _file_picture(name: str, source: File) -> Picture:
    if isinstance(source, Path):
        _check_is_file(source)
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source.read_bytes()) as file:
        header = open_header(file)
        file.seek(0)
        content = file.read()
    return Picture(name, hashlib.sha256(content).hexdigest(), source, own_scale(content, header), is_cut_jpeg(content))


def _check_is_file(path: Path) -> None:
    """Opening a pipe would wait for ever."""
    if path.is_file():
        return
    if path.is_dir():
        raise UnreadableImage("a folder that cannot be listed")
    if path.is_symlink():
        raise UnreadableImage("a link that leads to no file")
    with suppress(FileNotFoundError):
        path.stat()  # raises for a missing permission
    raise UnreadableImage("no such file")


def _digest_in_memory(source: Image.Image | np.ndarray) -> str:
    if isinstance(source, np.ndarray):
        return hashlib.sha256(repr((source.shape, source.dtype)).encode() + source.tobytes()).hexdigest()
    layout = source.mode, source.size, source.getpalette(), source.info.get("transparency"), orientation_of(source)
    return hashlib.sha256(repr(layout).encode() + source.tobytes()).hexdigest()
