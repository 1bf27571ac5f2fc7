"""Background processes, a running command's last lines and the user's own commands, through the socket."""

import asyncio
import fcntl
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.model_server import Reply, call
from tests.support.sandbox import need_sandbox, new_repository, put
from tests.support.waiting import wait_until
from wildgecu_tui.access import sandbox
from wildgecu_tui.store import runs

# It holds a lock for as long as it lives, which shows its end from outside any sandbox.
SERVER = """\
import fcntl, http.server, pathlib, signal, sys
if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
fcntl.flock(held := open(sys.argv[1] + ".lock", "w"), fcntl.LOCK_EX)
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
pathlib.Path(sys.argv[1] + ".port").write_text(str(server.server_port))
print("ready")
server.serve_forever()
"""


def serve(name, then="", **arguments):
    """The calls that start a server, and wait until it answers."""
    return [
        call("bash", command=f"{sys.executable} -S server.py {name} {then}", background=True, **arguments),
        call("bash", command=f"until test -s {name}.port; do sleep 0.02; done"),
    ]


def get(name):
    return f"curl -sf --retry 5 --retry-connrefused http://127.0.0.1:$(cat {name}.port)/a.txt"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    put(folder / "server.py", SERVER), put(folder / ".gitignore", "*.lock\n*.port\n")
    return new_repository(folder)


@pytest.fixture
def confined():
    need_sandbox(asyncio.run(sandbox.problem()))


@pytest.fixture
def alive(project):
    def is_locked(name):
        with (project / f"{name}.lock").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    return is_locked


@pytest.fixture
def code(chat, project):
    return lambda **options: chat(mode="code", work_dir=str(project), **options)


@pytest.fixture
def work(server):
    def take(session, *calls):
        server.script(Reply(calls=list(calls)), "Done.")
        assert session.say("Go").end["type"] == "done"
        return server.requests[-1].results[-len(calls) :]

    return take


def test_a_process_is_listed_read_waited_for_and_stopped(code, work):
    session = code(yes=True)
    waits = "echo one; until test -e go; do sleep 0.02; done; echo two; sleep 600"
    said = work(
        session,
        call("process", action="list"),
        call("bash", command=waits, background=True),
        call("bash", command="touch go"),
        call("process", action="wait", until="two"),
        call("bash", command="echo no; exit 3", background=True),
        call("process", action="wait", id=2),
    )
    assert said[0] == "There are no processes." and said[3].endswith("two\n[Process 1 is running.]")
    assert (said[1] + said[3]).count("one") == 1 and said[5].endswith("[Process 2 ended with exit code 3.]")
    said = work(
        session, *(call("process", action=it, id=n) for it, n in (("list", 0), ("read", 1), ("read", 9)))
    )
    assert said[0].startswith("Process 1 is running, for ") and said[0].endswith("code 3: echo no; exit 3")
    assert said[1] == "[Process 1 is running.]" and "There is no process 9. This session has 1 (" in said[2]
    assert "two" in session.say("/processes").end["content"]
    assert work(code(), call("process", action="stop", id=1))[0].endswith("This session has none.")
    assert work(session, call("process", action="stop")) == ["[Process 1 was stopped.]"]


def test_a_wait_for_what_was_printed_at_the_start_returns_at_once(code, work):
    said = work(
        code(yes=True),
        call("bash", command="echo ready; sleep 600", background=True),
        call("process", action="wait", until="ready", timeout_seconds=600),
    )
    assert "".join(said).count("ready") == 1


def test_a_background_command_asks_as_any_other(code, work, project):
    assert "nobody to ask" in work(code(), call("bash", command="touch made", background=True))[0]
    assert not (project / "made").exists()


def test_a_confined_server_answers_its_own_session_alone_and_ends_with_it(
    confined, code, work, alive, project
):
    session, stranger = code(permission_mode="auto"), code(permission_mode="auto")
    work(session, *serve("web", "&"))
    ways_out = f"cat {put(Path.home() / 'diary', 'hush')}; git commit --allow-empty -m x"
    said = work(
        session,
        call("bash", command=get("web")),
        call("process", action="list"),
        call("bash", command="git commit --allow-empty -m Fine"),
        call("bash", command=ways_out, background=True),
        call("process", action="wait", id=2),
        call("bash", command="curl -s --noproxy '' http://127.0.0.1:$(cat web.port)/"),
    )
    assert said[0] == "a" and f"listens on port {(project / 'web.port').read_text()}" in said[1]
    told = said[3] + said[4]
    assert "Fine" in said[2] and "hush" not in told and "permissions.readable" in told
    assert "Run that without background" in told and "permissions.hosts" in said[5]
    refused = work(stranger, call("bash", command="curl -s http://127.0.0.1:$(cat web.port)/"))
    assert refused == ["[Exit code 7.]"] and alive("web")
    session.close()
    wait_until(lambda: not alive("web"))


