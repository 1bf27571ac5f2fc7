"""The way into the app."""

import gc
import os
import sys
from subprocess import Popen

from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import Effort, PermissionMode


def run_app(
    home: Home,
    *,
    model: str = "",
    work_dir: str | None = None,
    session_id: str | None = None,
    started: Popen[bytes] | None = None,
    mode: PermissionMode | None = None,
    effort: Effort | None = None,
) -> int:
    """Open the chat of `home`'s agent, in code mode if there is a `work_dir`. Gives the exit code.

    `started` is an engine that the caller has already spawned.
    """
    # The collector would take a tenth of the start, so it rests until the app has painted its first frame.
    gc.disable()
    # From then on each collection is small enough to pass between two keys, and a full one is rare.
    gc.set_threshold(2_000, 3, 100)
    # While replies stream, a key would wait 5 ms for its thread's turn, and up to 16 more for the next frame.
    sys.setswitchinterval(0.001)
    users_rate = "TEXTUAL_FPS" in os.environ
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from wildgecu_tui.tui.app import WildGecuApp
    from wildgecu_tui.tui.terminal import TerminalDriver

    if not users_rate:  # Textual has read it, and the editor and the agents' shells should not inherit it
        del os.environ["TEXTUAL_FPS"]
    app = WildGecuApp(
        home, model=model, work_dir=work_dir, session_id=session_id, started=started, mode=mode, effort=effort
    )
    if "TEXTUAL_DRIVER" not in os.environ:
        app.driver_class = TerminalDriver
    app.run()
    return app.return_code or 0
