"""COCO annotations, and COCO results: https://cocodataset.org/#format-data and #format-results"""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Findings
from outgrow.data.formats.rivals import file_in
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError, quote_first

FILE = "coco.json"
# As outgrow, Roboflow, CVAT, FiftyOne and Label Studio name the file in a folder.
_IN_A_FOLDER = r"(.*coco|instances_.*|annotations|labels|result)\.json"


def read(document: Document, by_person: bool) -> Findings | None:
    file = file_in(document, _IN_A_FOLDER)
    content: Any = file.json if file else None
    if _lists_images(content):
        tool, dataset, annotations = "COCO annotations", content, content.get("annotations") or []
    elif file and _is_results(content):
        tool, dataset, annotations = "COCO results", _dataset_beside(file, content), content
    else:
        return None

    names = {category["id"]: category["name"] for category in dataset["categories"]}
    by_image: dict[Any, list[Any]] = defaultdict(list)
    for annotation in annotations:
        by_image[annotation["image_id"]] += annotation.get("segments_info", [annotation])  # a panoptic file nests them

    collector = Collector(document, by_person)
    for row, image in enumerate(dataset["images"], 1):
        if image["id"] not in by_image:
            collector.add_no_answer(row, image["file_name"], image)
        for annotation in by_image.get(image["id"], ()):
            attributes = annotation.get("attributes")
            marks = image | annotation | (attributes if isinstance(attributes, dict) else {})
            score = marks.get("score")
            label, box = names[annotation["category_id"]], collector.rank(score, _area(annotation))
            collector.add(row, image["file_name"], [label], [score], box=box, marks=marks, by_model=score is not None)
    confirm = 'To confirm a label, set "checked": true in the attributes of its annotation.'
    return collector.findings(tool, "category_id and any score", confirm)


def _lists_images(content: Any) -> bool:
    if not (isinstance(content, dict) and "categories" in content and isinstance(content.get("images"), list)):
        return False
    return all(isinstance(image, dict) and {"id", "file_name"} <= image.keys() for image in content["images"][:1])


def _is_results(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    if not (isinstance(first, dict) and {"image_id", "category_id", "score"} <= first.keys()):
        return False
    return bool({"bbox", "segmentation", "keypoints"} & first.keys()) or isinstance(first["image_id"], int)


def _dataset_beside(file: Document, results: list[Any]) -> Any:
    """Results hold only numbers. The names are in the file that the model was run on."""
    images, categories = ({result[name] for result in results} for name in ("image_id", "category_id"))
    fitting = {}
    for other in map(Document, cast(Path, file.path.parent).iterdir()):
        with suppress(InputError):  # a file that has nothing to do with these results may be damaged
            if other.suffix == ".json" and other.name != file.name and _lists_images(dataset := other.json):
                has_images = images <= {image["id"] for image in dataset["images"]}
                if has_images and categories <= {category["id"] for category in dataset["categories"]}:
                    fitting[other.name] = dataset
    if len(fitting) == 1:
        return next(iter(fitting.values()))
    problem = f"{file} holds COCO results, which give images and categories only by number"
    if fitting:
        raise InputError(
            f"{problem}, and several files beside it could name them: {quote_first(sorted(fitting))}. "
            "Put it in a folder with only the one that the model was run on."
        )
    raise InputError(
        f'{problem}. Put the COCO file that lists all of those "images" and "categories" in the same folder.'
    )


def _area(annotation: dict[str, Any]) -> float | None:
    box = annotation.get("bbox")
    return annotation.get("area") or (box[2] * box[3] if box else None)
