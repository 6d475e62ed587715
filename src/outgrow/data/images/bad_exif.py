"""Opening a picture that Pillow would refuse for its metadata alone."""

import re
from contextlib import suppress
from typing import BinaryIO

from PIL import ExifTags, Image, JpegImagePlugin, TiffImagePlugin

_ORIENTATION = ExifTags.Base.Orientation
_RESOLUTION = ExifTags.Base.XResolution, ExifTags.Base.YResolution, ExifTags.Base.ResolutionUnit
# An item's entry: `infe`, a version, flags, the item's number and its protection, then its type.
_EXIF_ITEM = re.compile(rb"(infe(?:\x02.{7}|\x03.{9}))Exif", re.DOTALL)


class JpegWithoutResolution(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """This is the only use of EXIF in opening a JPEG."""


class _TiffWithoutResolution(TiffImagePlugin.TiffImageFile):
    def _setup(self) -> None:
        unwanted = list(_RESOLUTION)
        try:
            self.tag_v2.get(_ORIENTATION)
        except IndexError:  # the field has no value
            unwanted.append(_ORIENTATION)
        for tag in unwanted:
            del self.tag_v2[tag]
        super()._setup()

    def getexif(self) -> Image.Exif:
        """Pillow's own would read the malformed fields from the file again."""
        exif = Image.Exif()
        exif[_ORIENTATION] = self.tag_v2.get(_ORIENTATION, 1)
        return exif


def open_despite_exif(file: BinaryIO) -> Image.Image | None:
    """Pillow gives up on a JPEG or TIFF whose resolution is malformed. None if that was not the trouble."""
    for kind in (JpegWithoutResolution, _TiffWithoutResolution):
        file.seek(0)
        with suppress(SyntaxError):  # Pillow's word for a file of another format
            return kind(file)
    return None


def avif_without_exif(content: bytes) -> bytes:
    """A malformed EXIF item keeps an AVIF from opening, so it gets a type that readers pass over.

    No rotation is lost, because an AVIF keeps that in its container.
    """
    return _EXIF_ITEM.sub(rb"\1skip", content, count=1)
