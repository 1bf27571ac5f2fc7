"""Jobs that files, webhooks and other jobs set off, and `if_changed`, in a real engine."""

import os
import signal
import socket
import subprocess
import sys

from tests.support.engine import running_engine
from tests.support.jobs import CONFIG, add_job, finished
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from tests.support.webhooks import BEARER, signed
from wildgecu_tui.engine.triggers import watch, webhook
from wildgecu_tui.store import job_events, job_triggers, messages, runs
from wildgecu_tui.store.job_list import job_rows


def watching(db, name):
    wait_until(lambda: (found := job_triggers.of_job(db, ("main", name))) and found["watch"].position == 0)


def files_of(db, run):
    return [os.path.basename(path) for path in job_events.of_run(db, run.id).files]  # noqa: PTH119


def problem(home, db, name):
    return next(row for row in job_rows(db, [home], CONFIG) if row.job.name == name).as_json()["error"]


def test_a_burst_is_one_run_and_downtime_counts_but_older_files_do_not(home, server, db, drop, tmp_path):
    (drop / "old.txt").write_text("old")
    (tmp_path / "private").write_text("hidden")
    add_job(home, "sum", "@manual", watch=f"{drop}/*.txt")
    server.script(*(call("read_file", path=f"{drop}/{name}.txt") for name in ("a", "old", "link")), "Done.")
    with running_engine(home):
        watching(db, "sum")
        for name in ("a.txt", "B.TXT", "c.pdf", ".d.txt", "$(touch x)\n.txt"):
            (drop / name).write_text("apples")
        (drop / "link.txt").symlink_to(tmp_path / "private")
        (first,) = finished(db, 1)
    assert (first.source, files_of(db, first)) == (
        "watch",
        ["$(touch x)\n.txt", "B.TXT", "a.txt", "link.txt"],
    )
    told, not_told, linked = server.requests[-1].results
    assert "apples" in told and "Denied" in not_told and "Denied" in linked
    assert "outside text" in server.requests[0].prompt and messages.after(db, first.session_id)[0].outside
    (drop / "old.txt").write_text("changed while nothing ran")
    with running_engine(home):
        assert [files_of(db, run) for run in finished(db, 2)[1:]] == [["old.txt"]]


def test_a_report_on_files_that_were_never_opened_says_so(home, server, db, drop):
    add_job(home, "sum", "@manual", watch=f"{drop}/*.txt")
    server.script("It is a plan for a farm.", call("read_file", path=f"{drop}/b.txt"), "It is about apples.")
    with running_engine(home):
        watching(db, "sum")
        (drop / "a.txt").write_text("apples")
        finished(db, 1)
        (drop / "b.txt").write_text("apples")
        guessed, read = finished(db, 2)
    assert (guessed.status, guessed.reason) == (
        "success",
        "It did not open the files, so it saw only their names.",
    )
    assert (read.status, read.reason) == ("success", "")


def test_a_file_that_comes_during_a_run_is_kept_and_the_runs_own_are_not(home, server, db, drop):
    (drop / "make.sh").write_text("echo made > scripted.txt")
    add_job(home, "sum", "@manual", watch="*.txt", workdir=str(drop), allow=["bash", "write_file"])
    commands = 'for f in *.txt; do echo seen >> "$f"; done; echo x > out-$$.txt; sh make.sh'
    server.script(
        call("write_file", path="summary.txt", content="Apples."),
        call("bash", command=commands),
        call("bash", command="touch began; while [ ! -f go ]; do sleep 0.02; done"),
    )
    with running_engine(home):
        watching(db, "sum")
        (drop / "a.txt").write_text("apples")
        wait_until((drop / "began").exists)
        (drop / "late.txt").write_text("pears")
        (drop / "go").touch()
        assert [files_of(db, run) for run in finished(db, 2)] == [["a.txt"], ["late.txt"]]
    assert len(list(drop.glob("*.txt"))) == 5


