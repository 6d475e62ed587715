"""Images in a zip file."""

import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from outgrow.data.images.archives.member import Archive, Member, relative_name, reporting_errors
from outgrow.data.images.decoding import UnreadableImage, check_size

ENDINGS = (".zip",)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # an entry's flags


@dataclass(frozen=True)
class ZipMember(Member):
    stored_name: str

    def _read(self, archive: Archive) -> bytes:
        opened = _open(archive)
        entry = opened.getinfo(self.stored_name)
        if entry.flag_bits & _ENCRYPTED:
            raise UnreadableImage("protected by a password")
        check_size(entry.file_size)
        with opened.open(entry) as file:
            return file.read(entry.file_size)  # without a size, it would unpack more than the entry states


def list_zip(path: Path) -> dict[str, Member]:
    """In order of name."""
    with reporting_errors(path, "zip"):
        entries = _open(Archive.at(path)).infolist()
    members = {_name(entry): ZipMember(path, entry.filename) for entry in entries if not _is_folder(entry)}
    return {name: members[name] for name in sorted(members)}


@lru_cache(maxsize=2)
def _open(archive: Archive) -> zipfile.ZipFile:
    """Opening reads the list of every entry. Threads can share the result."""
    return zipfile.ZipFile(archive.path)


def _is_folder(entry: zipfile.ZipInfo) -> bool:
    return entry.filename.endswith(("/", "\\"))


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # some tools write UTF-8 without the flag, which Python reads as code page 437
            name = name.encode("cp437").decode()
    return relative_name(name.replace("\\", "/"))  # some on Windows write backslashes
