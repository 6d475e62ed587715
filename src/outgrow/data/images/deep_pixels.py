"""Reading pixels of more than 8 bits in full. Of 16-bit colour, Pillow keeps only the high byte."""

import numpy as np
from PIL import ExifTags, Image

_PNG_DEPTH = 24  # the place of the bit depth: after the signature, and IHDR's length, type, width and height


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def is_deep_colour(image: Image.Image, content: bytes) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return content[_PNG_DEPTH] == 16
    return _tiff_tag(image, ExifTags.Base.BitsPerSample, (8,))[0] == 16


def read_deep_colour(image: Image.Image, content: bytes) -> np.ndarray:
    """Height by width by RGB or RGBA, as stored and so not yet upright."""
    import imagecodecs

    if image.format == "PNG":
        pixels = imagecodecs.png_decode(content)
        return pixels[..., [0, 0, 0, 1]] if pixels.shape[2] == 2 else pixels  # grey with transparency
    pixels = imagecodecs.tiff_decode(content)
    if _tiff_tag(image, ExifTags.Base.PlanarConfiguration, 1) == 2:  # one plane after another
        pixels = np.moveaxis(pixels, 0, -1)
    return pixels[..., : len(image.mode)]


def _tiff_tag[T](image: Image.Image, tag: int, default: T) -> T:
    return getattr(image, "tag_v2", {}).get(tag, default)
