"""Class names: the list, matching labels to it, and the words that the teacher reads for each."""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text, first_rows_of
from outgrow.data.tables.documents import read_table, read_text
from outgrow.errors import InputError, quote_first

MAX_CLASSES = 20_000
DESCRIPTION = ("description", "descriptions")
PROMPTS = ("a photo of a {}.", "this is a photo of {}.", "{}")

Lines = str | os.PathLike[str] | Iterable[Any]
Descriptions = str | os.PathLike[str] | Mapping[Any, str | Sequence[str]]


class UnknownLabels(InputError):
    def __init__(self, message: str, labels: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.labels = labels


def fold(name: str) -> str:
    """One form for spellings that differ only in case, spacing or a full stop. A single letter keeps its case."""
    name = unicodedata.normalize("NFKC", name).removesuffix(".") or name
    return re.sub(r"[\s_]+", " ", name).casefold() if len(name) > 1 else name


def read_classes(classes: Lines) -> list[str]:
    """One class per line, in the black box's index order."""
    source, lines = _lines(classes, "The class list")
    if source.lower().endswith((".csv", ".tsv")):
        lines = [(row, _only_cell(line, row, source)) for row, line in lines]
        has_header = lines and columns.plain(lines[0][1]) in columns.LABEL
        if has_header:
            lines = lines[1:]
    first_rows: dict[str, int] = {}
    for row, name in lines:
        if name in first_rows:
            raise InputError(f"{source}, rows {first_rows[name]} and {row}: {name!r} is listed twice. Rename one.")
        first_rows[name] = row
    check_count(list(first_rows), source, "List each class on a line of its own.")
    return list(first_rows)


def _only_cell(line: str, row: int, source: str) -> str:
    if len(line) > 1 and line[0] == line[-1] == '"' and '"' not in line[1:-1]:
        return line[1:-1]
    if re.search(r"[,;\t]", line):
        raise InputError(
            f"{source}, row {row}: {line!r} has several columns. "
            "Keep only the class names, one per line, in the black box's index order."
        )
    return line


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
    indexed = {}
    for label in rest:
        match = re.fullmatch(r"(?i)(?:label_|class_)?(\d+)(\.0)?", label)
        if match and int(match[1]) < len(classes):
            indexed[label] = int(match[1])

    if unknown := [label for label in rest if label not in indexed]:
        raise UnknownLabels(
            f"{source}, row {first_rows[unknown[0]]}: {quote_first(unknown)} not among the {len(classes)} classes "
            f"({quote_first(classes)}), by name or by index from 0. "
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


def class_prompts(
    classes: Sequence[str], descriptions: Descriptions | None = None, prompts: Lines | None = None
) -> tuple[list[list[str]], list[list[str]]]:
    """For each class, its words and every prompt filled with them."""
    described = _read_descriptions(descriptions, classes) if descriptions is not None else {}
    templates = _read_prompts(prompts) if prompts is not None else PROMPTS
    words = [described.get(number) or [_in_words(name)] for number, name in enumerate(classes)]
    return words, [[template.replace("{}", text) for text in texts for template in templates] for texts in words]


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_+", " ", name).strip().lower() or name


def _read_prompts(prompts: Lines) -> list[str]:
    if isinstance(prompts, str) and "{}" in prompts:  # one prompt, and not a file's name
        prompts = [prompts]
    source, lines = _lines(prompts, "The prompt list")
    if not lines:
        raise InputError(f"{source} has no prompt. Write one per line, with {{}} where the class's name goes.")
    for row, prompt in lines:
        if "{}" not in prompt:
            raise InputError(f"{source}, row {row}: {prompt!r} has no {{}}. Put {{}} where the class's name goes.")
    return [prompt for _, prompt in lines]


def _read_descriptions(descriptions: Descriptions, classes: Sequence[str]) -> dict[int, list[str]]:
    rows: list[Any]  # row number, class, and a text or several
    if isinstance(descriptions, Mapping):
        source = "The descriptions"
        rows = [(row, *item) for row, item in enumerate(descriptions.items(), 1)]
    else:
        source = str(descriptions)
        table = read_table(Path(descriptions), lambda name: columns.plain(name) in DESCRIPTION)
        words = columns.find(table.columns, DESCRIPTION)
        name = columns.find((heading for heading in table.columns if heading != words), columns.LABEL)
        if name and words:
            table = table[[name, words]]
        if table.shape[1] != 2 or table.empty:
            raise InputError(f"{source} must have a column headed class, one headed description, and some rows.")
        rows = list(table.itertuples())
        if by_name(table.columns[:1], classes):  # there is no header, so what was taken for one is the first row
            rows.insert(0, (1, *table.columns))

    rows = [(row, cell_text(name), texts) for row, name, texts in rows if cell_text(name)]
    first_rows = first_rows_of([name for _, name, _ in rows], [row for row, _, _ in rows])
    numbers = match_labels(first_rows, classes, source)
    described: dict[int, list[str]] = {}
    for _, name, texts in rows:
        several = texts if isinstance(texts, list | tuple) else [texts]
        described.setdefault(numbers[name], []).extend(filter(None, map(cell_text, several)))
    return described


def _lines(given: Lines, title: str) -> tuple[str, list[tuple[int, str]]]:
    """The source's name, and its non-empty lines with their numbers."""
    if isinstance(given, str | os.PathLike):
        title, text = str(given), read_text(Path(given))
        try:
            given = json.loads(text) if title.lower().endswith(".json") else text.split("\n")
        except ValueError as error:
            raise InputError(f"{title} is not valid JSON: {error}. Give a list of names.") from error
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(f'{title} must be a list of texts, such as ["cat", "dog"], or a file with one per line.')
    return title, [(row, text) for row, text in enumerate(map(cell_text, given), 1) if text]
