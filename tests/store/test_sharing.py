import gzip
import json
import os
import tarfile

import pytest

from tests.support.database import store_chat
from tests.support.files import forged, member, names_in
from tests.support.jobs import CONFIG, add_job
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.store import runs, sessions
from wildgecu_tui.store.runs import Run

SAVED, WRITTEN, PASTED = "saved-in-dotenv-1", "written-in-config-2", "sk-" + "a1" * 15


@pytest.fixture
def scout(home, configure, db):
    configure(providers={"lab": {"type": "openai", "api_key": WRITTEN}})
    write_text(home.env_file, f"NEWS_KEY={SAVED}\n")
    scout = home.create_agent("scout", "I scout.")
    write_text(scout.agent_config_file, "# mine\npermissions: {mode: auto, allow: ['bash(make *)']}\n")
    write_text(scout.memory_file, "- likes tea\n")
    write_text(scout.skills / "cite" / "SKILL.md", f"---\ndescription: Cites\n---\nUse {WRITTEN}.\n")
    write_text(scout.skills / "cite" / "run.sh", "echo", mode=0o755)
    write_text(scout.workspace / "notes", "private")
    add_job(scout, "fetch", condition=f"news --key {SAVED}", allow=["bash(news*)"])
    add_job(scout, "digest", after="scout/fetch", check="test -s out", workdir=str(scout.workspace))
    chat = store_chat(db, "scout", f"my dentist's key is {PASTED}", "Noted.", kind="code", work_dir="/")
    runs.claim(
        db, Run("scout", "fetch", "manual", 1e9, status="waiting", session_id=chat.id, output="Found.")
    )
    return scout


def test_a_copy_is_its_own_agent_with_suspended_jobs_and_no_history(scout, cli, db, tmp_path):
    linked = add_job(Home(tmp_path / "dotfiles"), "linked")
    (scout.crons / "linked.md").symlink_to(linked)
    write_text(scout.crons / "broken.md", "---\ncron: [\n")
    assert "Left out crons/broken.md" in cli("agent", "copy", "Scout", "twin").stderr
    twin = scout.agent("twin")
    for part in ("SOUL.md", "MEMORY.md", "config.yaml", "skills/cite/run.sh"):
        assert (twin.folder / part).read_bytes() == (scout.folder / part).read_bytes()
    jobs = {job.name: (job.settings.suspended, job.settings.after) for job in load_jobs(twin, CONFIG)}
    assert jobs == {"digest": (True, "twin/fetch"), "fetch": (True, ""), "linked": (True, "")}
    assert not any(job.settings.suspended for job in load_jobs(scout, CONFIG))
    assert not (sessions.recent(db, "twin") or twin.workspace.exists())
    assert "already exists" in cli("agent", "copy", "main", "TWIN").stderr
    assert cli("agent", "copy", "main", "second").exit_code == 0
    assert not {".env", "wildgecu.yaml", "agents"} & set(names_in(scout.agent("second").folder))
    cli("agent", "copy", "scout", "third", "--workspace")
    assert (scout.agent("third").workspace / "notes").read_text() == "private"


def test_an_export_has_no_keys_and_no_memory_or_history_unless_asked(scout, cli, tmp_path):
    write_text(tmp_path / "diary", "dear diary")
    write_text(scout.skills / "cite" / ".env", "OTHER=unknown-to-the-home")
    (scout.skills / "cite" / "link").symlink_to(tmp_path / "diary")
    (scout.skills / "up").symlink_to(scout.root)
    for flags in ([], ["--memory", "--history"]):
        result = cli("agent", "export", "scout", file := tmp_path / "scout.tgz", *flags)
        assert "Took a key out of crons/fetch.md" in result.stderr
        text = gzip.decompress(file.read_bytes()).decode()
        for private in (SAVED, WRITTEN, PASTED, "unknown-to-the-home", "dear diary", "private"):
            assert private not in text
        assert "env(NEWS_KEY)" in text
        assert ("likes tea" in text, "dentist" in text) == (bool(flags),) * 2
    cli("agent", "export", "main", file)
    with tarfile.open(file) as tar:
        assert tar.getnames() == ["wildgecu-archive.json"]


def test_an_import_shows_its_rules_and_commands_before_anything_takes_effect(scout, cli, db, tmp_path):
    cli("agent", "export", "scout", file := tmp_path / "scout.tgz", "--history", "--memory")
    assert "--name" in cli("agent", "import", file, "--yes").stderr
    for flags, code in (([], 2), (["--dry-run"], 0)):
        result = cli("agent", "import", file, "--name", "guest", *flags)
        assert (result.exit_code, scout.find_agent("guest")) == (code, None)
        for line in ("permissions.allow: bash(make *)", "permissions.mode: auto", "check: test -s out"):
            assert f"  {line}\n" in result.stdout
        assert "if: news --key env(NEWS_KEY)" in result.stdout and "skills/cite/run.sh" in result.stdout

    assert "2 suspended jobs" in cli("agent", "import", file, "--name", "guest", "--yes").stderr
    guest = scout.agent("guest")
    jobs = [(job.settings.suspended, job.settings.after, job.error) for job in load_jobs(guest, CONFIG)]
    assert jobs == [(True, "guest/fetch", ""), (True, "", "")]
    assert load_jobs(guest, CONFIG)[0].settings.workdir == str(guest.workspace)
    assert guest.memory_file.read_text() == "- likes tea\n"
    assert os.access(guest.skills / "cite" / "run.sh", os.X_OK)
    (session,), (run,) = sessions.recent(db, "guest"), runs.history(db, "guest")
    assert (session.work_dir, run.status, run.output, run.session_id) == (
        "",
        "interrupted",
        "Found.",
        session.id,
    )
    assert session.id in cli("session", "search", "dentist", "--agent", "guest").stdout


def test_nothing_in_an_import_can_hide_or_start_by_itself(home, cli, tmp_path):
    config = json.dumps({"permissions": {"allow": ["bash(ls\x1b[2K\r\nNo rules\u200b)"]}}).encode()
    job = b"\xef\xbb\xbf---\r\ncron: * * * * *\r\nsuspended: false\r\n---\r\nGo.\r\n"
    twice = b"---\ncron: '@daily'\nsuspended: true\nsuspended: false\n---\nGo.\n"
    members = [member("config.yaml", config), member("crons/A.MD", job), member("crons/b.md", twice)]
    shown = cli("agent", "import", forged(tmp_path / "a", *members), "--yes").stdout
    assert "bash(ls\\x1b[2K\\r\n    │ No rules\\u200b)" in shown
    assert [job.active for job in load_jobs(home.agent("scout"), CONFIG)] == [False]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        (".env", b"", "no part of an agent"),
        ("SOUL.md/a", b"", "no part of an agent"),
        ("crons", b"", "no part of an agent"),
        ("SOUL.md", b"\xff", "its SOUL.md, line 1: this is not UTF-8"),
        ("config.yaml", b"permissions: [", "its config.yaml"),
        ("history.jsonl", b'{"message": {"kind": "user"}}', "history is damaged"),
        ("history.jsonl", b'{"session": {"agent": "a", "created_at": 1e30}}', "history is damaged"),
    ],
)
def test_a_bad_export_leaves_no_trace(empty_home, cli, tmp_path, name, content, reason):
    result = cli("agent", "import", forged(tmp_path / "a", member(name, content)), "--yes")
    assert result.exit_code == 1 and reason in result.stderr
    assert names_in(tmp_path) == ["a"]