def test_servers_are_reached_across_the_sandboxs_wall(confined, code, work, project):
    session = code(permission_mode="auto", allow=["bash(*server.py free*)", "bash(sh get.sh)", "fetch_url"])
    put(project / "get.sh", get("walled"))
    work(session, *serve("walled"), *serve("free"))
    url = f"http://127.0.0.1:{(project / 'walled.port').read_text()}/a.txt"
    reach = [call("bash", command=get("free")), call("bash", command="sh get.sh"), call("fetch_url", url=url)]
    assert [text.strip() for text in work(session, *reach)] == ["a"] * 3
    assert session.say(f"!{get('walled')}", shell=True).of("tool_result")[0]["content"] == "a"


def test_a_question_of_a_process_ends_with_the_turn(confined, code, server, project):
    session = code(permission_mode="auto", approvals=True)
    asks = "curl -s http://unlisted.invalid/ >first; curl -s http://other.invalid/ >second; touch over"
    waits = call("bash", command="until test -e go; do sleep 0.02; done")
    server.script(Reply(calls=[call("bash", command=asks, background=True), waits]), "Done.")
    session.tell("Go")
    assert session.read_until("approval").end["subject"] == "unlisted.invalid"
    put(project / "go")
    assert session.finish().of("approval.closed")
    wait_until((project / "over").exists)
    assert all("permissions.hosts" in (project / name).read_text() for name in ("first", "second"))
    server.script("Hello.")
    assert not session.say("Hi").of("approval")


def test_a_runs_server_lasts_for_its_check_and_no_longer(confined, engine, cli, server, project, alive):
    server.script(Reply(calls=serve("web")), "Done.")
    options = ["--workdir", project, "--mode", "auto", "--check", get("web"), "--wait"]
    done = cli("task", "add", "Serve it", *options)
    assert done.exit_code == 0, done.output
    wait_until(lambda: not alive("web"))


def test_a_task_that_waits_holds_no_process_and_is_told(engine, cli, server, project, alive, db):
    server.script(Reply(calls=serve("web")), call("ask_user", question="Which?"), "Done.")
    cli("task", "add", "Serve it", "--workdir", project, "--yes")
    wait_until(lambda: runs.get(db, 1).status == "waiting" and not alive("web"))
    cli("inbox", "answer", 1, "--text", "This")
    assert cli("task", "wait", 1).exit_code == 0
    assert "processes were stopped" in server.requests[-1].prompt


def test_processes_end_with_the_engine(code, work, engine, alive):
    work(code(yes=True), *serve("web"))
    engine.stop()
    assert not alive("web")


def test_processes_end_when_the_engine_is_killed(confined, home, wildgecu, wire, work, project, alive):
    assert wildgecu("start").returncode == 0
    allow = ["bash(*server.py free*)"]
    session = wire().join(mode="code", work_dir=str(project), permission_mode="auto", allow=allow)
    work(session, *serve("walled", "stubborn"), *serve("free", "stubborn"))
    assert alive("walled") and alive("free")
    os.kill(wire().command("status")["payload"]["pid"], signal.SIGKILL)
    wait_until(lambda: not alive("walled") and not alive("free"))
    home.pid_file.unlink()


def test_the_users_own_command_needs_no_model_and_goes_with_the_next_prompt(code, server, home, project):
    put(home.env_file, "KEY=hush-hush")
    session = code(permission_mode="plan", env={"KEY": "hush-hush", "PATH": os.environ["PATH"]})
    turn = session.say("!touch mine; echo out$KEY; exit 4", shell=True)
    assert turn.of("tool_result")[0]["content"] == "out\n[Exit code 4.]" and (project / "mine").exists()
    session.tell("! touch begun; sleep 600", shell=True)
    wait_until((project / "begun").exists)
    assert session.interrupt().end["status"] == "interrupted" and not server.requests
    session.say("!touch prompt")
    sent = server.requests[-1].prompt
    assert "[Exit code 4.]" in sent and "[Stopped by the user.]" in sent and "!touch prompt" in sent
    session.say("![a picture](a.png)", shell=True)
    assert len(server.requests) == 2 and not (project / "prompt").exists()


def test_an_agent_tests_against_its_server_and_an_undo_leaves_only_the_users_edit(
    confined, code, work, project
):
    def tree():
        files = (
            path for path in project.rglob("*") if path.is_file() and path.suffix not in (".lock", ".port")
        )
        return {str(path.relative_to(project)): (path.read_bytes(), path.stat().st_mode) for path in files}

    put(project / "b.txt", "b\n"), put(project / "mine.txt", "mine\n")
    before, session = tree(), code(permission_mode="auto")
    said = work(
        session,
        *serve("web"),
        call("edit_file", path="a.txt", old_string="a", new_string="served"),
        call("write_file", path="new/c.txt", content="c\n"),
        call("bash", command="echo more >>b.txt; chmod +x b.txt"),
        call("bash", command=get("web")),
    )
    assert said[-1] == "served"
    mine = put(project / "mine.txt", "mine, edited\n")
    shown = session.say("/diff").end["content"]
    assert all(name in shown for name in ("a.txt", "b.txt", "new/c.txt")) and "mine" not in shown
    assert session.say("/undo").end["status"] == "command"
    assert tree() == before | {"mine.txt": (b"mine, edited\n", mine.stat().st_mode)}
    assert not (project / "new").exists()
