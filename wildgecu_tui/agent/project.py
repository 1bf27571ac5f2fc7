"""What a project tells agents about itself, in `AGENTS.md` or `CLAUDE.md`."""

import os
from pathlib import Path
from typing import NamedTuple

from wildgecu_tui.access.policy import Policy
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import read_text

_NAMES = ("AGENTS.md", "CLAUDE.md")  # a folder's first one counts


class ProjectNotes(NamedTuple):
    text: str
    problems: list[str]


def project_notes(policy: Policy) -> ProjectNotes:
    """From the repository's root down to the working folder. Anybody may have made its links."""
    policy, texts, problems = policy.unattended(), [], []
    folders = _up_to_root(policy.folder)
    for folder in reversed(folders):
        file = next((folder / name for name in _NAMES if os.path.lexists(folder / name)), None)
        if file is None:
            continue
        try:
            path, _ = policy.reach_now("read_file", str(file), write=False)
            if not path.is_relative_to(folders[-1]) and not policy.is_readable(path):
                raise UserError(
                    f"It leads out of the project. To allow that, add {path} to permissions.readable."
                )
            texts.append(read_text(path).strip())
        except UserError as error:
            problems.append(f"{file} was not read. {error}")
    return ProjectNotes("\n\n".join(filter(None, texts)), problems)


def _up_to_root(folder: Path) -> list[Path]:
    """Outside a repository, the folder alone."""
    above = [folder, *folder.parents]
    return above[: next((index for index, each in enumerate(above) if (each / ".git").exists()), 0) + 1]
