"""What the images of a Parquet dataset are called."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath


def row_names(paths_by_shard: Mapping[str, Sequence[str | None]]) -> list[str]:
    """Given each shard's file name and the `path` in each of its rows, a name for every row, in the same order.

    That is its path if no other row of any shard has it, and otherwise `SHARD/ROW`, such as `train-00000/0`.
    """
    counts = Counter(path for paths in paths_by_shard.values() for path in paths)
    names = []
    for shard, paths in paths_by_shard.items():
        stem = PurePosixPath(shard).stem
        names += [path if path and counts[path] == 1 else f"{stem}/{row}" for row, path in enumerate(paths)]
    return names
