"""From probabilities to an outcome, where some mistakes cost more than others."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from outgrow.data.tables.documents import read_text
from outgrow.errors import InputError, quote_first
from outgrow.util.atomic_files import replacing

THRESHOLDS_FILE = "thresholds.json"
UNSURE = "unsure"

Level = Annotated[float, Field(gt=0, le=1)]


class Thresholds(BaseModel, extra="forbid", frozen=True):
    # Up to 0.5, an alarm: the class is chosen from that probability up. Above, a demand: short of it, it is unsure.
    classes: dict[str, Level] = {}
    unsure_below: Level | None = None  # of confidence
    unfamiliar_above: Level | None = None

    def __bool__(self) -> bool:
        return bool(self.classes or self.unsure_below or self.unfamiliar_above)

    def check(self, classes: Sequence[str], source: object) -> None:
        if unknown := [name for name in self.classes if name not in classes]:
            raise InputError(
                f"{source}: the run has no class {quote_first(unknown)}. Its classes are {quote_first(classes)}. "
                "Correct the name. To drop all the earlier thresholds instead, use outgrow thresholds RUN --clear."
            )
        if self and UNSURE in map(str.casefold, classes):
            raise InputError(f"{source}: a class is called {UNSURE!r}, which is that outcome's name. Rename the class.")

    def decide(
        self, probabilities: np.ndarray, unfamiliar: np.ndarray, classes: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each image's label, and the probability of its chosen or likeliest class. An alarm is never `unsure`."""
        levels = np.array([self.classes.get(name, 0) for name in classes], probabilities.dtype)
        excess = probabilities / np.where((levels > 0) & (levels <= 0.5), levels, np.inf)
        alarm = excess.max(1) >= 1
        chosen = np.where(alarm, excess.argmax(1), probabilities.argmax(1))
        confidence = probabilities[np.arange(len(chosen)), chosen]
        doubtful = (confidence < np.maximum(levels[chosen], self.unsure_below or 0)) | (
            unfamiliar > (self.unfamiliar_above or 1)
        )
        return np.where(doubtful & ~alarm, UNSURE, np.array(classes, object)[chosen]), confidence


def read_thresholds(folder: Path, classes: Sequence[str]) -> Thresholds:
    path = folder / THRESHOLDS_FILE
    try:
        thresholds = Thresholds.model_validate_json(read_text(path)) if path.exists() else Thresholds()
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{path} is wrong at {list(problem['loc'])}: {problem['msg']}. Correct or delete it."
        ) from None
    thresholds.check(classes, path)
    return thresholds


def write_thresholds(thresholds: Thresholds, folder: Path) -> None:
    with replacing(folder / THRESHOLDS_FILE) as staging:
        staging.write_text(thresholds.model_dump_json(indent=2) + "\n", encoding="utf-8")
