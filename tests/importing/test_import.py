"""Moving in, from homes that the real Hermes and OpenClaw wrote."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.driving import open_app, see
from tests.support.engine import running_engine
from tests.support.files import SAMPLES
from wildgecu_tui.home.config import Config, load_config
from wildgecu_tui.home.env import read_dotenv, save_secret
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.home.skill_files import add_skill
from wildgecu_tui.home.skills import load_skills

SKILL = "---\nname: {}\ndescription: {}\n---\nSteps.\n"


@pytest.fixture
def hermes(_isolated):
    folder = shutil.copytree(SAMPLES / "other-tools/hermes", Path.home() / ".hermes")
    write_text(folder / "SOUL.md", "You run a shop.")
    write_text(folder / ".env", "OPENROUTER_API_KEY=sk-or-sample\nTERMINAL_TIMEOUT=60\n")
    write_text(folder / "profiles/scout/SOUL.md", "\ufeffYou find flights.\r\nYou never book.\r\n")
    write_text(folder / "skills/research/arxiv/SKILL.md", SKILL.format("arxiv", "Finds papers"))
    write_text(folder / "skills/research/arxiv/scripts/find.sh", "echo paper\n", mode=0o755)
    return folder


@pytest.fixture
def openclaw(_isolated):
    """Its database is open, with the jobs still in the write-ahead log, as when OpenClaw runs."""
    folder = shutil.copytree(SAMPLES / "other-tools/openclaw", Path.home() / ".openclaw")
    write_text(folder / "workspace/SOUL.md", "Be brief.")
    write_text(folder / "workspace/IDENTITY.md", "- **Name:** Pinch")
    write_text(folder / "workspace-work/SOUL.md", "You sort mail.")
    with closing(sqlite3.connect(folder / "state/openclaw.sqlite")) as db:
        db.executescript("PRAGMA journal_mode=WAL;" + (folder / "state/openclaw.sql").read_text())
        yield folder


def files(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "state.db" not in path.name
    }


def jobs_of(agent):
    jobs = load_jobs(agent, Config())
    assert all(job.settings.suspended and not job.error for job in jobs)
    return {job.name: (job.settings.cron, job.settings.timezone) for job in jobs}


def change_json(path, change):
    change(data := json.loads(path.read_text()))
    path.write_text(json.dumps(data))


def test_a_hermes_profile_answers_with_its_own_soul_and_memory(hermes, home, cli, chat, server):
    before = files(hermes)
    result = cli("import", "hermes", "--yes")
    assert result.exit_code == 0, result.output
    assert files(hermes) == before and "-sample" not in result.output + home.config_file.read_text()
    assert "The job 'disk': it only runs the script disk.sh" in result.stdout.partition("Not brought:")[2]

    chat(agent="scout").say("Hello")
    system = server.requests[-1].system
    assert "You find flights.\nYou never book." in system and "- The home airport is Bergamo." in system
    assert "aisle seats" in system and "metric units" in system and "Mondays" not in system
    assert home.memory_file.read_text().endswith("- Deploys go out on Thursday.\n  Never on Friday.\n")
    assert jobs_of(home) == {
        "morning-briefing": ("0 8 * * 1-5", "Europe/Rome"),
        "build": ("@every 90m", "Europe/Rome"),
        "renew-the-passport": ("@at 2031-03-04T09:30:00+01:00", "Europe/Rome"),
    }
    assert jobs_of(home.agent("scout"))["fares"][0] == "30 6 1 * 1"
    assert os.access(home.skills / "arxiv/scripts/find.sh", os.X_OK)
    notes = load_config(home).mcp_servers["notes"]
    assert (notes.env, notes.disabled) == ({"NOTES_TOKEN": "tok-sample"}, True)
    assert set(read_dotenv(home).values()) == {"sk-or-sample", "tok-sample"}


def test_openclaw_is_read_while_it_runs_and_its_old_notes_become_files(openclaw, home, cli):
    write_text(openclaw / "workspace/memory/2026-03-02.md", "Met Ana.")
    write_text(openclaw / "workspace/memory/2026-03-01.md", "Long ago. " * 1000)
    before = files(openclaw)
    result = cli("import", "openclaw", "--yes")
    assert files(openclaw) == before

    assert home.soul_file.read_text() == "Be brief.\n\n- **Name:** Pinch\n"
    assert "Met Ana." in home.memory_file.read_text() and "Long ago" not in home.memory_file.read_text()
    assert "Long ago" in (home.workspace / "memory/2026-03-01.md").read_text()
    jobs = jobs_of(home)
    assert list(jobs) == ["morning-brief", "passport"] and jobs["morning-brief"] == (
        "0 7 * * *",
        "Europe/Berlin",
    )
    assert jobs["passport"][0] == "@at 2031-03-04T09:30:00+00:00"
    assert jobs_of(home.agent("work"))["inbox"][0] == "@every 2h"
    assert "'heartbeat-main': OpenClaw made it for its own upkeep" in result.stdout
    assert load_config(home).mcp_servers["remote"].headers == {"Authorization": "Bearer remote-sample"}
    assert read_dotenv(home)["ANTHROPIC_API_KEY"] == "sk-ant-sample"


def test_an_older_openclaw_with_comments_in_its_config(home, cli, tmp_path):
    folder = tmp_path / "old"
    write_text(
        folder / "openclaw.json", "// mine\n{agents: {list: [{id: 'a_b', default: true}, {id: 'X'},]}}"
    )
    write_text(folder / "workspace-X/SOUL.md", "I am X.")
    jobs = [
        {
            "id": "1",
            "agentId": "X",
            "name": "Größe / prüfen",
            "schedule": {"kind": "cron", "expr": "0 0 9 */5 * 1"},
        },
        {"id": "2", "agentId": "X", "name": "past", "schedule": {"kind": "at", "atMs": 1_600_000_000_000}},
        {"id": "3", "agentId": "X", "name": "odd", "schedule": "daily"},
    ]
    write_text(
        folder / "cron/jobs.json", json.dumps({"jobs": [it | {"payload": {"text": "Go"}} for it in jobs]})
    )
    left = cli("import", "openclaw", folder, "--yes").stdout.partition("Not brought:")[2]
    assert [cron for cron, _ in jobs_of(home.agent("x")).values()] == ["0 9 1-31/5 * 1"]
    assert (
        "The job 'past': '@at 2020-09-13T12:26:40+00:00' is in the past" in left and "The job 'odd'" in left
    )


def test_claude_code_brings_its_agents_with_their_memories(home, cli):
    folder = Path.home() / ".claude"
    write_text(folder / "CLAUDE.md", "Use tabs.")
    write_text(
        folder / "agents/r.md", "---\nname: reviewer\ndescription: Use when: done\ntools: Read\n---\nReview."
    )
    write_text(folder / "agents/broken.md", "No front matter")
    write_text(folder / "agent-memory/reviewer/MEMORY.md", "- Likes small diffs")
    write_text(folder / "skills/ship/SKILL.md", SKILL.format("ship", "Ships"))
    servers = {
        "gh": {"type": "stdio", "command": "gh-mcp", "env": {"GH_TOKEN": "${GH_TOKEN}"}},
        "bad": {"args": 1},
    }
    write_text(Path.home() / ".claude.json", json.dumps({"mcpServers": servers}))
    left = cli("import", "claude", "--yes").stdout.partition("Not brought:")[2]

    reviewer = home.agent("reviewer")
    assert (reviewer.soul_file.read_text(), reviewer.memory_file.read_text()) == (
        "Review.\n",
        "- Likes small diffs\n",
    )
    assert home.soul_file.read_text() == "Use tabs.\n" and "ship" in [it.name for it in load_skills(reviewer)]
    assert load_config(home).mcp_servers["gh"].env == {"GH_TOKEN": "env(GH_TOKEN)"}
    assert "broken.md" in left and "The server 'bad'" in left and "tools of reviewer" in left


def test_a_clash_gets_a_new_name_and_a_second_import_doubles_nothing(hermes, home, configure, cli):
    configure(mcp_servers={"notes": {"command": "mine"}})
    write_text(home.soul_file, "Mine.")
    write_text(home.user_file, "My user.")
    home.create_agent("Scout", "My scout.")
    save_secret(home, "OPENROUTER_API_KEY", "mine")
    write_text(
        hermes / "profiles/scout/config.yaml",
        "mcp_servers: {or: {command: x, env: {K: '${OPENROUTER_API_KEY}'}}}",
    )
    write_text(hermes / "profiles/scout/.env", "OPENROUTER_API_KEY=scouts")
    mine = {path: data for path, data in files(home.root).items() if path.suffix == ".md"}
    cli("import", "hermes", "--yes")

    assert mine.items() <= files(home.root).items() and read_dotenv(home)["OPENROUTER_API_KEY"] == "mine"
    assert [agent.name for agent in home.agents()] == ["main", "hermes", "Scout", "scout-hermes"]
    assert "metric units" in home.agent("hermes").memory_file.read_text()
    servers = load_config(home).mcp_servers
    assert list(servers) == ["notes", "notes-hermes", "or"] and servers["or"].env == {"K": "scouts"}

    moved = shutil.copytree(hermes, hermes.with_name("copy"))
    once = files(home.root)
    assert "nothing new" in cli("import", "hermes", moved, "--yes").stdout and files(home.root) == once

    write_text(home.agent("scout-hermes").soul_file, "Edited since.")
    (home.agent("hermes").crons / "build.md").unlink()
    once = files(home.root)
    assert "nothing new" in cli("import", "hermes", "--yes").stdout and files(home.root) == once

    change_json(hermes / "cron/jobs.json", lambda data: data["jobs"][0].update(id="new", prompt="Other."))
    cli("import", "hermes", "--yes")
    assert "morning-briefing-hermes" in jobs_of(home.agent("hermes"))


def test_a_skill_with_a_taken_name_loads_beside_ours(hermes, home, cli):
    add_skill(home, "arxiv", "Mine", "My steps.")
    cli("import", "hermes", "--yes")
    skills = {skill.name: skill.description for skill in load_skills(home)}
    assert (skills["arxiv"], skills["arxiv-hermes"]) == ("Mine", "Finds papers")


def test_nothing_is_written_and_no_key_comes_without_a_yes(hermes, empty_home, cli):
    dry, unasked = cli("import", "hermes", "--dry-run"), cli("import", "hermes")
    assert dry.exit_code == 0 and "scout/fares" in dry.stdout and "OPENROUTER_API_KEY" in dry.stdout
    assert unasked.exit_code == 2 and "--yes" in unasked.stderr and not empty_home.root.exists()

    assert "The keys OPENROUTER_API_KEY" in cli("import", "hermes", "--yes", "--no-keys").stdout
    assert not any(b"-sample" in data for data in files(empty_home.root).values())
    cli("import", "hermes", "--yes")
    assert list(load_config(empty_home).mcp_servers) == ["notes"]
    assert load_config(empty_home).mcp_servers["notes"].env == {"NOTES_TOKEN": "tok-sample"}


def test_a_broken_file_is_named_and_costs_nothing_else(hermes, home, cli, tmp_path):
    (hermes / "cron/jobs.json").write_text('{"jobs": [')
    (hermes / "config.yaml").write_text("api_key: 'sk-secret\n")
    (hermes / "memories/MEMORY.md").write_bytes(b"caf\xe9")
    os.mkfifo(hermes / "skills/research/arxiv/pipe")
    result = cli("import", "hermes", "--yes")
    left = result.stdout.partition("Not brought:")[2]
    assert (
        all(name in left for name in ("jobs.json", "config.yaml", "not UTF-8", "pipe"))
        and "sk-secret" not in left
    )
    assert (
        result.exit_code == 1 and "fares" in jobs_of(home.agent("scout")) and not list(home.skills.iterdir())
    )
    assert "there is no such folder" in cli("import", "openclaw", tmp_path / "none").stderr


def test_one_wrong_key_costs_no_other_and_a_skills_link_still_leads_there(hermes, home, cli):
    write_text(hermes / "config.yaml", "mcp_servers: []\ntimezone: Asia/Tokyo\n")
    job = {"name": "tea", "prompt": "Brew.", "schedule": {"kind": "cron", "expr": "0 9 * * *"}}
    write_text(hermes / "cron/jobs.json", json.dumps([job]))
    write_text(hermes / "skills/research/common.txt", "shared")
    (hermes / "skills/research/arxiv/common.txt").symlink_to("../common.txt")
    assert "$.mcp_servers" in cli("import", "hermes", "--yes").stdout
    assert jobs_of(home) == {"tea": ("0 9 * * *", "Asia/Tokyo")}
    assert (home.skills / "arxiv/common.txt").read_text() == "shared"


def test_an_agent_that_shares_an_imported_ones_name_still_comes(home, cli):
    for file in ("a.md", "b.md"):
        write_text(Path.home() / ".claude/agents" / file, SKILL.format("critic", "Reads") + file)
        assert "Brought 1 agent" in cli("import", "claude", "--yes").stdout
    assert "nothing new" in cli("import", "claude", "--yes").stdout


async def test_first_run_offers_it(hermes, empty_home):
    with running_engine(empty_home):
        async with open_app(empty_home, size=(80, 24)) as pilot:
            await see(pilot, "From Hermes", "Start fresh")
            await pilot.press("enter")
            await see(pilot, "main/build")
            await pilot.press("down", "down", "down")
            await see(pilot, "OPENROUTER_API_KEY")
            await pilot.press("enter")
            await see(pilot, "Brought 2 agents", "Not brought")
            await pilot.press("enter")
            await see(pilot, "need a model")
    assert empty_home.find_agent("scout") and not empty_home.env_file.exists()
