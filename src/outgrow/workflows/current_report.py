"""Keeps a run's report up to date with its labels, and writes it no more often than that takes."""

import os
import threading
from pathlib import Path

from outgrow import progress
from outgrow.runs.layout import REPORT, change_times
from outgrow.workflows.shared.run import Run


class CurrentReport:
    def __init__(self, folder: Path) -> None:
        self.folder, self._writing = folder, threading.Lock()
        times, path = change_times(folder), folder / REPORT
        # A review that was killed leaves a report that is older than its labels.
        is_current = path.exists() and path.stat().st_mtime_ns >= max(times)
        self._written_for = times if is_current else None

    def update(self, run: Run, images: str | os.PathLike[str] | None, device: str) -> None:
        """A run that was made without a report does not get one."""
        with self._writing:
            times = change_times(self.folder)  # taken first, since a label may come while the report is drawn
            if times == self._written_for or not (self.folder / REPORT).exists():
                return
            from outgrow.workflows.report import report  # slow to import

            has_images_in_memory = run.saved_in and run.images and not run.images.folder
            with progress.hidden():
                report(run if has_images_in_memory else self.folder, images=images, device=device)
            self._written_for = times
