"""Tells the paths of the folder being adapted from those of another folder whose files have the same names.

Cameras number their files alike. So `camB/1.jpg` may be `1.jpg` on another machine, or another camera's picture.
"""

import filecmp
import re
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

type Parts = tuple[str, ...]


def own_prefixes(examples: Mapping[Parts, str], folder: object, folder_parts: Parts) -> set[Parts]:
    """Of the paths that a file puts before the images' names, those that can mean `folder`.

    `examples` has the name of one image for each such prefix.
    """
    name = "".join(folder_parts[-1:]).casefold()
    closeness = {prefix: (_shared_end(prefix, folder_parts), name in map(str.casefold, prefix)) for prefix in examples}
    most, names_it = max(closeness.values(), default=(0, False))
    closest = [prefix for prefix in examples if closeness[prefix] == (most, names_it)]
    if not names_it:  # as `camB/DCIM/`, if the images were taken out of `camA/DCIM/`
        closest = [prefix for prefix in closest if not any(are_of_one_series(part, name) for part in prefix[-3:-1])]
    return {prefix for prefix in closest if not _is_elsewhere(prefix, most, examples[prefix], folder, folder_parts)}


def _shared_end(first: Parts, second: Parts) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return len(list(takewhile(lambda pair: pair[0].casefold() == pair[1].casefold(), pairs)))


def _is_elsewhere(prefix: Parts, shared: int, name: str, folder: object, folder_parts: Parts) -> bool:
    """Judged at the last folder in which the two paths differ."""
    if shared >= min(len(prefix), len(folder_parts)):
        return False
    if isinstance(folder, Path) and shared < len(folder.parents):
        try:
            neighbour = folder.parents[shared].joinpath(*prefix[-shared - 1 :])
            if (neighbour / name).is_file():
                return not filecmp.cmp(neighbour / name, folder / name, shallow=False)
        except OSError, ValueError:
            pass  # a path that this machine cannot look at says nothing
    return are_of_one_series(prefix[-shared - 1], folder_parts[-shared - 1])


def are_of_one_series(first: str, second: str) -> bool:
    """As `camA` and `camB` are, or `site_9` and `site_10`. `image` and `images` are not."""
    first, second = first.casefold(), second.casefold()
    return re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second) or (len(first) > 2 and first[:-1] == second[:-1])
