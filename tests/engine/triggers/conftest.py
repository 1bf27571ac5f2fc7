import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.waiting import wait_until
from tests.support.webhooks import BEARER, SECRET
from wildgecu_tui.engine.triggers import service, watch
from wildgecu_tui.home import env


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(watch, "QUIET_SECONDS", 0.3)
    monkeypatch.setattr(service, "RETRY_SECONDS", 0.05)


@pytest.fixture
def drop(tmp_path):
    (folder := tmp_path / "drop").mkdir()
    return folder


@pytest.fixture
def port(home, configure):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        number = free.getsockname()[1]
    configure(webhook_listen=f"127.0.0.1:{number}")
    env.save_secret(home, "HOOK", SECRET)
    return number


@pytest.fixture
def post(port):
    """Gives the status, once something listens."""

    def once(path, body, headers):
        try:
            return client.post(
                f"http://127.0.0.1:{port}/hooks/{path}", content=body, headers=headers
            ).status_code
        except httpx.ConnectError:
            return None

    with httpx.Client(trust_env=False, verify=False, timeout=30) as client:
        yield lambda body=b"", headers=BEARER, path="main/hook": wait_until(lambda: once(path, body, headers))


@pytest.fixture
def site(drop):
    """The address of `index.html` in that folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=drop)) as served:
        threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{served.server_port}/index.html"
        served.shutdown()
