"""Class names, and matching labels to them by name or by index."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from outgrow.errors import InputError, quote_first

MAX_CLASSES = 20_000


class NumberedClasses(list[str]):
    """Classes from a file that gives each its index, which need not count from 0."""

    def __init__(self, by_index: Mapping[int, str]) -> None:
        super().__init__(name for _, name in sorted(by_index.items()))
        self.places = {index: place for place, index in enumerate(sorted(by_index))}


class UnknownLabels(InputError):
    def __init__(self, message: str, labels: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.labels = labels


def fold(name: str) -> str:
    """One form for spellings that differ in case, spacing, quotes or a full stop. A single letter keeps its case."""
    name = unicodedata.normalize("NFKC", name).strip('"').removesuffix(".") or name
    return re.sub(r"[\s_]+", " ", name).casefold() if len(name) > 1 else name


def check_count(classes: Sequence[str], source: str, remedy: str) -> None:
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no class"
        raise InputError(f"{source} names {found}, and at least two are needed. {remedy}")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{source} names {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Merge some.")


def classes_among(labels: Iterable[str]) -> list[str]:
    """The classes that some labels imply, sorted, each under its commonest spelling."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(fold(label), label)
    return sorted(spellings.values(), key=lambda name: (int(name) if name.isdecimal() else float("inf"), fold(name)))


def by_name(labels: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """The class number of each label that names a class."""
    spellings = Counter(map(fold, classes))
    numbers = {fold(name): number for number, name in enumerate(classes) if spellings[fold(name)] == 1}
    numbers |= {name: number for number, name in enumerate(classes)}
    found = {label: numbers.get(label, numbers.get(fold(label))) for label in labels}
    return {label: number for label, number in found.items() if number is not None}


def match_labels(first_rows: Mapping[str, int], classes: Sequence[str], source: str) -> dict[str, int]:
    """The class number of every label, by name or else by index. `first_rows` says where each label first stands."""
    named = by_name(first_rows, classes)
    rest = [label for label in first_rows if label not in named]
    places = classes.places if isinstance(classes, NumberedClasses) else {n: n for n in range(len(classes))}
    indices, indexed = {}, {}
    for label in rest:
        if match := re.fullmatch(r"(?i)(?:label_|class_)?(\d{1,9})(?:\.0)?(?: (.+))?", label):
            indices[label] = int(match[1])
            place = places.get(indices[label])
            if place is not None and fold(match[2] or classes[place]) == fold(classes[place]):
                indexed[label] = place

    if unknown := [label for label in rest if label not in indexed]:
        counts_from_one = {indices.get(label) for label in unknown} == {len(classes)} and 0 not in indices.values()
        if counts_from_one and not isinstance(classes, NumberedClasses):
            raise InputError(
                f"{source}, row {first_rows[unknown[0]]}: {unknown[0]!r} not among the indices of {len(classes)} "
                f"classes, which count from 0. These seem to count from 1. {how_to_number(classes, 1)}"
            )
        raise UnknownLabels(
            f"{source}, row {first_rows[unknown[0]]}: {quote_first(unknown)} not among the {len(classes)} classes "
            f"({quote_first(classes)}), by name or by index. "
            "Correct the label, or add its class to --classes.",
            unknown,
        )
    clashing = [label for label, number in named.items() if label.isdecimal() and int(label) != number]
    if indexed and clashing:
        label = next(iter(indexed))
        raise InputError(
            f"{source}, row {first_rows[label]}: {label!r} can only be an index, but {clashing[0]!r} is a class's "
            "name, so the labels are ambiguous. Write every label as its class's name."
        )
    return named | indexed


def how_to_number(classes: Sequence[str], start: int) -> str:
    return f"If so, start each line of --classes with its index, as in '{start}: {classes[0]}'."
