"""Runs on a bad day: a full disk, a locked database, a messy reply, a folder that a sync tool has been in."""

import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.database import locked
from tests.support.engine import running_engine
from tests.support.files import names_in
from tests.support.jobs import CONFIG, add_job, finished
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.cli.checkup import Checkup
from wildgecu_tui.engine import storage
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.store import db as database
from wildgecu_tui.store import job_changes, runs, usage
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage


def failing(monkeypatch, name):
    """Makes that function of `runs` meet a full disk, until the event that is given is set."""
    cleared, real = threading.Event(), getattr(runs, name)

    def write(*arguments):
        if not cleared.is_set():
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error
        return real(*arguments)

    monkeypatch.setattr(runs, name, write)
    monkeypatch.setattr(storage, "RETRY_SECONDS", 0.02)
    return cleared


@pytest.mark.parametrize("write", ["claim", "save"])
def test_a_time_or_an_end_that_meets_a_full_disk_is_recorded_once_it_clears(
    home, wire, db, monkeypatch, write
):
    cleared = failing(monkeypatch, write)
    with running_engine(home):
        (app := wire()).command("attach")
        add_job(home, "once", "@in 1s", age=5)
        assert "The disk is full" in app.read_until("notice").end["content"]
        cleared.set()
        (run,) = finished(db, 1)
    assert (run.status, run.reason, names_in(home.cron_results)) == ("success", "", [run.result_file])


def test_a_time_that_falls_in_a_long_lock_is_run_afterwards(home, clock, engine, wire, db, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.05)
    (app := wire()).command("attach")
    add_job(home, "once", "@in 1h")
    wait_until(lambda: db.execute("SELECT 1 FROM job_progress").fetchone())
    with locked(home):
        clock.jump(3600)
        assert "kept state.db locked" in app.read_until("notice").end["content"]
    assert [run.status for run in finished(db, 1)] == ["success"]


def test_a_reply_waits_for_room_on_the_disk(home, server, chat, db, monkeypatch):
    looks, go_on = [], threading.Event()
    server.script(Reply("Kept.", hold=go_on))
    (talk := chat()).tell("hello")
    wait_until(lambda: server.requests)
    with monkeypatch.context() as patch:
        full = SimpleNamespace(f_blocks=100, f_bavail=0, f_frsize=4096)
        patch.setattr(os, "statvfs", lambda path: looks.append(path) or full)
        go_on.set()
        wait_until(lambda: len(looks) > 30)
        assert not db.execute("SELECT 1 FROM messages WHERE kind = 'assistant'").fetchone()
    assert talk.finish().end["content"] == "Kept."


def test_the_marker_is_silent_however_it_is_dressed_and_a_mention_is_not(home, engine, server, cli, db):
    add_job(home, "news", memory=False)
    silent = ["[SILENT].", "**[SILENT]**", "`[silent]`", "```text\n[SILENT]\n```", '"[ SILENT ]"', "[SILENT"]
    silent += ["[SILEN", "SILENT", "\\[SILENT\\]", "- [SILENT]", "<SILENT/>", "【SILENT】。"]
    spoken = [
        "I would say [SILENT], but the build broke.",
        "Silent.",
        "[SILENT] is the marker",
        "[S",
        "Not SILENT",
    ]
    for reply in (*silent, *spoken):
        server.script(reply)
        cli("cron", "test", "news")
    expected = [("silent", "")] * len(silent) + [("success", reply) for reply in spoken]
    assert [(run.status, run.output) for run in finished(db, len(expected))] == expected


def test_a_result_is_clean_and_the_previous_report_is_the_successful_one(
    home, configure, engine, server, cli, db
):
    configure(max_stepz=3)
    add_job(home, "news", memory=False)
    server.script(
        "Good \x1b[31mnews\x1b]0;title\x07.", Reply("", [call("bash", command="rm x")]), "I was refused."
    )
    for _ in range(3):
        cli("cron", "test", "news")
    good, blocked, _ = finished(db, 3)
    assert (good.reason, blocked.status) == ("", "blocked") and "max_stepz" not in blocked.report
    assert (home.cron_results / good.result_file).read_text().endswith("---\nGood news.\n")
    prompt = server.requests[-1].text
    assert "Good" in prompt and "I was refused" not in prompt


@pytest.mark.parametrize(
    "copy",
    [
        "news.sync-conflict-20270104-120000-ABCDEFG.md",
        "news (Ann's conflicted copy 2027-01-04).md",
        "news (conflicted copy 2027-01-04 120000).md",
        "news_conflict-20270104-120000.md",
        "news 2.md",
        "news (1).md",
        "news-DESKTOP-4F2K.md",
    ],
)
def test_a_conflict_copy_is_no_second_job_and_is_named(home, cli, copy):
    (home.crons / copy).write_text(add_job(home, "news").read_text())
    add_job(home, "news-2")
    add_job(home, "conflict-report")
    assert [job.name for job in load_jobs(home, CONFIG)] == ["conflict-report", "news", "news-2"]
    assert f"{copy}: this looks like a sync tool's copy of news.md" in cli("cron", "ls").stderr


def test_doctor_names_a_schedule_that_the_go_version_read_differently(home):
    for name, cron in {
        "a": "0 0 */5 * Mon",
        "b": "0 0 5 * Mon",
        "c": "0 0 */5 * *",
        "d": "0 0 1 * */2",
    }.items():
        add_job(home, name, cron)
    fixes = [
        finding.fix.split("'")[1] for finding in Checkup(home).findings if "Go version" in finding.detail
    ]
    assert fixes == ["0 0 1-31/5 * MON", "0 0 1 * 0-6/2"]


def test_of_two_jobs_of_one_name_that_are_added_at_once_one_succeeds(home, monkeypatch):
    together, make = threading.Barrier(2), job_changes._provide_secret
    monkeypatch.setattr(job_changes, "_provide_secret", lambda *given: (together.wait(), make(*given)))

    def add(name):
        db = database.connect(home)
        try:
            job_changes.create(db, home, CONFIG, job_changes.JobSettings(name, "@daily"), "Report.")
        finally:
            db.close()

    with ThreadPoolExecutor() as pool:
        failures = [str(each.exception()) for each in [pool.submit(add, name) for name in ("news", "News")]]
    assert sum("already has a job" in failure for failure in failures) == 1 == len(names_in(home.crons))


def test_usage_from_a_wrong_clock_does_not_count_against_today(home, configure, chat, cli, db):
    configure(budget={"daily_tokens": 1000, "monthly_tokens": 1000})
    usage.record(db, Charge(("main",)), "future", Usage(5000, 0))
    db.execute("UPDATE usage SET at = ?", (time.time() + 2 * 86400,))
    assert chat().say("hello").text == "You said: hello"
    assert "future" not in cli("usage").stdout
