"""What is slow to compute and safe to delete: features, text embeddings and converted models."""

import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock
from platformdirs import user_cache_path

from outgrow import progress
from outgrow.errors import OutgrowError
from outgrow.util.atomic_files import replacing
from outgrow.util.hashing import fingerprint

# Raise one of these with any change to what its code computes, so that nothing made the old way is reused.
DECODING_VERSION = 1  # decoding.py, what it imports, and preprocessing.py in data/images
QUANTISING_VERSION = 1  # runtimes/int8.py

CACHE_VARIABLE = "OUTGROW_CACHE"
CHECKSUMS = "checksums.json"


def cache_folder() -> Path:
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("outgrow")).expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # features describe private images
    return folder


class CacheTable:
    """Bytes by key, for one kind of thing. SQLite keeps writes whole when runs share the cache or are killed.

    A value that fails its checksum counts as missing, and a file that SQLite finds damaged is started again.
    """

    def __init__(self, *identity: object) -> None:
        self.name = fingerprint("with checksums", *identity)

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The keys that are present, with their values."""
        wanted = list(keys)
        return self._use(
            lambda database: {key: value for key in wanted if (value := _value(database, key)) is not None}
        )

    def lacks(self, keys: Iterable[str]) -> set[str]:
        wanted = list(keys)
        return self._use(lambda database: {key for key in wanted if _value(database, key) is None})

    def put(self, values: Mapping[str, bytes]) -> None:
        rows = [(key, value, _checksum(key, value)) for key, value in values.items()]
        self._use(lambda database: database.executemany("REPLACE INTO shelf VALUES (?, ?, ?)", rows))

    def remember(self, key: str, compute: Callable[[], str]) -> str:
        if found := self.get([key]):
            return found[key].decode()
        value = compute()
        self.put({key: value.encode()})
        return value

    def _use[T](self, work: Callable[[sqlite3.Connection], T], may_rebuild: bool = True) -> T:
        path = cache_folder() / f"{self.name}.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=120)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS shelf (key TEXT PRIMARY KEY, value BLOB, checksum INTEGER)"
                )
                return work(database)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if not may_rebuild or code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                remedy = "Check the disk, or move the cache with OUTGROW_CACHE."
                raise OutgrowError(f"The cache file {path} cannot be used: {error}. {remedy}") from error
        progress.message(f"The cache file {path} was damaged, and is being rebuilt")
        path.unlink(missing_ok=True)
        return self._use(work, may_rebuild=False)


def _value(database: sqlite3.Connection, key: str) -> bytes | None:
    query = "SELECT CAST(value AS BLOB), CAST(checksum AS INTEGER) FROM shelf WHERE key = ?"
    value, checksum = database.execute(query, (key,)).fetchone() or (None, None)
    return value if value is not None and checksum == _checksum(key, value) else None


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` writes once, however many runs ask for it, and again if it is damaged."""
    folder = cache_folder() / fingerprint("with checksums", name)
    with folder_lock(folder):
        if not _is_sound(folder):
            if folder.exists():
                progress.message(f"The cache's {folder} was damaged, and is being rebuilt")
                shutil.rmtree(folder)
            folder.mkdir()
            try:
                fill(folder)
            except BaseException:
                shutil.rmtree(folder)
                raise
            record_files(folder)
    return folder


def folder_lock(folder: Path) -> BaseFileLock:
    return FileLock(f"{folder}.lock")


def record_files(folder: Path) -> None:
    """Notes the checksum of each new file. Until then it may be half written, and is not trusted."""
    path = folder / CHECKSUMS
    known = json.loads(path.read_bytes()) if path.exists() else {}
    new = {file.name: _file_checksum(file) for file in folder.iterdir() if file.name not in (*known, CHECKSUMS)}
    if new or not path.exists():
        with replacing(path) as staging:
            staging.write_text(json.dumps(known | new), encoding="utf-8")


def _is_sound(folder: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError):
        known = json.loads((folder / CHECKSUMS).read_bytes())
        present = {file.name for file in folder.iterdir()} - {CHECKSUMS}
        return present == known.keys() and all(_file_checksum(folder / name) == known[name] for name in present)
    return False


def _file_checksum(path: Path) -> int:
    checksum, block = 0, bytearray(2**20)
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(block):
            checksum = zlib.crc32(memoryview(block)[:size], checksum)
    return checksum
