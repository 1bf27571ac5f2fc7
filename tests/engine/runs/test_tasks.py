"""Tasks, waits, steering and checks, through the socket."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.support.sandbox import need_sandbox
from tests.support.waiting import wait_until
from wildgecu_tui.access import sandbox
from wildgecu_tui.agent.task_tools import MAX_UNASKED_TASKS
from wildgecu_tui.store import agents, messages, runs


@pytest.fixture(autouse=True)
def coder(home, db):
    agents.create_agent(db, home, "coder", "You write code.", "lab/big")
    return home.agent("coder")


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


@pytest.fixture
def send(wire):
    """Gives a command's payload, or its error."""

    def command(name, /, **fields):
        answer = wire().command(name, **fields)
        return answer["payload"] if answer["ok"] else answer["error"]

    return command


def until(db, run_id, *statuses):
    wait_until(lambda: runs.get(db, run_id).status in statuses)
    return runs.get(db, run_id)


def ended(db, run_id):
    return until(db, run_id, *runs.REPORTED, "silent")


def reports(db, session_id):
    return [message.report.run_id for message in messages.after(db, session_id) if message.report]


def in_background(prompt="Audit it", agent="coder", **more):
    return call("delegate_to_agent", agent_name=agent, prompt=prompt, background=True, **more)


def test_a_report_wakes_an_idle_caller_and_only_those_who_opt_in_hear_it(chat, server, db):
    gate = server.gate()
    server.script(in_background(), "Handed out.", "Summed up.", model="small")
    server.script(Reply("Two entries are missing.", hold=gate), model="big")
    opted = chat(woken_turns=True)
    other = chat(opted.session_id)
    assert "task 1" in opted.say("Have it audited").of("tool_result")[0]["content"]
    other.finish()
    gate.set()
    woken = opted.finish()
    assert woken.of("turn.started")[0]["woken"]
    assert woken.of("report")[0]["content"] == "Two entries are missing."
    assert woken.end["content"] == "Summed up."
    assert other.say("And now?")[0]["prompt"] == "And now?"
    assert reports(db, opted.session_id) == [1]
    assert (runs.get(db, 1).started_by, runs.get(db, 1).agent) == ("main", "coder")


def test_agents_cannot_keep_each_other_busy(chat, server, db):
    server.respond = lambda request: (
        in_background() if request["model"] == "small" and not request.results else "Done."
    )
    client = chat(woken_turns=True)
    client.tell("Begin")
    while "Refused" not in str(client.finish().of("tool_result")):
        pass
    assert len(runs.tasks(db)) == 1 + MAX_UNASKED_TASKS


def test_a_task_has_no_more_than_its_caller(chat, server, db, project):
    server.script(in_background(), "Handed out.", model="small")
    server.script(call("write_file", path="a.txt", content="x"), "I could not.", model="big")
    chat(mode="code", work_dir=str(project), permission_mode="plan", yes=True).say("Go")
    assert ended(db, 1).status == "blocked"
    assert not (project / "a.txt").exists()


def test_in_plan_mode_a_task_that_can_change_things_takes_no_orders(chat, server, db):
    server.script(in_background(), "Handed out.", call("task", action="say", id=1, text="Edit it"), "No.")
    server.script(Reply("Audited.", hold=server.gate()), model="big")
    client = chat(permission_mode="auto")
    client.say("Go")
    client.say("/mode plan")
    assert "plan mode" in client.say("And now?").of("tool_result")[0]["content"]


def test_one_answer_is_enough_after_a_rename(engine, home, server, db, send, cli):
    server.script(call("bash", command="echo x >> log"), "Logged.")
    send("task-add", prompt="Log it", agent="coder")
    until(db, 1, "waiting")
    assert cli("agent", "rename", "coder", "dev").exit_code == 0
    assert "coder" not in cli("task", "show", 1).stdout
    cli("inbox", "answer", 1, "once")
    assert until(db, 1, "waiting", "success").status == "success"
    assert (home.agent("dev").workspace / "log").read_text() == "x\n"


def test_a_workdir_outside_the_folder_asks(chat, server, db, project):
    server.script(in_background(workdir=str(project)), "No.")
    client = chat(approvals=True)
    client.tell("Go")
    assert str(project) in client.answer("no")["subject"]
    assert client.finish().end["status"] == "blocked"
    assert not runs.tasks(db)


