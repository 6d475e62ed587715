"""A file, a folder or a zip archive that holds data, parsed no further than its reader asks."""

import gzip
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast
from xml.etree import ElementTree

import pandas as pd

from outgrow.data.tables import columns, grids
from outgrow.data.tables.records import from_frame, from_json, from_records
from outgrow.errors import InputError
from outgrow.util.folders import is_visible, walk

MAX_BYTES = 4_000_000_000
PARQUET = (".parquet", ".pq")
JSON = (".json",)
JSON_LINES = (".jsonl", ".ndjson", ".manifest")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_GIVE_A_TABLE = "Give a CSV, TSV, JSON, JSON Lines, Parquet or XLSX file, with the ending that says which."


class Document:
    """Whatever cannot be parsed raises an InputError that names the file."""

    def __init__(self, path: Path | zipfile.Path) -> None:
        self.path = path
        self.is_compressed = path.name.lower().endswith(".gz")
        self.name = path.name[:-3] if self.is_compressed else path.name
        self.suffix = PurePosixPath(self.name).suffix.lower()

    def __str__(self) -> str:
        return str(self.path)

    @cached_property
    def is_folder(self) -> bool:
        """A zip archive counts as a folder."""
        return self.path.is_dir() or (self.suffix == ".zip" and isinstance(self.path, Path))

    @cached_property
    def files(self) -> dict[str, Document]:
        """Everything in a folder that is not hidden, by relative name. Empty for a file."""
        if not self.is_folder or not isinstance(self.path, Path):
            return {}
        if self.path.is_dir():
            return {name: Document(path) for name, path in walk(self.path).items()}
        with self._reporting_errors():
            root = zipfile.Path(self.path)
            names = sorted(name for name in root.root.namelist() if not name.endswith("/") and is_visible(name))
        return {name: Document(root / name) for name in names}

    def beside(self, name: str) -> Document | None:
        """The file of that name in the same folder."""
        folder = cast(Path | zipfile.Path, self.path.parent)
        paths = (folder / name, folder / f"{name}.gz")
        return next((Document(path) for path in paths if path.is_file()), None)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._reporting_errors(), self.path.open("rb") as file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.is_compressed else file

    @property
    def text(self) -> str:
        with self.open() as file:
            size = self.path.stat().st_size if isinstance(self.path, Path) else 0
            content = io.BytesIO()
            while size <= MAX_BYTES and (block := file.read(2**20)):
                size = max(size, content.tell() + content.write(block))
            if size > MAX_BYTES:
                raise InputError(f"{self} is larger than {MAX_BYTES // 10**9} GB. Keep each image's top scores only.")
        content.seek(0)
        try:
            return io.TextIOWrapper(content, encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            if b"\0\0" in error.object[:1024]:
                raise InputError(f"{self} is not a text file. {_GIVE_A_TABLE}") from error
            raise InputError(f"{self} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from error

    @cached_property
    def json(self) -> Any:
        """A JSON file's content, or the list of a JSON Lines file's records. None for any other file."""
        if self.suffix in JSON_LINES:
            return list(self.json_lines.values())
        if self.suffix not in JSON:
            return None
        with self._reporting_errors():
            return json.loads(self.text, object_pairs_hook=_refuse_conflicting_keys)

    @cached_property
    def json_lines(self) -> dict[int, Any]:
        """The records by the number of their line, whatever the file's ending."""
        records = {}
        for number, line in enumerate(self.text.split("\n"), 1):
            try:
                if line.strip():
                    records[number] = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", error)
                raise InputError(
                    f"{self}, row {number}: not valid JSON ({reason}). Repair or delete the line."
                ) from error
        return records

    @cached_property
    def yaml(self) -> Any:
        if self.suffix not in (".yaml", ".yml"):
            return None
        from yaml import BaseLoader, load

        with self._reporting_errors():
            return load(self.text, BaseLoader)  # which keeps a class called `no` as text

    @cached_property
    def xml(self) -> ElementTree.Element | None:
        if self.suffix != ".xml":
            return None
        with self._reporting_errors():
            return ElementTree.fromstring(self.text)

    @cached_property
    def table(self) -> pd.DataFrame | None:
        """Separated text, a spreadsheet or Parquet. None for JSON, XML or a folder."""
        if self.is_folder or self.suffix in (*JSON, *JSON_LINES, ".xml"):
            return None
        return self.read_table()

    def read_table(self, header_names: Callable[[str], object] = columns.is_known) -> pd.DataFrame:
        """The rows under the header, which is the first row to hold one of `header_names`."""
        with self._reporting_errors():
            if self.suffix in JSON:
                return from_json(self.json)
            if self.suffix in JSON_LINES:
                return from_records(self.json_lines.items())
            if self.suffix not in (*PARQUET, *SHEETS):
                return grids.under_header(grids.delimited(self.text), header_names)
            with self.open() as file:
                if self.suffix in PARQUET:
                    return from_frame(pd.read_parquet(file))
                return grids.under_header(grids.sheet(file, header_names), header_names)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except grids.BadRow as error:
            raise InputError(f"{self}, {error}.") from error
        except Exception as error:  # each parser has its own family of errors for a damaged file
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"{self} cannot be read: {error.strerror}. Check the path.") from error
            raise InputError(f"{self} cannot be read: {str(error).strip()}. {_GIVE_A_TABLE}") from error


def read_table(path: Path, header_names: Callable[[str], object] = columns.is_known) -> pd.DataFrame:
    return Document(path).read_table(header_names)


def read_text(path: Path) -> str:
    return Document(path).text


def _refuse_conflicting_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    for key, value in pairs:
        if merged[key] is not value and merged[key] != value:
            raise ValueError(f"{key!r} appears twice with conflicting values, so delete one")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_refuse_conflicting_keys)
