"""`python -m screenshots [NAME…]` takes the pictures again. The same code gives the same bytes."""

import argparse
import asyncio
import os
import socket
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from screenshots.roastery import NOW, STOPWATCH, ZONE, at, move_in
from screenshots.scenes import SCENES
from screenshots.svg import as_svg
from tests.support.driving import open_app, screen_rows, wait_for
from tests.support.engine import running_engine
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.commands import EngineStatus
from wildgecu_tui.store import usage
from wildgecu_tui.store.db import connect, transaction
from wildgecu_tui.tui.drawing import lines, step

_SETTLE_SECONDS = 0.4  # the badges are read a moment after a change


class _Today(datetime):
    now = staticmethod(lambda: NOW.replace(tzinfo=None))


@contextmanager
def studio():
    """An empty home, a clock that stands still, and nothing of this machine in the environment."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        environment = {
            "HOME": str(folder),
            "PATH": str(folder),
            "TZ": ZONE,
            "OLLAMA_HOST": f"127.0.0.1:{closed.getsockname()[1]}",
            "GEMINI_API_KEY": "sample",
            "ANTHROPIC_API_KEY": "sample",
        }
        stack.enter_context(patch.dict(os.environ, environment, clear=True))
        time.tzset()
        stack.enter_context(at(NOW))
        stack.enter_context(patch.object(usage, "datetime", _Today))
        STOPWATCH.seconds = 0
        for module in (lines, step):
            stack.enter_context(patch.object(module, "time", STOPWATCH))
        yield Home.locate(folder / ".wildgecu")


async def take(name, home, size, *, offline):
    scene, title = SCENES[name]
    async with open_app(home, size=size, offline=offline) as pilot:
        app = pilot.app
        if offline:
            app.engine.status = EngineStatus(running=True, mode="daemon")
            await wait_for(pilot, lambda: app.team.agenda.badges)
        await scene(pilot)
        for field in app.screen.query("Input, TextArea"):
            field.cursor_blink = False
        await pilot.pause(_SETTLE_SECONDS)
        return as_svg(screen_rows(app), app.current_theme, title)


def picture(name, size):
    with studio() as home:
        if name == "first-run":  # only an engine can say what the machine has
            with running_engine(home):
                return asyncio.run(take(name, home, size, offline=False))
        with closing(connect(home)) as db, transaction(db):
            move_in(home, db)
        return asyncio.run(take(name, home, size, offline=True))


parser = argparse.ArgumentParser(prog="python -m screenshots")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(SCENES)}")
parser.add_argument("--size", nargs=2, type=int, default=(120, 36), metavar=("COLUMNS", "LINES"))
parser.add_argument("--to", type=Path, default=Path(__file__).parent, metavar="FOLDER")
options = parser.parse_args()
if unknown := set(options.names) - set(SCENES):
    parser.error(f"there is no picture named {unknown.pop()}")
for name in options.names or SCENES:
    path = options.to / f"{name}.svg"
    path.write_text(picture(name, tuple(options.size)), encoding="utf-8")
    print(path)
