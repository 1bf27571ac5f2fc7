"""The CLI as a backend of the real engine, with the tools that it is lent."""

import os
import signal
import subprocess

import pytest

from tests.support.model_server import Reply, call
from tests.support.real import real_claude_only
from tests.support.waiting import wait_until
from wildgecu_tui.backends.claude.tools import LENT_PREFIX


@pytest.fixture
def session(claude, configure, chat):
    def join(**config):
        configure(agents=[{"name": "claude", "provider": "claude-cli", **claude.entry}], **config)
        return chat(env=claude.env, approvals=True)

    return join


def test_the_primary_escalates_to_it_and_then_knows_what_it_did(session, server, providers, tmp_path):
    chat, report = session(escalation_agent="claude"), tmp_path / "report.txt"
    server.script(call("get_current_time"), call("escalate", reason="needs a plumber"))
    providers.script(call("Write", file_path=str(report), content="fixed\n"), "The valve is number 4711.")
    chat.tell("Fix the leak")
    approval = chat.answer("once")
    end = chat.finish().end
    assert (approval["tool"], "+fixed" in approval["diff"], report.read_text()) == (
        "write_file",
        True,
        "fixed\n",
    )
    assert (end["content"], end["role"], end["status"]) == (
        "The valve is number 4711.",
        "escalation",
        "success",
    )
    assert end["usage"]["cost_usd"] == pytest.approx(0.0012)
    handed = providers.requests[0].prompt
    assert (handed.count("Fix the leak"), "needs a plumber" in handed, "get_current_time" in handed) == (
        1,
        True,
        True,
    )

    chat.say("/primary Which valve?")
    assert "4711" in server.requests[-1].text


def test_it_delegates_through_a_lent_tool_and_escalates_itself(session, home, server, providers):
    home.create_agent("helper", "You are the helper.", model="lab/small")
    chat = session(agent="claude", escalation_agent="lab/big")
    providers.script(
        call(LENT_PREFIX + "delegate_to_agent", agent_name="helper", prompt="What time is it?"),
        call(LENT_PREFIX + "escalate", reason="beyond me"),
    )
    server.script(call("get_current_time"), "Teatime.", "The big model answers.")
    turn = chat.say("Ask the helper")
    outer, inner, escalation = turn.of("tool_call")
    assert (outer["name"], inner["parent"], escalation["name"]) == (
        "delegate_to_agent",
        outer["id"],
        "escalate",
    )
    assert providers.requests[1].results[0].startswith("Teatime.")
    assert (turn.end["content"], turn.end["role"]) == ("The big model answers.", "escalation")
    assert turn.end["usage"]["cost_usd"] >= 0.0012


def test_a_stop_keeps_its_text_and_cost_and_the_next_turn_goes_on(session, providers):
    chat = session(agent="claude")
    providers.script(Reply("Half a thought, never finished", hold=providers.gate(), hold_after=3), "Yes.")
    chat.tell("Think")
    chat.read_until("chunk")
    end = chat.interrupt().end
    assert (end["status"], end["content"], end["usage"]["cost_usd"] > 0) == ("interrupted", "Half a t", True)
    assert chat.say("Still there?").end["content"] == "Yes."
    assert providers.requests[-1].text.count("Half a t") == 1


def test_a_stop_ends_the_work_that_it_delegated(session, home, server, providers, db):
    home.create_agent("helper", "You are the helper.", model="lab/small")
    chat = session(agent="claude")
    providers.script(call(LENT_PREFIX + "delegate_to_agent", agent_name="helper", prompt="Think long"))
    server.script(Reply("Never sent", hold=server.gate()))
    chat.tell("Ask the helper")
    wait_until(lambda: server.requests)
    turn = chat.interrupt()
    assert (turn.end["status"], turn.of("tool_result")[0]["failed"]) == ("interrupted", True)
    assert {row[0] for row in db.execute("SELECT model FROM usage")} == {"claude", "lab/small"}


