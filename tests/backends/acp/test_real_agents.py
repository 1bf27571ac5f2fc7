"""Codex and opencode against the scripted model."""

import json
import os
from types import SimpleNamespace

import pytest

from tests.support.model_server import Reply, call
from tests.support.real import NPM_PROGRAMS
from tests.support.sandbox import put
from wildgecu_tui.store import messages

pytestmark = pytest.mark.real


def codex(url, user):
    provider = f'[model_providers.lab]\nname = "lab"\nbase_url = "{url}/v1"\nwire_api = "responses"\n'
    put(user / ".codex/config.toml", f'model = "gpt-5.5"\nmodel_provider = "lab"\n{provider}')
    patch = "apply_patch <<'P'\n*** Begin Patch\n*** Update File: {}\n@@\n-two\n+three\n*** End Patch\nP"
    return SimpleNamespace(
        entry={"command": "codex-acp", "env": {"NO_BROWSER": "1"}},
        edit=lambda path: call("exec_command", cmd=patch.format(path)),
        shell=lambda line: call(
            "exec_command", cmd=line, sandbox_permissions="require_escalated", justification="Needed"
        ),
        read=lambda path: call("exec_command", cmd=f"cat {path}"),
        lent=lambda tool, **arguments: call(tool, **arguments) | {"namespace": "mcp__wildgecu"},
        is_aside=lambda request: "title" in json.dumps(request.raw.get("text")),
    )


def opencode(url, _user):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"m": {}}}
    config = json.dumps(
        {"model": "lab/m", "agent": {"title": {"disable": True}}, "provider": {"lab": provider}}
    )
    return SimpleNamespace(
        entry={
            "command": "opencode",
            "env": {"OPENCODE_CONFIG_CONTENT": config, "OPENCODE_DISABLE_MODELS_FETCH": "1"},
        },
        edit=lambda path: call("edit", filePath=str(path), oldString="two", newString="three"),
        shell=lambda line: call("bash", command=line, description="Needed"),
        read=lambda path: call("read", filePath=str(path)),
        lent=lambda tool, **arguments: call(f"wildgecu_{tool}", **arguments),
        is_aside=lambda request: False,
    )


@pytest.fixture(params=[codex, opencode])
def real(request, confined, providers, configure, chat, project, tmp_path):
    (user := tmp_path / "user").mkdir()
    agent = request.param(providers.url, user)
    agent.replies, agent.requests = [], []

    def respond(asked):
        """Codex also asks its model for a title, on the side."""
        if agent.is_aside(asked):
            return "A title"
        agent.requests.append(asked)
        reply = agent.replies.pop(0) if agent.replies else "Done."
        return Reply(calls=[reply]) if isinstance(reply, dict) else reply

    def join(**config):
        configure(agents=[{"name": "coder", "provider": "acp", **agent.entry}], **config)
        env = {"HOME": str(user), "PATH": f"{NPM_PROGRAMS}:{os.defpath}"}
        return chat(env=env, approvals=True, mode="code", work_dir=str(project))

    providers.respond, providers.strict, agent.join = respond, False, join
    return agent


def test_a_cheap_primary_escalates_to_it_and_it_edits_with_our_approval(
    real, server, providers, home, project, db
):
    home.soul_file.write_text("You are Ada.")
    home.env_file.write_text("KEY=hush-hush-hush")
    chat, notes = real.join(escalation_agent="coder"), project / "notes.txt"
    server.script(call("escalate", reason="needs a coder"))
    real.replies += [real.lent("get_current_time"), real.read(notes), real.edit(notes)]
    real.replies += [real.shell(f"cat {home.env_file}"), "Fixed 4711."]
    chat.tell("Fix the notes")
    approval = chat.answer("once")
    assert (approval["tool"], approval["subject"]) == ("edit_file", str(notes))
    assert " one\n-two\n+three" in approval["diff"]
    assert chat.answer("once")["subject"] == f"cat {home.env_file}"
    turn = chat.finish()
    assert (turn.end["content"], turn.end["role"], turn.end["status"]) == (
        "Fixed 4711.",
        "escalation",
        "success",
    )
    called = [call.name for it in messages.after(db, chat.session_id) for call in it.calls]
    assert called[:-1] == ["escalate", "get_current_time", "read_file", "edit_file"]
    assert (turn.end["usage"]["input_tokens"], notes.read_text()) == (600, "one\nthree\n")
    sent = real.requests[-1].text
    assert ("You are Ada." in sent, "No such file" in sent, "hush" in sent) == (True, True, False)

    chat.say("/undo")
    assert notes.read_text() == "one\ntwo\n"
    home.soul_file.write_text("You are Grace.")
    real.replies += [
        real.shell("rm notes.txt"),
        Reply("Half a thought, and more", hold=providers.gate(), hold_after=5),
    ]
    chat.tell("/escalate Once more")
    chat.answer("no", reason="keep the notes")
    chat.read_until("chunk")
    assert (chat.interrupt().end["status"], notes.exists()) == ("interrupted", True)
    sent = real.requests[-1].text
    assert (sent.count("Fixed 4711."), "You are Grace." in sent, "keep the notes" in sent) == (1, True, True)
    assert "<earlier>\\nuser: Fix the notes" not in sent


def test_in_plan_it_reads_and_changes_nothing(real, project):
    notes = project / "notes.txt"
    real.replies += [real.read(notes), real.edit(notes), "The plan."]
    turn = real.join(agent="coder", permissions={"mode": "plan"}).say("Plan it")
    read, edited = turn.of("tool_result")
    assert ("two" in read["content"], "plan mode" in edited["content"]) == (True, True)
    assert (turn.end["status"], notes.read_text()) == ("blocked", "one\ntwo\n")
    assert (turn.end["content"], "Put this step in your plan" in real.requests[-1].text) == (
        "The plan.",
        True,
    )
