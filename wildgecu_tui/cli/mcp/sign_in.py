"""The user's side of a sign-in: the browser comes back to a port here, or its address is pasted."""

import os
import queue
import sys
import threading
from collections.abc import Callable

from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.output import say, show
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import mcp_catalog
from wildgecu_tui.home.mcp_catalog import ServerRecord
from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.protocol.mcp import CheckServer, FinishSignIn, StartSignIn

_WAIT_SECONDS = 600
_PAGE = b"You can close this tab, and go back to the terminal."


def check(link: Link, name: str, server: McpServer) -> ServerRecord:
    """Try a server that is in the config, and keep what it offers for lists and completion."""
    found = link.call(CheckServer(name, server), ServerRecord)
    mcp_catalog.record(link.home, {name: found})
    return found


def sign_in(link: Link, name: str, server: McpServer, *, browser: bool = True) -> None:
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    answers: queue.SimpleQueue[str] = queue.SimpleQueue()

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            ours = _is_answer(self.path)
            self.send_response(200 if ours else 404)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            if ours:
                self.wfile.write(_PAGE)
                answers.put(f"http://{self.headers['Host']}{self.path}")

        def log_message(self, *_: object) -> None:
            """Log nothing, since the address holds the sign-in's code."""

    port = server.oauth.port if server.oauth else 0
    try:
        listener = ThreadingHTTPServer(("127.0.0.1", port), Callback)
    except (OSError, OverflowError) as error:
        raise UserError(f"The sign-in needs port {port}, which cannot be used: {error}.") from error
    with listener:
        address = link.call(StartSignIn(name, listener.server_port), str)
        say(f"To sign in to {name}, open this address in a browser:\n")
        show(address)
        say("\nIf the browser is on another machine, it ends at a page that does not load.")
        say("Paste that page's address here. Waiting…")
        _in_background(lambda: listener.serve_forever(0.05))
        _in_background(lambda: _read_pasted(answers))
        if browser and _has_browser():
            import webbrowser

            _in_background(lambda: webbrowser.open(address))
        try:
            callback = answers.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            raise UserError(f"Nobody signed in. Run `wildgecu mcp login {name}` to try again.") from None
        finally:
            listener.shutdown()
    link.call(FinishSignIn(name, callback))
    if (found := check(link, name, server)).problem:
        raise UserError(f"You are signed in, but {name} {found.problem}.")
    say(f"Signed in to {name}: {found.summary}.")


def _is_answer(address: str) -> bool:
    return "state=" in address and ("code=" in address or "error=" in address)


def _read_pasted(answers: "queue.SimpleQueue[str]") -> None:
    """Wait for the user to paste the browser's address.

    This reads a copy of the descriptor, since Python cannot exit while a thread waits in `sys.stdin`.
    """
    try:
        lines = os.fdopen(os.dup(sys.stdin.fileno()), errors="replace")
    except OSError:
        return
    with lines:
        for line in lines:
            if _is_answer(address := line.strip().strip("'\"<>")):
                answers.put(address if "://" in address.partition("?")[0] else f"http://{address}")
                return
            if address:
                say("That is not it. Paste the whole address, which holds `code=` and `state=`.")


def _has_browser() -> bool:
    """Without a display, `webbrowser` would open a text browser in this terminal."""
    on_desktop = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return on_desktop or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, daemon=True).start()
