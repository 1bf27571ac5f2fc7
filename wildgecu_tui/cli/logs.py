"""`logs`: the engine's log."""

import json
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from wildgecu_tui.cli.base import CliCommand, Count, GlobalOptions, json_option, pass_given
from wildgecu_tui.cli.output import say, show


@click.command(cls=CliCommand)
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
@click.option(
    "-n",
    "--lines",
    type=Count(least=0),
    metavar="N",
    default=50,
    show_default=True,
    help="How many to begin with.",
)
@json_option
@pass_given
def logs(given: GlobalOptions, follow: bool, lines: int, as_json: bool) -> None:
    """Print the engine's log."""
    path = given.root.log_file
    if not path.exists():
        say("There is no log yet: the engine has never run in this home.")
        while follow and not path.exists():
            time.sleep(0.2)
    for line in _read(path, lines, follow) if path.exists() else ():
        show(line.rstrip("\n") if as_json else _readable(line))


def _read(path: Path, last: int | None, follow: bool) -> Iterator[str]:
    while True:
        with path.open(encoding="utf-8", errors="replace") as file:
            inode = path.stat().st_ino
            yield from deque(file, last)
            if not follow:
                return
            while not path.exists() or path.stat().st_ino == inode:  # until it is rotated
                time.sleep(0.2)
                yield from file
        last = None


def _readable(line: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        entry = json.loads(line)
        text = f"{entry['time'][:19].replace('T', ' ')} {entry['level']:<7} {entry['msg']}"
        return f"{text}\n{entry.get('traceback', '')}".rstrip()
    return line.rstrip("\n")
