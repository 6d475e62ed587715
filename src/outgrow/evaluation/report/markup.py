"""Users' text as HTML."""

import re

from markupsafe import Markup, escape

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_QUOTED = re.compile(rf"""('[^'"]*[{_RIGHT_TO_LEFT}][^'"]*'|"[^"]*[{_RIGHT_TO_LEFT}][^"]*")""")


def isolated(name: object) -> Markup:
    """A name that is written from right to left cannot then reorder the words and arrows around it."""
    return Markup("<bdi>{}</bdi>").format(name)


def sentence(text: str) -> Markup:
    """With each quoted right-to-left name isolated."""
    parts = _QUOTED.split(text)
    return Markup().join(isolated(part) if place % 2 else escape(part) for place, part in enumerate(parts))
