import os
import plistlib
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.engine import running_engine
from tests.support.waiting import PATIENCE, wait_until
from wildgecu_tui.cli import service, service_managers
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.home import Home

AWKWARD = "my 100%h $HOME ${USER} \"dé\" 'x' \\n; <&>"
ANALYZE = shutil.which("systemd-analyze")


@pytest.fixture
def on(monkeypatch):
    return lambda system: monkeypatch.setattr(service_managers.platform, "system", lambda: system)


@pytest.fixture
def manager(tmp_path, monkeypatch):
    """The only systemctl and launchctl on PATH. They note each call, and fail for the word in `broken`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    notes, broken = folder / "notes", folder / "broken"
    notes.touch()
    broken.write_text("nothing\n")
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(
            f'#!/bin/sh\necho "$*" >> "{notes}"\nread word < "{broken}"\n'
            'case "$*" in *"$word"*) echo "Failed to connect to bus" >&2; exit 1;; esac\n'
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return SimpleNamespace(calls=lambda: notes.read_text().splitlines(), broken=broken, folder=folder)


@pytest.fixture
def comes_up(home, monkeypatch):
    """A daemon starts once the service manager has been told to start one."""
    with ExitStack() as stack:
        for kind in (service_managers.Systemd, service_managers.Launchd):

            def start(self, tell=kind.start):
                tell(self)
                stack.enter_context(running_engine(home))

            monkeypatch.setattr(kind, "start", start)
        yield


def installed():
    return [path for path in Path.home().rglob("*") if path.is_file()]


def test_install_and_uninstall_drive_systemd(cli, on, manager, comes_up):
    on("Linux")
    printed = cli("install", "--print").stdout
    assert not installed()
    assert not manager.calls()

    assert "The daemon is running" in cli("install").stderr
    [unit] = installed()
    assert (unit.parent, unit.read_text()) == (Path.home() / ".config/systemd/user", printed)
    assert manager.calls()[1:] == [
        "--user daemon-reload",
        f"--user enable {unit.name}",
        f"--user restart {unit.name}",
    ]

    assert cli("uninstall").exit_code == 0
    assert f"--user disable --now {unit.name}" in manager.calls()
    assert not installed()
    assert "No service is installed" in cli("uninstall").stderr


def test_install_replaces_a_running_engine_with_a_launchd_agent(home, cli, on, manager, comes_up):
    on("Darwin")
    with running_engine(home) as earlier:
        assert cli("install").exit_code == 0
        assert earlier.engine.stopping
    [agent] = installed()
    assert manager.calls()[-1] == f"bootstrap gui/{os.getuid()} {agent}"
    assert cli("uninstall").exit_code == 0
    assert manager.calls()[-1] == f"bootout gui/{os.getuid()}/{agent.stem}"
    assert not installed()


@pytest.mark.parametrize(("system", "word"), [("Linux", "--user restart"), ("Darwin", "kickstart -k")])
def test_start_and_restart_go_through_an_installed_service(home, cli, on, manager, monkeypatch, system, word):
    on(system)
    installing = service_managers.service_manager(home)
    installing.file.parent.mkdir(parents=True)
    installing.file.write_text(installing.text())
    assert system == "Darwin" or "OOMPolicy=continue" in installing.text()
    with ExitStack() as stack:

        def restart(_self, tell=installing.restart):
            tell()
            stack.enter_context(running_engine(home))

        monkeypatch.setattr(type(installing), "restart", restart)
        assert "is running as a service" in cli("start").stderr
        assert "already running" in cli("start").stderr
        assert "is running as a service" in cli("restart").stderr
    assert [call.startswith(word) and installing.name in call for call in manager.calls()] == [True, True]


def test_start_says_so_when_it_has_to_go_around_the_service(home, cli, on, manager):
    on("Linux")
    write_text(service_managers.service_manager(home).file, "")
    manager.broken.write_text("--user\n")
    with running_engine(home, "worker"):
        result = cli("start")
    assert result.exit_code == 0 and "outside its service" in result.stderr


@pytest.mark.parametrize("missing", [True, False])
def test_without_systemd_nothing_is_written_or_stopped(engine, cli, on, manager, missing):
    on("Linux")
    manager.broken.write_text("--user\n")
    if missing:
        (manager.folder / "systemctl").unlink()
    result = cli("install")
    assert result.exit_code == 1
    assert "no systemd user session" in result.stderr
    assert "wildgecu start" in result.stderr
    assert not installed()
    assert cli("health").exit_code == 0


def test_a_service_that_does_not_come_up_is_an_error(home, cli, on, manager, monkeypatch):
    on("Linux")
    monkeypatch.setattr(service, "START_SECONDS", 0)
    result = cli("install")
    assert (result.exit_code, "journalctl --user -u wildgecu-" in result.stderr) == (1, True)


def test_a_key_of_the_shell_is_warned_of_and_not_copied(home, configure, cli, monkeypatch):
    configure(notify_urls=["env(HOOK)"])
    monkeypatch.setenv("HOOK", "s3cret")
    result = cli("install", "--print")
    assert "HOOK is set in this shell only" in result.stderr
    assert "s3cret" not in result.output


@pytest.mark.parametrize("kind", [service_managers.Systemd, service_managers.Launchd])
def test_two_homes_do_not_collide(kind, tmp_path):
    assert kind(Home(tmp_path / "a" / "home")).file != kind(Home(tmp_path / "b" / "home")).file


def test_the_plist_keeps_awkward_paths_and_runs_a_daemon_that_a_stop_ends_for_good(
    cli, on, tmp_path, monkeypatch
):
    on("Darwin")
    folder = str(tmp_path.resolve() / AWKWARD)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    agent = plistlib.loads(cli("install", "--print", "--home", folder).stdout_bytes)
    assert agent["EnvironmentVariables"]["PATH"] == os.environ["PATH"]
    assert (agent["KeepAlive"], agent["ExitTimeOut"] > 10) == ({"SuccessfulExit": False}, True)

    command = agent["ProgramArguments"]
    environment = agent["EnvironmentVariables"] | {"HOME": os.environ["HOME"]}
    with subprocess.Popen(command, env=environment, cwd="/") as daemon:
        try:
            wait_until(lambda: cli("health", "--home", folder).exit_code == 0)
            assert cli("start", "--foreground", "--home", folder).exit_code == 0  # or it would be retried
            cli("stop", "--home", folder)
            assert daemon.wait(PATIENCE) == 0
        finally:
            daemon.kill()


@pytest.mark.skipif(not ANALYZE, reason="needs systemd-analyze")
@pytest.mark.parametrize("python_folder", ["my venv 100%h", AWKWARD])
def test_systemd_reads_awkward_paths_as_text(cli, on, tmp_path, monkeypatch, python_folder):
    on("Linux")
    python, folder = tmp_path / python_folder / "python", str(tmp_path / AWKWARD / "home")
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("PATH", f"/usr/bin:/{AWKWARD}")
    unit = tmp_path / "wildgecu.service"
    unit.write_text(cli("install", "--print", "--home", folder).stdout)

    def verify(level):
        environment = {"SYSTEMD_LOG_LEVEL": level, "XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)}
        return subprocess.run(
            [ANALYZE, "--user", "verify", unit], env=environment, capture_output=True, text=True
        )

    checked = verify("warning")
    assert (checked.returncode, checked.stderr) == (0, "")
    understood = verify("debug").stdout
    assert f"Environment: PATH=/usr/bin:/{AWKWARD}\n" in understood
    assert "KillMode: mixed" in understood
    assert "TimeoutStopSec: 30s" in understood
    # It shows the command quoted for a shell, before `$$` becomes `$`.
    line = understood.partition("Command Line: ")[2].partition("\n")[0]
    words = subprocess.run(["/bin/sh", "-c", f"printf '%s\\n' {line}"], capture_output=True, text=True).stdout
    expected = [str(python), "-P", "-m", "wildgecu_tui", "--home", folder, "start", "--foreground"]
    assert words.splitlines()[-8:] == [word.replace("$", "$$") for word in expected]
