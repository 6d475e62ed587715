"""Label Studio tasks with our labels as predictions, and the labelling configuration that shows them."""

import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from outgrow.data.formats import marks as mark
from outgrow.data.formats.label_studio import FILE
from outgrow.data.formats.writers.export import Export, Item, Steps, Writer, write_json
from outgrow.data.formats.writers.image_files import IMAGES, place_under_own_names
from outgrow.data.formats.writers.xml_files import write_xml

CONFIG = "config.xml"
_CONTROL, _PICTURE = "choice", "image"


def write(export: Export, folder: Path) -> Steps:
    names = place_under_own_names(export, folder)
    images = export.image_folder() if export.is_file else export.out / IMAGES
    if isinstance(images, Path):
        # Label Studio serves a folder only from below its document root, and never the root itself.
        images = images.resolve()
        addresses = [f"/data/local-files/?d={quote(f'{images.name}/{name}')}" for name in names]
        root = shlex.quote(str(images.parent))
        start = (
            "Start Label Studio like this:\n"
            "  LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root} label-studio\n"
        )
    else:
        addresses, start = [str(images / name) for name in names], ""
    write_json([_task(item, address) for item, address in zip(export.items, addresses, strict=True)], folder / FILE)
    write_xml(_config(export), folder / CONFIG, with_declaration=False)
    return Steps(
        f"{start}Create a project with {export.path_of(CONFIG, is_main=False)} as its labelling interface. "
        f"Add {images} as a source storage, without syncing it. Then import {export.path_of(FILE)}.",
        "Submit each task that you look at, and export the project as JSON. "
        "Only submitted tasks come back as your labels.",
        "EXPORTED.json",
    )


def _task(item: Item, address: str) -> dict[str, Any]:
    task: dict[str, Any] = {"data": {_PICTURE: address, **item.image_marks}, "annotations": [], "predictions": []}
    if item.label:
        result = [{"from_name": _CONTROL, "to_name": _PICTURE, "type": "choices", "value": {"choices": [item.label]}}]
        task["predictions"].append({"model_version": "outgrow", "score": item.confidence, "result": result})
        if item.is_given:
            task["annotations"].append({"result": result})
        else:
            task["data"][mark.SUGGESTED] = item.label
    return task


def _config(export: Export) -> Element:
    view = Element("View")
    SubElement(view, "Image", name=_PICTURE, value=f"${_PICTURE}", zoom="true")
    choices = SubElement(view, "Choices", name=_CONTROL, toName=_PICTURE, choice="single")
    for name in export.classes:
        SubElement(choices, "Choice", value=name)
    return view


WRITER = Writer(write, FILE)
