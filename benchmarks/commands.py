"""The commands and the daemon, beside nanobot and Hermes."""

import json
import subprocess
import sys
import time
from datetime import date
from functools import partial

from benchmarks.lab import FORMATS, LITELLM, REFERENCES, Row, at_most, cpu_seconds, faster, peer, resident_mib
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.recall import recall
from wildgecu_tui.store.search import search

_IDLE_SECONDS = 30
_IDLE_MIB = 55
_FIRST_REQUEST_KB = 10


def _cold_turn(lab, home):
    seconds = lab.time(lab.command(home, "chat", "-p", "hi"))
    lab.settle(home)
    return seconds


def one_turn(lab):
    warm, cold = lab.home(), [lab.home(route=route) for route in FORMATS.values()]
    sessions = iter(range(1_000))
    with lab.daemon(warm):
        with_daemon, *alone, nanobot = lab.medians(
            lambda: lab.time(lab.command(warm, "chat", "-p", "hi")),
            *(partial(_cold_turn, lab, home) for home in cold),
            lambda: lab.time([peer("nanobot"), "agent", "-m", "hi", "--session", f"cli:{next(sessions)}"]),
            steady=True,
        )
    yield faster("`chat -p`, daemon up", with_daemon, "nanobot", nanobot, 20)
    for name, seconds in zip(FORMATS, alone, strict=True):
        yield faster(f"`chat -p`, nothing running: {name}", seconds, "nanobot", nanobot, 5)


def _idle_after_turn(lab, home):
    with lab.daemon(home) as pid:
        lab.time(lab.command(home, "chat", "-p", "hi"))
        time.sleep(2)
        return resident_mib(pid)


def _memory_row(work, memory, reference=""):
    return Row(work, f"{memory:.1f} MiB", reference, goal=f"≤ {_IDLE_MIB} MiB", met=memory <= _IDLE_MIB)


def idle_formats(lab):
    for name, route in FORMATS.items():
        yield _memory_row(
            f"the idle daemon after a turn: {name}", _idle_after_turn(lab, lab.home(route=route))
        )


def through_litellm(lab):
    home = lab.home(route=LITELLM)
    script = [sys.executable, str(REFERENCES / "litellm_call.py"), f"{lab.origin}/v1"]
    ours, bare = lab.medians(lambda: _cold_turn(lab, home), lambda: lab.time(script))
    yield at_most("`chat -p` through litellm, nothing running", ours, "a bare litellm call", bare, 1.25)
    yield Row("the idle daemon after a turn through litellm", f"{_idle_after_turn(lab, home):.0f} MiB")


def listings(lab):
    home = lab.home(agents=3, jobs_each=3)
    goals = {"cron ls --all": 4, "task ls": 4, "inbox": 4, "agent list": 3}
    *ours, hermes = lab.medians(
        *(partial(lab.time, lab.command(home, *words.split())) for words in goals),
        lambda: lab.time([peer("hermes"), "cron", "list"]),
        steady=True,
    )
    for (words, goal), seconds in zip(goals.items(), ours, strict=True):
        yield faster(f"`{words}`", seconds, "`hermes cron list`", hermes, goal)


def idle_daemon(lab):
    home = lab.home(agents=100, jobs_each=10)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    hermes = subprocess.Popen([peer("hermes"), "gateway", "run"], env=lab.env, cwd=lab.folder, **quiet)
    try:
        with lab.daemon(home) as pid:
            lab.time(lab.command(home, "chat", "-p", "hi"))
            time.sleep(10)
            before = cpu_seconds(pid)
            time.sleep(_IDLE_SECONDS)
            share, memory = 100 * (cpu_seconds(pid) - before) / _IDLE_SECONDS, resident_mib(pid)
        reference = f"Hermes with no jobs, {resident_mib(hermes.pid):.0f} MiB"
    finally:
        hermes.terminate()
        hermes.wait()
    work = "the idle daemon with 1,000 jobs, after a turn"
    yield _memory_row(f"{work}: memory", memory, reference)
    yield Row(f"{work}: CPU", f"{share:.2f}%", goal="≤ 0.5%", met=share <= 0.5)


def first_request(lab):
    def kilobytes(command):
        lab.server.requests.clear()
        lab.time(command)
        return (
            len(json.dumps(lab.server.requests[0], separators=(",", ":"), ensure_ascii=False).encode()) / 1000
        )

    home = lab.home(config="escalation_agent: lab/big")
    ours = kilobytes(lab.command(home, "chat", "-p", "hi"))
    nanobot = kilobytes([peer("nanobot"), "agent", "-m", "hi", "--session", "cli:first"])
    lab.settle(home)
    compared = (f"nanobot, {nanobot:.1f} KB", f"{nanobot / ours:.1f}× smaller")
    goal = (f"< {_FIRST_REQUEST_KB} KB", ours < _FIRST_REQUEST_KB)
    yield Row("the first request, with every built-in tool", f"{ours:.1f} KB", *compared, *goal)


def history_search(lab):
    db = connect(lab.home(history=100_000))

    def timed(text, agent):
        started = time.perf_counter()
        search(db, text, agent)
        return 1000 * (time.perf_counter() - started)

    queries = [("m", "main"), ("second paragraph", "main"), ("number4321", "main"), ("message", "nobody")]
    worst = max(lab.medians(*(lambda query=query: timed(*query) for query in queries)))
    yield Row(
        "the slowest of four searches in 100,000 messages",
        f"{worst:.0f} ms",
        goal="≤ 100 ms",
        met=worst <= 100,
    )

    def recalled(question):
        started = time.perf_counter()
        recall(db, question, "main", date.fromtimestamp)
        return 1000 * (time.perf_counter() - started)

    questions = ["messages", "Which message has a second paragraph in Markdown?", "paragraph number4321"]
    worst = max(lab.medians(*(lambda question=question: recalled(question) for question in questions)))
    work = "the slowest of three `search_history` questions there, whose words are in every message"
    yield Row(work, f"{worst:.0f} ms", goal="≤ 100 ms", met=worst <= 100)
