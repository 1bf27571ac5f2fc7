"""The time, which the system prompt leaves out so that providers can cache it."""

from datetime import datetime

from wildgecu_tui.tools.tool import Context, tool


@tool
async def get_current_time(context: Context) -> str:
    """The user's date, time and zone."""
    from tzlocal import get_localzone

    await context.permissions.check("get_current_time", free=True)
    now = datetime.now(get_localzone())
    return f"{now:%A} {now.isoformat(timespec='seconds')} ({now.tzinfo})"
