import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def logged(caplog):
    """Gives what the engine's log would hold so far."""
    caplog.set_level(logging.INFO, "wildgecu_tui")
    ours = lambda: (record for record in caplog.records if record.name.startswith("wildgecu_tui"))  # noqa: E731
    return lambda: "\n".join(map(caplog.handler.format, ours()))


class _Hook(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.received.append(body)
        self.send_response(self.server.status)
        self.end_headers()


@pytest.fixture
def webhook():
    """Has `url` for notify_urls, the bodies in `received`, and the `status` that it answers with."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hook) as hook:
        hook.received, hook.status = [], 200
        hook.url = f"json://127.0.0.1:{hook.server_port}/hooks/s3cret-path"
        threading.Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
        yield hook
        hook.shutdown()
