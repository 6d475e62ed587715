"""`labels`: write a run's labels in another tool's format."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from outgrow.data.formats.writers import find_writer
from outgrow.data.formats.writers.export import Export, Item, Steps, Writer
from outgrow.data.images.s3 import S3Path
from outgrow.errors import InputError
from outgrow.workflows.shared.current_labels import UNSURE_BELOW, CurrentLabels, current_labels
from outgrow.workflows.shared.output_folders import UntouchedOutput
from outgrow.workflows.shared.run import RunLike

_FILE_ENDINGS = (".json", ".jsonl", ".xml", ".parquet", ".csv", ".zip")


@dataclass(frozen=True)
class ExportedLabels:
    path: Path
    images: int
    unlabelled: int  # of those, which `predict` called unsure
    selection: str  # what `only` meant, in words
    steps: Steps | None  # None if no image was selected, and so nothing was written
    no_class: int = 0  # of the images, which also have no label, since a person said that no class fits


def export_labels(
    run: RunLike | pd.DataFrame,
    format: str,
    out: str | os.PathLike[str],
    *,
    only: str | None = None,
    unsure_below: float | None = None,
    images: str | os.PathLike[str] | None = None,
    copy: bool = False,
) -> ExportedLabels:
    """Write the labels of a run, or the output of `predict`, for another tool. `only` is "changed" or "unsure".

    `out` is a folder for the labels and the images, or a file for the labels alone if it has that format's ending.
    """
    writer, path, output = find_writer(format), Path(out), UntouchedOutput("outgrow labels")
    is_file = _is_file(path, writer, format)
    _check_selection(only, unsure_below)
    if copy and is_file:
        raise InputError(f"{path} is a file of labels, so --copy has nowhere to put images. Give --out a folder.")
    output.refuse_other_content(path)
    labels = current_labels(run, images)
    if not is_file and isinstance(labels.folder, Path) and path.resolve().is_relative_to(labels.folder.resolve()):
        raise InputError(f"{path} is inside the image folder, where adapt would find each image twice. Change --out.")

    chosen, selection = _select(labels, only, unsure_below)
    if chosen.empty:
        return ExportedLabels(path, 0, 0, selection, None)

    pictures = cache(lambda: labels.pictures(list(chosen.index)))
    if images and not labels.run_images:  # the hashes let corrections find images that have been renamed since
        chosen = chosen.assign(sha256=[picture.digest for picture in pictures()])
    export = Export(_items(chosen), labels.classes, path, is_file, copy, pictures, lambda: _image_folder(labels))
    with output.staging(path.resolve()) as staging:
        steps = writer.write(export, staging)
        files = {file: export.path_of(file.name, file.name == writer.file) for file in staging.iterdir()}
        output.put_in_place(files if is_file else {staging: path.resolve()})
    no_class = int(chosen["no_class"].sum())
    return ExportedLabels(path, len(chosen), int(chosen["label"].isna().sum()) - no_class, selection, steps, no_class)


def _is_file(path: Path, writer: Writer, format: str) -> bool:
    ending = Path(writer.file).suffix if writer.file else None
    if path.suffix.lower() in _FILE_ENDINGS and path.suffix.lower() != ending:
        remedy = f"Give --out a folder, such as {path.with_suffix('')}"
        remedy += f", or a file that ends in {ending}" if ending else ""
        raise InputError(f"The format {format} is not written as a {path.suffix} file. {remedy}.")
    return path.suffix.lower() == ending


def _check_selection(only: str | None, unsure_below: float | None) -> None:
    if only not in (None, "changed", "unsure"):
        raise InputError(f"--only cannot be {only!r}. Give changed or unsure.")
    if unsure_below is not None and only != "unsure":
        raise InputError("--unsure-below chooses the images for --only unsure. Give both, or neither.")
    if unsure_below is not None and not 0 < unsure_below <= 1:
        raise InputError(f"--unsure-below cannot be {unsure_below:g}. Give a confidence above 0 and up to 1.")


def _select(labels: CurrentLabels, only: str | None, unsure_below: float | None) -> tuple[pd.DataFrame, str]:
    table = labels.table
    if only is None:
        return table, ""
    if only == "changed":
        if "changed" not in table:
            raise InputError("The output of predict has no black box's labels to differ from. Give --only unsure.")
        wanted, words = table["changed"], "changed from the black box's label"
    elif labels.has_thresholds and unsure_below is None:
        wanted, words = table["unsure"], "unsure by the run's thresholds"
    else:
        level = unsure_below or UNSURE_BELOW
        wanted, words = table["confidence"] < level, f"below a confidence of {level:g}"
    return table[wanted & ~table["by_person"]].sort_values("confidence", kind="stable"), words


def _items(table: pd.DataFrame) -> list[Item]:
    rows = table[["image", "label", "confidence", "sha256", "given"]].itertuples(index=False)
    return [
        Item(name, label, round(confidence, 4), digest, given) if pd.notna(label) else Item(name, None, None, digest)
        for name, label, confidence, digest, given in rows
    ]


def _image_folder(labels: CurrentLabels) -> Path | S3Path:
    if isinstance(labels.folder, S3Path) or (labels.folder and labels.folder.is_dir()):
        return labels.folder
    raise InputError(
        "This file must say which folder the images are in, and none is known. "
        "Give that folder as --images, or give --out a folder, which then holds the images too."
    )
