"""Images in a tar file, plain or compressed.

A plain file is read at any place. For gzip, an index of places to restart from allows the same. The other compressions
can only be read from their start, so such a file is held in memory.
"""

import bz2
import gzip
import lzma
import posixpath
import tarfile
from collections.abc import Callable
from compression import zstd
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from outgrow.data.images.archives.blocks import MAX_BLOCK_BYTES, cached_block
from outgrow.data.images.archives.member import Archive, Member, relative_name, reporting_errors
from outgrow.data.images.decoding import UnreadableImage, check_size
from outgrow.errors import InputError
from outgrow.util.folders import printable_name

ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst")
GZIP_BLOCK_BYTES = 2**23
MAX_GZIP_BYTES = 100_000_000_000  # unpacked. The index takes 32 kB for each block, and so 400 MB for this much

_SIGNATURES = {b"\x1f\x8b": "gzip", b"BZh": "bzip2", b"\xfd7zXZ\x00": "xz", b"\x28\xb5\x2f\xfd": "Zstandard"}
_OPENERS: dict[str | None, Callable[..., Any]] = {
    None: open,
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "Zstandard": zstd.open,
}


@dataclass(frozen=True)
class TarMember(Member):
    compression: str | None
    start: int  # in the unpacked stream
    size: int

    def _read(self, archive: Archive) -> bytes:
        check_size(self.size)
        if self.compression is None:
            with archive.path.open("rb") as file:
                file.seek(self.start)
                return file.read(self.size)
        end = self.start + self.size
        if self.compression != "gzip":
            return cached_block(archive, 0, partial(_unpack_whole, archive, self.compression))[self.start : end]
        parts = []
        for first in range(self.start - self.start % GZIP_BLOCK_BYTES, end, GZIP_BLOCK_BYTES):
            block = cached_block(archive, first, partial(_unpack_gzip_block, archive, first))
            parts.append(block[max(self.start - first, 0) : end - first])
        return b"".join(parts)


@dataclass(frozen=True)
class OtherEntry(Member):
    """Listed, so that it is reported as skipped."""

    def _read(self, archive: Archive) -> bytes:
        raise UnreadableImage("neither a plain file nor a link to one in the archive")


def list_tar(path: Path) -> dict[str, Member]:
    """In the order stored, in which a compressed file is quickest to read."""
    members: dict[str, Member] = {}
    links: dict[str, str] = {}
    with reporting_errors(path, "tar"):
        compression = _compression(path)
        _check_unpacked_size(path, compression, path.stat().st_size)
        with _OPENERS[compression](path, "rb") as file, tarfile.TarFile(fileobj=file, stream=True) as tar:
            while entry := tar.next():
                _check_unpacked_size(path, compression, entry.offset_data + entry.size)
                name = _name(entry.name)
                if entry.isfile() and not entry.issparse():
                    members[name] = TarMember(path, compression, entry.offset_data, entry.size)
                elif entry.islnk():  # always to an earlier entry
                    members[name] = members.get(_name(entry.linkname), OtherEntry(path))
                elif not entry.isdir():
                    members[name] = OtherEntry(path)
                    if entry.issym():
                        links[name] = posixpath.join(posixpath.dirname(name), printable_name(entry.linkname))
            _check_end(file, tar.offset)
    return members | {name: members.get(posixpath.normpath(to), members[name]) for name, to in links.items()}


def _name(stored: str) -> str:
    return relative_name(printable_name(stored))


def _compression(path: Path) -> str | None:
    """By content, since a browser may unpack a download and keep its name."""
    with path.open("rb") as file:
        start = file.read(tarfile.BLOCKSIZE)
    if start[257:262] == b"ustar":  # a plain tar starts with a file's name, which may look like a signature
        return None
    return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)


def _check_unpacked_size(path: Path, compression: str | None, size: int) -> None:
    most = MAX_GZIP_BYTES if compression == "gzip" else MAX_BLOCK_BYTES
    if compression and size > most:
        raise InputError(
            f"{path} holds over {most / 1e9:g} GB, the most that is read from a tar file compressed with "
            f"{compression}. Give a plain tar file, a zip file or a folder, which have no such limit."
        )


def _check_end(file: Any, entries_end: int) -> None:
    """tarfile takes a missing or damaged header for the end, which would lose the later images without a word."""
    if file.tell() < entries_end + tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it is cut short")
    while rest := file.read(2**20):  # which also has the decompressor verify its checksum
        if rest.strip(b"\0"):
            raise tarfile.ReadError("it is damaged midway, or is several archives joined")


def _unpack_whole(archive: Archive, compression: str) -> tuple[bytes, int]:
    with _OPENERS[compression](archive.path, "rb") as file:
        content = file.read(MAX_BLOCK_BYTES)
    return content, len(content)


def _unpack_gzip_block(archive: Archive, start: int) -> tuple[bytes, int]:
    file = _indexed_gzip(archive)
    file.seek(start)
    return file.read(GZIP_BLOCK_BYTES), GZIP_BLOCK_BYTES


@lru_cache(maxsize=1)
def _indexed_gzip(archive: Archive) -> Any:
    from indexed_gzip import IndexedGzipFile

    return IndexedGzipFile(str(archive.path), spacing=GZIP_BLOCK_BYTES, buffer_size=GZIP_BLOCK_BYTES)
