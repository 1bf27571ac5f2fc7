"""Where `.ci/run` installs the outside programs and the model, for the tests that are marked `real`."""

import os
import shutil
from pathlib import Path

import pytest

# These are read on import, since each test then gets a HOME and a PATH of its own.
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "wildgecu-ci")
USERS_PATH = os.environ["PATH"]
NODE = shutil.which("node")

NPM_PROGRAMS = str(_CACHE / "npm/node_modules/.bin")
ACPX = f"{NPM_PROGRAMS}/acpx"
CLAUDE = f"{NPM_PROGRAMS}/claude"
EVERYTHING = f"{NPM_PROGRAMS}/mcp-server-everything"
MODEL = str(_CACHE / "small.gguf")
OLLAMA = shutil.which("ollama", path=_CACHE / "ollama/bin")

real_claude_only = pytest.mark.parametrize(
    "claude", [pytest.param("real", marks=pytest.mark.real)], indirect=True
)
