import re

import pytest

from tests.support.engine import running_engine
from tests.support.jobs import add_job, finished
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.engine.engine import Service
from wildgecu_tui.engine.registry import SERVICES
from wildgecu_tui.engine.runs import condition
from wildgecu_tui.engine.runs.runner import RunFinished
from wildgecu_tui.store import inbox, runs, sessions

PRICES = {"lab/small": {"input_price": 1000, "output_price": 0}}  # ten cents a call


@pytest.fixture
def run(home, db, engine, wire):
    """Write the job with these keys, run it now, and give the run."""

    def run_now(name="job", **keys):
        add_job(home, name, **keys)
        return runs.get(db, wire().command("cron-run", name=name)["payload"]["id"])

    return run_now


def test_a_result_has_the_go_versions_form(home, server, run):
    server.script("All is well.")
    result = home.cron_results / run().result_file
    assert re.fullmatch(r"job-\d{8}-\d{6}\.md", result.name)
    header = r"source: manual\nstarted_at: [\d-]{10}T[\d:]{8}Z\nduration: [\d.]+m?s\nstatus: success\n"
    assert re.fullmatch(rf"---\n{header}---\nAll is well.\n", result.read_text())


@pytest.mark.parametrize(
    ("reply", "status", "delivered"),
    [
        (" [SILENT]\n", "silent", False),
        ("I did not reply [SILENT], since the disk is full.", "success", True),
        (Reply("Overloaded", status=500), "error", True),
        (Reply("Half a rep", cut_after=1), "error", True),
    ],
)
def test_the_status_is_true_to_the_reply(home, db, server, run, reply, status, delivered):
    server.respond = reply
    assert run().status == status
    assert len(inbox.unread(db)) == len(list(home.cron_results.glob("*"))) == delivered


def test_a_condition_that_passes_hands_its_output_to_the_run(home, server, run):
    assert run(condition="echo NEWS in $(basename $PWD); echo noise >&2").status == "success"
    assert "NEWS in crons" in server.requests[0].prompt and "noise" not in server.requests[0].prompt


@pytest.mark.parametrize(
    ("command", "status", "says"),
    [
        ("exit 1", "skipped", "exited with 1"),
        ("echo no feed >&2; exit 2", "error", "no feed"),
        ("./absent.sh", "error", "exited with 127"),
    ],
)
def test_a_condition_that_does_not_pass_costs_nothing(server, run, command, status, says):
    done = run(condition=command)
    assert (done.status, done.session_id, server.requests) == (status, "", [])
    assert says in done.reason


def test_a_condition_gets_no_key_and_is_not_held_up_by_its_children(home, server, run, monkeypatch):
    monkeypatch.setenv("KEY", "hush-hush")
    home.env_file.write_text("KEY=hush-hush")
    assert run(condition='sleep 600 & echo "news($KEY)"').status == "success"
    assert "news()" in server.requests[0].prompt


def test_a_condition_without_end_is_stopped(run, monkeypatch):
    monkeypatch.setattr(condition, "TIMEOUT_SECONDS", 0.1)
    done = run(condition="sleep 600 & yes")
    assert done.status == "error" and "stopped after" in done.reason


def test_tool_calls_without_end_meet_the_step_cap(server, configure, run):
    configure(max_steps=3)
    server.respond = lambda request: call("get_current_time")
    done = run()
    assert (done.status, len(server.requests)) == ("error", 3) and "max_steps" in done.reason


def test_a_stream_without_end_meets_the_timeout(server, run):
    server.script(Reply("Trickling on and on", hold=server.gate(), hold_after=1))
    done = run(timeout="300ms")
    assert done.status == "timeout" and "300ms" in done.reason


def test_a_looping_job_is_blocked_at_its_budget(server, configure, run):
    configure(model_info=PRICES, budget={"daily_usd": 5})
    server.respond = lambda request: Reply(
        calls=[call("get_current_time")], usage={"prompt_tokens": 3000, "completion_tokens": 0}
    )
    done = run()
    assert done.status == "blocked" and "daily_usd" in done.reason and done.cost_usd <= 6


def test_a_run_is_told_its_previous_report(server, run):
    server.script("Ten in stock.", "[SILENT]", "Nine in stock.")
    for _ in range(3):
        run()
    assert ["Ten in stock." in request.prompt for request in server.requests] == [False, True, True]