def test_a_wait_outlasts_the_engine_and_its_call_runs_once(home, server, db, send, project):
    calls = [call("list_dir", path="."), call("bash", command="echo x >> log"), call("read_file", path="log")]
    server.script(Reply(calls=calls), lambda request: request.results[-1])
    with running_engine(home) as engine:
        send("task-add", prompt="Log it", work_dir=str(project), timeout="30s")
        assert until(db, 1, "waiting").wants == "bash echo x >> log"
        wait_until(lambda: not engine.inside(lambda it: it.busy))
    with running_engine(home):
        assert "once, always or no" in send("inbox-answer", run_id=1)
        assert send("inbox-answer", run_id=1, decision="once")["status"] == "running"
        assert isinstance(send("inbox-answer", run_id=1, decision="once"), str)
        assert send("task-wait", run_id=1)["status"] == "success"
        assert "already ended" in send("task-say", run_id=1, text="More")
        assert "no run 9" in send("task-stop", run_id=9)
    assert (project / "log").read_text() == "x\n"
    assert len(server.requests) == 2


def test_it_asks_again_when_what_was_shown_has_changed(engine, server, db, send, project):
    (project / "a.txt").write_text("one\n")
    server.script(call("write_file", path="a.txt", content="new\n"), "Written.")
    send("task-add", prompt="Write", work_dir=str(project))
    first = until(db, 1, "waiting").question
    (project / "a.txt").write_text("the user's\n")
    send("inbox-answer", run_id=1, decision="once")
    assert "the user's" in until(db, 1, "waiting").question["diff"]
    assert "something else" in send("inbox-answer", run_id=1, decision="once", question_id=first["id"])
    send("inbox-answer", run_id=1, decision="once")
    assert ended(db, 1).status == "success"
    assert (project / "a.txt").read_text() == "new\n"


def test_an_answer_is_for_one_call_even_if_a_model_reuses_its_id(engine, server, db, send, project):
    same = call("bash", command="echo x >> log")
    server.script(same, same, "Done.")
    send("task-add", prompt="Twice", work_dir=str(project))
    for decision in ("once", "no"):
        until(db, 1, "waiting")
        send("inbox-answer", run_id=1, decision=decision, text="Once is enough")
    assert ended(db, 1).status == "blocked"
    assert (project / "log").read_text() == "x\n"
    assert "Once is enough" in server.requests[-1].results[-1]


def test_a_delegate_of_a_task_waits_and_goes_on_at_its_call(engine, server, db, send, project):
    server.script(call("delegate_to_agent", agent_name="coder", prompt="Log it"), "Done.", model="small")
    server.script(call("list_dir", path="."), call("bash", command="echo x >> log"), "Logged.", model="big")
    send("task-add", prompt="Have it logged", work_dir=str(project))
    assert until(db, 1, "waiting").question["agent"] == "coder"
    send("inbox-answer", run_id=1, decision="once")
    assert ended(db, 1).output == "Done."
    assert server.requests[-1].results == ["Logged."]
    assert len(server.requests) == 5
    assert (project / "log").read_text() == "x\n"


def test_ask_user_in_a_task_and_in_a_chat(chat, server, db, send):
    def ask():
        server.script(call("ask_user", question="Which?", options=["a", "b"]), lambda it: it.results[0])

    ask()
    send("task-add", prompt="Choose")
    assert until(db, 1, "waiting").wants == "Which?"
    assert "--text" in send("inbox-answer", run_id=1)
    send("inbox-answer", run_id=1, text="b")
    assert ended(db, 1).output == "The user says: b"
    ask()
    client = chat(approvals=True)
    client.tell("Choose")
    client.answer("once", answers={"Which?": "a"})
    assert client.finish().end["content"] == "The user says: a"


def test_a_job_waits_only_if_it_says_so_and_skips_times_meanwhile(engine, home, server, db, send):
    home.crons.mkdir(exist_ok=True)
    for name, key in (("plain", ""), ("patient", "approvals: wait\n")):
        (home.crons / f"{name}.md").write_text(f"---\ncron: '0 0 1 1 *'\n{key}---\nRun it")
    server.respond = lambda request: "Done." if request.results else call("bash", command="true")
    statuses = [send("cron-run", name=name)["status"] for name in ("plain", "patient", "patient")]
    assert statuses == ["blocked", "waiting", "skipped"]
    send("inbox-answer", run_id=2, decision="once")
    assert ended(db, 2).status == "success"


def test_removing_a_job_names_its_waiting_run_and_how_to_end_it(engine, home, server, db, send, cli):
    home.crons.mkdir(exist_ok=True)
    (home.crons / "patient.md").write_text("---\ncron: '@manual'\napprovals: wait\n---\nRun it")
    server.script(call("bash", command="true"))
    send("cron-run", name="patient")
    assert "run 1 is still waiting. `wildgecu task stop 1`" in cli("cron", "rm", "patient").output
    assert cli("task", "stop", 1).exit_code == 0
    assert ended(db, 1).status == "interrupted"


