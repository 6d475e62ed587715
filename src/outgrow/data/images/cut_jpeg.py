"""A JPEG that lacks its last bytes, as when a camera loses power or a copy is interrupted."""

import io
import re

import numpy as np
from PIL import Image

from outgrow.data.images.bad_exif import JpegWithoutResolution

END = b"\xff\xd9"
MOST_MISSING = 0.2  # of the picture

_START = b"\xff\xd8\xff"
_SCAN_HEADER = re.compile(rb"\xff\xda\x00[\x08\x0a\x0c\x0e]([\x01-\x04])")  # its length, and number of components


def is_cut_jpeg(content: bytes) -> bool:
    """Phones put other data after the end marker, and a thumbnail in the header has a marker of its own."""
    if not content.startswith(_START) or content.endswith(END):
        return False
    return content.find(END, _open(content)[1]) < 0


def with_an_end(cut: bytes) -> bytes:
    """A file that decodes, with grey for what is missing. Raises ValueError if that is too much."""
    content = cut + END
    image, header_size = _open(content)
    if "progressive" in image.info and not _every_scan_has_begun(image, cut, header_size):
        raise ValueError("the file is truncated, and lacks much of the picture's detail")
    missing = _grey_share(image)
    if missing > MOST_MISSING:
        raise ValueError(f"the file is truncated, and lacks {missing:.0%} of the picture")
    return content


def _open(content: bytes) -> tuple[Image.Image, int]:
    """The image, and where the header of its first scan ends."""
    file = io.BytesIO(content)
    return JpegWithoutResolution(file), file.tell()


def _grey_share(image: Image.Image) -> float:
    """libjpeg paints the blocks that it has no data for in middle grey, and they are the last rows."""
    image.draft("L", (1, 1))  # one pixel for each block
    rows = np.asarray(image).reshape(image.height, -1)
    is_grey = np.isin(rows, (127, 128)).all(axis=1)
    return float(np.logical_and.accumulate(is_grey[::-1]).mean())


def _every_scan_has_begun(image: Image.Image, content: bytes, header_size: int) -> bool:
    """A progressive file sharpens the whole picture scan by scan.

    A scan's header has two bytes for each component, then its first and last coefficients, then the bits that it adds.
    A component is finished by the scan with the lowest bit of coefficient 63.
    """
    finished: set[int] = set()
    for scan in _SCAN_HEADER.finditer(content, header_size):
        end = scan.end() + 2 * scan[1][0]
        if re.fullmatch(rb"\x3f[\x00\x10]", content[end + 1 : end + 3]):
            finished.update(content[scan.end() : end : 2])
    return len(finished) == len(image.getbands())
