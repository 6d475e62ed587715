"""Commands that measure outgrow itself."""

from pathlib import Path
from typing import Annotated, Any

import typer

import outgrow
from outgrow.cli import display
from outgrow.cli.options import Device, Settings, Train, look_here_for, parse_settings, use_device
from outgrow.errors import InputError

# Each suite, with its function.
SUITES = {
    "corpus": "benchmark_corpus",
    "robustness": "robustness",
    "audit": "simulate_audits",
    "alarms": "measure_alarms",
}


def bench(
    dataset: Annotated[
        str,
        typer.Argument(
            help="office31, office-home, visda17, domainnet, folder; or corpus, refit, robustness, audit, alarms."
        ),
    ],
    root: Annotated[Path, typer.Argument(help="The dataset's folder.")],
    method: Annotated[list[str] | None, typer.Option(help="consensus if not given. Repeat for several.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="All if not given. Repeat for several.")] = None,
    case: Annotated[str, typer.Option(help="whole, renamed, held-out or rare.")] = "whole",
    soft: Annotated[bool, typer.Option("--soft", help="Use the black boxes' probabilities.")] = False,
    train: Train = None,
    settings: Settings = None,
    sweep: Annotated[list[str] | None, typer.Option(metavar="NAME=A,B", help="Values of a setting to try.")] = None,
    seed: Annotated[list[int] | None, typer.Option(min=0, help="0 if not given. Repeat for several.")] = None,
    black_box: Annotated[str | None, typer.Option(help="files, or trained here: probe or finetune.")] = None,
    figures: Annotated[bool, typer.Option("--figures", help="Draw t-SNE, confusion and heat maps.")] = False,
    out: Annotated[Path, typer.Option(help="Where results and checkpoints are kept.")] = Path("outgrow-bench"),
    device: Device = "auto",
) -> None:
    """Score methods on a labelled dataset, beside the black box, zero-shot and the published figures."""
    look_here_for(*(method or []), *parse_settings(settings).values())
    use_device(device)
    if dataset in (*SUITES, "refit"):
        if method or soft or sweep or seed or black_box or figures or case != "whole":
            raise InputError(
                f"The {dataset} suite takes only --task, --set, --device and --out. Leave the other options out."
            )
        _run_suite(dataset, root, task, parse_settings(settings, train), out)
        return
    sweeps = {name: values.split(",") for name, values in parse_settings(sweep).items()}
    options: dict[str, Any] = {"tasks": task, "case": case, "soft": soft, "seed": seed or 0, "sweep": sweeps}
    options |= {"black_box": black_box, "figures": figures, "out": out}
    results = outgrow.benchmark(
        dataset, root, method or ["consensus"], **options, settings=parse_settings(settings, train)
    )
    print(results.to_markdown())


def _run_suite(name: str, root: Path, tasks: list[str] | None, settings: dict[str, Any], out: Path) -> None:
    if name in SUITES:
        print(getattr(outgrow, SUITES[name])(root, tasks=tasks, out=out, settings=settings).to_markdown())
        return
    if tasks or settings:
        raise InputError("refit fits the default settings on every task. Leave --task and --set out.")
    for path in outgrow.refit_weights(root, out=out):
        print(f"Wrote {path}")


def speed(
    what: Annotated[str, typer.Argument(help="adapt, commands, query, serve, aem or cvh-tdn; or scale, peak or gpu.")],
    root: Annotated[
        Path | None, typer.Argument(help="A dataset's folder, as for bench. Not for the last three.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="The task whose images are used.")] = None,
    size: Annotated[
        list[int] | None, typer.Option(help="Images, for commands, scale and gpu. Repeat for several.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Measure how fast outgrow runs on this machine."""
    use_device(device)
    display.show_timings(outgrow.measure_speed(what, root, task, sizes=size or ()))
