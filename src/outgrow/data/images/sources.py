"""What was given as images, and the name of each. No image is opened here."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from outgrow.data.images.listing import File, is_listable, list_files
from outgrow.data.images.s3 import S3Path, location
from outgrow.errors import InputError
from outgrow.util.folders import printable_name

ImagesLike = str | os.PathLike[str] | Image.Image | np.ndarray | Iterable[Any]
Source = File | Image.Image | np.ndarray
Named = tuple[str, Source]


def find_sources(images: ImagesLike) -> tuple[list[Named], Path | S3Path | None]:
    """Each name with its source, and the folder or archive. One image, or a sequence of them, has no folder."""
    if isinstance(images, str | os.PathLike) and is_listable(folder := location(images)):
        return list(list_files(folder).items()), folder
    return [_named(position, item) for position, item in enumerate(_as_sequence(images))], None


def image_names(images: ImagesLike) -> tuple[list[str], Path | S3Path | None]:
    """What `read_images` would give as `given` and `folder`, so files that it would skip are named too."""
    sources, folder = find_sources(images)
    return [name for name, _ in sources], folder


def _as_sequence(images: Any) -> Iterable[Any]:
    if isinstance(images, str | os.PathLike):
        if not Path(images).exists():
            raise InputError(f"{images} does not exist. Give a folder of images, an archive of them or an image file.")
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
        return printable_name(Path(item).as_posix()), Path(item).absolute()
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
