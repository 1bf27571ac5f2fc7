"""The flags for triggers and checks, and how `cron ls` shows them."""

import json

import pytest

from tests.support.jobs import CONFIG, add_job
from wildgecu_tui.home.env import read_dotenv
from wildgecu_tui.home.jobs import find_job, job_files


def test_each_trigger_has_a_flag_and_shows_in_words(home, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "300")
    jobs = {
        "drop": ("--watch", "in/*.pdf", "--check", "! false", "--max-usd", "$0.5", "--mode", "auto"),
        "hook": ("--webhook", "DEPLOY_HOOK"),
        "then": ("--after", "drop", "--schedule", "@daily", "--if-changed", "https://example.com/"),
        "hand": ("--schedule", "@manual"),
    }
    said = {name: cli("cron", "add", name, "--prompt", "Go.", *flags).output for name, flags in jobs.items()}
    listing = cli("cron", "ls").stdout
    words = (f"On files {tmp_path}/in/*.pdf", "On a webhook", "00:00, or after drop, if changed", "By hand")
    assert all(each in listing for each in words)
    secret = read_dotenv(home)["DEPLOY_HOOK"]
    assert "/hooks/main/hook" in said["hook"] and secret not in said["hook"]
    assert cli("cron", "secret", "hook").stdout == f"{secret}\n"
    settings = find_job(home, CONFIG, "drop").settings
    assert (settings.cron, settings.check, settings.max_usd, settings.mode) == ("", "! false", 0.5, "auto")

    assert "for ever: drop → then → drop" in cli("cron", "edit", "drop", "--after", "then").stderr
    assert "Nothing would set" in cli("cron", "edit", "drop", "--watch", "").stderr
    cli("cron", "edit", "drop", "--name", "inbox", "--max-usd", "", "--check", "")
    assert "max_usd" not in find_job(home, CONFIG, "inbox").text
    assert "main/then ran after it" in cli("cron", "rm", "inbox").stderr
    assert "no job named 'inbox'" in json.loads(cli("cron", "ls", "--json").stdout)[-1]["error"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--webhook", "hunter2"), "names the variable"),
        (("--after", "nobody/job"), "nobody"),
        (("--watch", "$HOME/x"), "Write ~"),
        (("--watch", "/tmp/*", "--max-usd", "nan"), "number of dollars"),
        (("--schedule", "@daily", "--if-changed", "https://a.test | grep x"), "not one address"),
        (("--recipe", "fix-tests"), "--workdir and --check"),
        ((), "--watch"),
    ],
)
def test_a_bad_trigger_writes_nothing(home, cli, flags, message):
    result = cli("cron", "add", "job", "--prompt", "Go.", *flags)
    assert result.exit_code and message in result.stderr and "hunter2" not in result.output
    assert not job_files(home)


def test_finished_one_off_jobs_leave_the_list_but_keep_their_files(home, cli):
    for number in range(5):
        add_job(home, f"old{number}", "@at 2020-01-01T09:00")
    cli("cron", "add", "tea", "--schedule", "@in 30m", "--prompt", "Tea.")
    listing = cli("cron", "ls")
    assert "old" not in listing.stdout and "Once, on" in listing.stdout and "5 finished" in listing.stderr
    assert cli("cron", "ls", "--done").stdout.count("old") == 5
    assert len(json.loads(cli("cron", "ls", "--json").stdout)) == len(job_files(home)) == 6
    assert find_job(home, CONFIG, "tea").text.count("@at ") == 1
