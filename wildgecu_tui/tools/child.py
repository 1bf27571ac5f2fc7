"""Runs a function in a process of its own.

A regular expression or a parser can hold the interpreter for minutes. In a thread that would freeze the
engine, and nothing could stop it.
"""

import pickle
import signal
import sys
from pkgutil import resolve_name
from typing import Any

from wildgecu_tui.errors import UserError, explain

_START_SECONDS = 20
_TOO_SLOW = "This took too long, and was stopped."


class OutOfTime(BaseException):
    """Raised inside the function, which may catch it to return what it has so far."""


async def in_child(function: str, arguments: dict[str, Any], seconds: float) -> str:
    """The text that `module:function` returns. Only the child imports it. Any failure is a `UserError`."""
    import asyncio  # These are imported here, since the child process does not need them.

    from wildgecu_tui.access.spawn import piped

    async with piped([sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]) as process:
        try:
            async with asyncio.timeout(seconds + _START_SECONDS):
                output, _ = await process.communicate(pickle.dumps((function, arguments, seconds)))
        except TimeoutError:
            raise UserError(_TOO_SLOW) from None
    if process.returncode:
        raise UserError(f"This failed with exit code {process.returncode}. It may have run out of memory.")
    result: str | UserError = pickle.loads(output)
    if isinstance(result, UserError):
        raise result
    return result


def serve() -> None:
    def interrupt(*_: object) -> None:
        raise OutOfTime

    name, arguments, seconds = pickle.load(sys.stdin.buffer)
    function = resolve_name(name)
    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        result = function(**arguments)
    except OutOfTime:
        result = UserError(_TOO_SLOW)
    except Exception as error:
        result = UserError(explain(error))
    signal.setitimer(signal.ITIMER_REAL, 0)
    pickle.dump(result, sys.stdout.buffer)
