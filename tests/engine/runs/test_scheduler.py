import os
import signal
import socket
import threading
from contextlib import closing, contextmanager

import pytest

from tests.support.engine import running_engine
from tests.support.jobs import add_job, finished, times
from tests.support.model_server import Reply
from tests.support.waiting import wait_until
from wildgecu_tui.engine.runs import scheduler, work
from wildgecu_tui.engine.runs.scheduler import Scheduler
from wildgecu_tui.protocol.spawn import spawn_engine
from wildgecu_tui.store import inbox, runs

MINUTE, HOUR, DAY = 60, 3600, 86400


@pytest.fixture
def daemon(home, wire, clock):
    """`with daemon():` has an engine up that has read the job files."""

    @contextmanager
    def start(mode="daemon"):
        with running_engine(home, mode) as engine:
            if mode == "daemon":
                wait_until(lambda: engine.inside(lambda e: e.service(Scheduler)._timetable))
                assert wire().command("cron-reload")["ok"]
            yield engine

    return start


def let_time_pass(home, db):
    """Whatever was due by now has been claimed once a job that is due later has run."""
    count = len(runs.history(db, job="witness"))
    add_job(home, "witness", "@every 1s", age=0.6, condition="exit 1")
    finished(db, count + 1, "witness")


def test_each_agents_job_fires_with_its_own_soul_memory_and_model(home, db, server, clock, daemon):
    agents = [home, home.create_agent("scout", "", model="lab/big")]
    for agent in agents:
        agent.soul_file.write_text(f"SOUL-OF-{agent.name}")
        agent.memory_file.write_text(f"MEMORY-OF-{agent.name}")
        add_job(agent, "news", "0 14 * * *", timezone="Europe/Rome")
    with daemon():
        clock.set("2027-01-04T12:59:59.9Z")
        assert times(finished(db, 2)) == [("success", "04 13:00")] * 2
    for request in server.requests:
        own = {"small": "main", "big": "scout"}[request["model"]]
        assert request.text.count("-OF-") == request.text.count(f"-OF-{own}") == 2
        assert "It is now Monday 2027-01-04 14:00 (Europe/Rome)" in request.prompt
    assert [len(list(agent.cron_results.iterdir())) for agent in agents] == [1, 1]


@pytest.mark.parametrize(
    ("back", "last"), [("2027-01-04T12:38Z", "04 12:37"), ("2027-01-07T15:00Z", "07 12:37")]
)
def test_downtime_is_caught_up_on_once(home, db, clock, daemon, back, last):
    add_job(home, "lunch", "37 12 * * *")
    clock.set("2027-01-04T12:36Z")
    with daemon():
        pass
    clock.set(back)
    with daemon():
        finished(db, 1, "lunch")
    with daemon():
        let_time_pass(home, db)
    assert times(finished(db, 1, "lunch")) == [("success", last)]


def test_a_catch_up_that_fails_still_says_which_times_it_stands_for(home, db, clock, daemon):
    add_job(home, "alarm", "0 7 * * *", condition="echo no disk >&2; exit 2")
    clock.jump(3 * DAY)
    with daemon():
        (run,) = finished(db, 1)
    assert run.status == "error"
    assert "no disk" in run.reason
    assert "every time since Tue 5 Jan 07:00" in run.reason.replace(" 2027", "")


def test_a_job_that_skips_missed_times_only_records_them(home, db, server, clock, daemon):
    add_job(home, "alarm", "0 7 * * *", missed="skip")
    clock.jump(3 * DAY)
    with daemon():
        assert "every time since Tue 5 Jan 07:00" in finished(db, 1)[0].reason.replace(" 2027", "")
        assert not server.requests
        clock.set("2027-01-08T07:00:00Z")
        assert times(finished(db, 2)) == [("missed", "07 07:00"), ("success", "08 07:00")]


def test_after_eight_hours_of_sleep_a_job_runs_once(home, db, clock, daemon):
    add_job(home, "hourly", "30 * * * *")
    with daemon():
        clock.jump(8 * HOUR)
        finished(db, 1, "hourly")
        let_time_pass(home, db)
    assert times(finished(db, 1, "hourly")) == [("success", "04 19:30")]


def test_a_clock_that_is_set_back_repeats_no_time_and_stalls_no_job(home, db, clock, daemon):
    add_job(home, "daily", "0 13 * * *")
    with daemon():
        clock.set("2027-01-20T13:00:01Z")
        finished(db, 1)
        clock.set("2027-01-05T12:00:00Z")
        let_time_pass(home, db)
        clock.set("2027-01-05T13:00:01Z")
        finished(db, 2, "daily")
        clock.set("2027-01-20T13:00:01Z")
        let_time_pass(home, db)
    assert times(finished(db, 2, "daily")) == [("success", "20 13:00"), ("success", "05 13:00")]


def test_every_six_hours_fires_though_the_engine_restarts_each_hour(home, db, clock, daemon):
    add_job(home, "stock", "@every 6h")
    for hour in range(1, 7):
        clock.jump(HOUR)
        with daemon():
            if hour == 6:
                assert times(finished(db, 1)) == [("success", "04 18:00")]


