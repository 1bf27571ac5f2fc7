"""What a small model is sent: a short prompt, the few tools that matter, and examples of their use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import Template

import msgspec

from wildgecu_tui.agent.prompt import instructions, lists_skills, memory_part, shortened
from wildgecu_tui.backends.base import ModelRequest, ToolSpec
from wildgecu_tui.backends.prices import Facts
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import clip

# Shorter descriptions of the tools. They name no optional argument, since a small model fills in all that it
# is shown.
_TOOLS = {
    "read_file": "Read a file.",
    "write_file": "Create a file, or replace all of it.",
    "edit_file": "Replace exact text in a file.",
    "list_dir": "List the files in a folder. Yours is `.`",
    "bash": "Run a shell command, such as mkdir, mv or wc.",
    "fetch_url": "Fetch a web page.",
    "web_search": "Search the web for news.",
    "get_current_time": "What time it is. You have no other clock.",
    "read_skill": "Load a skill's instructions.",
    "find_tools": "Load more tools, by a few words.",
    "remember": "Save a fact that the user tells you.",
    "search_history": "Look up what the user told you in an earlier chat.",
    "schedule_job": "Set a reminder or a job: '@in 45m', '@at 2027-01-05T09:00', or cron, as '0 7 * * *'.",
    "list_jobs": "List reminders and jobs.",
    "remove_job": "Cancel a reminder or a job.",
    "delegate_to_agent": "Ask another agent.",
    "escalate": "Hand over to the stronger model.",
}
_KEPT_ARGUMENTS = ("path", "schedule", "prompt")  # the optional arguments that a small model still sees
_NEEDED_ARGUMENTS = {"schedule_job": ["name", "schedule", "prompt"]}  # a small model only makes new jobs


def fitted(request: ModelRequest, facts: Facts) -> ModelRequest:
    """The request as this model is to get it."""
    if not (facts.small and request.tools):
        return request
    colleague = next((other.name for other in request.home.agents() if other != request.home), "")
    system = shortened(request.system)
    useless = {"delegate_to_agent": not colleague, "read_skill": not lists_skills(system)}
    ours = [_narrowed(tool) for tool in request.tools if tool.name in _TOOLS and not useless.get(tool.name)]
    # A helper that was given only other tools keeps them.
    tools = [*ours, *(tool for tool in request.tools if "__" in tool.name)] or request.tools
    most = facts.context_window  # in characters, so about a quarter of the window
    return replace(
        request,
        system=system,
        memory=memory_part(request.system),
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
    needed = {"required": _NEEDED_ARGUMENTS[tool.name]} if tool.name in _NEEDED_ARGUMENTS else {}
    parameters = tool.parameters | {"properties": properties} | needed
    return msgspec.structs.replace(tool, description=_TOOLS[tool.name], parameters=parameters)


def _examples(tools: Sequence[ToolSpec], colleague: str) -> Iterator[Message]:
    """Example exchanges for the tools that the model has. They teach a small model more than rules do.

    Each is a paragraph of `prompts/examples.md`: a prompt, each call and its result, and the answer.
    """
    offered = {tool.name for tool in tools}
    for exchange in Template(instructions("examples")).substitute(colleague=colleague).split("\n\n"):
        prompt, *steps, answer = exchange.splitlines()
        written = (step.partition(" ") for step in steps[::2])
        calls = [Call("example", name, arguments) for name, _, arguments in written]
        if all(call.name in offered for call in calls):
            yield Message("user", prompt)
            for call, result in zip(calls, steps[1::2], strict=True):
                yield Message("assistant", calls=[call])
                yield Message("tool", result)
            yield Message("assistant", answer)
