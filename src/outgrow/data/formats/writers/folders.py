"""A subfolder for each class."""

from pathlib import Path

from outgrow.data.formats import marks as mark
from outgrow.data.formats.folders import FILE, NO_LABEL
from outgrow.data.formats.writers.export import Export, Steps, Writer, write_json
from outgrow.data.formats.writers.file_names import DistinctNames, safe_name
from outgrow.data.formats.writers.image_files import flat_names, place


def write(export: Export, folder: Path) -> Steps:
    """A class without images gets no folder, since torchvision refuses an empty one."""
    distinct = DistinctNames([FILE, NO_LABEL])
    safe_first = sorted(export.classes, key=lambda name: safe_name(name) != name)  # those keep their own names
    subfolders = {name: distinct.take(safe_name(name)) for name in safe_first}
    files = dict(zip(flat_names(export), export.items, strict=True))
    place(
        export, folder, [f"{subfolders[item.label] if item.label else NO_LABEL}/{name}" for name, item in files.items()]
    )
    record = {
        mark.CHECKED: False,
        "classes": {subfolder: name for name, subfolder in subfolders.items()},
        "files": {name: item.image_marks | item.label_marks for name, item in files.items()},
    }
    write_json(record, folder / FILE)
    return Steps(
        f"Open {export.out} in a file manager, or with torchvision's ImageFolder.",
        "Move each wrong image to its class's folder, and make that folder if it is missing. Only moved images come "
        f'back as your labels, unless you set "checked": true at the top of {export.path_of(FILE)}.',
        export.out,
    )


WRITER = Writer(write)
