"""Images in a Hugging Face dataset: Parquet files with a column that is a struct of `bytes` and `path`.

No other column is read.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from outgrow.data.images.archives.blocks import MAX_BLOCK_BYTES, cached_block
from outgrow.data.images.archives.member import Archive, Member, reporting_errors
from outgrow.data.images.decoding import UnreadableImage
from outgrow.data.images.row_names import row_names
from outgrow.errors import InputError, quote_first

ENDINGS = (".parquet", ".pq")


@dataclass(frozen=True)
class ParquetMember(Member):
    column: str
    group: int
    row: int  # within the group

    def _read(self, archive: Archive) -> bytes:
        content = cached_block(archive, self.group, partial(self._read_group, archive))[self.row].as_py()
        if content is None:
            raise UnreadableImage("its row holds no image bytes")
        return content

    def _read_group(self, archive: Archive) -> tuple[Any, int]:
        table = _kept_open(archive).read_row_group(self.group, [f"{self.column}.bytes"], use_threads=False)
        return table.flatten().column(0), table.nbytes


def list_shards(shards: Mapping[str, Path]) -> dict[str, Member]:
    """In the order stored, so that a row group is read once. A file without an image column is passed over."""
    paths, members = {}, list[Member]()
    for name, path in shards.items():
        with reporting_errors(path, "Parquet"):
            file = _open(path)
            if column := _image_column(path, file.schema_arrow):
                members += _members(path, file.metadata, column)
                paths[name] = file.read([f"{column}.path"], use_threads=False).flatten().column(0).to_pylist()
    names = row_names(paths)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"Several images in {quote_first(paths, 3)} would be named {repeated[0]!r}. "
            "Give a folder whose Parquet files have different names, such as that of one split."
        )
    return dict(zip(names, members, strict=True))


@lru_cache(maxsize=2)
def _kept_open(archive: Archive) -> Any:
    """Opening reads the description of every row group. Threads may use the result only in turn."""
    return _open(archive.path)


def _open(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(path, pre_buffer=False, buffer_size=2**20)


def _image_column(path: Path, schema: Any) -> str | None:
    from pyarrow import types

    found = [field.name for field in schema if types.is_struct(field.type) and {"bytes", "path"} <= {*field.type.names}]
    if "image" in found:
        return "image"
    if len(found) > 1:
        raise InputError(f"{path} has several columns of images ({quote_first(found)}). Name the one to use 'image'.")
    return found[0] if found else None


def _members(path: Path, metadata: Any, column: str) -> list[Member]:
    place = [leaf.path for leaf in metadata.schema].index(f"{column}.bytes")
    members: list[Member] = []
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        if group.column(place).total_uncompressed_size > MAX_BLOCK_BYTES:
            raise InputError(
                f"{path} has a row group with over {MAX_BLOCK_BYTES / 1e9:g} GB of images, which would all have to "
                "be in memory. Write it again with smaller groups, as with to_parquet(..., row_group_size=100)."
            )
        members += (ParquetMember(path, column, number, row) for row in range(group.num_rows))
    return members
