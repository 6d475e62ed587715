"""Writes the report again once the person pauses, so that no label and no refit waits for it."""

import threading

from outgrow import progress
from outgrow.errors import OutgrowError
from outgrow.server.review.served_run import ServedRun

PAUSE_SECONDS = 10


class ReportUpdates:
    def __init__(self, served: ServedRun) -> None:
        self._served, self._planning = served, threading.Lock()
        self._timer: threading.Timer | None = None

    def after_a_pause(self) -> None:
        with self._planning:
            self._cancel()
            self._timer = threading.Timer(PAUSE_SECONDS, self._write)
            self._timer.daemon = True
            self._timer.start()

    def finish(self) -> None:
        self._cancel()
        self._write()

    def _cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _write(self) -> None:
        try:
            self._served.review.update_report()
        except (OutgrowError, OSError) as error:
            progress.message(f"The report could not be brought up to date. Your labels are saved. {error}")