def test_a_job_that_may_be_setting_itself_off_stops_until_another_file_comes(
    home, server, db, drop, monkeypatch
):
    monkeypatch.setattr(watch, "MAX_DOUBTFUL_RUNS", 1)
    add_job(home, "loop", "@manual", watch=f"{drop}/*", workdir=str(drop), allow=["bash"])
    server.respond = lambda request: "Done." if request.results else call("bash", command="mktemp -p .")
    with running_engine(home):
        watching(db, "loop")
        (drop / "a").touch()
        assert "setting itself off" in wait_until(lambda: problem(home, db, "loop"))
        assert len(finished(db, 2)) == 2
        (drop / "b").touch()
        assert len(files_of(db, finished(db, 3)[2])) == 2


def test_a_missing_folder_is_reported_until_it_is_made_and_a_rename_keeps_the_watch(home, db, cli, tmp_path):
    add_job(home, "sum", "@manual", watch=f"{tmp_path}/later/**/*.md")
    with running_engine(home):
        assert "cannot be watched" in wait_until(lambda: problem(home, db, "sum"))
        (tmp_path / "later/deep").mkdir(parents=True)
        (tmp_path / "later/deep/a.md").touch()
        assert files_of(db, finished(db, 1)[0]) == ["a.md"] and not problem(home, db, "sum")
        cli("cron", "edit", "sum", "--name", "digest")
        (tmp_path / "later/b.md").touch()
        assert files_of(db, finished(db, 2, "digest")[1]) == ["b.md"]


def test_the_listeners_answers_and_limits(home, server, db, post, monkeypatch):
    monkeypatch.setattr(webhook, "MAX_WAITING", 2)
    add_job(home, "hook", "@manual", webhook="env(HOOK)")
    add_job(home, "keyless", "@manual", webhook="env(UNSET)")
    add_job(home, "plain")
    server.script(Reply("First.", hold=(gate := server.gate())))
    with running_engine(home):
        for headers in ({}, {"Authorization": "Bearer wröng".encode()}, signed(b"another body", "1")):
            assert post(b"body", headers) == 401
        for path in ("main/plain", "main/none", "nobody/hook", "main/%ff%00", "main/keyless"):
            assert post(path=path) == 401
        assert post(headers={"Authorization": "Bearer env(UNSET)"}, path="main/keyless") == 401
        assert "UNSET is not set" in wait_until(lambda: problem(home, db, "keyless"))
        assert post(b"x" * (webhook.MAX_BODY_BYTES + 1)) == 413
        assert post(iter([b"x" * webhook.MAX_BODY_BYTES] * 2)) == 413
        assert not runs.history(db)
        assert post(b"one", signed(b"one", "1") | {"X-GitHub-Event": "push"}) == 202
        wait_until(lambda: server.requests)
        again = BEARER | {"Idempotency-Key": "2"}
        statuses = [post(b"two", again), post(b"two", again), post(b"\xff\x00three"), post(b"four")]
        assert statuses == [202, 202, 202, 429]
        gate.set()
        assert [(run.source, run.status) for run in finished(db, 3)] == [("webhook", "success")] * 3
        monkeypatch.setattr(webhook, "MAX_PER_MINUTE", 3)
        assert (post(b"five"), post(b"two", again)) == (429, 202)
    prompts = [request.prompt for request in server.requests]
    assert "event push" in prompts[0] and len(prompts) == 3
    assert all(f"{body}\n</outside" in it for body, it in zip(("one", "two", "three"), prompts, strict=True))


def test_a_port_in_use_is_reported_stops_no_other_job_and_is_taken_once_free(home, db, port, post):
    add_job(home, "hook", "@manual", webhook="env(HOOK)")
    add_job(home, "tick", "@every 1h", age=4000)
    with socket.create_server(("127.0.0.1", port)) as taken, running_engine(home):
        assert "in use" in wait_until(lambda: problem(home, db, "hook"))
        assert finished(db, 1, "tick")[0].status == "success"
        taken.close()
        assert post() == 202
        wait_until(lambda: not problem(home, db, "hook"))


