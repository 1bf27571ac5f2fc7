"""Finding an external agent's program, and reading why it failed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from wildgecu_tui.home.models import ACP, Model
from wildgecu_tui.text import one_line

_LAST_BYTES = 2_000


def program_name(model: Model) -> str:
    return model.access.command if model.provider == ACP else model.access.bin


def find_program(model: Model, env: Mapping[str, str]) -> str | None:
    path = model.access.env.get("PATH") or env.get("PATH", os.defpath)
    found = shutil.which(os.path.expanduser(program_name(model)), path=path)  # noqa: PTH111
    return found and str(Path(found).absolute())


def last_words(errors: IO[bytes]) -> str:
    """The end of what it wrote to stderr, without the frames of a stack trace."""
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - _LAST_BYTES))
    lines = errors.read().decode(errors="replace").splitlines()
    said = [line for line in lines if line.strip() and not line.startswith(("  ", "\t"))]
    return one_line(" ".join(said[-3:]), 300)
