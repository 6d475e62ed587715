"""Labels in the formats of other tools. Each tool has one module, with a `Writer` called WRITER."""

from importlib import import_module
from typing import TYPE_CHECKING

from outgrow.errors import InputError, quote_first

if TYPE_CHECKING:
    from outgrow.data.formats.writers.export import Writer

FORMATS = ("folders", "label-studio", "cvat", "fiftyone", "coco", "huggingface", "megadetector")


def find_writer(name: str) -> Writer:
    if name not in FORMATS:
        raise InputError(f"There is no format {name!r}. Choose from {quote_first(FORMATS, len(FORMATS))}.")
    writer: Writer = import_module(f"{__name__}.{name.replace('-', '_')}").WRITER
    return writer
