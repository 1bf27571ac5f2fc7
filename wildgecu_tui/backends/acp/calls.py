"""An agent's tool calls, in the terms of our tools. Each agent describes them in its own way."""

import json
import os
import re
import shlex
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from acp import schema

from wildgecu_tui.backends.base import Json
from wildgecu_tui.backends.external.lending import LENDER
from wildgecu_tui.home.diff import diff
from wildgecu_tui.store.messages import Call
from wildgecu_tui.text import clip, encodable

CallReport = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "abs_path", "source", "destination")
_PATH_TOOLS = {"read": "read_file", "edit": "edit_file", "delete": "write_file", "move": "write_file"}
_LENT = re.compile(rf"(?:mcp[_.]+)?{LENDER}[_:./ ]+([\w-]+)|([\w-]+) \({LENDER} MCP Server\)")
_MAX_OUTPUT_CHARS = 30_000  # the agent has read the whole of it, and this copy is for the transcript
_URL = re.compile(r"https?://[^\s\"'<>]+")


@dataclass
class AgentCall:
    """All that has been reported of one call. A later report may hold only what has changed."""

    backend: str
    their_id: str
    # Calls get an id of ours, since the agent's ids may repeat or be too long.
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    kind: str = "other"
    name: str = ""  # the tool's name, or else the first title that was reported
    title: str = ""
    status: str = "pending"
    arguments: Json = field(default_factory=dict)
    locations: list[str] = field(default_factory=list)
    edits: list[schema.FileEditToolCallContent] = field(default_factory=list)
    output: str = ""
    printed: str = ""  # a command's output, where that comes in pieces

    began: float = 0  # when it was put into the transcript
    asked: bool = False
    refusal: str = ""
    approved: dict[tuple[str, str], str] = field(default_factory=dict)  # the diff of each action
    closed: bool = False

    def update(self, report: CallReport) -> None:
        if report.kind and report.kind != "other":
            self.kind = report.kind
        self.name = report.name or self.name or report.title or ""
        self.title, self.status = report.title or self.title, report.status or self.status
        if isinstance(report.raw_input, dict):
            self.arguments |= report.raw_input
        self.locations = [place.path for place in report.locations or ()] or self.locations
        content = report.content or ()
        self.edits = [it for it in content if isinstance(it, schema.FileEditToolCallContent)] or self.edits
        blocks = (it.content for it in content if isinstance(it, schema.ContentToolCallContent))
        texts = [block.text for block in blocks if isinstance(block, schema.TextContentBlock)]
        match report.field_meta:
            case {"terminal_output": {"data": str(data)}} | {"terminal_output_delta": {"data": str(data)}}:
                self.printed = (self.printed + data)[-_MAX_OUTPUT_CHARS:]
        if self.status != "pending":  # While a call is pending, its content is a description and not output.
            output = self.printed or "\n".join(texts) or _raw_text(report.raw_output) or self.output
            self.output = clip(output, _MAX_OUTPUT_CHARS)

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def is_described(self) -> bool:
        """Whether its arguments are known. Some agents report a call before the model has written them."""
        return self.status != "pending" or bool(self.edits or self.arguments.keys() - {"cwd"})

    def is_lent(self, tools: Collection[str]) -> bool:
        """Whether this is a call of one of the `tools` that we lent.

        A command's title is the model's own text, so a title alone never makes a command count as lent.
        """
        if self.kind != "other":
            given = self.arguments
            is_mcp = given.keys() <= {"server", "tool", "arguments"} and given.get("server") == LENDER
            return is_mcp and str(given.get("tool")) in tools
        named = _LENT.fullmatch(self.name)
        return bool(named and (named[1] or named[2]) in tools) or any(
            self.their_id.startswith(f"mcp_{LENDER}_{tool}__") for tool in tools
        )

    def actions(self) -> list[tuple[str, str]]:
        """Our tool and the subject, for each thing that the call does."""
        paths = self._paths()
        if command := self._command():
            return [("bash", command)]
        if self.kind in _PATH_TOOLS and paths:
            new = {edit.path for edit in self.edits if edit.old_text is None}
            return [("write_file" if path in new else _PATH_TOOLS[self.kind], path) for path in paths]
        if self.kind in ("fetch", "search") and (query := self._text("query")) and not paths:
            return [("web_search", query)]
        if self.kind == "search":
            return [("grep", path) for path in paths or ["."]]
        if self.kind == "fetch" and (urls := _URL.findall(self._text("url") or self.title)):
            return [("fetch_url", url) for url in urls]
        # The prefix keeps a tool that merely has the name of one of ours from being judged as that.
        tool = "__".join(re.sub(r"[^A-Za-z0-9_-]", "_", it) for it in (self.backend, self._own_name()))
        return [(tool, json.dumps(self.arguments, ensure_ascii=False) if self.arguments else self.title)]

    def may_do(self) -> list[tuple[str, str]]:
        """The actions to check against deny rules.

        A tool of unknown kind is assumed to run any command, and read any path, that its arguments name.
        """
        if self.kind != "other":
            return self.actions()
        named = [("bash", self._text("command")), *(("read_file", path) for path in self._paths())]
        return [*self.actions(), *((tool, subject) for tool, subject in named if subject)]

    def as_ours(self) -> Call:
        """The call as the transcript shows it, under the name of our matching tool."""
        (tool, subject), *more = self.actions()
        if "__" in tool:
            tool, shown = self._own_name(), self.arguments or {"name": self.title}
        else:
            key = {"bash": "command", "fetch_url": "url", "web_search": "query"}.get(tool, "path")
            shown = {key: subject} | ({"also": [it for _, it in more]} if more else {})
            shown |= {"pattern": self._text("pattern") or self.title} if tool == "grep" else {}
            tool = self.kind if self.kind in ("delete", "move") else tool
        return Call(self.id, tool, encodable(json.dumps(shown, ensure_ascii=False)))

    def shown_diff(self) -> str:
        """The approved diff if there is one, since a reported diff may lack the file's line numbers."""
        reported = (diff(PurePath(it.path).name, it.old_text or "", it.new_text) for it in self.edits)
        return "\n".join(filter(None, self.approved.values())) or "\n".join(reported)

    def seconds(self) -> float:
        return round(max(0, time.monotonic() - self.began), 2)

    def _own_name(self) -> str:
        name = self._text("tool") if "server" in self.arguments else self.name
        return name if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) else self.kind

    def _text(self, key: str) -> str:
        value = self.arguments.get(key)
        return value if isinstance(value, str) else ""

    def _paths(self) -> list[str]:
        given = [*(edit.path for edit in self.edits), *self.locations, *map(self._text, _PATH_KEYS)]
        return list(dict.fromkeys(filter(None, given)))

    def _command(self) -> str:
        """The command without the shell that the agent wraps it in, so that rules can match it."""
        given = self.arguments.get("command") or self.arguments.get("cmd")
        if self.kind not in ("execute", "read", "search") or ("server" in self.arguments and not given):
            return ""
        if isinstance(given, list):
            given = shlex.join(map(str, given))
        command = given if isinstance(given, str) else self.title if self.kind == "execute" else ""
        with suppress(ValueError):
            match shlex.split(command):
                case [shell, "-c" | "-lc", inner] if re.fullmatch(r"((/usr)?/bin/)?(ba|z)?sh", shell):
                    # Anything but plain quoting could run something that the inner text does not show.
                    return inner if command == shlex.join([shell, command.split()[1], inner]) else command
        return command


def _raw_text(output: object) -> str:
    if isinstance(output, dict):
        if output == {"exit_code": 0}:
            return ""
        keys = ("formatted_output", "aggregated_output", "output", "error")
        output = next((output[key] for key in keys if isinstance(output.get(key), str)), output)
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False) if output else ""
