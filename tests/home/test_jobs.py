import os
import random
import time

import pytest
from msgspec.structs import replace

from tests.support.files import SAMPLES
from tests.support.jobs import CONFIG, add_job
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import JobSettings, parse_job
from wildgecu_tui.home.jobs import NoSuchJob, find_job, load_jobs
from wildgecu_tui.home.jobs_edit import job_text
from wildgecu_tui.store import job_changes, runs
from wildgecu_tui.store.job_list import job_row, job_rows
from wildgecu_tui.store.runs import Run

CLEAN = '---\nname: "2024"\ncron: "*/5 * * * *"\n---\nFirst\n---\nSecond\n'
COMMENTED = """---
# the morning one
cron: 0 9 * * 1-5   # not at weekends
colour: green
allow: ["bash(git log*)"]
timeout: 90s
---

Say hello.
"""


def written(home, text, name="job.md"):
    home.crons.mkdir(parents=True, exist_ok=True)
    (home.crons / name).write_bytes(text.encode())
    return next(job for job in load_jobs(home, CONFIG) if job.path.name == name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "\n\n" + CLEAN,
        CLEAN.replace('"', ""),
        CLEAN.replace('"', "").replace("\n", "\r\n"),
        CLEAN.replace('"*/5 * * * *"', "*/5 * * * *  # often"),
        CLEAN.rstrip(),
    ],
)
def test_a_file_as_people_save_it_is_the_same_as_a_clean_one(home, text):
    job = written(home, text)
    assert (job.error, job.settings, job.prompt) == (
        "",
        JobSettings("2024", "*/5 * * * *"),
        "First\n---\nSecond",
    )


@pytest.mark.parametrize("condition", ["! grep -q 'x' log", "[ -f news ] && cat news"])
def test_an_unquoted_shell_condition_keeps_its_meaning(home, condition):
    job = written(home, f"---\ncron: @daily\nif: {condition}\n---\nGo")
    assert (job.name, job.settings.cron, job.settings.condition) == ("job", "@daily", condition)


