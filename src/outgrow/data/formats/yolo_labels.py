"""A folder with a text file for each image, from `save_txt` in Ultralytics or `--save-txt` in YOLOv5.

A classifier writes `0.78 mug` for each of its top classes. A detector writes a class's index, the coordinates of a box
or an outline, and then its confidence if `save_conf` was set.
"""

import re
from collections.abc import Iterator

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.first_lines import first_line
from outgrow.data.formats.saved_replies import image_of_file
from outgrow.data.formats.scored_labels import one_box, ranked
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError, quote_first

_CLASS_LINE = re.compile(r"[01]\.\d+ +(?![\d. e+-]*\.\d[\d. e+-]*$)\S.*")  # not a row of scores
_BOX_LINE = re.compile(r"\d+(\s+-?[\d.]+(e[+-]?\d+)?){4,}")
_CLASS_NAMES = "classes.txt"

type Lines = dict[str, list[str]]


def read(document: Document, by_person: bool) -> Findings | None:
    files = {name: file for name, file in document.files.items() if file.suffix == ".txt" and file.name != _CLASS_NAMES}
    # The folder of a run or of a dataset has them in `labels/`.
    files = {name: file for name, file in files.items() if "/labels/" in f"/{name}"} or files
    first = next(filter(None, map(first_line, files.values())), "")
    pattern = next((pattern for pattern in (_CLASS_LINE, _BOX_LINE) if pattern.fullmatch(first)), None)
    if pattern is None:
        return None
    folders = sorted({f"/{name}".rpartition("/labels/")[0] for name in files})
    if len(folders) > 1:
        paths = (f"{document}{folder}/labels" for folder in folders)
        raise InputError(f"{document} holds several folders of YOLO labels: {quote_first(paths)}. Give one of them.")

    by_image: Lines = {}
    for name, file in files.items():
        lines = _lines(file)
        if stray := next((line for line in lines if not pattern.fullmatch(line)), None):
            raise InputError(
                f"{file}: {stray[:80]!r} is not a line of YOLO results such as {first[:80]!r}. "
                "Repair the line, or move the file out of the folder."
            )
        by_image[image_of_file(f"/{name}".rpartition("/labels/")[2].removeprefix("/"))] = lines
    if pattern is _CLASS_LINE:
        return Findings("YOLO classification output", "each line's score and name", _classes(by_image), "probability")
    found = list(_boxes(by_image, _class_names(document)))
    return Findings("YOLO detection labels", "each line's class and confidence", found, "probability")


def _lines(file: Document) -> list[str]:
    return [line.strip() for line in file.text.splitlines() if line.strip()]


def _classes(by_image: Lines) -> list[Finding]:
    found = []
    for row, (image, lines) in enumerate(by_image.items(), 1):
        pairs = (line.split(maxsplit=1) for line in lines)
        found.append(ranked(row, image, ((name, float(score)) for score, name in pairs)))
    return found


def _class_names(folder: Document) -> dict[str, str]:
    """By index, from the list that labelling tools save with the boxes."""
    file = next((file for file in folder.files.values() if file.name == _CLASS_NAMES), None)
    return {str(index): name for index, name in enumerate(_lines(file))} if file else {}


def _boxes(by_image: Lines, names: dict[str, str]) -> Iterator[Finding]:
    are_outlines = len({len(line.split()) for lines in by_image.values() for line in lines}) > 1
    for row, (image, lines) in enumerate(by_image.items(), 1):
        if not lines:
            yield Finding(row, image)
        for line in lines:
            index, *values = line.split()
            yield one_box(row, image, names.get(index, index), _confidence(values, are_outlines))


def _confidence(values: list[str], are_outlines: bool) -> float | None:
    """Coordinates come in pairs, so an odd value is the confidence. Keypoints can come in threes, and hide it."""
    is_tracked = len(values) == 6 and values[-1].isdigit() and not are_outlines  # a box, its confidence, its track
    if is_tracked:
        values = values[:-1]
    if len(values) % 2 == 0 or not (are_outlines or len(values) in (5, 9)):
        return None
    return float(values[-1]) if float(values[-1]) <= 1 else None
