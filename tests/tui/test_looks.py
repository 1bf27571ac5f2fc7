"""Snapshots of the chat."""

import json
from types import SimpleNamespace

import pytest

from tests.support.driving import open_app, screenshot, see, wait_for
from wildgecu_tui.protocol.commands import EngineStatus
from wildgecu_tui.protocol.events import (
    Activity,
    Approval,
    Chunk,
    Done,
    Notice,
    Reasoning,
    SessionState,
    TodoSnapshot,
    ToolCall,
    ToolResult,
    TurnStarted,
)
from wildgecu_tui.store.values import Todo
from wildgecu_tui.tui.chat import conversation
from wildgecu_tui.tui.drawing import lines, step
from wildgecu_tui.tui.widgets import chat_pane, sidebar

NOW = 1_800_000_000
DIFF = "--- calc.py\n+++ calc.py\n@@ -3,2 +3,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
REPLY = """\
Two things matter for **your projects**:

1. `uv` locks for several platforms at once.
2. Wheels may declare *variants*.

```toml
[tool.uv]
environments = ["sys_platform == 'linux'"]  # one lock for CI
```

| Tool | Lock file | Time |
|---|---|--:|
| uv | uv.lock | 0.4s |
| pip | pylock.toml | 9.1s |
"""


def calling(name, id, parent="", **arguments):
    return ToolCall(name, json.dumps(arguments), "main", id, parent)


CHAT = [
    TurnStarted("What changed in Python packaging this week?"),
    Reasoning("Search first, then compare."),
    calling("web_search", "1", query="python packaging news"),
    ToolResult("1", "Ten results", seconds=0.8),
    Notice("sonnet takes over: the specifications disagree", "handover"),
    Chunk(REPLY),
    Done(REPLY, "success"),
]
TOOLS = [
    TurnStarted("Mend add, and run the tests", ["calc.py"]),
    calling("edit_file", "1", path="calc.py"),
    ToolResult("1", "Edited", diff=DIFF),
    calling("bash", "2", command="pytest -q"),
    ToolResult("2", "FAILED test_calc.py::test_zero\n1 failed, 7 passed", failed=True, seconds=2.4),
    calling("read_file", "3", path="test_calc.py"),
    TodoSnapshot(
        [Todo("Mend add", "completed"), Todo("Get the tests passing", "in_progress"), Todo("Commit")]
    ),
]
APPROVAL = [
    *TOOLS[:2],
    Approval("main", "edit_file", "/repo/calc.py", diff=DIFF, rule="edit_file(/repo/calc.py)", id="1"),
]
DELEGATION = [
    TurnStarted("Plan the upgrade"),
    calling("delegate_to_agent", "1", agent_name="planner", prompt="Is Friday free?"),
    calling("delegate_to_agent", "2", agent_name="coder", prompt="What would break?"),
    calling("list_jobs", "1/1", "1"),
    ToolResult("1/1", "None"),
    ToolResult("1", "It is.", seconds=3.1),
    calling("grep", "2/1", "2", pattern="import pkg_resources"),
    ToolResult("2/1", "setup.py:1", seconds=0.2),
    calling("spawn_agent", "2/2", "2", prompt="Read the changelog"),
    calling("fetch_url", "2/2/1", "2/2", url="https://example.org/changes"),
]
WIDE, SMALL = (120, 36), (80, 24)
SCENES = {
    "chat": (CHAT, "dark", WIDE, "9.1s"),
    "light": (CHAT, "light", WIDE, "9.1s"),
    "small": (CHAT, "dark", SMALL, "9.1s"),
    "empty": ([], "dark", WIDE, "Ask anything"),
    "tools": (TOOLS, "dark", SMALL, "Commit"),
    "approval": (APPROVAL, "dark", SMALL, "Allow once"),
    "delegation": (DELEGATION, "dark", SMALL, "fetch_url"),
}


@pytest.mark.parametrize("scene", SCENES)
async def test_the_chat_looks_as_it_did(home, configure, picture, monkeypatch, scene):
    events, theme, size, last = SCENES[scene]
    for module in (conversation, lines, step, chat_pane, sidebar):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: NOW, monotonic=lambda: 0))
    configure(theme=theme, models={"qwen": "lab/small"}, default_model="qwen", budget={"daily_usd": 5})
    for name in ("coder", "planner", "researcher"):
        home.create_agent(name, "A soul.")
    async with open_app(home, size=size, offline=True) as pilot:
        app = pilot.app
        app.engine.status = EngineStatus(running=True, mode="daemon")
        app.team.note(Activity("researcher", "working", NOW - 12, session_id="a"))
        app.team.note(Activity("coder", "approval", NOW, session_id="b"))
        app.team.unread_replies["planner"] = 2
        for event in (SessionState("qwen", "sonnet", context_percent=18), *events):
            app.tab.pane.conversation.receive(event)
        app.tab.repaint_frame()
        await see(pilot, last, "context 18%")
        await wait_for(pilot, lambda: getattr(app.focused, "listening", True))
        assert await screenshot(pilot) == picture
