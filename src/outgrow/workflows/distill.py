"""`distill`: a smaller, faster model that learns a run's corrected labels."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from outgrow import progress
from outgrow.arrays import best_classes
from outgrow.compute.launcher import join_processes
from outgrow.compute.threads import calls_a_second
from outgrow.data.images.pictures import Picture
from outgrow.encoders.devices import find_device
from outgrow.encoders.size import count_encoder
from outgrow.errors import InputError
from outgrow.methods import make_method
from outgrow.methods.consensus.outlook import estimate_outlook
from outgrow.model.classifier import Model
from outgrow.model.decision import THRESHOLDS_FILE
from outgrow.runs.layout import TRUTH_FILE
from outgrow.runs.publishing import Destination
from outgrow.runs.record import RunRecord, count_answers
from outgrow.runs.run_images import RunImages
from outgrow.runs.stored_task import task_of
from outgrow.runs.unused_labels import unused_labels
from outgrow.workflows.shared.fitting import Fitting, Stopwatch
from outgrow.workflows.shared.run import Run, RunLike, open_run, save_run

TIMED_SECONDS = 2


def distill(
    run: RunLike,
    *,
    student: str | Path | None = None,
    images: str | os.PathLike[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
    settings: Mapping[str, Any] | None = None,
    **more_settings: Any,
) -> Run:
    """A run whose model is the student. `summary["distilled"]` compares it with the original.

    `images` is the folder of the run's images, if it has moved.
    """
    original = open_run(run)
    if out is not None and not isinstance(run, Run) and Path(out).resolve() == original.folder:
        raise InputError(f"{out} is the run to distill, and would be replaced. Give --out a new folder.")
    destination, chosen = None if out is None else Destination(Path(out)), find_device(device, precision)
    if folder := original.saved_in:
        for note in unused_labels(original, folder):
            progress.message(note)
    own = {**(settings or {}), **more_settings, **({"backbone": student} if student else {})}
    method = make_method("outgrow.methods.distillation:Distil", own, "distill")
    task = task_of(original, RunImages(original, images).all())
    task = replace(task, answers=original.scores("final").to_numpy(np.float32))

    processes = join_processes(chosen.name)
    fit = Fitting("distill", method, None, chosen, chosen.shared_by(processes), seed)
    if not (destination and processes.is_first):
        student_run = Run.of(_as_successor(fit(task, None, Stopwatch())[0], original))
        return replace(student_run, truth=original.kept_truth())
    with destination:
        fitted, checkpoint = fit(task, destination.workspace, Stopwatch())
        successor = _as_successor(fitted, original)
        if (destination.folder / THRESHOLDS_FILE).exists():  # those set for an earlier student stay
            successor = replace(successor, model=fitted.model)
        truth = None if (destination.folder / TRUTH_FILE).exists() else original.kept_truth()
        return save_run(successor, destination, report, checkpoint, truth=truth)


def _as_successor(student: RunRecord, original: RunRecord) -> RunRecord:
    """The student takes the original's place, so it gets its thresholds, a person's labels, and the same yardsticks."""
    inherited = original.evidence.filter(regex="^(blackbox/|zero_shot/|given_label$|no_class$)")
    by_a_person = original.given_labels.fillna(original.checked_labels)
    if by_a_person.notna().any():
        inherited = inherited.assign(checked_label=by_a_person)
    counts = count_answers(original.scores("blackbox").to_numpy(), student.scores("final").to_numpy())
    summary = student.summary | {
        "counts": student.summary["counts"] | counts,
        "learned_from_teacher": original.summary["learned_from_teacher"],
        "consistency": original.summary.get("consistency", {}),
        "distilled": _comparison(student, original),
        **_outlook(student, original),
    }
    return replace(
        student,
        model=replace(student.model, thresholds=original.model.thresholds),
        evidence=student.evidence.drop(columns=inherited.columns, errors="ignore").join(inherited),
        summary=summary,
    )


def _comparison(student: RunRecord, original: RunRecord) -> dict[str, Any]:
    assert student.images
    held = student.evidence["held_out"]
    agrees = student.model_predictions["label"] == original.model_predictions["label"]
    return {
        "held_out": int(held.sum()),
        "agreement": 100 * float(agrees[held].mean()),
        "teacher": _cost(replace(original.model, device=student.model.device), student.images.pictures),
        "student": _cost(student.model, student.images.pictures),
    }


def _outlook(student: RunRecord, original: RunRecord) -> dict[str, Any]:
    """The student's, from its held-out images. They are few, so a warning about the original passes on as it is."""
    inherited = {name: value for name, value in original.summary.items() if name in ("new_images", "unrecognised")}
    if "new_images" not in inherited or not inherited["new_images"]["can_replace"]:
        return inherited
    held = student.evidence["held_out"].to_numpy()
    corrected = original.scores("final").to_numpy()[held]
    answers = best_classes(original.scores("blackbox").to_numpy()[held], corrected)
    outlook = estimate_outlook(corrected, student.scores("final").to_numpy()[held].argmax(1), answers)
    return outlook.to_summary(original.model.classes) if outlook else {}


def _cost(model: Model, pictures: list[Picture]) -> dict[str, float]:
    """The speed is from decoded pixels, past the feature cache, with every core busy."""
    device, sample = model.embed.device, pictures[0].decode(256)
    batch = [sample] * device.batch_size
    rate = len(batch) * calls_a_second(model.embed.fresh, batch, device.workers, TIMED_SECONDS)
    parameters = model.head.weight.size + sum(count_encoder(encoder)[0] for encoder in model.encoders)
    return {"million_parameters": parameters / 1e6, "images_per_second": rate}
