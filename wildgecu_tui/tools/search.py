"""Finding files by name and by content."""

import re
from dataclasses import replace
from pathlib import Path

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.errors import UserError
from wildgecu_tui.tools.child import in_child
from wildgecu_tui.tools.tool import Context, does

SECONDS = 20
_MAX_FILES = 500
_LEADING_FOLDERS = re.compile(r"(?:~|\.\.)?/(?:[^*?[{/]*/)*")


async def _start_where_pattern_does(
    _context: Context, action: Action, pattern: str, path: str, **_: object
) -> Action:
    if folders := _LEADING_FOLDERS.match(pattern):
        path = f"{path}/{folders[0]}" if pattern.startswith("..") else folders[0]
    return replace(action, subject=path)


@does("read", "path", _start_where_pattern_does, basic=True)
async def find_files(context: Context, permit: Permit, pattern: str, path: str = ".", offset: int = 0) -> str:
    """Find files by glob, such as *.py or src/**/*.ts. Skips ignored files."""
    if folders := _LEADING_FOLDERS.match(pattern):
        pattern = f"./{pattern[folders.end() :]}"
    return await _search(context, permit.path, glob=pattern, regex=None, offset=offset, limit=_MAX_FILES)


@does("read", "path", basic=True)
async def grep(
    context: Context, permit: Permit, pattern: str, path: str = ".", glob: str = "", offset: int = 0
) -> str:
    """Find lines by Python regex; (?i) ignores case. Skips ignored files."""
    limit = context.config.tools.grep.max_results
    return await _search(context, permit.path, glob=glob, regex=pattern, offset=offset, limit=limit)


async def _search(
    context: Context, root: Path, *, glob: str, regex: str | None, offset: int, limit: int
) -> str:
    permissions = context.permissions
    if not root.exists():
        raise UserError(f"{root} does not exist.")
    arguments = {
        "root": root,
        "workdir": permissions.folder,
        "guard": await permissions.guard(),
        "deny": permissions.deny,
        "glob": glob,
        "regex": regex,
        "max_file_bytes": context.config.tools.grep.max_file_size_bytes,
        "offset": offset,
        "limit": limit,
    }
    return await in_child("wildgecu_tui.tools.walk:search", arguments, SECONDS)
