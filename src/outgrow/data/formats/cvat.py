"""CVAT's exports: the XML of "CVAT for images", and "ImageNet" without images. With images, that is `folders`."""

import re
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from outgrow.data.formats import marks as mark
from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.rivals import file_in
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError

FILE = "annotations.xml"
# CVAT gives whatever it imports the source `file`, and changes either of these when a person edits the label.
_UNTOUCHED = ("auto", "file")
_CONFIRM = (
    "CVAT gives the source 'auto' or 'file' to a label that a model made or that was imported. "
    f"To confirm one, tick its attribute {mark.CHECKED!r}, or set the label anew."
)


def read(document: Document, by_person: bool) -> Findings | None:
    file = file_in(document, r"(annotations|default)\.xml")
    if file is None:
        return _read_imagenet_lists(document, by_person)
    root = file.xml
    if root is None or root.tag != "annotations" or (root.find("version") is None and root.find("meta") is None):
        return None
    if root.find("track") is not None and root.find("image") is None:
        raise InputError(f"{document} is in the format 'CVAT for video'. Export it as 'CVAT for images'.")

    # A tag speaks of the whole image, so shapes count only in a file that has no tags.
    has_tags = root.find("image/tag") is not None
    collector = Collector(document, by_person)
    for row, image in enumerate(root.iterfind("image"), 1):
        name = image.attrib["name"]
        parts = image.findall("tag") if has_tags else [shape for shape in image if "label" in shape.attrib]
        if not parts:
            collector.add_no_answer(row, name)
        for part in parts:
            marks = {attribute.attrib["name"]: attribute.text for attribute in part.findall("attribute")}
            if renamed := re.fullmatch(mark.RENAMED_PATTERN, name.rpartition("/")[2]):
                marks[mark.SHA256] = renamed[1]
            score = _score(part.get("score") or marks.get("score") or marks.get("confidence"))
            box = collector.rank(score, _area(part)) if len(parts) > 1 else None
            by_model = part.get("source") in _UNTOUCHED
            collector.add(row, name, [part.attrib["label"]], [score], box=box, marks=marks, by_model=by_model)
    return collector.findings(
        "CVAT annotations", "the labels of tags" if has_tags else "the labels of shapes", _CONFIRM
    )


def _score(text: str | None) -> float | None:
    """An attribute called confidence may also hold a word, such as `high`."""
    try:
        return float(text or "")
    except ValueError:
        return None


def _area(part: Element) -> float | None:
    """Of the rectangle around a shape. A tag has none."""
    number = {name: _score(text) or 0 for name, text in part.attrib.items()}
    if "points" in part.attrib:
        xs, ys = zip(*(map(float, point.split(",")) for point in part.attrib["points"].split(";")), strict=True)
        return (max(xs) - min(xs)) * (max(ys) - min(ys))
    match part.tag:
        case "tag":
            return None
        case "box":
            return (number["xbr"] - number["xtl"]) * (number["ybr"] - number["ytl"])
        case "ellipse":
            return 4 * number["rx"] * number["ry"]
        case "mask":
            return number["width"] * number["height"]
    return 0


def _read_imagenet_lists(folder: Document, by_person: bool) -> Findings | None:
    """synsets.txt has the classes. Each other file has lines of an image's name and the numbers of its classes."""
    synsets = file_in(folder, r"synsets\.txt")
    if synsets is None:
        return None
    classes = dict(enumerate(synsets.text.splitlines()))
    home = next(PurePosixPath(name).parent for name, file in folder.files.items() if file is synsets)
    found = []
    for name, file in folder.files.items():
        if file.suffix != ".txt" or file is synsets or PurePosixPath(name).parent != home:
            continue
        for row, line in enumerate(file.text.splitlines(), 1):
            if parts := re.fullmatch(r'("[^"]*"\S*|\S+)([ \d]*)', line):  # a name with spaces is in quotes
                image, labels = parts[1].replace('"', ""), [classes[int(number)] for number in parts[2].split()]
                box = 1 if len(labels) > 1 and not by_person else None
                found += [Finding(row, image, [label], box=box) for label in labels] or [Finding(row, image)]
            elif line.strip():
                raise InputError(f"{file}, row {row}: this is not an image and class numbers. Export it again.")
    return Findings("CVAT ImageNet lists", "class numbers, named in synsets.txt", found) if found else None
