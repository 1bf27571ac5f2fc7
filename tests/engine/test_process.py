"""Engines as real processes."""

import asyncio
import json
import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.engine import process
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.commands import Ping


def status(cli):
    return json.loads(cli("status", "--json").stdout)


def test_five_starts_after_a_sigkill_make_one_engine_and_a_stale_pid_is_not_signalled(home, cli, wildgecu):
    cli("start")
    os.kill(status(cli)["pid"], signal.SIGKILL)
    wait_until(lambda: not status(cli)["running"])
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    home.pid_file.write_text(str(bystander.pid))
    assert (cli("health").exit_code, status(cli)["running"]) == (1, False)
    with ThreadPoolExecutor(5) as pool:
        started = list(pool.map(lambda _: wildgecu("start"), range(5)))
    pid = status(cli)["pid"]
    assert all(result.returncode == 0 and str(pid) in result.stderr for result in started)
    assert (cli("health").exit_code, int(home.pid_file.read_text())) == (0, pid)
    assert cli("restart").exit_code == 0
    assert status(cli)["pid"] not in (pid, None)
    assert (cli("stop").exit_code, status(cli)["running"], bystander.poll()) == (0, False, None)
    bystander.communicate(b"\n")
    assert [json.loads(line)["msg"] for line in home.log_file.read_text().splitlines()].count("Stopped.") == 2
    assert "Started as the daemon" in cli("logs").stdout


async def test_an_engine_that_is_slow_to_start_is_ended_once_another_answers(home, engine):
    with subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"]) as slow:
        try:
            await (await launch.connect(home, started=slow)).close()
            wait_until(lambda: slow.poll() is not None)
        finally:
            slow.terminate()
    assert slow.returncode == -signal.SIGKILL


def test_after_a_sigkill_among_calls_the_session_goes_on(home, cli, wire, server):
    server.script(Reply(calls=[call("get_current_time"), call("bash", command="true"), call("list_dir")]))
    cli("start")
    client = wire().join(approvals=True)
    client.tell("before the crash")
    client.read_until("approval")
    os.kill(status(cli)["pid"], signal.SIGKILL)
    result = cli("chat", "-p", "after", "--continue", "--no-memory")
    assert (result.exit_code, result.stdout) == (0, "You said: after\n")
    assert "before the crash" in server.requests[-1].text
    wait_until(lambda: not home.pid_file.exists())


def test_sigterm_lets_a_running_turn_finish(home, wire, server):
    server.script(Reply("Finished in time.", hold=(gate := server.gate())))
    daemon = subprocess.Popen(
        [sys.executable, "-m", "wildgecu_tui", "start", "--foreground"], stderr=subprocess.DEVNULL
    )
    wait_until(lambda: asyncio.run(launch.status(home)).running)
    client = wire().join(curate=False)
    client.tell("go")
    wait_until(lambda: server.requests)
    daemon.terminate()
    wait_until(lambda: not asyncio.run(launch.status(home)).scheduling)
    assert asyncio.run(launch.status(home)).running
    gate.set()
    assert (client.finish().text, daemon.wait(), home.pid_file.exists()) == ("Finished in time.", 0, False)


def test_ctrl_c_exits_130_and_stops_the_turn(engine, server):
    server.script(Reply("never", hold=server.gate()))
    command = subprocess.Popen(
        [sys.executable, "-m", "wildgecu_tui", "chat", "-p", "go"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    wait_until(lambda: server.requests)
    command.send_signal(signal.SIGINT)
    assert (command.communicate()[1], command.returncode) == (b"", 130)
    wait_until(lambda: not engine.inside(lambda it: it.sessions.busy))


def test_start_promotes_a_worker_and_status_does_not_hold_one(home, cli, wire):
    with running_engine(home, "worker") as worker:
        client = wire().join()
        assert (status(cli)["mode"], status(cli)["scheduling"]) == ("worker", False)
        wire().command("status")
        client.close()
        wait_until(lambda: not worker.is_alive())
    with running_engine(home, "worker"):
        wire().join()
        cli("start")
        assert (status(cli)["mode"], status(cli)["pid"]) == ("daemon", os.getpid())


async def test_a_client_that_meets_an_exiting_worker_gets_a_new_one(home):
    def hang_up(_reader, writer):
        writer.close()
        dying.close()

    dying = await asyncio.start_unix_server(hang_up, home.socket_file)
    async with await launch.connect(home) as client:
        assert (client.status.mode, await client.call(Ping(), str)) == ("worker", "pong")


def test_a_home_with_a_long_path_spaces_and_accents_works(home, cli, tmp_path):
    far = Home(tmp_path / ("città lontana " * 10).strip())
    far.create()
    far.config_file.write_text(home.config_file.read_text())
    assert cli("--home", far.root, "chat", "-p", "hi", "--no-memory").stdout == "You said: hi\n"
    wait_until(lambda: not far.pid_file.exists())


def test_an_engine_that_cannot_start_says_why(home, cli):
    home.db_file.write_text("not a database, " * 100)
    result = cli("start")
    assert (result.exit_code, "move it away" in result.stderr) == (1, True)


@pytest.mark.usefixtures("engine")
def test_a_client_that_meets_another_version_says_so(cli, monkeypatch):
    monkeypatch.setattr(launch, "__version__", "99.0")
    assert all("wildgecu restart" in cli(*command).stderr for command in (["status"], ["chat", "-p", "hi"]))


def test_a_command_does_not_outlive_a_killed_engine(home, cli, wire, server):
    server.script(call("bash", command="trap 'touch ended; exit' TERM; touch begun; sleep 60 & wait"))
    cli("start")
    wire().join(yes=True).tell("go")
    wait_until((home.workspace / "begun").exists)
    pid = status(cli)["pid"]
    wait_until(lambda: len(subprocess.getoutput(f"pgrep -P {pid} -f 'read -[r]'")))
    os.kill(pid, signal.SIGKILL)
    wait_until((home.workspace / "ended").exists)


def test_an_engine_listens_again_if_its_socket_goes_and_stops_if_its_lock_does(home, cli, wire):
    hurried = "from wildgecu_tui.engine import server; server._CHECK_SECONDS = 0.02"
    engine = subprocess.Popen(
        [sys.executable, "-c", f"{hurried}; import wildgecu_tui.engine.__main__", home.root, "daemon"]
    )
    wait_until(lambda: status(cli)["running"])
    home.socket_file.unlink()
    wait_until(lambda: status(cli)["running"])
    client = wire()
    client.command("ping")
    home.lock_file.unlink()
    with pytest.raises(ConnectionError):
        client.read()
    assert engine.wait() == 0


def test_the_log_rotates_and_stays_private(home, monkeypatch):
    monkeypatch.setattr(process, "MAX_BYTES", 500)
    for name in (None, "wildgecu_tui", "asyncio"):
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    process.start_logging(home)
    for number in range(50):
        logging.getLogger("wildgecu_tui.test").warning("line %d", number)
    assert [file.stat().st_mode & 0o777 for file in home.root.glob("wildgecu.log*")] == [0o600] * 4
    assert json.loads(home.log_file.read_text().splitlines()[-1])["msg"] == "line 49"
