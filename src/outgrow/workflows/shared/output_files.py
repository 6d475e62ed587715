"""The files that `query`, `predict` and `export` write. Writing one never loses another file, or a person's edits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from outgrow import progress
from outgrow.encoders.cache import CacheTable
from outgrow.errors import InputError
from outgrow.util.atomic_files import replacing, set_aside
from outgrow.util.hashing import file_digest


class WrittenFiles(Protocol):
    """Remembers the digest of each file that a command has written."""

    def writing(self, digest: str) -> None: ...

    def wrote(self, digest: str) -> bool: ...


class WrittenInTheCache:
    def __init__(self, command: str) -> None:
        self.table = CacheTable("written by", command)

    def writing(self, digest: str) -> None:
        self.table.put({digest: b""})

    def wrote(self, digest: str) -> bool:
        return bool(self.table.get([digest]))


def refuse_other_file(path: Path, command: str, is_its_kind: Callable[[Path], bool]) -> None:
    """Called before the work starts, so that a mistyped --out costs nothing."""
    if _has_content(path) and not is_its_kind(path):
        raise InputError(f"{path} exists and was not written by {command}, so it is left alone. Change --out.")


@contextmanager
def own_output(path: Path, command: str, written: WrittenFiles | None = None) -> Iterator[Path]:
    """Yields a path to write. An earlier file that is not exactly as the command left it is kept under another name."""
    written = written or WrittenInTheCache(command)
    with replacing(path) as staging:
        yield staging
        if _has_content(path) and not written.wrote(file_digest(path)):
            kept = path.with_name(set_aside(path))
            progress.message(f"{path} was not as {command} had left it, and is kept as {kept}")
        written.writing(file_digest(staging))


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
