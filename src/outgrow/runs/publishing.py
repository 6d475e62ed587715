"""Putting a run in its folder, whole or not at all, with all that a person added to the run before it."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from outgrow import progress
from outgrow.errors import InputError
from outgrow.model.decision import THRESHOLDS_FILE
from outgrow.runs.carry_over import carry_over
from outgrow.runs.folder_swap import finish_swap, link, partial_folder, remove, run_folder_lock, swap_in
from outgrow.runs.layout import AUDIT_FILE, FILES, PREDICTIONS, REPORT, is_run, predictions_edited
from outgrow.runs.record import RunRecord
from outgrow.runs.storage import recover, write_run
from outgrow.util.atomic_files import edited_name

RenderReport = Callable[[RunRecord, Path], str]  # from a run, and the folder with its audit, to HTML


class Destination:
    """Holds `RUN.partial` while a run is made, then swaps the result in."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if os.path.ismount(self.folder):
            raise InputError(f"{self.folder} is a mount point, which cannot be replaced. Give --out a subfolder.")
        recover(self.folder)
        self._refuse_other_content()
        self.partial = partial_folder(self.folder)
        self.workspace = self.partial / "work"  # for checkpoints; outlives a failure
        self._new, self._marker = self.partial / "new", self.partial / "outgrow"
        self._lock = FileLock(self.partial / "lock")

    def __enter__(self) -> Self:
        if self.partial.exists() and not self._marker.exists() and not _is_empty(self.partial):
            raise InputError(f"{self.partial} is in the way, and outgrow did not make it. Move it, or change --out.")
        try:
            self.partial.mkdir(parents=True, exist_ok=True)
            self._marker.touch()
            self._lock.acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another run is writing {self.folder}. Wait for it, or change --out.") from error
        except OSError as error:
            raise InputError(f"{self.folder} cannot be written: {error.strerror}. Change --out.") from error
        remove(self._new)
        return self

    def __exit__(self, *exception: object) -> None:
        finish_swap(self.folder)
        remove(self._new)
        self._lock.release()
        if not self.workspace.exists() or _is_empty(self.workspace):
            remove(self.workspace)
            (self.partial / "lock").unlink(missing_ok=True)  # before the marker, without which the folder is not ours
            shutil.rmtree(self.partial, ignore_errors=True)

    def publish(
        self,
        run: RunRecord,
        render_report: RenderReport | None,
        reviewed_in: Path | None = None,
        keep_report: bool = False,
    ) -> RunRecord:
        """Returns the run as it was saved, with the person's labels in its output.

        `reviewed_in` is another folder in which this run was given labels, which come along. With `keep_report`, the
        earlier run's report stays until it is written again.
        """
        self._new.mkdir()
        announced = run.summary["unused_labels"]
        with run_folder_lock(self.folder):
            self._refuse_other_content()  # again: a long run leaves time for a folder to appear
            run = carry_over(run, self.folder, self._new, reviewed_in)
            write_run(run, self._new)
            if render_report:
                has_audit = self._new if (self._new / AUDIT_FILE).exists() else self.folder
                (self._new / REPORT).write_text(render_report(run, has_audit), encoding="utf-8")
            kept = self._keep_edited_files()
            swap_in(self._new, self.folder, set(FILES) - {REPORT} if keep_report else FILES)
        for line in [*kept, *(note for note in run.summary["unused_labels"] if note not in announced)]:
            progress.message(line)
        return run

    def _keep_edited_files(self) -> list[str]:
        names = [PREDICTIONS] if predictions_edited(self.folder) else []
        earlier, later = self.folder / THRESHOLDS_FILE, self._new / THRESHOLDS_FILE
        if earlier.exists() and later.exists() and earlier.read_bytes() != later.read_bytes():
            names.append(THRESHOLDS_FILE)
        kept = {name: edited_name(self.folder / name) for name in names}
        for name, new_name in kept.items():
            link(self.folder / name, self._new / new_name)
        return [f"The earlier {name} is kept as {self.folder / new_name}" for name, new_name in kept.items()]

    def _refuse_other_content(self) -> None:
        if self.folder.exists() and not is_run(self.folder) and not _is_empty(self.folder):
            raise InputError(f"{self.folder} exists and is not a run, so it is left alone. Change --out.")


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
