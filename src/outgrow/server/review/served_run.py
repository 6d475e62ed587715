"""The run behind the review page, which follows its folder through refits and new runs."""

import os
import threading
from typing import Any

from outgrow.data.labels import now
from outgrow.errors import InputError, OutgrowError
from outgrow.runs.layout import REPORT, change_times
from outgrow.server.review.catalogue import Catalogue
from outgrow.util.hashing import fingerprint
from outgrow.workflows.review import Refit, Review
from outgrow.workflows.shared.run import RunLike

CHANGES_LISTED = 6


class ServedRun:
    """Requests come on many threads. None of them waits for a refit, so labels are saved while one is running."""

    def __init__(self, run: RunLike, images: str | os.PathLike[str] | None, device: str) -> None:
        self._images, self._device = images, device
        self._replacing = threading.Lock()
        self._is_refitting = False
        self._open(Review(run, images, device))
        self.identity = fingerprint(str(self.review.folder))

    def _open(self, review: Review) -> None:
        found = review.run_images
        if not any(found.get(row) for row in range(min(len(found.names), 20))):
            raise InputError("The run's images are not where they were. Give their folder with --images.")
        self.review, self.catalogue = review, Catalogue(review)
        # The page numbers images and classes, so it has to start again if these change.
        self._contents = fingerprint(review.run.model.classes, found.digests)
        self._last_refit: dict[str, Any] | None = None
        self._preparation: threading.Thread | None = None

    def follow_folder(self) -> None:
        """Opens the run that another command has put in the folder, if there is one."""
        if not self._is_refitting and not self.review.run.saved_in:
            with self._replacing:
                if not self._is_refitting and not self.review.run.saved_in:
                    self._open(Review(self.review.folder, self._images, self._device))

    def describe(self) -> dict[str, Any]:
        folder = self.review.folder
        return {"run": self.identity, "name": folder.name, "classes": self.review.run.model.classes, "now": now()}

    def status(self) -> dict[str, Any]:
        """What a page asks for again and again, to learn what other tabs and commands have done."""
        folder = self.review.folder
        return {
            "contents": self._contents,
            "version": fingerprint(change_times(folder), self._is_refitting),
            "hasReport": (folder / REPORT).exists(),
            "newLabels": self.catalogue.count_new_labels(),
            "isRefitting": self._is_refitting,
            "lastRefit": self._last_refit,
        }

    def expect_refit(self) -> None:
        """Prepares for it in the background, once, while the person goes on labelling."""
        with self._replacing:
            if not (self._preparation or self._is_refitting or self._last_refit):
                self._preparation = threading.Thread(target=self.review.prepare_refit)
                self._preparation.start()

    def refit(self) -> None:
        with self._replacing:
            if self._is_refitting:
                raise OutgrowError("A refit is running already.")
            self._is_refitting = True
        try:
            if self._preparation:
                self._preparation.join()
            result = self.review.refit(report=False)
            self.catalogue.before_refit = result.changes["before"]
            self._last_refit = _describe_refit(result)
        finally:
            self._is_refitting = False


def _describe_refit(result: Refit) -> dict[str, Any]:
    commonest = result.changes[["before", "after"]].value_counts().head(CHANGES_LISTED)
    return {
        "time": now(),
        "labels": result.labels,
        "changed": len(result.changes),
        "changes": commonest.reset_index().to_dict("records"),
    }
