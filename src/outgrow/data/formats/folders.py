"""A folder or zip archive with a subfolder for each class, as torchvision reads and CVAT's ImageNet export writes."""

from typing import Any

from outgrow.data.formats import marks as mark
from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.tables.columns import is_file_name
from outgrow.data.tables.documents import Document

FILE = "outgrow.json"  # in a folder that outgrow wrote: the class of each subfolder, and the marks of each file
NO_LABEL = "no_label"
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_RESULT_ENDINGS = (".json", ".txt", ".csv", ".out")
_TOOL, _FIELDS = "a folder for each class", "the folders' names"


def read(document: Document, by_person: bool) -> Findings | None:
    for name in document.files:
        if name.rpartition("/")[2] == FILE:
            return _read_own(document, name.removesuffix(FILE), by_person)

    paths = [name.split("/") for name in document.files if is_file_name(name)]
    level = _class_level(paths)
    if level is None or (not by_person and _has_result_files(document)):
        return None
    # A class's folder is no part of an image's name, unless it is needed to tell two images apart.
    short_names = ["/".join(path[level + 1 :] or path[level:]) for path in paths]
    is_distinct = len(set(short_names)) == len(paths)
    found = []
    for row, (path, short_name) in enumerate(zip(paths, short_names, strict=True), 1):
        has_label = len(path) > level + 1 and path[level] != NO_LABEL
        found.append(Finding(row, short_name if is_distinct else "/".join(path), [path[level]] if has_label else ()))
    return Findings(_TOOL, _FIELDS, found)


def _class_level(paths: list[list[str]]) -> int | None:
    """How deep the classes' folders are: below any folder that holds everything, and below train and test."""
    level = 0
    while names := {path[level] for path in paths if len(path) > level + 1}:
        if len(names) > 1 and not {name.lower() for name in names} <= _SPLITS:
            return level
        level += 1
    return None


def _has_result_files(folder: Document) -> bool:
    """Whether most images have a file such as 1.json beside them. Then that holds the answer, not the folder."""
    images = [name for name in folder.files if is_file_name(name)]
    results = {name.rpartition(".")[0] for name, file in folder.files.items() if file.suffix in _RESULT_ENDINGS}
    return 2 * sum(name in results or name.rpartition(".")[0] in results for name in images) > len(images)


def _read_own(document: Document, home: str, by_person: bool) -> Findings:
    record = document.files[home + FILE].json
    collector = Collector(document, by_person)
    paths = [name.removeprefix(home).split("/") for name in document.files if name.startswith(home)]
    for row, path in enumerate(paths, 1):
        marks: dict[str, Any] = record["files"].get(path[-1], {})
        if not (marks or is_file_name(path[-1])):
            continue
        if len(path) == 1 or path[0] == NO_LABEL:
            collector.add_no_answer(row, path[-1], marks)
            continue
        if record[mark.CHECKED]:
            marks = marks | {mark.CHECKED: record[mark.CHECKED]}
        # A file that the record lacks may be one of ours that was renamed, so it is not known to have been moved.
        collector.add(row, path[-1], [record["classes"].get(path[0], path[0])], marks=marks, by_model=not marks)
    confirm = f'A file counts once it is moved. If all have been looked at, set "checked": true at the top of {FILE}.'
    return collector.findings(_TOOL, _FIELDS, confirm)
