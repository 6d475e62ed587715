"""Something that a reader should know about a run, and what to do about it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Concern:
    title: str
    advice: str

    def __str__(self) -> str:
        return f"{self.title}. {self.advice}"
