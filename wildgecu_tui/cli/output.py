"""Results go to stdout, and all else to stderr. No outside text can give the terminal orders."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import click
import msgspec

from wildgecu_tui.text import one_line, printable


def show(text: str) -> None:
    """A result."""
    click.echo(printable(text))


def say(text: str) -> None:
    """Progress, a confirmation or a hint."""
    click.echo(printable(text), err=True)


def warn(text: str) -> None:
    click.echo(click.style("Warning: ", fg="yellow") + printable(text), err=True)


def complain(text: str) -> None:
    click.echo(click.style("Error: ", fg="red") + printable(text), err=True)


def show_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value, enc_hook=str)))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """Plain columns, cut to fit a terminal. Importing Rich would double a listing's time."""
    cells = [[one_line(str(cell), 400) for cell in row] for row in rows]
    if not cells:
        say(empty)
        return
    widths = [max(map(len, column)) for column in zip(headers, *cells, strict=True)]
    room = _columns() if sys.stdout.isatty() else sys.maxsize

    def line(row: Sequence[str]) -> str:
        text = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        return text if len(text) <= room else text[: room - 1] + "…"

    click.echo(
        "\n".join([click.style(line([header.upper() for header in headers]), bold=True), *map(line, cells)])
    )


def local_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"


def _columns() -> int:
    import shutil  # shutil is imported only here, since it loads three compression libraries.

    return shutil.get_terminal_size().columns
