"""Turns an unclear table's error into the options that would read it. Each is tried before it is offered."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from outgrow.data.answers.described import describe_table
from outgrow.data.answers.fields import Unclear
from outgrow.data.answers.sources import Table
from outgrow.data.tables.field_options import field_options
from outgrow.errors import InputError

MOST_OFFERED = 8
MOST_TRIED = 40
SAMPLED_ROWS = 500

type Trial = tuple[dict[str, str], InputError | None]


def read_or_offer[T](table: Table, read: Callable[[Table], T]) -> T:
    try:
        return read(table)
    except Unclear as error:
        if not table.takes_options or not error.readings:
            raise
        sample = table.with_rows(table.rows.iloc[:: len(table.rows) // SAMPLED_ROWS + 1])
        trials = list(islice(_trials(sample, error, read), MOST_TRIED))
        readings = [reading for reading, fault in trials if fault is None][:MOST_OFFERED]
        faults = [] if readings else [f"With the first, this remains: {trials[0][1]}"]  # the file has a second fault
        readings = readings or error.readings[:MOST_OFFERED]
        lines = [f"{error.seen} {'Say which is meant, with one of' if len(readings) > 1 else 'To read it so, give'}:"]
        lines += [f"  {field_options(table.fields.given | reading)}" for reading in readings]
        raise InputError("\n".join([*lines, *faults, f"Otherwise: {error.edit}"])) from None


def _trials(table: Table, error: Unclear, read: Callable[[Table], object]) -> Iterator[Trial]:
    """Each reading, and why it fails if it does. One that leaves another field unclear is then completed."""
    incomplete = []
    for reading in error.readings:
        told = replace(table, fields=replace(table.fields, **reading))
        try:
            told = told.with_rows(describe_table(table.rows, told.fields, table.source))
            read(told)
        except InputError as further:
            if isinstance(further, Unclear) and len(told.fields.given) > len(table.fields.given):
                incomplete.append((reading, told, further))
            yield reading, further
        else:
            yield reading, None
    for reading, told, unclear in incomplete:
        yield from ((reading | more, fault) for more, fault in _trials(told, unclear, read))
