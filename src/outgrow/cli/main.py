"""The `outgrow` command. Each subcommand is a thin layer over one public function."""

import gc
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import outgrow
from outgrow.cli import adapting, checking, deploying, display, measuring
from outgrow.cli.examples import example
from outgrow.errors import InputError, OutgrowError

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Make a run": [adapting.demo, adapting.query, adapting.adapt],
    "Check it": [checking.report, checking.review, checking.labels, checking.evaluate],
    "Use it": [deploying.predict, deploying.thresholds, deploying.distill, deploying.export, deploying.serve],
    "Measure outgrow": [measuring.bench, measuring.speed],
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would keep the last value of a repeated option, and drop the others in silence."""
        _, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(in_order).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise InputError(f"{option.opts[0]} is given {count} times, and takes one value. Keep one.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Turn an image classifier that you can only call into a better one that you own.",
    epilog=example("adapt"),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(cls=_Command, rich_help_panel=panel, epilog=example(command.__name__))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"outgrow {version('outgrow')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    warnings.filterwarnings("ignore", module="PIL")  # of odd metadata and large sizes; we list what we skip
    outgrow.show_progress()
    try:
        app(prog_name="outgrow")
    except (OutgrowError, OSError) as error:
        print(f"Error: {display.printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        # Taking loaded encoders apart at exit would only slow a small predict. But PyTorch's libraries, which a
        # command imports to convert or train a model, print a list of leaks if they are not taken apart.
        if "torch" not in sys.modules:
            gc.freeze()
