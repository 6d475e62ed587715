"""The words that the teacher reads for each class."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from outgrow.data.answers.class_list import Lines, numbered_lines, read_list
from outgrow.data.answers.classes import by_name, match_labels
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text, first_rows_of
from outgrow.data.tables.documents import read_table
from outgrow.errors import InputError

DESCRIPTION = ("description", "descriptions")
PROMPTS = ("a photo of a {}.", "this is a photo of {}.", "{}")

Descriptions = str | os.PathLike[str] | Mapping[Any, str | Sequence[str]]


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
    source, content = read_list(prompts, "The prompt list")
    lines = numbered_lines(content, source)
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