def test_keep_deletes_only_that_jobs_older_results(home, server, run):
    other = run("job-2").result_file
    kept = [run(keep=2).result_file for _ in range(4)][2:]
    assert sorted(path.name for path in home.cron_results.iterdir()) == sorted([other, *kept])


def test_a_result_that_cannot_be_written_is_an_error_and_stays_in_the_inbox(home, db, server, run):
    home.cron_results.write_text("a file in the folder's place")
    server.script("The report.")
    assert run().status == "error"
    assert "The report." in inbox.unread(db)[0].run.report


def test_the_jobs_keys_shape_its_turn(home, server, configure, run, tmp_path):
    configure(escalation_agent="lab/other")
    home.memory_file.write_text("REMEMBERED")
    server.script(call("bash", command="pwd"), "Done.", "Done.")
    run(model="lab/big", memory=False, workdir=str(tmp_path), allow=["bash(pwd)"])
    run(escalate=True)
    first, second, other = server.requests
    assert (first["model"], second.results) == ("big", [str(tmp_path.resolve())])
    assert ["REMEMBERED" in each.system for each in (first, other)] == [False, True]
    assert ["escalate" in each.tools for each in (first, other)] == [False, True]
    assert "list_jobs" in first.tools and not {"schedule_job", "remove_job"} & set(first.tools)


@pytest.mark.parametrize(("keys", "says"), [({"workdir": "/absent"}, "workdir"), ({"model": "nope"}, "nope")])
def test_a_run_that_cannot_begin_is_an_error_with_its_cause(run, keys, says):
    done = run(**keys)
    assert (done.status, done.session_id) == ("error", "") and says in done.reason


def test_a_run_can_be_continued_in_chat_at_no_cost_to_the_job(home, db, server, configure, run, chat):
    configure(model_info=PRICES)
    home.create_agent("scout", "A scout.")
    server.script(call("delegate_to_agent", agent_name="scout", prompt="Look."), "Seen.", "The report.")
    done = run()
    assert sessions.latest(db, "main") is None
    assert chat(done.session_id).say("Why?").end["status"] == "success"
    assert "The report." in server.requests[-1].text
    assert runs.get(db, done.id).cost_usd == runs.costs(db)["main", "job"].per_run_usd == pytest.approx(0.3)


def test_a_draft_streams_and_leaves_no_trace_in_any_job(home, db, server, engine, wire):
    server.script("A trial.")
    client = wire()
    client.send(cmd="cron-run", name="", draft={"settings": {}, "prompt": "Try."})
    assert client.finish().text == "A trial."
    assert client.read()["payload"]["status"] == "success"
    assert not (runs.history(db) or inbox.unread(db) or home.cron_results.exists())


@pytest.mark.parametrize(("detach", "status"), [(False, "interrupted"), (True, "success")])
def test_a_run_stops_with_its_client_unless_it_is_detached(home, db, server, engine, wire, detach, status):
    server.script(Reply("Slow", hold=(gate := server.gate())))
    add_job(home, "job")
    client = wire()
    client.send(cmd="cron-run", name="job", detach=detach, id=1)
    wait_until(lambda: server.requests)
    client.close()
    wait_until(lambda: not engine.inside(lambda e: e.clients))
    gate.set()
    assert finished(db, 1)[0].status == status


def test_a_finished_run_is_published_for_delivery_by_its_notify_key(home, wire):
    heard = []

    class Listener(Service):
        def on(self, fact):
            if isinstance(fact, RunFinished):
                heard.append((fact.settings.notify, fact.run.status, fact.to_deliver))

    cases = [
        ("always", "success", True),
        ("always", "skipped", False),
        ("failure", "success", False),
        ("failure", "error", True),
        ("never", "error", False),
    ]
    with running_engine(home, services=(*SERVICES, Listener)):
        for notify, status, _ in cases:
            add_job(
                home, "job", notify=notify, condition=f"exit {['success', 'skipped', 'error'].index(status)}"
            )
            wire().command("cron-run", name="job")
    assert heard == cases


def test_the_go_versions_commands_answer(home, engine, wire):
    add_job(home, "good")
    add_job(home, "bad", "never")
    listed = wire().command("cron-list")["payload"]
    assert [(row["name"], row["status"]) for row in listed] == [("bad", "error"), ("good", "active")]
    assert wire().command("cron-reload")["payload"] == {"jobs": 1, "errors": [listed[0]["error"]]}
