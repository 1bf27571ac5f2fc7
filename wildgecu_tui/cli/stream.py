"""A turn's events on a plain terminal: the reply on stdout, and the work on stderr."""

import sys

import click

from wildgecu_tui.protocol.events import Chunk, Event, Notice, ToolCall, ToolResult
from wildgecu_tui.text import one_line, printable


class Printer:
    def __init__(self, *, reply: bool = True) -> None:
        self._reply = reply
        self._line_open = False

    def __call__(self, event: Event) -> None:
        match event:
            case Chunk() if self._reply and (text := printable(event.content)):
                sys.stdout.write(text)
                sys.stdout.flush()
                self._line_open = not text.endswith("\n")
            case ToolCall():
                who = f"{'  ' * (event.parent.count('/') + 1)}{event.agent}: " if event.parent else ""
                self._aside(f"{who}▸ {one_line(f'{event.name} {event.args}', 120)}")
            case ToolResult(failed=True):
                self._aside(f"✗ {one_line(event.content, 200)}")
            case Notice():
                self._aside(("↑ " if event.topic == "handover" else "") + event.content)

    def end_line(self) -> None:
        if self._line_open:
            print(flush=True)
            self._line_open = False

    def _aside(self, text: str) -> None:
        self.end_line()
        click.secho(printable(text), dim=True, err=True)
