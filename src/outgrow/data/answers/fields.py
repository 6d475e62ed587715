"""`--field` and `--scores`: a person's word on where a file keeps its images, labels and scores."""

from collections.abc import Mapping
from dataclasses import dataclass

from outgrow.errors import InputError, quote_first

FIELDS = ("image", "label", "score")
SCALES = ("probability", "percent", "logit")


@dataclass(frozen=True)
class Fields:
    """A field that is None is left to outgrow to find. An empty one says that the file has none."""

    image: str | None = None
    label: str | None = None
    score: str | None = None
    scale: str | None = None

    @classmethod
    def of(cls, fields: Mapping[str, str] | None, scale: str | None) -> Fields:
        check_scale(scale)
        if not isinstance(fields, Mapping | None) or not all(isinstance(v, str) for v in (fields or {}).values()):
            raise InputError('The fields must be texts by name, such as {"label": "species"}.')
        if unknown := [name for name in fields or {} if name not in FIELDS]:
            raise InputError(f"There is no field {unknown[0]!r}. Choose from {quote_first(FIELDS)}.")
        return cls(**(fields or {}), scale=scale)

    @property
    def given(self) -> dict[str, str]:
        return {name: place for name in FIELDS if (place := getattr(self, name)) is not None}

    @property
    def names_the_answers(self) -> bool:
        return bool(self.label or self.score)


class Unclear(InputError):
    """A table that has more than one reading, or none that is plain. Each of `readings` is a set of fields."""

    def __init__(self, seen: str, readings: list[dict[str, str]] | None = None, edit: str = "") -> None:
        """`edit` is the change to the file that would settle it."""
        super().__init__(f"{seen} {edit}".strip())
        self.seen, self.readings, self.edit = seen, readings or [], edit


def check_scale(scale: str | None) -> None:
    if scale not in (None, *SCALES):
        raise InputError(f"--scores cannot be {scale!r}. Choose from {quote_first(SCALES)}.")
