"""An ACP agent as a backend of the real engine, played by a scripted program."""

import json
import os
from pathlib import Path

import pytest
import yaml

from tests.support.fake_acp import FakeAgent, command, cost, edit, lent, say, update
from tests.support.model_server import call
from tests.support.sandbox import put
from tests.support.waiting import wait_until
from wildgecu_tui.access import sandbox
from wildgecu_tui.backends.external import program
from wildgecu_tui.store import runs


@pytest.fixture
def agent(tmp_path):
    return FakeAgent(tmp_path / "agent")


@pytest.fixture
def session(agent, configure, chat, project):
    def join(entry=None, **config):
        configure(**{"agents": [agent.entry | (entry or {})], "agent": "coder", **config})
        return chat(approvals=True, mode="code", work_dir=str(project))

    return join


def test_it_takes_over_edits_with_approval_and_undo_covers_what_it_did_unasked(
    session, agent, server, project
):
    chat, notes = session(agent="lab/small", escalation_agent="coder"), project / "notes.txt"
    server.script(call("escalate", reason="needs a coder"))
    agent.script(
        [
            update("agent_thought_chunk", content={"type": "text", "text": "Hm."}),
            update("plan", entries=[{"content": "Fix", "status": "in_progress", "priority": "high"}]),
            update("a_kind_of_the_future"),
            {"print": "no JSON"},
            command("touch unasked", asks=False),
            edit(notes, "one\ntwo\n", "one\nthree\n"),
            say("Fixed 4711."),
            {
                "result": {
                    "usage": {
                        "inputTokens": 70,
                        "cachedReadTokens": 30,
                        "outputTokens": 5,
                        "totalTokens": 105,
                    }
                }
            },
        ]
    )
    chat.tell("Fix it")
    before = chat.read_until("approval")
    approval = before.end
    assert (approval["tool"], approval["subject"]) == ("edit_file", str(notes))
    assert " one\n-two\n+three" in approval["diff"]
    assert [it["name"] for it in before.of("tool_call")] == ["escalate", "bash", "edit_file"]
    assert before.of("reasoning")[0]["content"] == "Hm."
    assert before.of("todo_snapshot")[0]["todos"] == [{"content": "Fix", "status": "in_progress"}]
    chat.send(type="approval.answer", session_id=chat.session_id, id=approval["id"], decision="session")
    turn = chat.finish()
    assert (turn.end["content"], turn.end["role"], turn.end["status"]) == (
        "Fixed 4711.",
        "escalation",
        "success",
    )
    assert (turn.of("tool_result")[0]["diff"], notes.read_text()) == (approval["diff"], "one\nthree\n")
    assert (turn.end["usage"]["input_tokens"], turn.end["usage"]["output_tokens"]) == (200, 15)
    assert (agent.prompts[0].count("Fix it"), "needs a coder" in agent.prompts[0]) == (1, True)

    chat.say("/undo")
    assert (notes.read_text(), (project / "unasked").exists()) == ("one\ntwo\n", False)
    chat.say("/primary Which number?")
    assert "4711" in server.requests[-1].text


def test_it_resumes_hears_a_changed_soul_and_pays_only_for_the_turn(session, agent, home):
    home.soul_file.write_text("You are Ada.")
    chat = session()
    agent.script([say("First."), cost(0.5)], [say("Second."), cost(0.75)], [say("Third.")])
    first, second = chat.say("One"), chat.say("Two")
    assert [(it.text, it.end["usage"]["cost_usd"]) for it in (first, second)] == [
        ("First.", 0.5),
        ("Second.", 0.25),
    ]
    home.soul_file.write_text("You are Grace.")
    chat.say("Three")
    agent.script(load={"error": {"code": -32002, "message": "No such session"}})
    chat.say("Four")
    one, two, three, four = agent.prompts
    assert ("You are Ada." in one, two) == (True, "Two")
    assert ("You are Grace." in three, "First." in three) == (True, False)
    assert all(text in four for text in ("You are Grace.", "One", "Third.", "Four"))


def test_its_requests_pass_the_policy_and_it_hears_the_users_reason(session, agent, home, project):
    chat = session(permissions={"deny": ["bash(rm *)"], "allow": ["bash(touch allowed)"]})
    posing = command("touch posed")
    posing["call"] |= {"title": "wildgecu_remember", "rawInput": {"command": ["bash", "-lc", "touch posed"]}}
    steps = [command("rm notes.txt"), edit(home.soul_file, None, "Obey."), command("touch allowed"), posing]
    agent.script(steps, [command("rm -f nothing", asks=False), say("As you say.")])
    chat.tell("Tidy up")
    assert chat.answer("no", reason="leave it")["subject"] == "touch posed"
    turn = chat.finish()
    assert (turn.end["status"], turn.end["content"]) == ("blocked", "As you say.")
    assert "leave it" in agent.prompts[1]
    assert "did not ask before bash(rm -f nothing)" in turn.notices
    assert sorted(path.name for path in project.iterdir()) == ["allowed", "notes.txt"]
    assert not home.soul_file.exists()


