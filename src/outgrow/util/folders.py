"""Listing a folder, without what systems hide in it."""

import os
from collections.abc import Iterator
from pathlib import Path

from outgrow.errors import InputError

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir"}


def walk(folder: Path) -> dict[str, Path]:
    """Every file under `folder` that is not hidden, by its relative name, in order of name."""
    return dict(sorted((printable_path(path.relative_to(folder)), path) for path in _walk(folder, frozenset())))


def is_visible(name: str) -> bool:
    return not any(map(_is_hidden, name.split("/")))


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # a link back up the tree
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from error
    for entry in entries:
        path = Path(entry.path)
        if _is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(path, ancestors | {real})
        else:
            yield path


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def printable_path(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")
