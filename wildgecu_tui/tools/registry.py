"""The tools that need nothing but a `Context`. A new one is added here."""

from wildgecu_tui.tools.clock import get_current_time
from wildgecu_tui.tools.tool import Context, Tool

TOOLS: list[Tool[Context]] = [get_current_time]