def test_a_job_catches_up_on_nothing_from_before_it_was_made_or_resumed(home, db, cli, clock, daemon):
    add_job(home, "paused", "0 7 * * *")
    with daemon():
        pass
    cli("cron", "suspend", "paused")
    clock.jump(2 * DAY)
    add_job(home, "paused", "0 7 * * *", suspended=False)
    add_job(home, "new", "0 7 * * *")
    with daemon():
        let_time_pass(home, db)
    assert {run.job for run in runs.history(db)} == {"witness"}


@contextmanager
def network(server):
    """A port that refuses connections until the function that comes with it is called."""

    def pipe(source, sink):
        with closing(sink):
            while data := source.recv(65536):
                sink.sendall(data)

    def come_up():
        listener.listen()
        near, _ = listener.accept()
        far = socket.create_connection(("127.0.0.1", int(server.url.split(":")[2].split("/")[0])))
        for ends in ((near, far), (far, near)):
            threading.Thread(target=pipe, args=ends, daemon=True).start()

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1", come_up


def test_a_run_waits_for_the_network_and_that_does_not_count_towards_its_timeout(
    home, db, server, configure, clock, daemon, caplog, monkeypatch
):
    monkeypatch.setattr(work, "NETWORK_PAUSES", (3.2, 0.02))
    add_job(home, "news", "0 13 * * *", timeout="3s")
    with network(server) as (url, come_up):
        configure(providers={"lab": {"type": "openai", "base_url": url}})
        with daemon():
            clock.jump(8 * HOUR)
            wait_until(lambda: caplog.text.count("lab/small failed") >= 3)
            clock.jump(2 * MINUTE)
            come_up()
            assert times(finished(db, 1)) == [("success", "04 13:00")]
    assert len(server.requests) == 1


def test_the_wait_for_the_network_has_an_end(home, db, server, clock, daemon, monkeypatch):
    monkeypatch.setattr(work, "NETWORK_PATIENCE_SECONDS", 0.1)
    server.respond = Reply(cut_after=0)
    add_job(home, "news", "0 13 * * *")
    with daemon():
        clock.jump(HOUR)
        assert times(finished(db, 1)) == [("error", "04 13:00")]


def test_sleep_during_a_run_does_not_count_towards_its_timeout(home, db, server, clock, daemon):
    server.script(Reply("Done", hold=(gate := server.gate())))
    add_job(home, "news", "0 13 * * *")
    with daemon():
        clock.jump(HOUR)
        wait_until(lambda: server.requests)
        clock.jump(8 * HOUR)
        let_time_pass(home, db)
        gate.set()
        assert times(finished(db, 1, "news")) == [("success", "04 13:00")]


def test_a_run_cut_short_by_sigkill_is_interrupted_and_not_run_again(home, db, server):
    server.script(Reply("Never", hold=server.gate()))
    os.utime(add_job(home, "once", "@at 2020-01-01T09:00"), (1e9, 1e9))
    with spawn_engine(home, daemon=True) as process:
        try:
            wait_until(lambda: server.requests)
        finally:
            process.send_signal(signal.SIGKILL)
    home.pid_file.unlink()
    assert [run.status for run in runs.history(db)] == ["running"]
    with running_engine(home):
        let_time_pass(home, db)
    (item,) = inbox.unread(db)
    assert (item.run.status, len(runs.history(db, job="once")), len(server.requests)) == ("interrupted", 1, 1)
    assert "status: interrupted" in (home.cron_results / item.run.result_file).read_text()


def test_editing_one_job_while_another_runs_disturbs_neither(home, db, server, clock, daemon, monkeypatch):
    gate, read, read_job = server.gate(), [], scheduler.read_job
    server.respond = lambda request: Reply(request.prompt[:3], hold=gate if "AAA" in request.prompt else None)
    add_job(home, "a", "0 13 * * *", "AAA")
    add_job(home, "b", "0 13 * * *", "OLD")
    with daemon():
        clock.jump(HOUR)
        finished(db, 1, "b")
        monkeypatch.setattr(
            scheduler, "read_job", lambda *given: read.append(given[2].name) or read_job(*given)
        )
        add_job(home, "b", "0 13,14 * * *", "NEW")
        assert set(wait_until(lambda: read)) == {"b.md"}
        clock.jump(HOUR)
        finished(db, 2, "b")
        gate.set()
        assert [(run.job, run.output) for run in finished(db, 3) if run.job == "a"] == [("a", "AAA")]
    assert [run.output for run in finished(db, 2, "b")] == ["OLD", "NEW"]
    assert len(server.requests) == 3


