"""Listing a folder, without what systems hide in it."""

import os
from collections.abc import Iterator
from pathlib import Path

from outgrow.errors import InputError

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir"}


def walk(folder: Path, keep_unlistable: bool = False) -> dict[str, Path]:
    """Every file under `folder` that is not hidden, by its relative name, in order of name.

    A broken link counts as a file. With `keep_unlistable` so does a subfolder that cannot be listed, for the caller
    to report. Otherwise that is an error.
    """
    try:
        return dict(sorted(_walk(folder, "", frozenset(), keep_unlistable)))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}. Check its permissions.") from error


def is_visible(name: str) -> bool:
    return not any(map(_is_hidden, name.split("/")))


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path], keep_unlistable: bool) -> Iterator[tuple[str, Path]]:
    real = folder.resolve()
    if real in ancestors:  # a link back up the tree
        return
    for entry in list(os.scandir(folder)):
        if _is_hidden(entry.name):
            continue
        name, path = prefix + printable_name(entry.name), Path(entry.path)
        if not (path.is_dir() if entry.is_symlink() else entry.is_dir()):  # the entry's own test raises for a loop
            yield name, path
            continue
        try:
            yield from _walk(path, f"{name}/", ancestors | {real}, keep_unlistable)
        except OSError:
            if not keep_unlistable:
                raise
            yield name, path


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def printable_name(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
