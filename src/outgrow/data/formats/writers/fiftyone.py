"""A FiftyOneImageClassificationDataset."""

from pathlib import Path, PurePosixPath

from outgrow.data.formats import marks as mark
from outgrow.data.formats.fiftyone import FILE
from outgrow.data.formats.writers.export import Export, Steps, Writer, write_json
from outgrow.data.formats.writers.image_files import flat_names, place


def write(export: Export, folder: Path) -> Steps:
    names = flat_names(export)
    place(export, folder / "data", names)
    numbers = {name: number for number, name in enumerate(export.classes)}
    labels = {}
    for name, item in zip(names, export.items, strict=True):
        # Only a label can hold the marks, so an image without one gets a stand-in.
        label = numbers[item.label] if item.label else mark.NO_SUGGESTION
        attributes = item.image_marks | item.label_marks
        labels[PurePosixPath(name).stem] = {"label": label, "confidence": item.confidence, "attributes": attributes}
    write_json({"classes": export.classes, "labels": labels}, folder / FILE)
    return Steps(
        "Load it in Python, with fiftyone imported as fo:\n"
        f"  dataset = fo.Dataset.from_dir({str(export.out)!r}, fo.types.FiftyOneImageClassificationDataset)",
        f"Change each wrong label, and tag those that are right {mark.CHECKED!r}. Only those come back as your labels. "
        "Export like this, since other types lose what tells them from the rest:\n"
        "  dataset.export('corrected', dataset_type=fo.types.FiftyOneDataset, export_media=False)",
        "corrected",
    )


WRITER = Writer(write)