def test_a_signed_webhook_sent_twice_around_a_kill_runs_once(home, server, db, post, wildgecu):
    """The kill comes after the claim, and before the model: the worst moment for losing it."""
    add_job(
        home, "hook", "@manual", webhook="env(HOOK)", condition="test -f ../go || { touch ../at; sleep 2; }"
    )
    wildgecu("start")
    assert post(b"release 1.0", signed(b"release 1.0", "abc")) == 202
    wait_until((home.root / "at").exists)
    os.kill(int(home.pid_file.read_text()), signal.SIGKILL)
    (home.root / "go").touch()
    wait_until(lambda: not home.engine_pid())
    with running_engine(home):
        assert post(b"release 1.0", signed(b"release 1.0", "abc")) == 202
        finished(db, 1)
    assert [run.status for run in runs.history(db)] == ["success"] and not job_events.queued(db)
    assert ["release 1.0" in request.prompt for request in server.requests] == [True]


def test_a_broken_file_fails_once_and_keeps_its_events(home, server, db, post):
    add_job(home, "hook", "@manual", webhook="env(HOOK)")
    with running_engine(home):
        assert post(headers={}) == 401
        add_job(home, "hook", "@manual", webhook="env(HOOK)", timeout="soon")
        assert (post(b"one"), post(b"two")) == (202, 202)
        assert "not a duration" in finished(db, 1)[0].reason
        add_job(home, "hook", "@manual", webhook="env(HOOK)")
        assert [run.status for run in finished(db, 3)] == ["error", "success", "success"]


def test_allowing_a_blocked_run_gives_its_event_again(home, server, db, post, cli):
    add_job(home, "hook", "@manual", webhook="env(HOOK)")
    server.script(call("bash", command="true"), "Blocked.")
    with running_engine(home):
        post(b"the payload")
        assert cli("inbox", "allow", finished(db, 1)[0].id).exit_code == 0
    assert "the payload" in server.requests[-1].prompt


def test_the_engine_does_not_load_aiohttp_unasked():
    script = "import sys, wildgecu_tui.engine.registry; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_only_a_success_sets_the_next_job_off_also_one_while_nothing_scheduled(home, server, db, wire):
    scout = home.create_agent("scout", "A scout.")
    add_job(home, "fetch", "@manual")
    add_job(scout, "digest", "@manual", "Digest.", after="Main/Fetch")
    add_job(home, "ouroboros", "@manual", after="ouroboros")
    server.script("[SILENT]", Reply("No.", status=400), "Three new papers.")
    with running_engine(home, "worker"):
        client = wire()
        for _ in range(3):
            client.command("cron-run", name="fetch")
    assert not runs.history(db, job="digest")
    with running_engine(home):
        (run,) = finished(db, 1, "digest")
        assert (run.agent, run.source) == ("scout", "after")
        assert "Three new papers." in server.requests[-1].prompt
        assert "for ever" in wire().command("cron-reload")["payload"]["errors"][0]
        wire().command("cron-run", name="fetch")
        assert len(finished(db, 2, "digest")) == 2


def test_if_changed_pays_only_for_a_difference_and_a_failed_run_does_not_use_it_up(
    home, server, engine, wire
):
    def run_with(text):
        if text:
            (home.crons / "prices").write_text(text)
        return wire().command("cron-run", name="prices")["payload"]["status"]

    add_job(home, "prices", "@manual", if_changed="cat prices")
    server.script("First.", Reply("No.", status=400))
    statuses = [run_with(text) for text in ("", "tea 3\ncake 4", "", "tea 3\ncake 5", "", "")]
    assert statuses == ["error", "success", "skipped", "error", "success", "skipped"]
    assert len(server.requests) == 3 and " tea 3\n-cake 4\n+cake 5" in server.requests[-1].prompt


def test_a_page_has_changed_only_when_its_text_has(home, server, engine, wire, drop, site):
    def run_with(script, text):
        (drop / "index.html").write_text(f"<html><script>{script}</script><body><p>{text}</p></body></html>")
        return wire().command("cron-run", name="page")["payload"]["status"]

    add_job(home, "page", "@manual", if_changed=site)
    statuses = [run_with(1, "Sold out"), run_with(2, "Sold out"), run_with(3, "In stock")]
    (drop / "index.html").unlink()
    assert "HTTP 404" in wire().command("cron-run", name="page")["payload"]["reason"]
    assert statuses == ["success", "skipped", "success"]
    assert "-Sold out\n+In stock" in server.requests[-1].prompt