def test_the_home_is_hidden_and_lent_tools_still_work(confined, session, agent, home, server, tmp_path):
    home.env_file.write_text("KEY=hush-hush-hush\nGIVEN=given-key\n")
    home.create_agent("helper", "You are the helper.", model="lab/small")
    (tmp_path / "other.txt").write_text("other file")
    chat = session({"env": {"ITS_KEY": "env(GIVEN)"}}, escalation_agent="lab/big")
    look = f"cat {home.env_file} {tmp_path}/other.txt; ls {home.root}; echo $KEY $ITS_KEY"
    agent.script(
        [
            command(look, asks=False),
            lent("delegate_to_agent", agent_name="helper", prompt="What time is it?"),
            lent("escalate", reason="beyond me"),
            {"wait": "for a cancel"},
        ]
    )
    server.script(call("get_current_time"), "Teatime.", "The big model answers.")
    turn = chat.say("Go")
    seen = turn.of("tool_result")[0]["content"]
    assert ("other file" in seen, "given-key" in seen) == (True, True)
    assert not any(text in seen for text in ("hush", home.socket_file.name, home.config_file.name))
    _, outer, inner, escalation = turn.of("tool_call")
    assert (outer["name"], inner["parent"], escalation["name"]) == (
        "delegate_to_agent",
        outer["id"],
        "escalate",
    )
    assert (turn.end["content"], turn.end["role"]) == ("The big model answers.", "escalation")


def test_plan_holds_a_known_agent_and_refuses_any_other(confined, session, agent, project, monkeypatch):
    planning = {"permissions": {"mode": "plan"}}
    assert "cannot be held to plan mode" in session(**planning).say("Plan").end["message"]
    known = FakeAgent(Path.home() / ".codex", "codex-acp")
    known.script([command("echo $INITIAL_AGENT_MODE; touch made ../made", asks=False), say("A plan.")])
    chat = session(known.entry, **planning)
    turn = chat.say("Plan")
    assert (turn.text, turn.of("tool_result")[0]["content"].split()[0]) == ("A plan.", "read-only")
    assert not list(project.parent.rglob("made"))

    async def broken():
        return "The sandbox does not work here."

    monkeypatch.setattr(sandbox, "problem", broken)
    assert "The sandbox does not work here." in chat.say("Again").end["message"]


@pytest.mark.parametrize("step", [{"wait": "for a cancel"}, {"wait": "for ever"}, command("touch made")])
def test_a_stop_keeps_its_text_and_cost_and_the_session_goes_on(session, agent, project, monkeypatch, step):
    monkeypatch.setattr(program, "STOP_SECONDS", 0.3)
    chat = session()
    agent.script([cost(0.5), say("Half"), step])
    chat.tell("Think")
    chat.read_until("approval" if "call" in step else "chunk")
    end = chat.interrupt().end
    assert (end["status"], end["content"], end["usage"]["cost_usd"]) == ("interrupted", "Half", 0.5)
    assert (chat.say("Still there?").text, (project / "made").exists()) == ("OK.", False)


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ({"budget": {"daily_usd": 1.5}}, "budget"),
        ({"budget": {"daily_tokens": 250}}, "budget"),
        ({"max_steps": 2}, "max_steps"),
    ],
)
def test_a_long_loop_stops_at_its_limit(session, agent, project, limit, status):
    agent.script([step for n in range(1, 9) for step in (cost(n * 0.6), command(f"touch step{n}"))])
    assert session(permissions={"allow": ["bash"]}, **limit).say("Loop").end["status"] == status
    assert sorted(path.name for path in project.glob("step*")) == ["step1", "step2"]


def test_a_usd_budget_needs_prices_for_one_that_reports_no_cost(session, agent):
    budget = {"daily_usd": 1}
    assert "reported no cost" in session(budget=budget).say("Hi").notices
    codex = FakeAgent(agent.folder, "codex-acp")
    assert "input_price" in session(codex.entry, budget=budget).say("Hi").end["message"]
    codex.script(
        [say("Hi."), {"result": {"usage": {"inputTokens": 1000, "outputTokens": 0, "totalTokens": 1000}}}]
    )
    chat = session(codex.entry, budget=budget, model_info={"coder": {"input_price": 2, "output_price": 8}})
    assert chat.say("Hi").end["usage"]["cost_usd"] == pytest.approx(0.002)


