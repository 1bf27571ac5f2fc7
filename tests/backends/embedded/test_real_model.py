"""On the GGUF file that tests/support/small_model.py makes."""

import asyncio
import json
import os
import signal
import subprocess

import pytest

from tests.support.calling import LOOK_UP, ask, model_of
from tests.support.real import MODEL
from tests.support.waiting import wait_until
from wildgecu_tui.backends.embedded import backend

pytestmark = pytest.mark.real


def servers():
    """The parent of each model server, by its pid. A server has no arguments, and so no key among them."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True).splitlines()
    rows = [line.split() for line in listing if line.endswith("backends.embedded.server")]
    return {int(row[0]): int(row[1]) for row in rows}


def test_the_model_answers_a_prompt_and_ends_with_a_killed_engine(home, configure, wildgecu):
    # So tiny a model calls tools at random, and a test must not search the web.
    providers = {"local": {"type": "embedded", "max_output_tokens": 32}}
    configure(providers=providers, default_model=f"local/{MODEL}", permissions={"deny": ["*"]})
    wildgecu("start")
    answered = wildgecu("chat", "-p", "What is the capital of France?", "--json", "--no-memory")
    assert answered.returncode == 0, answered.stderr
    turn = json.loads(answered.stdout)
    assert turn["text"].strip()
    assert (turn["usage"]["output_tokens"] > 0, turn["usage"]["cost_usd"]) == (True, 0)

    engine = int(home.pid_file.read_text())
    (server,) = (pid for pid, parent in servers().items() if parent == engine)
    os.kill(engine, signal.SIGKILL)
    wait_until(lambda: server not in servers())


async def test_callers_share_one_server_which_stops_when_idle_and_starts_again(monkeypatch):
    model = model_of({"context_window": 512}, provider="embedded", model=MODEL)
    await asyncio.gather(*(ask(model, max_tokens=2) for _ in range(3)))
    assert list(servers().values()).count(os.getpid()) == 1

    monkeypatch.setattr(backend, "IDLE_SECONDS", 0)
    await ask(model, max_tokens=2)
    await asyncio.to_thread(wait_until, lambda: os.getpid() not in servers().values())
    assert (await ask(model, max_tokens=2)).spent.output_tokens


async def test_tools_reach_a_model_whose_template_has_none_and_are_read_only_once():
    model = model_of(provider="embedded", model=MODEL)
    bare = (await ask(model, "Hi", max_tokens=1)).spent
    first, second = [
        (await ask(model, text, tools=[LOOK_UP], max_tokens=1)).spent for text in ("Hi", "Hello")
    ]
    assert first.input_tokens > bare.input_tokens + 50
    assert second.input_tokens - second.cached_tokens < 10
