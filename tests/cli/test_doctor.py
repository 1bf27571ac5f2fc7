import json

import pytest

from tests.support import mcp_server
from tests.support.jobs import add_job
from tests.support.model_server import Reply
from wildgecu_tui.engine import doctor as engine_doctor
from wildgecu_tui.protocol import launch


@pytest.fixture
def doctor(cli):
    """Gives the findings of one level, each as a line with its fix."""

    def run(level="problem"):
        result = cli("doctor", "--json")
        findings = json.loads(result.stdout)
        assert result.exit_code == any(finding["level"] == "problem" for finding in findings)
        assert all(bool(finding["fix"]) == (finding["level"] != "ok") for finding in findings)
        assert "s3cret" not in result.output
        return [f"{it['area']}: {it['detail']} → {it['fix']}" for it in findings if it["level"] == level]

    return run


def holds(lines, *fragments):
    """Each fragment is in a line, and no line is left over."""
    return len(lines) == len(fragments) and all(any(part in line for line in lines) for part in fragments)


def test_a_sound_home_passes_and_each_backend_is_called_once(
    engine, home, configure, cli, server, db, telegram, pair, webhook
):
    configure(
        models={"fast": "lab/small"}, escalation_agent="scout", notify_urls=[webhook.url], **telegram.config
    )
    pair(1)
    add_job(home.create_agent("scout", "You scout.", "lab/big"), "report", model="lab/third")
    result = cli("doctor")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "All is well.")
    assert "@gecko_bot has 1 user" in result.stdout
    assert sorted(request["model"] for request in server.requests) == ["big", "small", "third"]
    assert [row["purpose"] for row in db.execute("SELECT purpose FROM usage")] == ["check"] * 3
    assert not webhook.received
    assert not telegram.messages


def test_a_missing_home_is_not_created(empty_home, doctor):
    assert holds(doctor(), "wildgecu init")
    assert not empty_home.root.exists()


def test_no_model_is_a_problem(engine, home, doctor):
    home.config_file.write_text("timezone: UTC\n")
    assert holds(doctor(), "No model is set up yet. → Run `wildgecu init`")


def test_every_broken_file_is_named_in_one_go(engine, home, configure, doctor):
    configure(max_step=3, timezone="Europe/Roma", memory_model="lab2/x", permissions={"deny": ["bash(git"]})
    home.create_agent("scout", "You scout.").agent_config_file.write_text("model: [")
    home.memory_file.write_bytes(b"caf\xe9")
    add_job(home, "late", cron="61 * * * *", timezone="UTC")
    add_job(home, "odd", model="nope", timezone="UTC")
    (home.skills / "x").mkdir(parents=True)
    (home.skills / "x" / "SKILL.md").write_text("---\nname: [\n---\n")
    home.env_file.touch()
    home.env_file.chmod(0o644)
    assert holds(
        doctor(),
        *("Europe/Roma", "provider named 'lab2'", "bash(git", "scout/config.yaml", "MEMORY.md", "late.md"),
        *("odd.md: There is no model named 'nope'", "SKILL.md", f"chmod 600 {home.env_file}"),
    )
    assert holds(doctor("warning"), "unknown key 'max_step'. → Did you mean 'max_steps'?")


def test_a_config_that_does_not_parse_is_reported_and_no_key_is_quoted(home, doctor, server):
    home.env_file.touch(mode=0o600)
    home.env_file.write_text("KEY=sk-s3cret-123\n")
    home.config_file.write_text("timezone: UTC\nmax_steps: sk-s3cret-123\n")
    assert holds(doctor(), "wildgecu.yaml, line 2")
    assert not server.requests


def test_a_failing_backend_is_not_hidden_by_its_fallback(engine, configure, doctor, server):
    configure(fallback_models=["lab/big"])
    server.respond = lambda request: Reply("Down", status=503) if request["model"] == "small" else "OK"
    assert holds(doctor(), "models: lab/small")


def test_keys_that_are_wrong_or_unset_and_a_missing_cli_are_problems(
    engine, configure, doctor, server, tmp_path
):
    entry = {"url": server.url, "model": "small"}
    configure(
        default_model="wrong",
        agents=[
            {"name": "wrong", "api_key": "sk-s3cret-123", **entry},
            {"name": "unset", "api_key": "env(LAB_KEY)", **entry},
            {"name": "typo", "url": "htp://ann:s3cret@127.0.0.1", "model": "x"},
            {"name": "claude", "provider": "claude-cli", "bin": str(tmp_path / "no-claude")},
        ],
    )
    server.api_key = "right"
    assert holds(doctor(), "the key was refused", "LAB_KEY is not set", "not a server's address", "no-claude")


def test_a_backend_that_hangs_is_given_up_on(engine, doctor, server, monkeypatch):
    monkeypatch.setattr(engine_doctor, "CALL_SECONDS", 0.2)
    server.script(Reply("late", hold=server.gate()))
    assert holds(doctor(), "lab/small gave no answer")


def test_mcp_servers_are_started(engine, configure, cli, tmp_path):
    good = {"command": mcp_server.COMMAND, "args": mcp_server.ARGS}
    configure(mcp_servers={"good": good, "gone": {"command": str(tmp_path / "gone")}})
    result = cli("doctor")
    assert result.exit_code == 1
    assert "good is ready" in result.stdout
    assert "gone could not start" in result.stdout


def test_telegram_and_notify_urls_are_checked(engine, configure, doctor, telegram):
    configure(**telegram.config)
    assert holds(doctor("warning"), "Nobody is paired")
    configure(telegram_token="1:s3cret", telegram_base_url=telegram.url, notify_urls=["nope://s3cret"])
    assert holds(doctor(), "refused the bot's token", "notify_urls 1 (nope)")
    configure(telegram_token="s3cret", telegram_base_url=telegram.url)
    assert holds(doctor(), "not a bot's token")


def test_an_engine_of_another_version_is_a_problem(engine, doctor, monkeypatch):
    monkeypatch.setattr(launch, "__version__", "99")
    assert holds(doctor(), "wildgecu restart")


def test_a_damaged_database_and_jobs_without_a_daemon_are_told_of(home, doctor):
    home.db_file.touch(mode=0o600)
    home.db_file.write_text("not a database" * 100)
    add_job(home, "report")
    add_job(home, "finished", "@at 2020-01-05T09:00")
    add_job(home, "by-hand", "@manual")
    assert holds(doctor(), "move it away")
    assert holds(doctor("warning"), "1 job can run only while the app is open", "was tried")