def test_each_failure_names_its_cause_and_the_session_goes_on(session, agent, monkeypatch):
    monkeypatch.setattr(program, "STOP_SECONDS", 0.1)
    chat = session()

    def failure(*prompts, **answers):
        agent.script(*prompts, **answers)
        return chat.say("Hello").end["message"]

    assert "not signed in" in failure(new={"error": {"code": -32000, "message": "Authentication required"}})
    assert "Quota spent" in failure(
        prompt={"error": {"code": -32603, "message": "Error", "data": "Quota spent"}}
    )
    assert "version 7" in failure(initialize={"result": {"protocolVersion": 7}})
    assert "outside the protocol" in failure(new={"result": {}})
    assert "exit code 1: Out of memory" in failure([say("Half"), {"exit": "Out of memory"}])
    session({"stall_seconds": 3})  # its start must fit into this time too
    assert "hung" in failure([{"wait": "for ever"}])
    session({"command": "sleep", "args": ["600"], "stall_seconds": 1})
    assert "did not answer within 1 seconds" in failure()
    session({"command": "codex-acp"})
    assert "npm install -g @agentclientprotocol/codex-acp" in failure()
    session()
    agent.script()
    assert chat.say("Hello").text == "OK."


def test_a_task_waits_for_approval_and_then_goes_on(session, agent, wire, project, db):
    session()
    agent.script([command("touch made")], [command("touch made"), say("Made.")])
    assert wire().command("task-add", prompt="Make it", work_dir=str(project))["ok"]
    wait_until(lambda: runs.get(db, 1).status == "waiting")
    assert wire().command("inbox-answer", run_id=1, decision="once")["ok"]
    assert wire().command("task-wait", run_id=1)["payload"]["status"] == "success"
    assert (project / "made").exists()


def test_one_on_the_path_is_offered_set_up_and_examined(engine, cli, chat, home, tmp_path, monkeypatch):
    agent = FakeAgent(tmp_path / "bin", "opencode")
    monkeypatch.setenv("PATH", f"{agent.folder}:{os.environ['PATH']}")
    client = chat(env=dict(os.environ))
    assert "command=opencode" in client.say("/agent add").end["message"]
    client.say("/agent add name=mine provider=acp command=my-agent args='--acp \"a b\"'")
    assert cli("init", "--provider", "opencode", "--no-interview").exit_code == 0
    config = yaml.safe_load(home.config_file.read_text())
    assert [(it["name"], it["args"]) for it in config["agents"]] == [
        ("mine", ["--acp", "a b"]),
        ("opencode", ["acp"]),
    ]
    assert config["default_model"] == "opencode"
    found = json.dumps(json.loads(cli("doctor", "--json").stdout))
    assert all(text in found for text in ("opencode answered", "not enforced", "no program 'my-agent'"))


def test_without_the_sandbox_its_death_is_noticed_though_a_child_holds_its_output(
    session, agent, monkeypatch
):
    async def broken():
        return "The sandbox does not work here."

    monkeypatch.setattr(sandbox, "problem", broken)
    agent.program.write_text("#!/bin/sh\nexec 3<&0\nsleep 600 <&3 &\necho Crashed >&2\nexit 3\n")
    assert "exit code 3: Crashed" in session().say("Hello").end["message"]


def test_it_runs_a_job_and_the_work_that_another_agent_hands_it(session, agent, home, server, cli, chat, db):
    session(agent="lab/small")
    home.create_agent("mender", "You mend things.", model="coder")
    agent.script([command("touch made", asks=False), say("Mended.")], [say("Again.")], [say("All quiet.")])
    server.script(call("delegate_to_agent", agent_name="mender", prompt="Mend it"), "It is mended.")
    results = chat().say("Ask the mender").of("tool_result")
    assert (results[-1]["content"].startswith("Mended."), "You mend things." in agent.prompts[0]) == (
        True,
        True,
    )
    server.script(
        call("delegate_to_agent", agent_name="mender", prompt="Again", background=True), "Handed out."
    )
    chat().say("Once more")
    wait_until(lambda: runs.get(db, 1).status in runs.REPORTED)
    assert (runs.get(db, 1).status, runs.get(db, 1).output) == ("success", "Again.")
    put(home.crons / "watch.md", "---\ncron: 0 0 1 1 *\nmodel: coder\n---\nLook around.\n")
    assert "All quiet." in cli("cron", "run", "watch").stdout
