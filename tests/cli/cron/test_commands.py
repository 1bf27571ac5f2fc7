import json
import os
import subprocess
import sys
import time
from datetime import datetime

import pytest
from click.shell_completion import ShellComplete
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input

from tests.support.jobs import CONFIG, add_job
from tests.support.model_server import Reply, call
from wildgecu_tui.cli import base
from wildgecu_tui.cli.main import main
from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.home.jobs import find_job
from wildgecu_tui.protocol import launch
from wildgecu_tui.store import inbox, runs
from wildgecu_tui.store.runs import Run

ADD = ("cron", "add", "news", "--schedule", "0 9 * * 1-5", "--prompt", "Go.")
DOWN = "\x1b[B"


@pytest.fixture
def listed(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout)


def test_add_has_a_flag_for_each_key_and_warns_without_a_scheduler(home, cli):
    flags = (
        "--timezone Asia/Tokyo --timeout 90s --model lab/big --missed skip --if true --workdir ~/src "
        "--allow bash --allow grep --escalate --no-memory --notify never --keep 5"
    )
    result = cli(*ADD, *flags.split())
    assert "Weekdays at 09:00 (Asia/Tokyo)" in result.stderr and "No scheduler is running" in result.stderr
    assert find_job(home, CONFIG, "news").settings == JobSettings(
        "news", "0 9 * * 1-5", "Asia/Tokyo", False, "90s", "lab/big", "skip", "true", "~/src",
        ["bash", "grep"], True, False, "never", 5,
    )  # fmt: skip


@pytest.mark.parametrize("schedule", ["@in 30m", "@IN 30 minutes", "TZ=Asia/Tokyo @in 0.5 hours"])
def test_a_time_from_now_is_saved_as_that_time(home, cli, schedule):
    for command in ("add", "edit"):
        cli("cron", command, "tea", "--schedule", schedule, "--prompt", "Go.", "--timezone", "America/Denver")
        job = find_job(home, CONFIG, "tea")
        assert "@at 20" in job.text and "@in" not in job.text.lower()
        assert job.schedule.at == pytest.approx(time.time() + 1800, abs=60)
    assert len(cli("cron", "next", schedule).stdout.splitlines()) == 1


def test_a_time_from_now_in_a_file_counts_from_its_saving_and_outlasts_a_change(home, cli):
    home.crons.mkdir(exist_ok=True)
    (path := home.crons / "tea.md").write_text("---\ncron: @in 1h\ntimezone: Europe/Rome\n---\nGo.\n")
    saved = datetime.fromisoformat("2037-10-25T02:30+02:00").timestamp()  # that hour comes twice
    os.utime(path, (saved, saved))
    assert find_job(home, CONFIG, "tea").schedule.at == saved + 3600
    cli("cron", "suspend", "tea")
    assert '"@at 2037-10-25T02:30:00+01:00"' in path.read_text()


def test_add_replaces_a_job_only_with_force(home, cli, engine):
    add_job(home, "news", timeout="1s")
    refused = cli(*ADD)
    assert refused.exit_code == 1 and "--force" in refused.stderr
    assert "Warning" not in cli(*ADD, "--force").stderr
    job = find_job(home, CONFIG, "news")
    assert (job.prompt, job.settings.timeout) == ("Go.", "10m")


@pytest.mark.parametrize("flag", ["--schedule", "--timezone", "--timeout", "--model", "--allow"])
def test_add_refuses_a_bad_value_and_writes_nothing(home, cli, flag):
    result = cli(*ADD, flag, "no good")
    assert result.exit_code == 1 and "no good" in result.stderr and not home.crons.exists()


def test_without_a_terminal_add_names_the_missing_flag(home, cli):
    result = cli("cron", "add", "news", "--prompt", "Go.")
    assert result.exit_code == 2 and "--schedule" in result.stderr


@pytest.mark.parametrize(
    ("keys", "schedule"),
    [
        (f"{DOWN}\r25\r\x15" + "5:30pm\r", "30 17 * * 1-5"),
        (f"{DOWN * 2}\r {DOWN * 2} \r9\r", "0 9 * * MON,WED"),
        (f"{DOWN * 3}\rlast\r12am\r", "0 0 L * *"),
        (f"{DOWN * 4}\r90m\r", "@every 90m"),
    ],
)
def test_add_asks_for_what_is_missing(home, cli, monkeypatch, keys, schedule):
    monkeypatch.setattr(base, "has_terminal", lambda: True)
    with create_pipe_input() as pipe, create_app_session(input=pipe):
        pipe.send_text(f"news\r{keys}Go.\r")
        assert cli("cron", "add").exit_code == 0
    job = find_job(home, CONFIG, "news")
    assert (job.settings.cron, job.prompt) == (schedule, "Go.")


def test_ls_gives_the_rows_of_one_agent_or_of_all(go_home, listed, clock):
    os.utime(go_home.crons / "week-ahead.md", (1e9, 1e9))
    assert [row["name"] for row in listed("cron", "list", "--agent", "researcher")] == ["prices"]
    paused, weekly, prices = listed("cron", "ls", "--all")
    assert (paused["status"], paused["next_run"], prices["agent"]) == ("suspended", None, "researcher")
    assert weekly.items() >= {
        "agent": "main", "name": "week-ahead", "schedule": "0 7 * * 1", "timezone": "UTC", "status": "active",
        "next_run": "2027-01-11T07:00:00+00:00", "last_run": None, "error": None,
    }.items()  # fmt: skip


def test_ls_shows_odd_names_as_text_and_outlives_a_broken_config(home, cli):
    add_job(home, "[bold\x1b[2J")
    home.config_file.write_text("providers: [")
    result = cli("cron", "ls")
    assert result.exit_code == 0 and "[bold " in result.stdout and "\x1b" not in result.output
    assert "wildgecu.yaml" in result.stderr


