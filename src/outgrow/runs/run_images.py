"""Finding again the images that a run was adapted on."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from outgrow import progress
from outgrow.data.images.listing import File, is_listable, list_files
from outgrow.data.images.pictures import Images, Picture, hash_all
from outgrow.data.images.s3 import location
from outgrow.errors import InputError, quote_first
from outgrow.runs.record import RunRecord


class RunImages:
    """By row of the run's evidence. A file counts only if its content is still what the run saw."""

    def __init__(self, run: RunRecord, folder: str | os.PathLike[str] | None = None) -> None:
        self.names, self.digests = list(run.evidence["image"]), list(run.evidence["sha256"])
        self._scales = run.model.scales
        self._searching = threading.Lock()  # a page asks for many images at once, and one search serves them all
        stored = folder or run.summary["images"]
        self.folder = location(stored) if stored else None
        self._found: dict[int, Picture | None] = (
            dict(enumerate(run.images.pictures)) if run.images and not folder else {}
        )
        if folder and not any(self.get(row) for row in range(min(len(self.names), 20))):
            raise InputError(
                f"{folder} does not hold this run's images, such as {quote_first(self.names, 2)}. Check --images."
            )

    def get(self, row: int) -> Picture | None:
        return self.present([row]).get(row)

    def present(self, rows: Iterable[int]) -> dict[int, Picture]:
        wanted = [int(row) for row in rows]
        new = sorted({row for row in wanted if row not in self._found})  # an archive is quickest to read in order
        sources = [(self.names[row], self._file(self.names[row])) for row in new]
        shown = progress.counted("Finding the images", new) if len(new) > 1 else new
        for row, picture in zip(shown, hash_all(sources), strict=True):
            if isinstance(picture, Picture) and picture.digest == self.digests[row]:
                self._found[row] = picture.on_scales(self._scales)
            else:
                with self._searching:
                    elsewhere = self._by_content.get(self.digests[row])
                self._found[row] = elsewhere and replace(elsewhere, name=self.names[row]).on_scales(self._scales)
        return {row: found for row in wanted if (found := self._found[row])}

    def _file(self, name: str) -> File:
        """A folder is listed only if the name is not a file in it, as in an archive."""
        path = (self.folder or Path()) / name
        return self._listed.get(name, path) if isinstance(path, Path) and not path.is_file() else path

    @cached_property
    def _listed(self) -> Mapping[str, File]:
        return list_files(self.folder) if self.folder and is_listable(self.folder) else {}

    @cached_property
    def _by_content(self) -> dict[str, Picture]:
        """For images that were renamed, or were named by paths that no longer hold."""
        found = hash_all(list(self._listed.items()))
        return {picture.digest: picture for picture in found if isinstance(picture, Picture)}

    def all(self) -> Images:
        return replace(Images(self.each_of(range(len(self.names))), {}, self.names), folder=self.folder)

    def each_of(self, rows: Sequence[int]) -> list[Picture]:
        found = self.present(rows)
        if missing := [self.names[row] for row in rows if row not in found]:
            remedy = "If their folder has moved, give it with --images. Otherwise adapt again."
            if self.folder is None:
                remedy = "They were given as a list, which a saved run does not keep. Adapt again into the same folder."
            raise InputError(
                f"{len(missing):,} of the run's images are missing or changed, such as {quote_first(missing, 2)}. "
                f"{remedy}"
            )
        return list(found.values())