def test_a_job_that_is_deleted_during_its_run_finishes_it_and_fires_no_more(
    home, db, server, wire, clock, daemon, cli
):
    server.script(Reply("Last report", hold=(gate := server.gate())))
    add_job(home, "news", "@hourly")
    with daemon():
        clock.jump(HOUR)
        wait_until(lambda: server.requests)
        assert cli("cron", "rm", "news").exit_code == 0
        assert wire().command("cron-reload")["payload"]["jobs"] == 0
        gate.set()
        finished(db, 1, "news")
        clock.jump(HOUR)
        let_time_pass(home, db)
    assert [(item.run.status, item.run.output) for item in inbox.unread(db)] == [("success", "Last report")]
    assert len(runs.history(db, job="news")) == 1


@pytest.mark.parametrize("cron", ["TZ=Europe/Rome 0 14 * * *", "@every 1h", "@at 2027-01-04T13:00"])
def test_a_job_whose_file_breaks_fails_in_the_inbox_at_its_time(home, db, server, clock, daemon, cron):
    path = add_job(home, "news", cron)
    add_job(home, "never-worked", "at one")
    with daemon():
        path.write_text(path.read_text().replace("cron: '", "cron: ['"))
    with daemon():
        clock.jump(HOUR)
        assert times(finished(db, 1)) == [("error", "04 13:00")]
    (item,) = inbox.unread(db)
    assert "news.md, line" in item.run.reason and not server.requests


def test_a_linked_file_is_run_as_it_stands(home, db, clock, daemon, tmp_path):
    target = add_job(home, "linked", "0 13 * * *", "OLD").rename(tmp_path / "elsewhere.md")
    (home.crons / "linked.md").symlink_to(target)
    with daemon():
        target.write_text(target.read_text().replace("OLD", "NEW"))
        clock.jump(HOUR)
        assert "NEW" in finished(db, 1)[0].output


def test_a_job_never_overlaps_itself(home, db, server, clock, daemon, cli):
    server.script(Reply("Slow", hold=(gate := server.gate())))
    add_job(home, "slow", "@hourly")
    with daemon():
        clock.jump(HOUR)
        wait_until(lambda: server.requests)
        clock.jump(HOUR)
        finished(db, 1)
        assert cli("cron", "test", "slow").exit_code == 0
        gate.set()
        assert [run.status for run in finished(db, 3)] == ["success", "skipped", "skipped"]
    assert len(server.requests) == 1


def test_runs_over_the_limit_wait_and_are_still_due_after_a_stop(home, db, server, configure, clock, daemon):
    configure(max_concurrent_jobs=2)
    server.script(*[Reply("Slow", hold=server.gate())] * 2)
    for name in "abcde":
        add_job(home, name, "0 13 * * *")
    with daemon() as engine:
        clock.jump(HOUR)
        wait_until(lambda: len(server.requests) == 2)
        assert len(runs.history(db)) == 2
        engine.inside(lambda e: (e.stop(), engine.task.cancel()))
    with daemon():
        found = finished(db, 5)
    assert sorted(run.job for run in found) == list("abcde")
    assert [run.status for run in found] == ["interrupted"] * 2 + ["success"] * 3


def test_a_job_that_keeps_failing_backs_off_and_is_one_inbox_item(home, db, clock, daemon, cli):
    add_job(home, "flaky", "* * * * *", condition="test -f mended || exit 2")
    with daemon():
        for count, minute in enumerate([1, 2, 3, 4, 6, 10], 1):
            clock.set(f"2027-01-04T12:{minute:02}:00Z")
            finished(db, count)
        clock.set("2027-01-04T12:17:00Z")
        let_time_pass(home, db)
        assert len(runs.history(db, job="flaky")) == 6
        assert "backing off" in cli("cron", "ls").stdout and "12:18" in cli("cron", "ls").stdout
        assert [(item.run.status, item.count) for item in inbox.unread(db)] == [("error", 6)]
        (home.crons / "mended").touch()
        clock.set("2027-01-04T12:18:00Z")
        finished(db, 7, "flaky")
        clock.set("2027-01-04T12:19:00Z")
        assert times(finished(db, 8, "flaky"))[6:] == [("success", "04 12:18"), ("success", "04 12:19")]


def test_a_worker_schedules_only_while_an_app_is_attached(home, db, wire, clock, daemon):
    add_job(home, "due", "0 13 * * *")
    add_job(home, "other")
    clock.jump(2 * HOUR)
    with daemon("worker"):
        client = wire()
        assert client.command("cron-run", name="other")["payload"]["status"] == "success"
        assert not runs.history(db, job="due")
        client.command("attach")
        assert times(finished(db, 1, "due")) == [("success", "04 13:00")]


def test_removing_an_agent_stops_its_run_and_leaves_nothing(home, db, server, wire, clock, daemon):
    scout = home.create_agent("scout", "A scout.")
    server.script(Reply("Never", hold=server.gate()))
    add_job(scout, "news", "@hourly")
    with daemon():
        clock.jump(HOUR)
        wait_until(lambda: server.requests)
        assert wire().command("agent-remove", name="scout")["ok"]
        clock.jump(HOUR)
        let_time_pass(home, db)
    assert not scout.folder.exists() and not runs.history(db, "scout")
