"""What the first release wrote still opens, and a program written for it still runs.

The first release's own code made the samples: it ran `program.py` against `respond`, which printed
`seen.json` and left `home/`, and its commands then printed `listings.json`.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.support.engine import running_engine
from tests.support.files import SAMPLES
from tests.support.model_server import Reply, call
from tests.support.waiting import PATIENCE
from wildgecu_tui.store import usage
from wildgecu_tui.store.memory_drafts import unsaved

FIRST = SAMPLES / "first-release"


def respond(request):
    if request.results:
        return "It is done."
    return {
        "Run": call("bash", command="echo hello"),
        "Ask": call("delegate_to_agent", agent_name="scout", prompt="Report."),
        "Hush.": "[SILENT]",
        "Fail.": Reply("No such model", status=404),
    }.get(request.prompt.split()[0], "The dentists are open.")


def as_before(now, then):
    """Today's value without the keys that it has gained."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_before(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_before(*pair) for pair in zip(now, then, strict=True)]
    return pytest.approx(now) if isinstance(now, float) else now


@pytest.fixture
def old_home(empty_home, monkeypatch):
    shutil.copytree(FIRST / "home", empty_home.root)
    with closing(
        sqlite3.connect(empty_home.db_file)
    ) as db:  # git keeps no times, and a newer file is an edit
        for job, modified in db.execute("SELECT job, modified FROM job_progress"):
            os.utime(empty_home.agent("scout").crons / f"{job}.md", (modified, modified))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield empty_home
    time.tzset()


def test_a_program_written_for_it_sees_what_it_saw(empty_home, server):
    server.respond = respond
    command = [sys.executable, FIRST / "program.py", empty_home.root, server.url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE * 2)
    assert done.returncode == 0, done.stderr
    then = json.loads((FIRST / "seen.json").read_text())
    assert as_before(json.loads(done.stdout), then) == then


@pytest.mark.parametrize("writable", [True, False])
def test_its_home_lists_and_searches_as_it_did(old_home, cli, monkeypatch, writable):
    def files():
        return {path: path.read_bytes() for path in old_home.root.rglob("*") if path.is_file()}

    before = files()
    monkeypatch.setattr(os, "access", lambda _path, _mode: writable)  # no mode would stop root
    for words, then in json.loads((FIRST / "listings.json").read_text()).items():
        assert as_before(json.loads(cli(*words.split(), "--json").stdout), then) == then, words
    for word in ("dentist", "杭州"):
        assert json.loads(cli("session", "search", word, "--all", "--json").stdout), word
    assert cli("task", "ls").exit_code == cli("usage").exit_code == 0
    assert writable or files() == before


def test_its_home_goes_on_where_it_stood(old_home, configure, server, wire, cli, db, monkeypatch):
    configure()
    scout = old_home.agent("scout")
    monkeypatch.setattr(usage, "end_of_today", lambda: 2**33)  # whatever this machine's clock says
    query = "SELECT count(*), total(cost_usd) FROM usage"
    by_day = "SELECT sum(calls), total(known_cost_usd) FROM usage_days"
    assert tuple(db.execute(by_day).fetchone()) == pytest.approx(tuple(db.execute(query).fetchone()))
    assert (
        usage.spent_since(db, 0, "scout")[0].tokens
        == json.loads((FIRST / "seen.json").read_text())["store"]["spent"]
    )
    assert unsaved(db, scout) == {scout.soul_file}
    (chat,) = json.loads(cli("session", "ls", "--agent", "scout", "--json").stdout)
    with running_engine(old_home):
        assert wire().join(chat["id"], curate=False).say("And now?").end["status"] == "success"
        for kept in ("echo hello", "Ann likes tea", "I find things", "Cites sources"):
            assert kept in server.requests[-1].text
        assert cli("cron", "test", "news", "--agent", "scout").exit_code == 0
        assert "The dentists are open" in server.requests[-1].prompt
    assert cli("memory", "restore", "2", "--agent", "scout").exit_code == 0
    assert "jazz" in scout.memory_file.read_text()
