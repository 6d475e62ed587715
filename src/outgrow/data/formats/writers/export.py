"""What every writer is given, and what it is."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from outgrow.data.formats import marks as mark
from outgrow.data.images.pictures import Picture
from outgrow.data.images.s3 import S3Path


class Item(NamedTuple):
    """One image and its label."""

    name: str
    label: str | None  # None where `predict` answered unsure, or a person said that no class fits
    confidence: float | None
    sha256: str = ""
    is_given: bool = False  # with --labels, so it is exported as checked

    @property
    def image_marks(self) -> dict[str, Any]:
        return {mark.IMAGE: self.name, mark.SHA256: self.sha256}

    @property
    def label_marks(self) -> dict[str, Any]:
        return {mark.SUGGESTED: self.label or mark.NO_SUGGESTION, mark.CHECKED: self.is_given}


@dataclass(frozen=True)
class Export:
    items: Sequence[Item]
    classes: Sequence[str]
    out: Path  # where the user will find it
    is_file: bool  # the labels alone, which refer to the images where they are. Otherwise a folder with both
    copy: bool  # put copies of the images in the folder, and not links
    # Each item's picture, and the folder that they are in. These raise an InputError if there is none.
    pictures: Callable[[], Sequence[Picture]]
    image_folder: Callable[[], Path | S3Path]

    def path_of(self, name: str, is_main: bool = True) -> Path:
        """Where the user will find a file that the writer calls `name`."""
        if not self.is_file:
            return self.out / name
        return self.out if is_main else self.out.with_name(f"{self.out.stem}.{name}")


class Steps(NamedTuple):
    """Sentences for the user, who then gives `labels` to `adapt --labels`."""

    load: str
    correct: str
    labels: str | Path


class Writer(NamedTuple):
    write: Callable[[Export, Path], Steps]  # into an empty folder
    file: str | None = None  # the name of the file of labels, if that is of use without the rest of the folder


def write_json(content: Any, path: Path) -> None:
    """Indented, since a person may edit it."""
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
