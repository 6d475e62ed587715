"""Commands that show how good a run is."""

import json
from pathlib import Path
from typing import Annotated

import typer

import outgrow
from outgrow.cli import display
from outgrow.cli.options import (
    Classes,
    Device,
    Fields,
    Moved,
    Run,
    Scores,
    parse_pairs,
)
from outgrow.data.formats.writers import FORMATS


def report(
    run: Run,
    truth: Annotated[
        Path | None, typer.Option(help="True labels for some images or all: a folder or a table. The run keeps them.")
    ] = None,
    classes: Annotated[Path | None, typer.Option(help="One class per line, if the true labels are indices.")] = None,
    forget_truth: Annotated[
        bool, typer.Option("--forget-truth", help="Drop the true labels that the run keeps.")
    ] = False,
    heatmaps: Annotated[bool, typer.Option("--heatmaps", help="Show where the model looks.")] = False,
    images: Moved = None,
    device: Device = "auto",
) -> None:
    """Write the run's report again, and give its verdict."""
    from outgrow.workflows.shared.run import open_run

    path = outgrow.report(
        run, truth=truth, classes=classes, forget_truth=forget_truth, images=images, heatmaps=heatmaps, device=device
    )
    print(f"The report is in {path}.")
    display.show_verdict(open_run(run, with_thresholds=False), run)


def review(
    run: Run,
    images: Moved = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="If not given, the run's usual one or any that is free.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    sheet: Annotated[Path | None, typer.Option(help="Write a CSV file to fill in, and open no page.")] = None,
    queue: Annotated[
        str, typer.Option(help="What the sheet is for: audit or gain to measure the model, improve to teach it.")
    ] = "audit",
    count: Annotated[int, typer.Option(min=1, help="How many images the sheet lists.")] = 50,
    read: Annotated[Path | None, typer.Option(help="Read a filled sheet back, and open no page.")] = None,
    refit: Annotated[bool, typer.Option("--refit", help="Fit again with your labels, and open no page.")] = False,
    device: Device = "auto",
) -> None:
    """Browse and correct the labels, or label a few images to measure the model."""
    if not (sheet or read or refit):
        outgrow.review(run, images=images, port=port, browser=browser, device=device)
        return
    session = outgrow.Review(run, images, device)
    if read or refit:
        try:
            _take_labels(session, read, refit)
            display.show_verdict(session.run, run)
        finally:
            session.update_report()  # last, so that the answer need not wait for it
    else:
        _show_unused_labels(session)
    if sheet:
        print(
            f"Give each of the {session.write_sheet(sheet, queue, count):,} images in {sheet} a label, then use --read."
        )


def _take_labels(session: outgrow.Review, sheet: Path | None, refit: bool) -> None:
    if sheet:
        print(f"Saved {session.read_sheet(sheet, report=False):,} labels.")
    if refit:
        display.show_refit(session.refit(report=False))
    else:
        _show_unused_labels(session)
        print("To put the labels in predictions.csv, run this command with --refit.")
    display.show_findings(session.findings())


def _show_unused_labels(session: outgrow.Review) -> None:
    for note in session.unused_labels():
        print(display.printable(note))


def labels(
    run: Annotated[Path, typer.Argument(help="A run folder, or the output of predict.")],
    format: Annotated[str, typer.Option(help=f"{', '.join(FORMATS)}.")],
    out: Annotated[
        Path, typer.Option(help="A folder for the labels and the images, or a file such as coco.json for the labels.")
    ],
    only: Annotated[str | None, typer.Option(help="changed or unsure: just the images worth a person's look.")] = None,
    unsure_below: Annotated[
        float | None, typer.Option(help="The confidence that is unsure, in place of the run's thresholds or 0.8.")
    ] = None,
    images: Annotated[
        str | None, typer.Option(help="Where the images are: those given to predict, or a run's that have moved.")
    ] = None,
    copy: Annotated[bool, typer.Option("--copy", help="Copy the images, in place of linking to them.")] = False,
) -> None:
    """Write the labels for another tool, to use them or to correct them there."""
    result = outgrow.export_labels(run, format, out, only=only, unsure_below=unsure_below, images=images, copy=copy)
    display.show_exported_labels(result, run)


def evaluate(
    labels: Annotated[Path, typer.Argument(help="The labels to score: a run, its predictions.csv, or any answers.")],
    truth: Annotated[Path, typer.Option(help="A folder with a subfolder per class, or a table of image and label.")],
    predictions: Annotated[Path | None, typer.Option(help="The black box's answers, to show beside.")] = None,
    fields: Fields = None,
    scores: Scores = None,
    classes: Classes = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score labels against true ones, beside the black box's and zero-shot's."""
    described = parse_pairs(fields, "field")
    evaluation = outgrow.evaluate(
        labels, truth, predictions=predictions, fields=described, scores=scores, classes=classes
    )
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2))
    else:
        display.show_evaluation(evaluation)
