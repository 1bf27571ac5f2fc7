"""The time, which the system prompt leaves out so that providers can cache it."""

from wildgecu_tui.access.action import Permit
from wildgecu_tui.home.schedule import user_time
from wildgecu_tui.tools.tool import Context, does


@does("look")
async def get_current_time(context: Context, _permit: Permit) -> str:
    """The user's date, time and zone."""
    now = user_time(context.config)
    return f"{now:%A} {now.isoformat(timespec='seconds')} ({now.tzinfo})\nIt is {now:%H:%M}."
