"""`predict`: classify new images with a run's model."""

import codecs
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from outgrow.arrays import blocks
from outgrow.compute.ray_cluster import connected
from outgrow.data.images.pictures import ImagesLike, read_images
from outgrow.data.tables.cell_text import write_csv
from outgrow.encoders.devices import find_devices
from outgrow.errors import InputError
from outgrow.model.classifier import Model
from outgrow.runs.layout import AUDIT_FILE, FILES, GIVEN_FILE, LABELS_FILE, is_run
from outgrow.workflows.load import model_of
from outgrow.workflows.shared.output_files import own_output, refuse_other_file
from outgrow.workflows.shared.run import RunLike


def predict(
    run: RunLike | Model,
    images: ImagesLike,
    *,
    probabilities: bool = False,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """image, label, confidence and unfamiliar, then with `probabilities` a column per class.

    Unreadable files are left out, and listed with their reasons in the result's `attrs["skipped"]`.
    """
    model = run if isinstance(run, Model) else model_of(run)
    if out is not None:
        _check_destination(Path(out))
    with connected(ray, device) as cluster:
        if (device, precision, ray) != ("auto", "auto", None):
            model = replace(model, device=find_devices(device, precision, cluster, model.fitted_precision)[1])
        read = model.embed.store(read_images(images, on_cluster=bool(cluster)))

    has_clash = any(name.lower() in ("image", "label", "confidence", "unfamiliar") for name in model.classes)
    prefix = "p_" if has_clash else ""
    digests, parts = read.digests, []
    for rows in blocks(len(read)):  # so that the features of a large folder are never all in memory
        scores, outcomes = model.outcomes(model.embed.stored(digests[rows]))
        parts.append(pd.DataFrame(outcomes))
        if probabilities:
            parts[-1] = parts[-1].join(pd.DataFrame(scores, columns=[prefix + name for name in model.classes]))
    table = pd.concat(parts, ignore_index=True)
    table.insert(0, "image", read.names)
    if out is not None:
        with own_output(Path(out), "predict") as staging:
            write_csv(table, staging)
    table.attrs["skipped"] = read.skipped
    return table


def _check_destination(path: Path) -> None:
    if path.is_dir() or (path.name in (*FILES, AUDIT_FILE, GIVEN_FILE, LABELS_FILE) and is_run(path.parent)):
        raise InputError(f"{path} is a folder or part of a run, so it is left alone. Give --out a new CSV file.")
    if path.suffix.lower() != ".csv":
        raise InputError(f"The predictions are CSV, which {path} does not say. Give --out a name that ends in .csv.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Change --out.") from error
    refuse_other_file(path, "predict", _holds_predictions)


def _holds_predictions(path: Path) -> bool:
    heading = b"image,label,confidence"
    with path.open("rb") as file:
        return file.read(100).removeprefix(codecs.BOM_UTF8).startswith(heading)