@real_claude_only
def test_a_lent_tool_outlasts_its_limit_on_silent_calls(session, claude, providers):
    claude.env["CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"] = "1"  # stands for its default of 30 minutes
    chat = session(agent="claude", permissions={"allow": ["bash"], "mode": "auto"})
    providers.script(call(LENT_PREFIX + "bash", command="sleep 2; echo waited"))
    chat.say("Wait")
    assert providers.requests[1].results[0].startswith("waited")


@real_claude_only
def test_an_image_from_an_mcp_server_reaches_its_model(session, claude, providers, remote):
    dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    remote.answer = lambda *_: {"content": [{"type": "image", "mimeType": "image/png", "data": dot}]}
    chat = session(
        agent="claude", mcp_servers={"far": {"url": remote.url}}, permissions={"allow": ["mcp__*"]}
    )
    providers.script(call(LENT_PREFIX + "mcp__far__echo"))
    chat.say("Look")
    assert dot in str(providers.requests[1].raw)


def test_an_endless_loop_stops_at_the_budget(session, providers):
    providers.respond = lambda request: call("Read", file_path="missing")
    end = session(agent="claude", budget={"daily_usd": 0.001}).say("Loop").end
    assert (end["status"], len(providers.requests)) == ("budget", 2)


def test_a_token_of_no_turn_lends_nothing(engine, wire):
    answer = wire().command("lent-list", token="old")
    assert (answer["ok"], answer["error"]) == (False, "The turn that lent these tools is over.")


@real_claude_only
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_its_commands_end_with_a_stopped_turn_or_a_killed_engine(
    claude, home, configure, providers, wildgecu, wire, ending
):
    configure(agents=[{"name": "claude", "provider": "claude-cli", **claude.entry}], agent="claude")
    providers.respond = lambda request: call("Bash", command="sh -c 'echo $$ > pid; exec tail -f pid'")
    wildgecu("start")
    chat, pid_file = wire().join(env=claude.env, yes=True), home.workspace / "pid"
    chat.tell("Wait")
    wait_until(lambda: pid_file.exists() and pid_file.read_text())
    chat.interrupt() if ending == "stop" else os.kill(int(home.pid_file.read_text()), signal.SIGKILL)
    listing = ["ps", "-o", "args=", "-p", pid_file.read_text().strip()]
    wait_until(lambda: "tail -f" not in subprocess.run(listing, capture_output=True, text=True).stdout)
    assert len(providers.requests) == 1


def test_a_killed_engine_leaves_no_copy_of_the_system_prompt(
    claude, home, configure, providers, cli, wire, tmp_path, monkeypatch
):
    (temporary := tmp_path / "temporary files").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    configure(agents=[{"name": "claude", "provider": "claude-cli", **claude.entry}], agent="claude")
    providers.script(Reply("Never sent", hold=providers.gate()))
    cli("start")
    wire().join(env=claude.env).tell("Wait")
    wait_until(lambda: providers.requests)
    (prompt_file,) = temporary.glob("*/system.md")
    os.kill(int(home.pid_file.read_text()), signal.SIGKILL)
    wait_until(lambda: not prompt_file.parent.exists())


def test_a_token_budget_stops_it_between_its_own_calls(session, providers, db):
    providers.respond = lambda request: call("Bash", command="sleep 0.3")
    chat = session(agent="claude", budget={"daily_tokens": 300}, permissions={"allow": ["bash"]})
    assert (chat.say("Loop").end["status"], len(providers.requests)) == ("budget", 3)
    assert [tuple(row) for row in db.execute("SELECT input_tokens, output_tokens FROM usage")] == [(300, 30)]


@pytest.mark.parametrize("program", ["", "exit 3", "echo not json"])
def test_the_session_goes_on_after_a_broken_cli(configure, chat, tmp_path, program):
    binary = tmp_path / "claude"
    if program:
        binary.write_text(f"#!/bin/sh\n{program}\n")
        binary.chmod(0o755)
    configure(agents=[{"name": "claude", "provider": "claude-cli", "bin": str(binary)}])
    client = chat(model="claude")
    assert "wildgecu.yaml" in client.say("one").end["message"]
    client.say("/model lab/small")
    assert client.say("two").text == "You said: two"
