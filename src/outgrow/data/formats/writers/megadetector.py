"""MegaDetector's format. It keeps a class only on a detection, so each image gets one that covers it."""

from pathlib import Path

from outgrow.data.formats import marks as mark
from outgrow.data.formats.megadetector import CHECKED, FILE
from outgrow.data.formats.writers.export import Export, Steps, Writer, write_json
from outgrow.data.formats.writers.image_files import IMAGES, place_under_own_names


def write(export: Export, folder: Path) -> Steps:
    numbers = {name: str(number) for number, name in enumerate(export.classes)}
    images = []
    for item, name in zip(export.items, place_under_own_names(export, folder), strict=True):
        # An image without a label keeps its detection, since one with none would be hidden as empty.
        detection = {"category": "1", "conf": 1.0, "bbox": [0.0, 0.0, 1.0, 1.0]}
        if item.label:
            detection["classifications"] = [[numbers[item.label], item.confidence]]
        marks = {**item.image_marks, mark.SUGGESTED: item.label or mark.NO_SUGGESTION, CHECKED: item.is_given}
        images.append({"file": name, "detections": [detection], **marks})
    content = {
        "info": {"format_version": "1.6", "classifier": "outgrow"},
        "detection_categories": {"1": "animal"},  # the name that other tools look for
        "classification_categories": {number: name for name, number in numbers.items()},
        "images": images,
    }
    write_json(content, folder / FILE)
    where = "your image folder" if export.is_file else export.path_of(IMAGES)
    return Steps(
        f"Import {export.path_of(FILE)} as recognition data in Timelapse, or in any tool that reads MegaDetector's "
        f"results. Its paths start from {where}.",
        f'Change each wrong classification, and set "{CHECKED}": true on the images that are right. '
        "Only those come back as your labels.",
        export.path_of(FILE),
    )


WRITER = Writer(write, FILE)