def test_editors_swap_and_backup_files_are_ignored(home):
    written(home, CLEAN)
    for name in (".job.md.swp", "job.md~", "#job.md#", "job.md.bak", "._job.md", "4913", "check.sh"):
        (home.crons / name).write_text(CLEAN)
    (home.crons / ".#job.md").symlink_to("user@host.1234")
    assert [job.path.name for job in load_jobs(home, CONFIG)] == ["job.md"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("Just a prompt", "line 1: the front matter is missing"),
        ("---\nschedule: '@daily'\n---\nGo", "'cron' is missing"),
        ("---\nname: job\ncron: 61 * * * *\n---\nGo", "line 3: '61' is not a valid minute"),
        ("---\ncron: '@daily'\ntimezone: Mars\n---\nGo", "line 3: There is no time zone 'Mars'"),
        ("---\ncron: '@daily'\ntimeout: 30\n---\nGo", "line 3: '30' is not a duration"),
        ("---\ncron: '@daily'\nmissed: maybe\n---\nGo", "line 3: 'missed' must be one of run, skip"),
        ("---\ncron: '@daily'\nname: ../up\n---\nGo", "line 3: '../up' cannot name a job"),
        ("---\ncron: '@daily'\n---\n\n", "the prompt is missing"),
        ("---\ncron: '@daily'\n---\n" + "x" * 2**20, "over the limit of 1 MiB"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_a_row_with_its_error_and_stops_nothing_else(home, db, text, says):
    add_job(home, "sound")
    written(home, text)
    broken, sound = job_rows(db, [home], CONFIG)
    assert (broken.status, sound.status) == ("error", "active")
    assert says in broken.job.error and "job.md" in broken.job.error


def test_a_misspelt_key_is_a_warning(home):
    assert (
        "Did you mean 'suspended'" in written(home, "---\ncron: '@daily'\nsuspend: true\n---\nGo").warnings[0]
    )


def test_a_copied_file_does_not_take_the_originals_name(home):
    for name in ("a-copy.md", "news.md"):
        written(home, "---\nname: news\ncron: '@daily'\n---\nGo", name)
    copy, original = load_jobs(home, CONFIG)
    assert (original.name, original.path.name, original.active) == ("news", "news.md", True)
    assert (copy.name, copy.active) == ("a-copy", False)
    assert "news.md already has the name 'news'" in copy.error


def test_the_go_versions_jobs_open_as_they_are(db):
    agents = Home(SAMPLES / "go-home").agents()
    assert [(*row.job.key, row.when, row.status) for row in job_rows(db, agents, CONFIG)] == [
        ("main", "stock-check", "Every 6 hours", "suspended"),
        ("main", "week-ahead", "Mondays at 07:00", "active"),
        ("researcher", "prices", "Weekdays at 08:30", "active"),
    ]


def test_an_unknown_job_suggests_the_nearest(home):
    add_job(home, "briefing")
    with pytest.raises(NoSuchJob, match="Did you mean 'briefing'"):
        find_job(home, CONFIG, "breifing")


def test_a_new_job_holds_every_key_and_the_users_zone(home, db):
    settings = JobSettings(
        "no", "*/5 * * * *", "", True, "0", "claude", "skip", "! x: 'y'", "~/a b", ["bash(a, b*)"], True,
        False, "never", 3,
    )  # fmt: skip
    job = job_changes.create(db, home, Config(timezone="Asia/Tokyo"), settings, "---\nGo")
    assert (job.settings, job.prompt) == (replace(settings, timezone="Asia/Tokyo"), "---\nGo")


@pytest.mark.parametrize(
    ("settings", "prompt", "says"),
    [
        (JobSettings("TAKEN", "@daily"), "Go", "already has a job named 'taken'"),
        (JobSettings("../x", "@daily"), "Go", "cannot name a job"),
        (JobSettings("x", "@at 2020-01-01T09:00"), "Go", "in the past"),
        (JobSettings("x", "@daily", timeout="soon"), "Go", "not a duration"),
        (JobSettings("x", "@daily"), " \n", "prompt is empty"),
    ],
)
def test_a_bad_new_job_writes_nothing(home, db, settings, prompt, says):
    add_job(home, "taken")
    with pytest.raises(UserError, match=says):
        job_changes.create(db, home, CONFIG, settings, prompt)
    assert [path.name for path in home.crons.iterdir()] == ["taken.md"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_changes_only_its_own_lines(home, db, newline):
    job = written(home, COMMENTED.replace("\n", newline))
    job = job_changes.save(db, job, CONFIG, replace(job.settings, timeout="5m"), job.prompt)
    job = job_changes.set_suspended(db, job, CONFIG, True)
    assert job.text == COMMENTED.replace("90s\n", "5m\nsuspended: true\n").replace("\n", newline)


def test_allowing_a_blocked_run_adds_its_rules_to_the_list(home, db):
    written(home, COMMENTED)
    run = Run("main", "job", "manual", 0, status="blocked", denied=["bash(make)", "bash(git log*)"])
    job = job_changes.allow_denied(db, home, CONFIG, run)
    assert job.settings.allow == ["bash(git log*)", "bash(make)"]
    assert "# not at weekends" in job.text


def test_a_file_that_does_not_parse_is_never_overwritten(home, db):
    text = "---\ncron: '@daily\n---\nGo"
    job = written(home, text)
    with pytest.raises(UserError, match="not valid YAML"):
        job_changes.save(db, job, CONFIG, JobSettings("job", "@daily"), "Go")
    assert job.path.read_text() == text


def test_a_bad_schedule_can_be_mended_by_saving(home, db):
    job = written(home, "---\ncron: at nine\n---\nGo")
    assert job_changes.save(db, job, CONFIG, replace(job.settings, cron="0 9 * * *"), job.prompt).active


def test_a_change_on_disk_can_be_told(home):
    job = written(home, COMMENTED)
    assert not job.changed_on_disk()
    written(home, COMMENTED.replace("hello", "howdy"))
    assert job.changed_on_disk()


def test_a_renamed_job_keeps_its_history(home, db):
    job = written(home, COMMENTED)
    runs.claim(db, Run("main", "job", "manual", 0, status="success"))
    job_changes.save(db, job, CONFIG, replace(job.settings, name="morning"), job.prompt)
    (row,) = job_rows(db, [home], CONFIG)
    assert (row.job.name, row.job.path.name, row.recent) == ("morning", "morning.md", ["success"])


def test_every_counts_from_the_files_time_and_an_edit_of_the_prompt_keeps_that(home, db):
    made = int(time.time()) - 7 * 3600
    os.utime(add_job(home, "stock", "@every 6h"), (made, made))
    job = find_job(home, CONFIG, "stock")
    assert job_row(db, job).next_run == made + 12 * 3600
    assert job_row(db, job_changes.save(db, job, CONFIG, job.settings, "New")).next_run == made + 12 * 3600


def test_a_time_that_has_passed_is_done(home, db):
    add_job(home, "once", "@at 2020-01-01T09:00")
    assert [(row.status, row.next_run) for row in job_rows(db, [home], CONFIG)] == [("done", None)]


def test_any_text_is_a_job_that_survives_an_edit_or_a_clear_error(home):
    rng, path, sound = random.Random(7), home.crons / "job.md", 0
    pieces = [
        *"\n\r\t :-#'\"[]{}*&!|>@%,\0é",
        "---\n",
        "\r\n",
        "keep: 1\n",
        "if: ",
        "<<: ",
        "&a ",
        "*a",
        "\u2028",
    ]
    for _ in range(600):
        text = COMMENTED
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 9]) :]
        job = parse_job(home, CONFIG, path, text)
        assert bool(job.error) != job.active
        if job.error or rng.random() < 0.5:
            continue
        wanted = replace(job.settings, suspended=True)
        try:
            edited = parse_job(home, CONFIG, path, job_text(text, path, wanted, job.prompt))
        except UserError:
            continue
        sound += 1
        assert (edited.settings, edited.prompt) == (wanted, job.prompt), text
    assert sound > 50
