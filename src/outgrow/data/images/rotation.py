"""Turning a picture upright. Of all its metadata only the orientation is read, and nothing is written back."""

import re

from PIL import ExifTags, Image

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# An item's entry: `infe`, a version, flags, the item's number and its protection, then its type (ISO 14496-12, 8.11.6).
_EXIF_ITEM = re.compile(rb"(infe(?:\x02.{7}|\x03.{9}))Exif", re.DOTALL)


def orientation_of(image: Image.Image) -> int | None:
    """The EXIF orientation that is still to be applied. Pillow applies a TIFF's as it loads the pixels."""
    if image.format == "HEIF":  # libheif applies the container's rotation, which EXIF only repeats
        return None
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        return None if orientation is None else int(orientation)
    except Exception:  # Pillow's parser raises almost any type for a malformed block
        return None


def upright(image: Image.Image, orientation: int | None) -> Image.Image:
    """Always a new image."""
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image.copy()


def avif_without_exif(content: bytes) -> bytes:
    """A malformed EXIF item keeps an AVIF from opening, so it gets a type that readers pass over.

    No rotation is lost, because an AVIF keeps that in its container.
    """
    return _EXIF_ITEM.sub(rb"\1skip", content, count=1)
