"""What commands print: results on stdout, everything else on stderr."""

import json
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NoReturn

import click

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class ExitStatus(IntEnum):
    FAILED_CHECK = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


def say(text: str, *, err: bool = False) -> None:
    """Paths, labels and layer names come from outside, so they may not steer the terminal."""
    click.echo(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text), err=err)


def say_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2))


def say_table(rows: Iterable[Sequence[str]]) -> None:
    """Columns aligned on the left."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def complain(problem: object) -> None:
    say(f"Error: {problem}", err=True)


def leave(status: ExitStatus) -> NoReturn:
    raise click.exceptions.Exit(status)
