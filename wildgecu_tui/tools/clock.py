"""The time, which the system prompt leaves out so that providers can cache it."""

from datetime import datetime

from wildgecu_tui.access.action import Permit
from wildgecu_tui.tools.tool import Context, does


@does("look")
async def get_current_time(context: Context, _permit: Permit) -> str:
    """The user's date, time and zone."""
    from tzlocal import get_localzone

    now = datetime.now(get_localzone())
    return f"{now:%A} {now.isoformat(timespec='seconds')} ({now.tzinfo})"