def test_ls_imports_no_heavy_library(home):
    add_job(home, "news")
    command = [sys.executable, "-X", "importtime", "-m", "wildgecu_tui", "cron", "ls"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "news" in result.stdout and "cronsim" in imported
    assert not imported & {"asyncio", "rich", "ruamel", "apscheduler", "questionary", "textual"}


def test_suspend_resume_and_rm(home, cli, listed):
    add_job(home, "news")
    for command, statuses in (("suspend", ["suspended"]), ("resume", ["active"]), ("remove", [])):
        assert cli("cron", command, "news").exit_code == 0
        assert [row["status"] for row in listed("cron", "ls")] == statuses


def test_edit_changes_the_keys_that_it_is_given(home, cli):
    add_job(home, "news", allow=["grep"], keep=3)
    assert cli("cron", "edit", "news", "--schedule", "@daily", "--allow", "bash").exit_code == 0
    assert find_job(home, CONFIG, "news").settings == JobSettings(
        "news", "@daily", allow=["grep", "bash"], keep=3
    )


def test_a_mistake_made_in_the_editor_is_reported_and_kept(home, cli, monkeypatch):
    path = add_job(home, "news")
    monkeypatch.setenv("EDITOR", "sed -i.bak s/yearly/yerly/")
    result = cli("cron", "edit", "news")
    assert result.exit_code == 1 and "line 2" in result.stderr and "yerly" in path.read_text()


def test_next_takes_a_start_without_an_offset_in_the_zone(home, listed):
    flags = ("--from", "2026-10-23T09:00", "--timezone", "Europe/Berlin", "-n", 2)
    assert listed("cron", "next", "0 9 * * 1-5", *flags) == [f"2026-10-{d}T09:00:00+01:00" for d in (26, 27)]


def test_test_streams_the_run_and_runs_lists_it(home, server, cli, listed, engine):
    add_job(home, "news")
    server.script("First.", "Second.")
    assert [cli("cron", word, "news").stdout for word in ("test", "run")] == ["First.\n", "Second.\n"]
    (row,) = listed("cron", "runs", "news", "--limit", 1)
    wanted = {"id": 2, "agent": "main", "job": "news", "source": "manual", "scheduled_for": None}
    assert row.items() >= (wanted | {"status": "success", "output": "Second."}).items()
    assert listed("cron", "ls")[0]["last_run"] and "Second." in cli("cron", "runs").stdout


def test_the_exit_code_says_how_a_test_went(home, server, cli, engine):
    add_job(home, "news")
    server.script("[SILENT]", Reply("Bad key", status=401), Reply("Slow", hold=server.gate()))
    codes = [cli("cron", "test", *more).exit_code for more in (["news"], ["news"], ["new"])]
    assert [*codes, cli("cron", "test", "news", "--timeout", "200ms").exit_code] == [0, 1, 126, 124]


def test_a_test_exits_125_when_no_engine_can_start(home, cli, monkeypatch):
    add_job(home, "news")
    monkeypatch.setattr(launch, "spawn_engine", lambda *_, **__: subprocess.Popen("false", stderr=-1))
    assert cli("cron", "test", "news").exit_code == 125


def test_allow_grants_a_blocked_runs_call_to_its_job_and_runs_it_again(home, server, cli, listed, engine):
    scout = home.create_agent("scout", "A scout.")
    add_job(scout, "news")
    server.respond = lambda request: (
        request.results[0] if request.results else call("bash", command="echo hi")
    )
    assert cli("cron", "test", "news", "--agent", "scout").exit_code == 1
    assert [(item["status"], item["denied"]) for item in listed("inbox")] == [("blocked", ["bash(echo hi)"])]
    again = cli("inbox", "allow", 1)
    assert (again.exit_code, again.stdout) == (0, "hi\n")
    assert find_job(scout, CONFIG, "news").settings.allow == ["bash(echo hi)"]
    assert [item["status"] for item in listed("inbox")] == ["success"]
    assert "nothing to allow" in cli("inbox", "allow", 2).stderr


def test_the_inbox_puts_failures_first_and_show_marks_read(home, db, cli, listed):
    for job, status in [("a", "error"), ("a", "timeout"), ("b", "success"), ("b", "success")]:
        run = Run(
            "main", job, "manual", 1e9, status=status, unread=True, output="Text.", delivery_error="503"
        )
        runs.claim(db, run)
    assert [(item["id"], item["count"]) for item in listed("inbox")] == [(2, 2), (4, 1), (3, 1)]
    assert inbox.counts(db) == {"main": 3} and "not delivered" in cli("cron", "runs").stdout
    shown = cli("inbox", "show", 2)
    assert shown.stdout == "Text.\n" and "not delivered. 503" in shown.stderr
    assert [item["id"] for item in listed("inbox")] == [4, 3]
    assert cli("inbox", "clear").exit_code == 0 and listed("inbox") == []
    assert "no run 9" in cli("inbox", "show", 9).stderr


def test_job_names_complete_in_the_shell(go_home):
    def completed(*words):
        return [
            item.value for item in ShellComplete(main, {}, "wildgecu", "").get_completions(list(words), "")
        ]

    assert completed("cron", "test") == ["stock-check", "week-ahead"]
    assert completed("--agent", "researcher", "cron", "rm") == ["prices"]


def test_an_edit_that_would_break_the_job_is_refused(home, cli):
    before = add_job(home, "news").read_text()
    assert cli("cron", "edit", "news", "--keep", 10**20).exit_code == 2
    assert (home.crons / "news.md").read_text() == before
