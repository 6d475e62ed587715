"""Opening a run folder, and putting one in place whole or not at all."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from outgrow import progress
from outgrow.data.classes import by_name
from outgrow.encoders.devices import find_device
from outgrow.errors import InputError
from outgrow.files import set_aside
from outgrow.model.classifier import Model
from outgrow.model.decision import THRESHOLDS_FILE, Thresholds, write_thresholds
from outgrow.model.files import FILES, REPORT, is_run, predictions_edited, read_model, read_run, write_run
from outgrow.model.originals import Originals
from outgrow.model.run import Run
from outgrow.settings import build


def load(run: str | os.PathLike[str], *, device: str = "auto", precision: str = "auto") -> Model:
    """The model in a run folder."""
    model = read_model(Path(run))[1]
    return replace(model, device=find_device(device, precision, model.fitted_precision))


def load_run(run: str | os.PathLike[str]) -> Run:
    """All of a run folder: the model, the predictions, the evidence and the summary."""
    return read_run(Path(run))


def set_thresholds(
    run: str | os.PathLike[str],
    classes: Mapping[str, float | str] | None = None,
    *,
    unsure_below: float | None = None,
    unfamiliar_above: float | None = None,
    clear: bool = False,
) -> Thresholds:
    """Change how `predict` and `serve` decide, and return all that is now set. `clear` first drops the earlier ones."""
    model, classes = read_model(Path(run), not clear)[1], classes or {}
    if unfamiliar_above is not None and model.familiarity is None:
        raise InputError(f"{run} has no unfamiliar score. Adapt again to give it one.")
    numbers = by_name(classes, model.classes)
    named = {model.classes[numbers[name]] if name in numbers else name: level for name, level in classes.items()}
    levels = {"unsure_below": unsure_below, "unfamiliar_above": unfamiliar_above}
    changes = {name: level for name, level in levels.items() if level is not None}
    thresholds = build(Thresholds, {**dict(model.thresholds), **changes, "classes": model.thresholds.classes | named})
    thresholds.check(model.classes, "The thresholds")
    if clear or named or changes:
        write_thresholds(thresholds, Path(run))
    return thresholds


class Destination:
    """Holds `RUN.partial` while a run is made, then swaps the result in."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._refuse_other_content()
        if os.path.ismount(self.folder):
            raise InputError(f"{self.folder} is a mount point, which cannot be replaced. Give --out a subfolder.")
        self.partial = self.folder.with_name(f"{self.folder.name}.partial")
        self.workspace = self.partial / "work"  # for checkpoints; outlives a failure
        self._new, self._old, self._marker = self.partial / "new", self.partial / "old", self.partial / "outgrow"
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
        self._recover()
        return self

    def __exit__(self, *exception: object) -> None:
        self._recover()
        self._lock.release()
        if not self.workspace.exists() or _is_empty(self.workspace):
            shutil.rmtree(self.partial, ignore_errors=True)

    def publish(self, run: Run, report: bool, checkpoint: Path | None = None) -> None:
        """The checkpoint is deleted once the run is in place."""
        self._new.mkdir()
        write_run(run, self._new)
        if report:
            from outgrow.evaluation.report.page import render

            (self._new / REPORT).write_text(render(run, Originals(run), self.folder), encoding="utf-8")
        self._refuse_other_content()  # again: a long run leaves time for a folder to appear
        if self.folder.exists():
            self.folder.rename(self._old)
        self._new.rename(self.folder)
        if checkpoint:
            checkpoint.unlink()

    def _recover(self) -> None:
        """Finish or undo a swap. It is safe to be killed at any point of this, and to run it again."""
        if self._old.exists() and not self.folder.exists():
            self._old.rename(self.folder)
        if self._old.exists():
            if predictions_edited(self._old):
                name = set_aside(self._old / "predictions.csv", self.folder)
                progress.say(f"The earlier predictions.csv had been edited, and is kept as {self.folder / name}")
            earlier, later = self._old / THRESHOLDS_FILE, self.folder / THRESHOLDS_FILE
            if earlier.exists() and later.exists():
                if earlier.read_bytes() == later.read_bytes():
                    earlier.unlink()
                else:
                    progress.say(f"The earlier thresholds are kept as {self.folder / set_aside(earlier, self.folder)}")
            for path in self._old.iterdir():
                if path.name not in FILES:
                    if (self.folder / path.name).exists():
                        raise InputError(f"{path} and {self.folder / path.name} both exist. Keep one of them.")
                    path.rename(self.folder / path.name)
            shutil.rmtree(self._old)
        with suppress(FileNotFoundError):
            shutil.rmtree(self._new)

    def _refuse_other_content(self) -> None:
        if self.folder.exists() and not is_run(self.folder) and not _is_empty(self.folder):
            raise InputError(f"{self.folder} exists and is not a run, so it is left alone. Change --out.")


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
