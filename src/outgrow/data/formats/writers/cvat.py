"""CVAT for images 1.1, with a tag on each image, and the labels with which to create the task."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from outgrow.data.formats import marks as mark
from outgrow.data.formats.cvat import FILE
from outgrow.data.formats.writers.export import Export, Steps, Writer, write_json
from outgrow.data.formats.writers.image_files import IMAGES, place_under_own_names, upright_sizes
from outgrow.data.formats.writers.xml_files import add_texts, write_xml

LABELS = "cvat-labels.json"
# CVAT drops an attribute that the task's labels do not declare.
_ATTRIBUTES: list[dict[str, Any]] = [
    {"name": mark.CHECKED, "mutable": False, "input_type": "checkbox", "default_value": "false", "values": ["false"]},
    {"name": mark.SUGGESTED, "mutable": False, "input_type": "text", "default_value": "", "values": [""]},
]


def write(export: Export, folder: Path) -> Steps:
    root = Element("annotations")
    add_texts(root, version="1.1")
    root.append(_meta(export))
    names, sizes = place_under_own_names(export, folder), upright_sizes(export)
    for number, (item, name, (width, height)) in enumerate(zip(export.items, names, sizes, strict=True)):
        image = SubElement(root, "image", id=str(number), name=name, width=str(width), height=str(height))
        if item.label:
            tag = SubElement(image, "tag", label=item.label, source="manual" if item.is_given else "auto")
            SubElement(tag, "attribute", name=mark.CHECKED).text = str(item.is_given).lower()
            SubElement(tag, "attribute", name=mark.SUGGESTED).text = item.label
    write_xml(root, folder / FILE, with_declaration=True)
    write_json([{"name": name, "type": "tag", "attributes": _ATTRIBUTES} for name in export.classes], folder / LABELS)
    images = "your image folder" if export.is_file else export.path_of(IMAGES)
    return Steps(
        f"Create a CVAT task from a zip of the images inside {images}, with {export.path_of(LABELS, is_main=False)} "
        f"pasted as its raw labels. Then upload {export.path_of(FILE)} as annotations in the format CVAT 1.1.",
        f"Change each wrong tag, tick {mark.CHECKED!r} on those that are right, and export as CVAT for images 1.1. "
        "Only those tags come back as your labels.",
        "EXPORTED.zip",
    )


def _meta(export: Export) -> Element:
    meta = Element("meta")
    task = SubElement(meta, "task")
    add_texts(task, name="outgrow", size=str(len(export.items)), mode="annotation")
    labels = SubElement(task, "labels")
    for name in export.classes:
        label = SubElement(labels, "label")
        add_texts(label, name=name, type="tag")
        attributes = SubElement(label, "attributes")
        for attribute in _ATTRIBUTES:
            add_texts(
                SubElement(attributes, "attribute"),
                **attribute | {"mutable": "False", "values": attribute["values"][0]},
            )
    return meta


WRITER = Writer(write, FILE)
