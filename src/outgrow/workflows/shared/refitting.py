"""Fits a stored run again, with the same answers, settings and pretrained models, and other labels."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from outgrow import progress
from outgrow.data.images.pictures import Images
from outgrow.data.task import Task
from outgrow.encoders.devices import find_device
from outgrow.methods import METHODS, make_method, method_class
from outgrow.runs.record import RunRecord
from outgrow.runs.stored_task import task_of
from outgrow.runs.training_labels import TrainingLabels
from outgrow.util.memory import NO_MEMORY, Memory
from outgrow.workflows.shared.fitting import Fitting, Stopwatch

# Up to here, the features and opinions that a refit can reuse take a few hundred megabytes.
MOST_IMAGES_REMEMBERED, MOST_CELLS_REMEMBERED = 20_000, 2_000_000


def memory_for(run: RunRecord) -> Memory:
    """Most of the default method's work does not depend on the labels, so a refit need not repeat it."""
    images, classes = len(run.evidence), len(run.model.classes)
    is_small = images <= MOST_IMAGES_REMEMBERED and images * classes <= MOST_CELLS_REMEMBERED
    return Memory() if run.method == "consensus" and is_small else NO_MEMORY


def fit_again(
    run: RunRecord, images: Images, training_labels: TrainingLabels, device: str, workspace: Path, memory: Memory
) -> tuple[RunRecord, Path | None]:
    """The new run, and a checkpoint to delete once it is saved."""
    if run.method not in METHODS:
        if len(training_labels.labels):
            remedy = "run adapt again"
            if run.method == "distill":
                remedy = "give them to the run that it was distilled from, and distill again"
            progress.message(f"A {run.method} run is not refitted here. For the model to learn your labels, {remedy}.")
        return replace(run, images=images), None  # saving it again puts the labels in its output
    new, checkpoint = _fit(run, task_of(run, images, training_labels.labels), device, workspace, memory)
    return training_labels.recorded_in(new), checkpoint


def rehearse(run: RunRecord, images: Images, device: str, memory: Memory) -> None:
    """Fills the memory with a fit that is thrown away. It raises an error if the cache lacks the images' features."""
    run.model.embed.stored(images.pixels_keys)  # to compute them could take hours, which nobody has asked for
    _fit(run, task_of(run, images), device, None, memory)


def _fit(
    run: RunRecord, task: Task, device: str, workspace: Path | None, memory: Memory
) -> tuple[RunRecord, Path | None]:
    chosen = find_device(device, "fp32" if run.precision == "fp32" else "auto", run.precision)
    teacher = run.settings["teacher"] and _pinned(run.settings["teacher"], run.settings["teacher_revision"])
    method = make_method(run.method, _settings(run))
    fit = Fitting(run.method, method, teacher, chosen, chosen, run.settings["seed"], memory=memory)
    # On matrices this small, threads mostly wait for each other, above all while a browser needs the cores too.
    with threadpool_limits(1 if memory.keeps else None, "blas"):
        return fit(task, workspace, Stopwatch())


def _settings(run: RunRecord) -> dict[str, Any]:
    settings = {f.name: run.settings[f.name] for f in fields(method_class(run.method)) if f.name in run.settings}
    own = run.model.encoders[-1]
    for name in ("encoder", "backbone"):
        if settings.get(name) not in (None, "none"):
            settings[name] = _pinned(own.name, own.revision)
    if settings.get("encoder") not in (None, "none"):  # whatever the default is now
        settings["encoder_size"] = own.preprocessing.crop[0]
    return settings


def _pinned(name: str, revision: str | None) -> str:
    return f"{name}@{revision}" if revision and not Path(name).is_absolute() else name
