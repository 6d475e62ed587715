"""What is slow to compute and safe to delete: features, text embeddings and converted models."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from outgrow.errors import OutgrowError


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    folder = Path(os.environ.get("OUTGROW_CACHE") or user_cache_path("outgrow")).expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # features describe private images
    return folder


class Shelf:
    """Bytes by key, for one kind of thing. SQLite keeps writes whole when runs share the cache or are killed."""

    def __init__(self, *identity: object) -> None:
        self.name = fingerprint(*identity)

    def get(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """The keys that are present, with their values."""
        with self._database() as database:
            for key in keys:
                if row := database.execute("SELECT value FROM shelf WHERE key = ?", (key,)).fetchone():
                    yield key, row[0]

    def lacks(self, keys: Iterable[str]) -> set[str]:
        with self._database() as database:
            return {key for key in keys if not database.execute("SELECT 1 FROM shelf WHERE key = ?", (key,)).fetchone()}

    def put(self, values: Mapping[str, bytes]) -> None:
        with self._database() as database, database:
            database.executemany("INSERT OR IGNORE INTO shelf VALUES (?, ?)", values.items())

    def remember(self, key: str, compute: Callable[[], str]) -> str:
        if found := dict(self.get([key])):
            return found[key].decode()
        value = compute()
        self.put({key: value.encode()})
        return value

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        path = cache_folder() / f"{self.name}.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=120)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS shelf (key TEXT PRIMARY KEY, value BLOB)")
                yield database
        except sqlite3.Error as error:
            remedy = "Delete that file, or move the cache with OUTGROW_CACHE."
            raise OutgrowError(f"The cache file {path} cannot be used: {error}. {remedy}") from error


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` writes once, however many runs ask for it. It appears whole or not at all."""
    folder = cache_folder() / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            staging = folder.with_suffix(".partial")
            staging.mkdir(exist_ok=True)
            fill(staging)
            staging.rename(folder)
    return folder
