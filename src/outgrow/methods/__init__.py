"""One file per method. A method is a frozen dataclass of settings with a `fit`."""

from collections.abc import Mapping
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from outgrow.errors import InputError, some
from outgrow.methods.base import Method

METHODS = {
    "consensus": "outgrow.methods.consensus:Consensus",
    "zero-shot": "outgrow.methods.zero_shot:ZeroShot",
}


def make_method(name: str, settings: Mapping[str, Any]) -> Method:
    """Settings may be given as text, as they are on a command line."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {some(METHODS, len(METHODS))}.")
    method = resolve_name(METHODS[name])
    known = [field.name for field in fields(method)]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"{name} has no setting {some(unknown)}. It has {some(known, len(known)) or 'none'}.")
    try:
        return method(**settings)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"The setting {problem['loc'][0]} cannot be {problem['input']!r}. {problem['msg']}."
        ) from error