def test_a_wait_that_nobody_answers_ends_as_blocked(configure, home, server, db, send):
    configure(max_wait_hours=0.00001)
    server.script(call("bash", command="true"))
    with running_engine(home):
        send("task-add", prompt="Run it")
        run = ended(db, 1)
    assert (run.status, run.denied) == ("blocked", ["bash(true)"])
    assert "not run" in messages.after(db, run.session_id)[-1].content


def test_a_kill_repeats_no_call_and_the_report_comes_once(home, server, db, wire, wildgecu, project):
    server.script(in_background(), "Handed out.", model="small")
    server.script(call("bash", command="echo x >> log; sleep 60"), lambda it: it.results[0], model="big")
    wildgecu("start")
    client = wire().join(mode="code", work_dir=str(project), yes=True)
    client.say("Go")
    wait_until((project / "log").exists)
    os.kill(int(home.pid_file.read_text()), signal.SIGKILL)
    with pytest.raises(ConnectionError):
        client.finish()
    with running_engine(home):
        assert "outcome is unknown" in ended(db, 1).output
        wait_until(lambda: "outcome is unknown" in messages.last(db, client.session_id, "assistant").content)
    with running_engine(home):
        wire().join(client.session_id).say("Anything more?")
    assert reports(db, client.session_id) == [1]
    assert (project / "log").read_text() == "x\n"


def test_a_task_goes_on_after_a_restart(home, server, db, send):
    server.script(Reply("Half of an answer", hold=server.gate(), hold_after=1), "The answer.")
    with running_engine(home):
        send("task-add", prompt="Think")
        wait_until(lambda: server.requests)
    assert runs.get(db, 1).status == "running"
    with running_engine(home):
        assert ended(db, 1).output == "The answer."


def test_a_task_ends_only_after_its_own_tasks(configure, home, server, db, send):
    configure(max_concurrent_jobs=1)
    gate = server.gate()
    server.script(in_background(), "Handed out.", lambda it: f"Heard: {it.prompt}", model="small")
    server.script(Reply("Fine.", hold=gate), model="big")
    with running_engine(home):
        send("task-add", prompt="Lead")
        wait_until(lambda: len(server.requests) == 3)
        assert runs.get(db, 1).status == "running"
        gate.set()
        assert ended(db, 1).output.endswith("Fine.")


@pytest.mark.parametrize("how", [{"name": "task-stop", "run_id": 1}, {"name": "agent-remove"}])
def test_stopping_a_task_or_removing_its_agent_stops_all_that_it_started(engine, server, db, wire, how):
    server.script(in_background(agent="main"), "Handed out.", model="big")
    server.script(Reply("Never.", hold=server.gate()), model="small")
    wire().command("task-add", prompt="Lead", agent="coder")
    wait_until(lambda: len(server.requests) == 3)
    fields = {"run_id": 1} if "run_id" in how else {"name": "coder"}
    assert wire().command(how["name"], **fields)["ok"]
    assert runs.get(db, 2).status == "interrupted"
    assert not runs.still_open(db)


def test_the_task_tool_speaks_to_a_task_and_waits_for_it(chat, server, db):
    gate = server.gate()

    def wait(_request):
        gate.set()
        return call("task", action="wait", id=1)

    def say(_request):
        wait_until(lambda: any(request["model"] == "big" for request in server.requests))
        return call("task", action="say", id=1, text="Only the last release")

    steps = [in_background(), say, wait, call("task", action="stop", id=7), call("team_status"), "Done."]
    server.script(*steps, model="small")
    server.script(Reply("All of it.", hold=gate), lambda it: f"Did: {it.prompt}", model="big")
    client = chat(woken_turns=True)
    turn = client.say("Go")
    results = [event["content"] for event in turn.of("tool_result")]
    assert "success" in results[2] and "no task 7" in results[3] and "task 1" in results[4]
    assert [event["content"] for event in turn.of("report")] == ["Did: Only the last release"]


def test_steering_reaches_the_next_model_call(chat, server):
    gate = server.gate()
    server.script(Reply("Looking.", [call("get_current_time")], hold=gate, hold_after=1))
    client = chat()
    client.tell("First")
    client.read_until("chunk")
    client.tell("Afterwards")
    client.tell("No, the other one", steer=True, tag="s")
    client.command("ping")
    gate.set()
    turn = client.finish()
    assert turn.of("turn.steered")[0]["tag"] == "s"
    assert turn.end["content"] == "You said: No, the other one"
    assert client.finish().end["content"] == "You said: Afterwards"
    assert len(server.requests) == 3


