"""The app on a pseudo-terminal, beside a bare Textual app."""

import statistics
import sys
import time
from operator import truediv
from statistics import median

from benchmarks.lab import REFERENCES, Row, at_most
from benchmarks.terminal import Terminal
from tests.support.model_server import Reply
from tests.support.waiting import wait_until

_BARE = [sys.executable, str(REFERENCES / "bare_app.py")]
_PROMPT = "essage main"  # the cursor can draw the first letter apart
_BLOCK = """## Step {n}

This step reads the **orders** and adds up what each `customer` owes.

```python
def total_{n}(orders):
    return sum(order.price * order.count for order in orders if order.open)
```

"""
LONG_REPLY = "".join(_BLOCK.format(n=n) for n in range(100)) + "FINISHED"


def _usable(lab, command, shown=_PROMPT):
    """Until the prompt is there, and then a typed key has been drawn in it."""
    with Terminal(command, lab.env) as terminal:
        seconds = max(terminal.until(_PROMPT), terminal.until(shown))
        terminal.type("Ω")
        return seconds + terminal.until("Ω")


def _launch(lab, home, shown=_PROMPT):
    seconds = _usable(lab, lab.command(home), shown)
    wait_until(home.pid_file.exists)
    lab.time(lab.command(home, "stop"))
    lab.settle(home)
    return seconds


def launch(lab):
    empty, long, crowded = lab.home(), lab.home(history=10_000), lab.home(agents=100, jobs_each=10)
    bare, plain, with_history, with_team = lab.series(
        lambda: _usable(lab, _BARE),
        lambda: _launch(lab, empty),
        lambda: _launch(lab, long, "number9999"),
        lambda: _launch(lab, crowded),
        steady=True,
    )

    def row(work, ours, name, reference):
        pairs = median(map(truediv, ours, reference))
        return at_most(work, median(ours), name, median(reference), 1.3, ratio=pairs)

    yield row("launch to a usable prompt, no engine running", plain, "a bare Textual app", bare)
    yield row("the same, into a session of 10,000 messages", with_history, "an empty home", plain)
    yield row("the same, with 100 agents and 1,000 jobs", with_team, "an empty home", plain)


def long_reply(lab):
    def shown(command):
        with Terminal(command, lab.env) as terminal:
            terminal.until(_PROMPT)
            terminal.type("go")
            terminal.idle(1.5)
            terminal.type("\r")
            return terminal.until("FINISHED")

    def ours():
        home = lab.home()
        with lab.daemon(home):
            lab.server.script("Warm.", Reply(LONG_REPLY, chunk_size=4))
            lab.time(lab.command(home, "chat", "-p", "hi", "--no-memory"))
            return shown(lab.command(home))

    file = lab.folder / "reply.md"
    file.write_text(LONG_REPLY)
    streamed, once = lab.medians(ours, lambda: shown([*_BARE, str(file)]))
    work = f"a {len(LONG_REPLY) / 1000:.0f} KB reply with 100 code blocks, in 4-character chunks"
    yield at_most(work, streamed, "one Rich render in a bare app", once, 2)


def key_echo(lab):
    """Each of eight agents streams 100 chunks a second, and one of them is on screen."""
    streaming = True

    def paced():
        while True:
            for start in range(0, len(LONG_REPLY), 4):
                if not streaming:
                    return
                time.sleep(0.01)
                yield {"content": LONG_REPLY[start : start + 4]}

    home, delays = lab.home(agents=8), []
    with lab.daemon(home), Terminal(lab.command(home), lab.env) as terminal:
        terminal.until(_PROMPT)
        for number in range(8):
            lab.server.script(Reply(deltas=paced()))
            terminal.type(f"/open agent-{number}\r")
            terminal.until(f"essage agent-{number}")
            terminal.type("go\r")
            terminal.until("orders")
        for key in map(chr, range(0x4E00, 0x4E00 + 200)):  # each is new to the screen
            terminal.type(key)
            delays.append(1000 * terminal.until(key))
            terminal.idle(0.05)
        streaming = False
    p95 = statistics.quantiles(delays, n=20)[-1]
    yield Row(
        "a key press to its echo, while 8 agents stream", f"p95 {p95:.0f} ms", goal="< 40 ms", met=p95 < 40
    )
