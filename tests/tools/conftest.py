import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from wildgecu_tui.access.policy import Policy
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.tools.registry import TOOLS
from wildgecu_tui.tools.tool import Result


@dataclass
class Turn:
    """A tool's context, with a user who gives every approval the same answer."""

    permissions: Policy
    config: Config = field(default_factory=Config)
    env: dict = field(default_factory=lambda: {"PATH": os.environ["PATH"]})
    tools: list = field(default_factory=lambda: TOOLS)
    asked: list = field(default_factory=list)
    grounded: str | None = None

    @property
    def home(self):
        return self.permissions.speaker or self.permissions.home

    @property
    def workdir(self):
        return self.permissions.workdir

    async def grounded_search(self, query):
        return self.grounded

    def answer(self, decision, meanwhile=lambda: None):
        async def approver(approval):
            self.asked.append(approval)
            meanwhile()
            return AnswerApproval(session_id="", id="", decision=decision)

        self.permissions.approver = approver

    async def call(self, tool, /, **arguments):
        run = next(each.run for each in self.tools if each.spec.name == tool)
        try:
            result = await run(self, json.dumps(arguments, default=str))
        except UserError as error:
            return Result(str(error), failed=True)
        return Result(result) if isinstance(result, str) else result

    async def text(self, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert not result.failed, result.text
        return result.text

    async def failure(self, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert result.failed, result.text
        return result.text


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The user's own folder, which holds the home."""
    folder = tmp_path.resolve() / "user"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def turn(user):
    """A chat turn of the agent `coder`, with nobody to ask."""
    coder = Home(user / ".wildgecu", "coder")
    coder.workspace.mkdir(parents=True)
    return Turn(Policy(coder, coder.workspace))


@pytest.fixture
def put():
    def write(path: Path, content: str | bytes = "") -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
