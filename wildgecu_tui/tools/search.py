"""Finding files by name and by content."""

import re

from wildgecu_tui.errors import UserError
from wildgecu_tui.tools.child import in_child
from wildgecu_tui.tools.tool import Context, basic_tool

SECONDS = 20
_MAX_FILES = 500
_LEADING_FOLDERS = re.compile(r"(?:~|\.\.)?/(?:[^*?[{/]*/)*")


@basic_tool
async def find_files(context: Context, pattern: str, path: str = ".", offset: int = 0) -> str:
    """Find files by glob, such as *.py or src/**/*.ts. Skips ignored files."""
    if folders := _LEADING_FOLDERS.match(pattern):
        path = f"{path}/{folders[0]}" if pattern.startswith("..") else folders[0]
        pattern = f"./{pattern[folders.end() :]}"
    return await _search(context, path, glob=pattern, regex=None, offset=offset, limit=_MAX_FILES)


@basic_tool
async def grep(context: Context, pattern: str, path: str = ".", glob: str = "", offset: int = 0) -> str:
    """Find lines by Python regex; (?i) ignores case. Skips ignored files."""
    limit = context.config.tools.grep.max_results
    return await _search(context, path, glob=glob, regex=pattern, offset=offset, limit=limit)


async def _search(
    context: Context, path: str, *, glob: str, regex: str | None, offset: int, limit: int
) -> str:
    permissions = context.permissions
    root = await permissions.check_path("find_files" if regex is None else "grep", path, write=False)
    if not root.exists():
        raise UserError(f"{root} does not exist.")
    arguments = {
        "root": root,
        "workdir": permissions.resolve("."),
        "guard": await permissions.guard(),
        "deny": permissions.deny,
        "glob": glob,
        "regex": regex,
        "max_file_bytes": context.config.tools.grep.max_file_size_bytes,
        "offset": offset,
        "limit": limit,
    }
    return await in_child("wildgecu_tui.tools.walk:search", arguments, SECONDS)