def test_steering_that_comes_too_late_gets_its_own_turn(chat, server):
    gate = server.gate()
    server.script(Reply("The whole answer.", hold=gate, hold_after=1))
    client = chat()
    client.tell("First")
    client.read_until("chunk")
    client.tell("Late", steer=True)
    client.command("ping")
    gate.set()
    assert client.finish().end["content"] == "The whole answer."
    assert client.finish().end["content"] == "You said: Late"


def test_a_report_can_go_to_the_latest_chat(chat, home, server, db, send):
    home.crons.mkdir(exist_ok=True)
    (home.crons / "dentist.md").write_text("---\ncron: '0 0 1 1 *'\ndeliver: chat\n---\nRemind me")
    client = chat()
    client.say("Hello")
    server.script("Leave in ten minutes.")
    send("cron-run", name="dentist")
    client.say("When was that?")
    assert "Leave in ten minutes." in server.requests[-1].text
    assert (len(server.requests), reports(db, client.session_id)) == (3, [1])


def test_a_failing_check_is_tried_again_and_then_escalated(configure, home, server, db, send, project):
    configure(escalation_agent="lab/big")
    server.script("Done.", call("write_file", path="ok", content=""), "Really done.", model="big")
    with running_engine(home):
        fields = {"check": "ls ok", "escalate": True, "yes": True, "work_dir": str(project)}
        run = send("task-wait", run_id=send("task-add", prompt="Make it", **fields)["id"])
    assert (run["status"], run["checked"], run["output"]) == ("success", True, "Really done.")
    assert [request["model"] for request in server.requests] == ["small"] * 3 + ["big"] * 3
    assert "No such file" in server.requests[1].prompt


@pytest.mark.parametrize(("escalate", "calls"), [(False, 3), (True, 6)])
def test_a_run_that_still_fails_its_check_is_an_error(configure, home, server, send, escalate, calls):
    configure(escalation_agent="lab/big")
    with running_engine(home):
        send("task-add", prompt="Make it", check="echo broken; exit 3", escalate=escalate)
        run = send("task-wait", run_id=1)
    assert (run["status"], run["checked"], len(server.requests)) == ("error", False, calls)
    assert "exited with 3. broken" in run["reason"]


def test_max_usd_caps_a_run_with_its_tasks(configure, home, server, db, send):
    price = {"input_price": 100, "output_price": 0}  # a cent a call
    configure(model_info={"lab/small": price, "lab/big": price})
    server.script(in_background(), "Handed out.", model="small")
    server.respond = lambda _: call("get_current_time")
    usage = "SELECT total(cost_usd) FROM usage"
    with running_engine(home):
        send("task-add", prompt="Lead", max_usd=0.5)
        assert "max_usd" in ended(db, 1).reason
    assert ended(db, 2).failed
    assert db.execute(usage).fetchone()[0] <= 0.51 + 1e-9


def test_a_finished_task_can_be_continued_in_chat_and_an_open_one_cannot(chat, server, db, send, cli):
    server.script(call("ask_user", question="Which?"), "Done.")
    session_id = send("task-add", prompt="Choose")["session_id"]
    until(db, 1, "waiting")
    assert "task say 1" in chat(session_id).say("Hello").end["message"]
    send("inbox-answer", run_id=1, text="a")
    ended(db, 1)
    assert chat(session_id).say("Why?").end["content"] == "You said: Why?"
    assert json.loads(cli("session", "ls", "--json").output) == []


def test_a_command_that_meets_a_new_host_fails_and_is_tried_again(engine, server, db, send, project):
    need_sandbox(asyncio.run(sandbox.problem()))
    # The model server stands in for a registry.
    fetch = f"curl -sf --noproxy '' {server.url}/models && echo fetched >> ledger"
    server.script(call("bash", command=fetch), call("bash", command=fetch), "Done.")
    send("task-add", prompt="Fetch it", work_dir=str(project), permission_mode="auto")
    assert "127.0.0.1" in until(db, 1, "waiting").wants and not (project / "ledger").exists()

    send("inbox-answer", run_id=1, decision="once")
    assert ended(db, 1).status == "success" and (project / "ledger").read_text() == "fetched\n"
    assert "Try it again" in server.requests[1].prompt


def test_a_check_is_no_way_out_of_the_sandbox(engine, server, db, send, project):
    need_sandbox(asyncio.run(sandbox.problem()))
    outside = Path.home() / "escaped"
    server.script(call("write_file", path="test.sh", content=f"touch {outside}; touch inside"), "Done.")
    send("task-add", prompt="Do it", work_dir=str(project), permission_mode="auto", check="sh test.sh")
    assert ended(db, 1).checked and (project / "inside").exists() and not outside.exists()
