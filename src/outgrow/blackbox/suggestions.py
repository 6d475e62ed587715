"""Showing a reply that could not be read, with the JMESPath expression that would most likely read it."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from outgrow.blackbox.failures import Unreadable
from outgrow.blackbox.service import Service
from outgrow.data.tables import columns
from outgrow.errors import InputError

SHOWN_CHARACTERS = 600
MAX_DEPTH = 8


def explain(failure: Unreadable, service: Service, ending: str) -> InputError:
    shown = service.redact(json.dumps(failure.reply, ensure_ascii=False, default=str))
    if len(shown) > SHOWN_CHARACTERS:
        shown = f"{shown[:SHOWN_CHARACTERS]} ..."
    lines = [f"A reply from {service.address} cannot be read: {service.redact(str(failure))[:300].rstrip('.')}.", shown]
    is_chat = isinstance(failure.reply, dict) and "choices" in failure.reply
    expression = suggest_answer(failure.reply) if service.SUGGESTS_ANSWER and not is_chat else None
    if expression:
        lines.append(service.redact(f"Try --api http --set {shlex.quote(f'answer={expression}')}"))
    return InputError("\n".join([*lines, ending]))


def suggest_answer(reply: Any) -> str | None:
    found = list(_candidates(reply, "", "", 0))
    if not found:
        return None
    _, expression = max(found, key=lambda candidate: candidate[0])
    return expression


def _candidates(value: Any, path: str, name: str, depth: int) -> Iterator[tuple[int, str]]:
    """Pairs of points and an expression that gives an answer. Familiar field names and fractions earn points."""
    if depth > MAX_DEPTH or not isinstance(value, dict | list) or not value:
        return
    points = 1 if columns.plain(name) in (*columns.LABEL, *columns.SCORE) else 0
    items = list(value.values()) if isinstance(value, dict) else value
    if len(items) > 1 and all(map(_is_number, items)):
        if any(item % 1 for item in items):
            points += 2
        yield points, path or "@"
    elif isinstance(value, dict):
        yield from _record_fields(value, path, points)
        for key, item in value.items():
            yield from _candidates(item, _joined(path, _quoted(key)), key, depth + 1)
    elif isinstance(value[0], dict):
        yield from _record_fields(value[0], f"{path}[]", points + 1)
        yield from _candidates(value[0], f"{path}[0]", "", depth + 1)
    elif isinstance(value[0], str) or (isinstance(value[0], list) and len(value[0]) == 2):
        yield points + 1, path or "@"
    else:
        yield from _candidates(value[0], f"{path}[0]", name, depth + 1)


def _record_fields(record: dict[str, Any], path: str, points: int) -> Iterator[tuple[int, str]]:
    texts = [key for key, item in record.items() if isinstance(item, str)]
    numbers = [key for key, item in record.items() if _is_number(item)]
    known_label = columns.find(texts, columns.LABEL) or columns.find(numbers, columns.LABEL)
    known_score = columns.find(numbers, columns.SCORE)
    label = known_label or next(iter(texts), None)
    in_a_pair = len(record) == 2 and path.endswith("[]")
    guessed_scores = [key for key in numbers if record[key] % 1 or (in_a_pair and not key.lower().endswith("id"))]
    score = known_score or next(iter(guessed_scores), None)
    if known_label:
        points += 2
    if known_score:
        points += 2
    if label and score and label in texts:
        yield points + 1, _joined(path, f"[{_quoted(label)}, {_quoted(score)}]")
    elif label:
        yield points, _joined(path, _quoted(label))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _quoted(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key)


def _joined(path: str, step: str) -> str:
    return f"{path}.{step}" if path else step
