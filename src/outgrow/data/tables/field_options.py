"""Writes the `--field` options that a message offers."""

import json
import re
import shlex
from collections.abc import Mapping


def field_options(fields: Mapping[str, str | None]) -> str:
    """Ready to paste into a shell."""
    return " ".join(f"--field {shlex.quote(f'{name}={place}')}" for name, place in fields.items() if place is not None)


def as_key(name: str) -> str:
    """A name as JMESPath writes it."""
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
