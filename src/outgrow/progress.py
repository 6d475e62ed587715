"""Progress on standard error: bars in a terminal or notebook, a line now and then in a log."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

SECONDS_BETWEEN_LINES = 15


_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=True)
_is_hidden = ContextVar("is_hidden", default=False)


def show_progress(shown: bool = True) -> None:
    """Show or hide progress. It starts hidden in Python and shown in the command."""
    _console.quiet = not shown


@contextmanager
def hidden() -> Iterator[None]:
    """Hides this thread's progress, for work that nobody is waiting for."""
    with _is_hidden.set(True):
        yield


def message(text: str) -> None:
    """One line on standard error, if progress is shown."""
    if not _is_hidden.get():
        _console.print(text)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of work done."""
    drawn = not (_console.quiet or _is_hidden.get()) and (_console.is_terminal or _console.is_jupyter)
    columns = TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    display = Progress(*columns, console=_console, transient=True, disable=not drawn, speed_estimate_period=300)
    task = display.add_task(title, total=total)
    last_line = time.monotonic()
    done = 0
    first: tuple[float, int] | None = None  # the rate is taken from here on, since a model may load before it

    def advance(amount: int) -> None:
        nonlocal done, last_line, first
        done += amount
        display.advance(task, amount)
        now = time.monotonic()
        first = first or (now, done)
        if not drawn and first[1] < done < total and now - max(last_line, first[0]) > SECONDS_BETWEEN_LINES:
            last_line = now
            seconds_each = (now - first[0]) / (done - first[1])
            message(f"{title}: {done:,} of {total:,}, {duration(seconds_each * (total - done))} left")

    with display:
        yield advance


def counted[T](title: str, items: Sequence[T]) -> Iterator[T]:
    with bar(title, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
