"""What a small model is sent: a short prompt, the few tools that matter, and examples of their use."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from wildgecu_tui.agent.prompt import shortened
from wildgecu_tui.backends.base import ModelRequest, ToolSpec
from wildgecu_tui.backends.prices import Facts
from wildgecu_tui.home.skills import load_skills
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import clip

# Each in fewer words, which name no optional argument: a small model fills in all that it is shown.
_TOOLS = {
    "read_file": "Read a file.",
    "write_file": "Create a file, or replace all of it.",
    "edit_file": "Replace exact text in a file.",
    "list_dir": "List the files in a folder. Yours is `.`",
    "bash": "Run a shell command.",
    "fetch_url": "Fetch a web page.",
    "web_search": "Search the web, for news and what you do not know.",
    "get_current_time": "The time now.",
    "read_skill": "Load a skill's instructions.",
    "remember": "Save a fact that the user tells you.",
    "schedule_job": "Set a reminder or a job: '@in 45m', '@at 2027-01-05T09:00', or cron, as '0 7 * * *'.",
    "list_jobs": "List reminders and jobs.",
    "remove_job": "Cancel a reminder or a job.",
    "delegate_to_agent": "Ask another agent.",
    "escalate": "Hand over to the stronger model.",
}
_KEPT_ARGUMENTS = ("path", "schedule")  # where they are optional


def fitted(request: ModelRequest, facts: Facts) -> ModelRequest:
    """The request as this model is to get it."""
    if not (facts.small and request.tools):
        return request
    colleague = next((other.name for other in request.home.agents() if other != request.home), "")
    useless = {"delegate_to_agent": not colleague, "read_skill": not load_skills(request.home)}
    ours = [_narrowed(tool) for tool in request.tools if tool.name in _TOOLS and not useless.get(tool.name)]
    # A helper that was given only other tools keeps them.
    tools = [*ours, *(tool for tool in request.tools if "__" in tool.name)] or request.tools
    most = facts.context_window  # in characters, so about a quarter of the window
    return replace(
        request,
        system=shortened(request.system),
        tools=tools,
        examples=list(_examples(tools, colleague)),
        messages=[
            msgspec.structs.replace(it, content=clip(it.content, most)) if it.kind == "tool" else it
            for it in request.messages
        ],
    )


def _narrowed(tool: ToolSpec) -> ToolSpec:
    kept = (*tool.parameters.get("required", ()), *_KEPT_ARGUMENTS)
    properties = {
        name: schema for name, schema in tool.parameters.get("properties", {}).items() if name in kept
    }
    return msgspec.structs.replace(
        tool, description=_TOOLS[tool.name], parameters=tool.parameters | {"properties": properties}
    )


def _examples(tools: Sequence[ToolSpec], colleague: str) -> Iterator[Message]:
    """Exchanges teach a small model more than rules do. None holds a fact that could mislead the user."""

    def use(prompt: str, result: str, answer: str, tool: str, /, **arguments: str) -> list[Message]:
        call = Message("assistant", calls=[Call("example", tool, json.dumps(arguments))])
        exchange = [Message("user", prompt), call, Message("tool", result), Message("assistant", answer)]
        return exchange if any(offered.name == tool for offered in tools) else []

    def chat(prompt: str, answer: str) -> list[Message]:
        return [Message("user", prompt), Message("assistant", answer)]

    # fmt: off
    yield from use(
        "What does example.md say?", "Paint the fence.", "It says to paint the fence.",
        "read_file", path="example.md",
    )
    yield from chat("Who wrote Hamlet?", "William Shakespeare.")
    yield from use(
        "Make example.md say gate instead of fence.", "Edited example.md.", "Done: it says gate now.",
        "edit_file", path="example.md", old_string="fence", new_string="gate",
    )
    yield from use(
        "Keep in mind that I like clear answers.", "Remembered.", "I will remember that.",
        "remember", fact="The user likes clear answers.",
    )
    yield from use(
        "Nudge me in 2 hours to stretch.", "Scheduled stretch.", "I will remind you in 2 hours.",
        "schedule_job", name="stretch", schedule="@in 2h", prompt="Tell the user: time to stretch.",
    )
    yield from use(
        "On Fridays at 5:30 pm, sum up example.md for me.", "Scheduled sum-up.", "I will, every Friday.",
        "schedule_job", name="sum-up", schedule="30 17 * * FRI", prompt="Read example.md and sum it up.",
    )
    yield from use(
        f"Get a name for a boat from {colleague}.", "Sea Breeze.", f"{colleague} suggests Sea Breeze.",
        "delegate_to_agent", agent_name=colleague, prompt="Suggest a name for a boat.",
    )
    yield from chat("Those were only examples. Which planet is the largest?", "Jupiter.")
    # fmt: on
