"""Names of images and classes as names of files, valid and distinct on every common file system."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from outgrow.util.folders import is_visible

_MAX_BYTES = 200  # of 255, which leaves room for a number and an ending
_DEVICE = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"  # Windows keeps these names for itself


def safe_name(name: str) -> str:
    safe = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).encode()[-_MAX_BYTES:].decode(errors="ignore").rstrip(". ")
    return safe if safe and is_visible(safe) and not re.fullmatch(_DEVICE, safe) else f"_{safe}"


def is_safe_path(name: str) -> bool:
    return all(part == safe_name(part) for part in name.split("/"))


class DistinctNames:
    """Gives out each name once. Windows and macOS take names that differ only in letter case for the same."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._times_asked = Counter(map(_as_compared, reserved))

    def is_free(self, name: str) -> bool:
        return not self._times_asked[_as_compared(name)]

    def take(self, name: str) -> str:
        """The name itself, or else the name with a number."""
        free = name
        while not self.is_free(free):
            self._times_asked[_as_compared(name)] += 1
            free = f"{name}-{self._times_asked[_as_compared(name)]}"
        self._times_asked[_as_compared(free)] = 1
        return free


def flat_stems(names: Iterable[str]) -> list[str]:
    """For one folder, without endings. Images that share a name are told apart by their folders: `camA__1`."""
    paths = [PurePosixPath(name) for name in names]
    counts, distinct = Counter(_as_compared(path.stem) for path in paths), DistinctNames()
    stems = [
        path.stem if counts[_as_compared(path.stem)] == 1 else "__".join([*path.parent.parts, path.stem])
        for path in paths
    ]
    return [distinct.take(safe_name(stem)) for stem in stems]


def _as_compared(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
