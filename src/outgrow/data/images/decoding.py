"""From an image file, as cameras and editors save them, to upright 8-bit RGB.

Raise `encoders.cache.DECODING_VERSION` with any change to the pixels that come out.
"""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from outgrow.data.images.bad_exif import avif_without_exif, open_despite_exif
from outgrow.data.images.cut_jpeg import is_cut_jpeg, with_an_end
from outgrow.data.images.deep_pixels import is_deep_colour, is_deep_grey, read_deep_colour
from outgrow.data.images.rotation import orientation_of, upright
from outgrow.data.images.scales import Scale, measure_scale, to_eight_bits

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")  # and those of `_open_heif`
FORMAT_NAMES = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC"
MAX_PIXELS = 128_000_000
MAX_BYTES = 1_000_000_000
_NOT_AN_IMAGE = f"not a {FORMAT_NAMES} image"
_FULL_16_BITS = Scale("uint16", 0, 65_535)

Content = bytes | Image.Image | np.ndarray


class UnreadableImage(Exception):
    """Carries the reason that an image is skipped."""


def check_start(start: bytes, size: int) -> None:
    """Raises if a file's size or first bytes already show that it cannot be used."""
    check_size(size)
    Image.init()
    recognisers = [Image.OPEN[name][1] for name in FORMATS]
    if not (any(recognises and recognises(start) for recognises in recognisers) or _is_heif(start)):
        raise UnreadableImage(_NOT_AN_IMAGE)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableImage(f"larger than {MAX_BYTES // 10**9} GB")


def open_header(file: BinaryIO, max_pixels: int = MAX_PIXELS) -> Image.Image:
    """Check a file's format and size without decoding it. Given a path, Pillow would garble some rotated TIFFs."""
    too_large = UnreadableImage(f"larger than {max_pixels // 10**6} megapixels")
    check_size(file.seek(0, os.SEEK_END))
    file.seek(0)
    start = file.read(12)
    file.seek(0)
    try:
        image = _open_heif(file.read()) if _is_heif(start) else _open_with_pillow(file)
    except Image.DecompressionBombError as error:
        raise too_large from error
    if image.width * image.height > max_pixels:
        raise too_large
    return image


def _open_with_pillow(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError as error:
        if image := open_despite_exif(file):
            return image
        raise UnreadableImage(_NOT_AN_IMAGE) from error


def _is_heif(start: bytes) -> bool:
    """AVIF and HEIC are two codecs in the one container."""
    if start[4:8] != b"ftyp":
        return False
    import pillow_heif

    return pillow_heif.is_supported(start)


def _open_heif(content: bytes) -> Image.Image:
    import pillow_heif

    brands = content[8 : int.from_bytes(content[:4])]
    with _reporting_damage():
        if b"avif" not in brands and b"avis" not in brands:
            return pillow_heif.HeifImageFile(io.BytesIO(content))  # registering it would change the user's Pillow
        image = Image.open(io.BytesIO(avif_without_exif(content)), formats=["AVIF"])
    image.info.pop("xmp", None)  # only the container's rotation counts
    return image


def reduce_jpeg(image: Image.Image, side: int) -> None:
    """Has a large JPEG decoded at a fraction of its size. A HEIC would give its embedded thumbnail instead."""
    if image.format != "HEIF":
        image.draft(None, (side, side))


def decode(content: Content, side: int, scales: Sequence[Scale] = ()) -> Image.Image:
    """The picture, without metadata. A large JPEG comes at a fraction of its size, never below `side` pixels.

    Pixels of more than 8 bits take the scale for their type in `scales`, widened if they do not fit in it.
    """
    with _reporting_damage():
        pixels, opened = _read_pixels(content, side)
        if isinstance(pixels, np.ndarray):
            pixels = Image.fromarray(to_eight_bits(pixels, measure_scale(pixels).widened_by(scales)))
        image = upright(pixels, orientation_of(opened) if opened else None)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image.info = {}
        return image if image.mode == "RGB" else image.convert("RGB")


def own_scale(content: Content, header: Image.Image | None = None) -> Scale | None:
    """None for 8 bits. `header` is the opened file, which tells that without decoding."""
    if header and isinstance(content, bytes) and not (is_deep_grey(header) or is_deep_colour(header, content)):
        return None
    with _reporting_damage():
        pixels, _ = _read_pixels(content, 1)
        return measure_scale(pixels) if isinstance(pixels, np.ndarray) else None


def _read_pixels(content: Content, side: int) -> tuple[Image.Image | np.ndarray, Image.Image | None]:
    """An image, or an array if it needs a scale, and the image that holds the metadata."""
    if isinstance(content, np.ndarray):
        return Image.fromarray(content) if content.dtype == np.uint8 else content, None
    if isinstance(content, bytes):
        image = open_header(io.BytesIO(content))
        if is_deep_colour(image, content):
            return read_deep_colour(image, content), image
        if is_cut_jpeg(content):
            image = open_header(io.BytesIO(with_an_end(content)))
        reduce_jpeg(image, side)
    else:
        image = content
    image.load()
    if not is_deep_grey(image):
        return image, image
    if image.format == "HEIF":  # it states its depth, and the plug-in stretches that to 16 bits
        return Image.fromarray(to_eight_bits(np.asarray(image), _FULL_16_BITS)), None
    return np.asarray(image), image


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    # Pillow's decoders raise the first four for damage. Those of AVIF, HEIC and deep colour raise the last two as well.
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError) as error:
        raise UnreadableImage(f"damaged: {' '.join(str(error).split())}") from error
