"""What all of Label Studio's exports share: how an image is referred to, and the value that a control gives."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_plus

from outgrow.data.tables.columns import is_file_name
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError, quote_first

CONFIRM = "Submit the tasks in Label Studio, and give the file that its Export button saves."
_KINDS = ("choices", "taxonomy", "rectanglelabels", "polygonlabels", "ellipselabels", "brushlabels", "labels")
_SERVED = re.compile(r"/data/local-files/?\?d=(.+)")
_UPLOAD = re.compile(r"(?:/data/upload/(?:\d+/)?|upload/\d+/(?=[0-9a-f]{8}-))(?:[0-9a-f]{8}-)?([^/]+)$")


def image_name(address: str) -> str:
    """Without what Label Studio adds to the name of a file that was uploaded to it, or that it serves from a folder."""
    if served := _SERVED.search(address):
        return unquote_plus(served[1])
    if upload := _UPLOAD.search(address):
        return upload[1]
    return address


def image_key(data: Mapping[str, Any], document: Document) -> str:
    """The key of a task's data that holds its image. A project may call it anything."""
    if "image" in data:
        return "image"
    keys = [name for name, cell in data.items() if is_file_name(image_name(str(cell)).partition("?")[0])]
    if len(keys) != 1:
        raise InputError(
            f"{document} is from Label Studio, but it is not clear which of {quote_first(data, 20)} is the image. "
            "Rename that one to image."
        )
    return keys[0]


def kind_of(value: Mapping[str, Any]) -> str | None:
    """None for a control that gives no class, such as a rating or a text."""
    return next((kind for kind in _KINDS if kind in value), None)


def labels_of(value: Mapping[str, Any]) -> list[str]:
    """A taxonomy gives the whole path to each class."""
    kind = kind_of(value)
    return [label[-1] if isinstance(label, list) else label for label in value[kind]] if kind else []


def area_of(value: Mapping[str, Any]) -> float | None:
    """None for a label of the whole image."""
    if "width" in value:
        return value["width"] * value["height"]
    return None if kind_of(value) in ("choices", "taxonomy") else 0
