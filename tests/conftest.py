import asyncio
import gc
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from datetime import datetime
from http.server import ThreadingHTTPServer
from pathlib import Path
from unittest.mock import AsyncMock

import apscheduler.schedulers.base
import pytest
import yaml
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from pytest_textual_snapshot import SVGImageExtension

from tests.support.chat import Wire
from tests.support.engine import running_engine
from tests.support.files import SAMPLES
from tests.support.hub_server import HubServer
from tests.support.jobs import WallClock
from tests.support.model_server import ModelServer
from tests.support.remote_mcp import RemoteMcp
from tests.support.setup import WEIGHTS
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import PATIENCE
from tests.support.webhooks import Receiver
from wildgecu_tui.access import sandbox
from wildgecu_tui.agent import caller
from wildgecu_tui.backends.embedded.files import DEFAULT_MODEL
from wildgecu_tui.cli.daemon import stop_engine
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.main import main
from wildgecu_tui.engine.runs import timetable, work
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.telegram import pairing_file
from wildgecu_tui.store.db import connect

_KEPT_VARIABLES = ("WILDGECU_TEST_", "PYTEST_", "LANG", "LC_", "TMPDIR", "LD_LIBRARY_PATH", "COVERAGE_")

gc.set_threshold(50_000, 20, 20)  # as the app does: by default, collecting slows every test of a screen
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests spend about half of their time waiting for a process or a timer."""
    return min(2 * (os.cpu_count() or 1), 12)


def pytest_collection_finish():
    gc.freeze()  # what has been imported is no garbage, and each full collection would go through it


def pytest_sessionfinish():
    gc.freeze()  # pytest collects five times on its way out, which takes a worker many seconds


@pytest.fixture(scope="session")
def closed_port():
    """An address of our own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch, closed_port):
    """No test sees the real home, the user's keys, or a `claude` that happens to be installed."""
    for name in list(os.environ):
        if not name.startswith(_KEPT_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
    folders = [folder for folder in ("/usr/bin", "/bin") if not Path(folder, "claude").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), *folders]))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("OLLAMA_HOST", closed_port)
    monkeypatch.setattr(
        caller, "BACKOFF", {kind: (0.01,) * len(waits) for kind, waits in caller.BACKOFF.items()}
    )


@pytest.fixture
def server():
    with closing(ModelServer()) as scripted:
        yield scripted
    assert not scripted.rejected, "a strict provider would have refused a request"


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A home that does not exist yet. An engine process that a test leaves in it is stopped."""
    home = Home.locate(tmp_path / "home")
    monkeypatch.setenv("WILDGECU_HOME", str(home.root))
    yield home
    if home.pid_file.exists():
        asyncio.run(stop_engine(home))


@pytest.fixture
def configure(empty_home, server):
    """Write a config in which `lab/small` and `lab/big` are on the scripted server, with more keys."""

    def write(**keys):
        empty_home.create()
        config = {
            "providers": {"lab": {"type": "openai", "base_url": server.url}},
            "default_model": "lab/small",
        }
        empty_home.config_file.write_text(yaml.safe_dump(config | keys, sort_keys=False))

    return write


@pytest.fixture
def home(empty_home, configure):
    configure()
    return empty_home


@pytest.fixture
def go_home(empty_home):
    shutil.copytree(SAMPLES / "go-home", empty_home.root)
    return empty_home


@pytest.fixture
def db(empty_home):
    with closing(connect(empty_home)) as opened:
        yield opened


@pytest.fixture
def engine(home):
    with running_engine(home) as running:
        yield running


@pytest.fixture
def wire(empty_home):
    """Opens connections to whichever engine is up."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Wire(empty_home)))


@pytest.fixture
def chat(engine, wire):
    """`chat(agent="x", approvals=True).say("hello")` takes a turn in a new session."""
    return lambda session_id=None, **options: wire().join(session_id, **options)


@pytest.fixture
def cli(empty_home):
    """Runs a command in this process. With the `engine` fixture, it starts no worker."""
    return lambda *arguments, input=None: CliRunner().invoke(
        main, list(map(str, arguments)), input=input, prog_name="wildgecu"
    )


@pytest.fixture
def picture(snapshot):
    """Use as `assert await screenshot(pilot) == picture`. `--snapshot-update` accepts a new look."""
    return snapshot.use_extension(SVGImageExtension)


@pytest.fixture
def wildgecu(empty_home):
    """Runs a command as a process of its own."""

    def run(*arguments, input="", **options):
        command = [sys.executable, "-m", "wildgecu_tui", *map(str, arguments)]
        return subprocess.run(
            command, input=input, capture_output=True, text=True, timeout=PATIENCE, **options
        )

    return run


@pytest.fixture
def remote():
    with closing(RemoteMcp()) as mcp_server:
        yield mcp_server


@pytest.fixture
def clock(monkeypatch):
    wall = WallClock()

    class Datetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(wall.now(), tz)

    monkeypatch.setattr(time, "time", wall.now)
    monkeypatch.setattr(apscheduler.schedulers.base, "datetime", Datetime)
    monkeypatch.setattr(timetable, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(work, "NETWORK_PAUSES", (0.02,))
    wall.set("2027-01-04T12:00:00Z")
    return wall


@pytest.fixture
def sandbox_problem(monkeypatch):
    """What is offered must not depend on the machine. `sandbox_problem.return_value = ""` makes it work."""
    monkeypatch.setattr(sandbox, "problem", probe := AsyncMock(return_value="bubblewrap is missing."))
    return probe


@pytest.fixture
def new_home(empty_home):
    """No config yet, and an engine that is up."""
    with running_engine(empty_home):
        yield empty_home


@pytest.fixture
def ollama(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://").removesuffix("/v1"))
    return server


@pytest.fixture
def hub(monkeypatch):
    """It has the default model, as a file that is no real one."""
    with closing(HubServer()) as stand_in:
        stand_in.repos[DEFAULT_MODEL.partition(":")[0]] = {"model-Q4_K_M.gguf": WEIGHTS}
        monkeypatch.setenv("HF_ENDPOINT", stand_in.url)
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
        yield stand_in


@pytest.fixture
def link(home, engine):
    with Link(home) as opened:
        yield opened


@pytest.fixture
def telegram(monkeypatch):
    monkeypatch.setattr("wildgecu_tui.engine.telegram.api.GAP_SECONDS", 0)
    monkeypatch.setattr("wildgecu_tui.engine.telegram.api.RETRY_SECONDS", (0.01,) * 4)
    monkeypatch.setattr("wildgecu_tui.engine.telegram.bot.FIRST_RETRY_SECONDS", 0.01)
    with closing(TelegramServer()) as stand_in:
        yield stand_in
    assert not stand_in.rejected, "Telegram would have refused a request"


@pytest.fixture
def pair(empty_home, telegram):
    """`pair(1, 2)` makes those the paired users."""

    def write(*users):
        empty_home.create()
        pairing_file(empty_home).write_text(json.dumps({"allowed_users": users, "pending_otps": {}}))
        for user in users:
            telegram.open_chat(user)

    return write


@pytest.fixture
def webhook():
    """Has `url` for notify_urls, the bodies in `received`, and the `status` that it answers with."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as hook:
        hook.received, hook.status = [], 200
        hook.url = f"json://127.0.0.1:{hook.server_port}/hooks/s3cret-path"
        threading.Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
        yield hook
        hook.shutdown()
