"""Options that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from outgrow.errors import InputError
from outgrow.util.registry import is_class_path

Classes = Annotated[Path | None, typer.Option(help="One class per line, in the black box's index order.")]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="NAME=WHERE",
        help="Where the answers keep their image, label or score: a heading or JMESPath. Repeat for several.",
    ),
]
Scores = Annotated[str | None, typer.Option(help="What the black box's scores are: probability, percent or logit.")]
Run = Annotated[Path, typer.Argument(help="A run folder.")]
Moved = Annotated[str | None, typer.Option(help="Where the run's images are, if they have moved.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str, typer.Option(help="auto, int8, fp16, bf16 or fp32.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster to embed the images on.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of the method or API. Repeat for several."),
]
Train = Annotated[
    str | None,
    typer.Option(help="What to train: head for the classifier alone, top for the last layers too, or all."),
]


def parse_settings(pairs: list[str] | None, train: str | None = None) -> dict[str, Any]:
    return given(train=train) | parse_pairs(pairs, "setting")


def parse_pairs(pairs: list[str] | None, noun: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise InputError(f"The {noun} {pair} has no value. Write it as NAME=VALUE.")
        if name in values:
            raise InputError(f"The {noun} {name} is given twice, and takes one value. Keep one.")
        values[name] = value.strip()
    return values


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def use_device(name: str) -> None:
    """For a command that runs models in many places, or in other processes."""
    from outgrow.encoders.devices import DEVICE_VARIABLE, find_device

    if name != "auto":
        os.environ[DEVICE_VARIABLE] = find_device(name).name


def look_here_for(*names: object) -> None:
    """Lets a `module:Name` in an option find a file in the working folder, which is otherwise never imported from."""
    if any(is_class_path(name) for name in names if isinstance(name, str)):
        sys.path.append(str(Path.cwd()))
