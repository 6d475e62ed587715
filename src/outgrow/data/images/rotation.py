"""Turning a picture upright. Of all its metadata only the orientation is read, and nothing is written back."""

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
