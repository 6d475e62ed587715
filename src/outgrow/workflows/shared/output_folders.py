"""What `labels` writes: a folder, or a few files side by side. An earlier one is replaced only if it is untouched."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from outgrow.errors import InputError
from outgrow.runs.folder_swap import remove
from outgrow.util.atomic_files import sync
from outgrow.util.hashing import file_digest, fingerprint
from outgrow.workflows.shared.output_files import WrittenInTheCache


class UntouchedOutput:
    def __init__(self, command: str) -> None:
        self.command, self.written = command, WrittenInTheCache(command)

    def refuse_other_content(self, path: Path) -> None:
        if path.is_mount() or path.resolve() == Path.cwd():
            raise InputError(f"{path} is in use, so it cannot be replaced. Give --out a new folder inside it.")
        is_empty = not path.is_symlink() and path.is_dir() and not any(path.iterdir())
        if os.path.lexists(path) and not is_empty and not self.written.wrote(_digest(path)):
            raise InputError(
                f"{path} exists, and is not as {self.command} left it. It may hold corrections or other work, so it is "
                "left alone. Change --out."
            )

    @contextmanager
    def staging(self, beside: Path) -> Iterator[Path]:
        """Yields an empty folder from which things can be renamed to `beside`. What is left in it is deleted."""
        try:
            beside.parent.mkdir(parents=True, exist_ok=True)
            holder = Path(tempfile.mkdtemp(".partial", f".{beside.name}.", beside.parent))
        except OSError as error:
            raise InputError(f"{beside} cannot be written: {error.strerror}. Change --out.") from error
        try:
            (holder / "new").mkdir()  # with the usual permissions, which the holder lacks
            yield holder / "new"
        finally:
            remove(holder)

    def put_in_place(self, moves: Mapping[Path, Path]) -> None:
        """From paths in the staging folder, or that folder itself, to their destinations."""
        for staged, path in moves.items():
            for labels in filter(Path.is_file, [staged, *staged.glob("*")]):
                sync(labels)
            self.written.writing(_digest(staged))
            self.refuse_other_content(path)
        for staged, path in moves.items():
            if path.is_dir() or (staged.is_dir() and path.exists()):
                path.rename(staged.with_name(f"{staged.name}.earlier"))
            staged.replace(path)


def _digest(path: Path) -> str:
    """Of every name and all content below a path. A link counts by where it points."""
    if path.is_symlink():
        return fingerprint("link", path.readlink())
    if path.is_dir():
        return fingerprint({inner.name: _digest(inner) for inner in path.iterdir()})
    return file_digest(path) if path.is_file() else "neither a file nor a folder"
