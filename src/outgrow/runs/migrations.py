"""Brings what earlier releases stored up to date as it is read. No other module knows how their runs differ."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from outgrow.data.answers.prompts import class_prompts
from outgrow.encoders.encoder import Encoder
from outgrow.runs.folder_swap import partial_folder, remove, run_folder_lock
from outgrow.runs.label_rows import COLUMNS
from outgrow.runs.layout import FILES, PREDICTIONS, predictions_edited
from outgrow.util.atomic_files import edited_name

_SETTINGS_OF_EVERY_RELEASE = ("encoder", "encoder_size", "seed", "teacher", "words", "prompts", "shares")


def upgrade_settings(
    stored: dict[str, Any], method: str, classes: Sequence[str], encoders: Sequence[Encoder]
) -> dict[str, Any]:
    settings = dict(stored)
    if method == "consensus" and "vote_weight" in stored:
        # Up to 0.3 the default was another method, and some of its settings share their names with today's.
        settings = {name: value for name, value in stored.items() if name in _SETTINGS_OF_EVERY_RELEASE}
        settings["before_release_0.4"] = {name: value for name, value in stored.items() if name not in settings}
    if "teacher_revision" not in settings:  # up to 0.3, known only if the teacher is one of the model's encoders
        settings["teacher_revision"] = {one.name: one.revision for one in encoders}.get(settings["teacher"])
    for name, defaults in zip(("words", "prompts"), class_prompts(classes), strict=True):
        if not settings.get(name):  # 0.1 stored no words, and a student up to 0.3 stored neither
            settings[name] = dict(zip(classes, defaults, strict=True))
    return settings


def upgrade_summary(stored: dict[str, Any], method: str) -> dict[str, Any]:
    """Up to 0.3, only the method's name told whether it learned from the teacher. 0.1 took no labels."""
    summary = {"learned_from_teacher": method not in ("dine", "beta", "cvh-tdn"), "unused_labels": [], **stored}
    return summary | {"counts": {"labelled": 0, **stored["counts"]}}


def keeps_given_labels_in_evidence(stored_summary: dict[str, Any]) -> bool:
    """Up to 0.3 there was no given-labels.csv. In a later run, a missing one was deleted on purpose."""
    return "unused_labels" not in stored_summary


def given_labels_in(taught: pd.DataFrame, stored_summary: dict[str, Any]) -> pd.DataFrame:
    """The rows that given-labels.csv would have had. `taught` has every label that the model learned from."""
    from_review = taught["sha256"][taught["image"].isin(stored_summary.get("reviewed", []))]
    return taught[~taught["sha256"].isin(from_review)].assign(note="", time="")[COLUMNS]


def finish_interrupted_move(folder: Path) -> None:
    """0.3 moved a person's files out of the earlier run only after the new one was in place."""
    old = partial_folder(folder) / "old"
    with run_folder_lock(folder):
        if old.exists() and not folder.exists():
            old.rename(folder)
        for path in list(old.glob("*")):
            if path.name not in FILES or (path.name == PREDICTIONS and predictions_edited(old)):
                target = folder / path.name
                path.rename(folder / edited_name(target) if target.exists() else target)
        remove(old)
