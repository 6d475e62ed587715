"""`adapt`: read the images and the answers, fit a method, and save the run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from outgrow.compute.launcher import ONE_PROCESS, join_processes
from outgrow.compute.ray_cluster import connected
from outgrow.data.answers.class_list import Lines, read_classes
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.mapping import MappingLike
from outgrow.data.answers.prompts import Descriptions
from outgrow.data.answers.sources import AnswersLike
from outgrow.data.hints import SharesLike
from outgrow.data.images.pictures import Images, ImagesLike, read_images
from outgrow.data.task import read_task
from outgrow.encoders.devices import find_devices
from outgrow.encoders.encoder import TEACHER
from outgrow.errors import InputError
from outgrow.methods import make_method
from outgrow.runs.publishing import Destination
from outgrow.runs.training_labels import gather_labels
from outgrow.training.settings import Watch
from outgrow.workflows.shared.fitting import Fitting, Stopwatch
from outgrow.workflows.shared.run import Run, save_run


def adapt(
    images: ImagesLike | Images,
    predictions: AnswersLike,
    *,
    fields: Mapping[str, str] | None = None,
    scores: str | None = None,
    classes: Lines | None = None,
    mapping: MappingLike | None = None,
    labels: AnswersLike | None = None,
    groups: AnswersLike | None = None,
    shares: SharesLike | None = None,
    method: str = "consensus",
    teacher: str | Path | None = TEACHER,
    descriptions: Descriptions | None = None,
    prompts: Lines | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
    watch: Watch | None = None,
    settings: Mapping[str, Any] | None = None,
    **more_settings: Any,
) -> Run:
    """Correct a black box's `predictions` for `images`, and fit a model that classifies new images without it.

    `fields` says where `predictions` has its "image", "label" and "score", and `scores` what scale those are on.
    The method's own settings go in `settings`, or as keywords. With `out`, the run is also saved there, and training
    resumes from its last checkpoint. `watch` sees a gradient method's outputs after each epoch. `ray` is the address
    of a cluster to embed on.
    """
    stage, learner = Stopwatch(), make_method(method, {**(settings or {}), **more_settings})
    teacher = None if teacher == "none" else teacher
    if teacher is None and learner.TEACHER_USE == "required":
        raise InputError(f"{method} needs a vision-language teacher. Leave --teacher out, or use consensus.")
    if teacher is None and learner.TEACHER_USE == "optional" and not learner.views():
        raise InputError("With no teacher and no encoder, nothing looks at the images. Leave one of the two out.")
    if (groups is not None or shares is not None) and not learner.TAKES_GROUPS_AND_SHARES:
        raise InputError(f"{method} cannot use --groups or --shares. Leave them out, or use consensus.")
    described = Fields.of(fields, scores)
    destination = None if out is None else Destination(Path(out))

    with connected(ray, device) as cluster:
        with stage("read"):
            classes = None if classes is None else read_classes(classes)
            images = read_images(images, on_cluster=bool(cluster))
            training_labels = gather_labels(destination.folder if destination else None, labels, images, classes)
            task = read_task(
                images,
                predictions,
                classes,
                descriptions,
                prompts,
                mapping,
                training_labels.labels,
                groups,
                shares,
                described,
            )
            ours, embedding = find_devices(device, precision, cluster)

        processes = join_processes(ours.name) if learner.TRAINS else ONE_PROCESS
        fit = Fitting(method, learner, teacher, ours, embedding.shared_by(processes), seed, watch)
        if not (destination and processes.is_first):
            return Run.of(training_labels.recorded_in(fit(task, None, stage)[0]))
        with destination:
            record, checkpoint = fit(task, destination.workspace, stage)
            return save_run(training_labels.recorded_in(record), destination, report, checkpoint)
