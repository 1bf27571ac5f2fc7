"""The tools that need nothing but a `Context`. A new one is added here."""

from wildgecu_tui.tools.bash import bash, process
from wildgecu_tui.tools.edit import edit_file, write_file
from wildgecu_tui.tools.read import list_dir, read_file
from wildgecu_tui.tools.scheduling import get_current_time
from wildgecu_tui.tools.search import find_files, grep
from wildgecu_tui.tools.skills import read_skill
from wildgecu_tui.tools.tool import Context, Tool
from wildgecu_tui.tools.web import fetch_url, web_search

TOOLS: list[Tool[Context]] = [
    read_file,
    write_file,
    edit_file,
    list_dir,
    find_files,
    grep,
    bash,
    process,
    fetch_url,
    web_search,
    get_current_time,
    read_skill,
]
