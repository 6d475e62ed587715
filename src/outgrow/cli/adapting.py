"""Commands that make a run."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

import outgrow
from outgrow.cli import display
from outgrow.cli.options import (
    Classes,
    Device,
    Fields,
    Precision,
    Ray,
    Scores,
    Settings,
    Train,
    given,
    look_here_for,
    parse_pairs,
    parse_settings,
)
from outgrow.compute.launcher import launched_processes
from outgrow.errors import InputError

METHODS = "consensus, aem, cvh-tdn, dine, beta, zero-shot, or your own as module:Name."
APIS = (
    "oip, huggingface, torchserve, tf-serving, azure-custom-vision, rekognition, google-vision, roboflow, openai, "
    "http, onnx, or your own as module:Name."
)


def demo(
    count: Annotated[int, typer.Option(help="How many handwritten digits to use.")] = 600,
    out: Annotated[Path | None, typer.Option(help="A new folder in which to keep the data and the run.")] = None,
    device: Device = "auto",
) -> None:
    """Adapt a reader of printed digits to handwriting. Needs no data."""
    run, evaluation = outgrow.demo(count, out, device=device)
    display.show_demo(run, evaluation, out)


def query(
    images: Annotated[str, typer.Argument(help="A folder of images, here or in S3.")],
    api: Annotated[str, typer.Option(help=APIS)],
    out: Annotated[Path, typer.Option(help="The CSV file of answers to write.")],
    endpoint: Annotated[str, typer.Option(help="The model's URL, or an ONNX file.")] = "",
    model: Annotated[str | None, typer.Option(help="For openai its name, and for rekognition its ARN.")] = None,
    classes: Classes = None,
    budget: Annotated[int | None, typer.Option(help="The most distinct images to ask about, reruns included.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be sent, and send nothing.")] = False,
    journal: Annotated[Path | None, typer.Option(help="Where answers are kept. OUT.journal if not given.")] = None,
    key_env: Annotated[str | None, typer.Option(help="The variable that holds the key.")] = None,
    allow_http: Annotated[
        bool, typer.Option("--allow-http", help="Send the key over plain HTTP to another machine.")
    ] = False,
    scores: Scores = None,
    concurrency: Annotated[int | None, typer.Option(help="Requests at once. 8 if not given.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Images in a request, where the API takes several.")] = None,
    rate: Annotated[float | None, typer.Option(help="The most requests a second.")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for a reply.")] = 60,
    retries: Annotated[int, typer.Option(help="The most retries of one request.")] = 10,
    encoder: Annotated[
        str | None, typer.Option(help="The model that picks a varied set of images for --budget.")
    ] = None,
    device: Device = "auto",
    settings: Settings = None,
) -> None:
    """Ask the black box about your images. A rerun asks only for what is missing."""
    options = given(classes=classes, budget=budget, journal=journal, key_env=key_env, encoder=encoder, out=out)
    options |= given(concurrency=concurrency, batch_size=batch_size, rate=rate, timeout=timeout, retries=retries)
    options |= given(allow_http=allow_http, scores=scores, device=device)
    own = parse_settings(settings) | given(model=model)
    look_here_for(api, encoder)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that --out is written
    result = outgrow.query(images, api, endpoint, dry_run=dry_run, **options, settings=own)
    display.show_query(result, images, None if dry_run else out)
    raise typer.Exit(int(bool(result.failures) and not dry_run))


def adapt(
    images: Annotated[str, typer.Argument(help="A folder of unlabelled images, here or in S3.")],
    predictions: Annotated[Path, typer.Option(help="The black box's answers: a table, or what a known tool wrote.")],
    out: Annotated[Path | None, typer.Option(help="The run folder to write. Needed unless --dry-run is given.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how the answers are read, and stop.")] = False,
    fields: Fields = None,
    scores: Scores = None,
    classes: Classes = None,
    mapping: Annotated[Path | None, typer.Option(help="A table of the black box's label and your class.")] = None,
    labels: Annotated[Path | None, typer.Option(help="A few true labels, to keep and to learn from.")] = None,
    groups: Annotated[
        Path | None, typer.Option(help="A table of image and group, to mark frames of one burst.")
    ] = None,
    shares: Annotated[
        Path | None, typer.Option(help="How common each class is: a table of class and share, or equal.")
    ] = None,
    method: Annotated[str, typer.Option(help=METHODS)] = "consensus",
    train: Train = None,
    teacher: Annotated[
        str | None, typer.Option(help="The vision-language model that reads class names (SigLIP or CLIP), or none.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(help="The model that finds similar images: timm, transformers, module:Name or none.")
    ] = None,
    descriptions: Annotated[Path | None, typer.Option(help="A table of class and description.")] = None,
    prompts: Annotated[Path | None, typer.Option(help="One prompt per line, with {} for the class.")] = None,
    settings: Settings = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the methods that draw at random.")] = 0,
    device: Device = "auto",
    precision: Precision = "auto",
    ray: Ray = None,
    report: Annotated[bool, typer.Option(help="Write report.html, which holds small copies of the images.")] = True,
) -> None:
    """Correct the black box's answers, and fit a model that replaces it."""
    reading = given(fields=parse_pairs(fields, "field"), scores=scores, classes=classes, mapping=mapping)
    if dry_run:
        print(display.printable(str(outgrow.preview(images, predictions, **reading))))
        return
    if out is None:
        raise InputError("Give --out, the run folder to write. To only see how the answers are read, give --dry-run.")
    own = parse_settings(settings, train) | given(encoder=encoder)
    look_here_for(method, *own.values())
    if not launched_processes().is_first:
        from outgrow.methods import method_class

        if not method_class(method).TRAINS:  # a launcher's other processes have nothing to share
            return
    options = reading | given(teacher=teacher, descriptions=descriptions, prompts=prompts)
    options |= given(labels=labels, groups=groups, shares=shares, report=report, ray=ray)
    options |= {"method": method, "seed": seed, "device": device, "precision": precision, "out": out}
    run = outgrow.adapt(images, predictions, **options, settings=own)
    if launched_processes().is_first:
        display.show_run(run, out)
