"""Commands that put a run to use."""

from pathlib import Path
from typing import Annotated

import typer

import outgrow
from outgrow.cli import display
from outgrow.cli.options import (
    Device,
    Moved,
    Precision,
    Ray,
    Run,
    Settings,
    Train,
    given,
    look_here_for,
    parse_settings,
)
from outgrow.compute.launcher import launched_processes


def predict(
    run: Run,
    images: Annotated[str, typer.Argument(help="A folder, here or in S3; a zip, tar or Parquet file; or one image.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add every class's score.")] = False,
    device: Device = "auto",
    precision: Precision = "auto",
    ray: Ray = None,
) -> None:
    """Classify new images, without the black box."""
    options = given(probabilities=probabilities, device=device, precision=precision, ray=ray)
    display.show_predicted(outgrow.predict(run, images, **options, out=out), out)


def thresholds(
    run: Run,
    levels: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="CLASS=P", help="The probability that a class needs. Repeat for several."),
    ] = None,
    unsure_below: Annotated[float | None, typer.Option(help="Answer unsure below this confidence.")] = None,
    unfamiliar_above: Annotated[float | None, typer.Option(help="Answer unsure above this unfamiliar score.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Drop the earlier thresholds first.")] = False,
) -> None:
    """Set how predict and serve turn probabilities into outcomes, and show what is set."""
    classes = {name: level for name, _, level in (pair.rpartition("=") for pair in levels or [])}
    options = given(unsure_below=unsure_below, unfamiliar_above=unfamiliar_above, clear=clear)
    print(outgrow.set_thresholds(run, classes, **options).model_dump_json(indent=2))


def distill(
    run: Run,
    out: Annotated[Path, typer.Option(help="The student's run folder.")],
    student: Annotated[str | None, typer.Option(help="A timm or transformers vision model.")] = None,
    train: Train = None,
    images: Moved = None,
    settings: Settings = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Train a smaller, faster model on the run's corrected labels."""
    look_here_for(student)
    options = given(student=student, images=images, seed=seed, device=device, precision=precision, out=out)
    result = outgrow.distill(run, **options, settings=parse_settings(settings, train))
    if launched_processes().is_first:
        display.show_distilled(result, out)


def export(
    run: Run,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    int8: Annotated[bool, typer.Option("--int8", help="Quantise: a quarter of the size.")] = False,
    images: Annotated[str | None, typer.Option(help="Real images to check on, if the run's have moved.")] = None,
    check: Annotated[int, typer.Option(help="How many images to check on.")] = 64,
    device: Device = "auto",
) -> None:
    """Write one ONNX file that runs with onnxruntime alone."""
    result = outgrow.export(run, out, int8=int8, images=images, check=check, device=device)
    print(f"Wrote {out}, {result.megabytes:.1f} MB.")
    print(f"It gave the run's label to {result.agreement:.1f}% of {result.images:,} images.")
    if result.warning:
        print(display.printable(f"Note: {result.warning}"))


def serve(
    run: Run,
    host: Annotated[
        str, typer.Option(help="To listen beyond this machine, first put a secret in OUTGROW_SERVE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    name: Annotated[str | None, typer.Option(help="The model's name. It answers to any if not given.")] = None,
    max_queue: Annotated[
        int, typer.Option(min=1, help="The most images that may wait. Further requests get status 503.")
    ] = 256,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Answer over HTTP, in the Open Inference Protocol and in Hugging Face's style."""
    outgrow.serve(run, host=host, port=port, name=name, max_queue=max_queue, device=device, precision=precision)
