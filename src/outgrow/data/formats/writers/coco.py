"""COCO annotations. COCO has no label for a whole image, so each image gets one box that covers it."""

from pathlib import Path

from outgrow.data.formats.coco import FILE
from outgrow.data.formats.writers.export import Export, Steps, Writer, write_json
from outgrow.data.formats.writers.image_files import place_under_own_names, upright_sizes


def write(export: Export, folder: Path) -> Steps:
    numbers = {name: number for number, name in enumerate(export.classes, 1)}
    names, sizes = place_under_own_names(export, folder), upright_sizes(export)
    images, annotations = [], []
    for number, (item, name, (width, height)) in enumerate(zip(export.items, names, sizes, strict=True), 1):
        images.append({"id": number, "file_name": name, "width": width, "height": height, **item.image_marks})
        if item.label:
            box = {"bbox": [0, 0, width, height], "area": width * height, "segmentation": [], "iscrowd": 0}
            label = {"category_id": numbers[item.label], "score": item.confidence, "attributes": item.label_marks}
            annotations.append({"id": number, "image_id": number, **label, **box})
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in numbers.items()]
    info = {"description": "Labels from outgrow"}
    write_json(
        {"info": info, "licenses": [], "categories": categories, "images": images, "annotations": annotations},
        folder / FILE,
    )
    return Steps(
        f"Open {export.path_of(FILE)} with pycocotools, or with any tool that reads COCO.",
        'Change each wrong category_id, and set "checked": true on the annotations that are right. Only those come '
        "back as your labels, unless a tool drops both their scores and their attributes.",
        export.path_of(FILE),
    )


WRITER = Writer(write, FILE)
