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
    # Garbage collection would take a tenth of the start, so it is off until the first frame is painted.
    gc.disable()
    # These thresholds keep each later collection short enough to fit between two keys, and full ones rare.
    gc.set_threshold(2_000, 3, 100)
    # By default a key waits 5 ms for its thread and up to 16 ms for a frame. The next lines shorten both.
    sys.setswitchinterval(0.001)
    users_rate = "TEXTUAL_FPS" in os.environ
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from wildgecu_tui.tui.app import WildGecuApp
    from wildgecu_tui.tui.terminal import TerminalDriver

    if not users_rate:  # Textual has read the variable, and child processes should not inherit it.
        del os.environ["TEXTUAL_FPS"]
    app = WildGecuApp(
        home, model=model, work_dir=work_dir, session_id=session_id, started=started, mode=mode, effort=effort
    )
    if "TEXTUAL_DRIVER" not in os.environ:
        app.driver_class = TerminalDriver
    app.run()
    return app.return_code or 0
