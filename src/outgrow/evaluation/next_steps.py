"""The things that a verdict can tell its reader to do."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from outgrow.runs.record import RunRecord

REVIEW = "outgrow review RUN"
PREDICT = "outgrow predict RUN NEW_IMAGES --out new.csv"


@dataclass(frozen=True)
class Step:
    advice: str
    command: str = ""  # in which RUN stands for the run's folder


def command_for(command: str, folder: Path | None) -> str:
    return command.replace("RUN", shlex.quote(str(folder))) if folder else command


AUDIT = Step("Measure it: label about fifty images in the Audit queue of the review page.", REVIEW)
AUDIT_THE_GAIN = Step("Label about fifty more images, in the queue Audit the gain of the review page.", REVIEW)
USE_THE_MODEL = Step("Use the labels in predictions.csv, and let this run's model classify your new images.", PREDICT)
USE_THE_LABELS = Step("Use the labels in predictions.csv. For new images, ask the black box and adapt again.")
USE_ZERO_SHOT = Step("Zero-shot alone does better here, so repeat your adapt command with --method zero-shot.")


def improve(run: RunRecord) -> Step:
    if run.summary.get("distilled"):  # a refit cannot teach a student
        return Step("Improve the original run on its review page, or choose a larger --student, and distill again.")
    return Step("Label about fifty images in the Improve queue of the review page, and refit.", REVIEW)


def keep_the_black_box(run: RunRecord) -> Step:
    repair = improve(run)
    return Step(f"Go on using the black box's labels until this run is repaired. {repair.advice}", repair.command)
