"""An image as it leaves the machine: upright, within a service's limits, and without its metadata."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from outgrow.data.images.decoding import UnreadableImage, decode, open_header
from outgrow.data.images.pictures import Picture

JPEG_QUALITY = 95
_PLAIN_CHUNKS = {b"IHDR", b"IDAT", b"IEND", b"pHYs", b"gAMA", b"sRGB"}


@dataclass(frozen=True)
class Limits:
    size: int = 4_000_000  # bytes
    longest: int = 4096  # pixels
    shortest: int = 1
    greyscale: bool = True  # whether a file of one channel may go as it is


@dataclass(frozen=True)
class Upload:
    content: bytes
    media_type: str
    greyscale: bool = False

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def prepare_upload(picture: Picture, limits: Limits) -> Upload:
    content = picture.content()
    lossless = True
    if isinstance(content, bytes):
        with open_header(io.BytesIO(content)) as stored:
            fits = (
                len(content) <= limits.size
                and limits.shortest <= min(stored.size) <= max(stored.size) <= limits.longest
            )
            is_plain = picture.scale is None and _has_only_pixels(stored, content)
            if fits and is_plain and (limits.greyscale or stored.mode == "RGB"):
                decode(content, 1)  # only to refuse a damaged file
                return Upload(content, Image.MIME[str(stored.format)], stored.mode == "L")
            lossless = stored.format not in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")

    image = decode(content, limits.longest, [picture.scale] if picture.scale else [])
    scale = min(max(1, limits.shortest / min(image.size)), limits.longest / max(image.size))
    for _ in range(20):
        width, height = (max(round(side * scale), limits.shortest) for side in image.size)
        scaled = image.resize((width, height), Image.Resampling.BICUBIC)
        encoded = io.BytesIO()
        scaled.save(encoded, "PNG" if lossless else "JPEG", quality=JPEG_QUALITY, compress_level=3)
        if encoded.tell() <= limits.size:
            return Upload(encoded.getvalue(), "image/png" if lossless else "image/jpeg")
        if lossless:  # try JPEG at the same size before giving up pixels
            lossless = False
        else:
            scale *= 0.95 * (limits.size / encoded.tell()) ** 0.5
    raise UnreadableImage(f"cannot be made smaller than {limits.size:,} bytes")


def _has_only_pixels(stored: Image.Image, content: bytes) -> bool:
    """Whether the file is plain pixels, with nothing before or after them."""
    if stored.mode not in ("RGB", "L"):
        return False
    if stored.format == "JPEG":
        only_jfif = all(name == "APP0" and len(data) <= 14 for name, data in getattr(stored, "applist", []))
        return only_jfif and content.find(b"\xff\xd9") == len(content) - 2
    if stored.format == "PNG":
        chunks = _png_chunk_types(content)
        return chunks[-1:] == [b"IEND"] and set(chunks) <= _PLAIN_CHUNKS
    return False


def _png_chunk_types(content: bytes) -> list[bytes]:
    """After an 8-byte signature, each chunk is its length, its type, its data and a checksum."""
    types = []
    offset = 8
    while offset < len(content):
        length = int.from_bytes(content[offset : offset + 4])
        types.append(content[offset + 4 : offset + 8])
        offset += 12 + length
    return types
