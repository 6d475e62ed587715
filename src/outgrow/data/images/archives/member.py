"""What every kind of archive shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from outgrow.data.images.decoding import UnreadableImage
from outgrow.errors import InputError


class Archive(NamedTuple):
    """A file as it is now. What is kept in memory goes under this key, so a file that was replaced is read afresh."""

    path: Path
    size: int
    modified: int

    @classmethod
    def at(cls, path: Path) -> Archive:
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class Member(ABC):
    """Where one image lies. It holds no open file, so that it can be sent to a worker."""

    path: Path  # of the archive

    def read_bytes(self) -> bytes:
        try:
            return self._read(Archive.at(self.path))
        except UnreadableImage, MemoryError:
            raise
        except Exception as error:  # each decompressor has errors of its own
            raise UnreadableImage(f"cannot be read: {error}") from error

    @abstractmethod
    def _read(self, archive: Archive) -> bytes: ...


@contextmanager
def reporting_errors(path: Path, kind: str) -> Iterator[None]:
    """Around the listing of an archive."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # each decompressor has errors of its own
        reason = str(error).partition("\n")[0].rstrip(".:")
        raise InputError(f"{path} cannot be read as a {kind} file: {reason}. Copy or download it again.") from error


def relative_name(stored: str) -> str:
    """The name that a file would have once unpacked."""
    return "/".join(part for part in stored.split("/") if part not in ("", ".", ".."))
