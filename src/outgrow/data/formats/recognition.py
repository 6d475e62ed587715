"""Asks each tool's module in turn whether a file is its own."""

from collections.abc import Sequence
from importlib import import_module

from outgrow.data.formats.findings import Findings
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError

# The modules beside this one. Those with the most particular marks come first.
TOOLS: tuple[str, ...] = (
    # These three write files whose ending misleads, so they must look before another module parses by the ending.
    "vertex_ai",
    "sagemaker_ground_truth",
    "timm",
    "sagemaker_transform",
    "speciesnet",
    "camtrap_dp",
    "addaxai",
    "zamba",
    "pybioclip",
    "rekognition",
    "ultralytics",
    "yolo_labels",
    "megadetector",
    "label_studio",
    "cvat",
    "fiftyone",
    "coco",
    "huggingface",
    "folders",
)


def recognise(document: Document, by_person: bool, tools: Sequence[str] = TOOLS) -> Findings | None:
    for tool in tools:
        try:
            found: Findings | None = import_module(f"outgrow.data.formats.{tool}").read(document, by_person)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{document} looks like a {tool.replace('_', ' ')} file, but a part of it is missing or has another "
                f"form ({error!r}). Export it again, or describe it with --field."
            ) from error
        if found is not None:
            return found
    return None
