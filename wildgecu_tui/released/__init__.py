"""Keeps the names of earlier releases importable from where they were.

Nothing in the program uses an old name. Every start imports this file, so it imports next to nothing.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_PACKAGE = "wildgecu_tui."
SILENT = "[SILENT]"  # runs now know this marker by a pattern

# By old module, where its names are now. `"*": "module"` is for a module that moved whole.
# `"name": "module"` is for one name, and `"name": "module:new_name"` for one that was also renamed.
# `"Class.method"` gives a class a method that it has lost.
# What was replaced by something with other arguments has a wrapper in this package.
MOVED: dict[str, dict[str, str]] = {
    "access.policy": {
        "Policy.check": "released.access:check",
        "Policy.check_path": "released.access:check_path",
    },
    "agent.caller": {"Tally": "agent.caller:CallLog"},
    "agent.conversation": {"*": "agent.turn_runner"},
    "agent.memory_tools": {"*": "agent.memory"},
    "agent.loop": {"Heard": "agent.loop:ModelOutput"},
    "agent.routing": {"ask_to_hand_over": "released.access"},
    "agent.runtime": {"Runtime.stop_delegated": "released.access:stop_delegated"},
    "agent.settings": {"Settings": "agent.settings:ConfigReader"},
    "agent.turn": {"Offer": "agent.turn:OfferedTool"},
    "agent.turn_runner": {
        "Conversation": "agent.turn_runner:TurnRunner",
        "TurnOptions": "agent.turn_options",
    },
    "backends.address": {"*": "backends.base"},
    "backends.chat.compatible": {"close": "backends.chat.transport"},
    "backends.chat.reply": {"Reply": "backends.chat.compatible"},
    "backends.chat.wire": {
        "ask_for_caching": "backends.chat.compatible",
        "drop_images": "released.backends",
        "request_body": "released.backends",
    },
    "backends.children": {"*": "access.spawn"},
    "backends.claude.command": {"find_binary": "backends.external.program:find_program"},
    "backends.claude.handover": {"*": "released.backends", "ESCALATE": "backends.external.handover"},
    "backends.claude.lending": {"*": "backends.external.lending"},
    "backends.prices": {"EMBEDDED_WINDOW": "backends.served"},
    "cli.base": {"Given": "cli.base:GlobalOptions", "Command": "cli.base:CliCommand"},
    "cli.chat.approval": {"settle": "released.fronts"},
    "cli.cron.ask": {"schedule": "released.fronts"},
    "cli.mcp": {"mcp": "cli.mcp.commands"},
    "engine.connection": {"Connection": "engine.connection:ClientConnection"},
    "engine.jobs": {},
    "engine.jobs.condition": {"*": "engine.runs.condition"},
    "engine.jobs.handlers": {"*": "engine.runs.job_handlers"},
    "engine.jobs.results": {"*": "engine.runs.results"},
    "engine.jobs.runner": {"*": "engine.runs.runner"},
    "engine.jobs.scheduler": {"*": "engine.runs.scheduler"},
    "engine.jobs.shelf": {"*": "engine.runs.scheduler"},
    "engine.jobs.slash": {"*": "engine.slash_text"},
    "engine.jobs.timetable": {"*": "engine.runs.timetable"},
    "engine.jobs.work": {"*": "engine.runs.work"},
    "engine.lent_tools": {"*": "engine.mcp"},
    "engine.logs": {"*": "engine.process"},
    "engine.runs.scheduler": {"Shelf": "engine.runs.scheduler:JobCache"},
    "engine.runs.work": {
        "SILENT": "released",
        "Starter": "engine.runs.work:RunOptions",
        "Outcome": "engine.runs.outcome",
    },
    "engine.service": {"*": "engine.engine"},
    "engine.slash": {"Asked": "engine.slash:SlashCall"},
    "engine.warm_up": {"*": "engine.models"},
    "home.front_matter": {"Document": "home.front_matter:FrontMatterFile"},
    "home.jobs": {
        "Settings": "home.job_file:JobSettings",
        "Job": "home.job_file",
        "read_job": "home.job_file",
        "parse_job": "home.job_file",
        "split": "home.job_file",
    },
    "home.migration": {"migrate": "home.config"},
    "home.models": {"Model.is_cli": "released.backends:is_cli"},
    "home.schedule_words": {"iso": "text"},
    "home.skills": {"add_skill": "home.skill_files", "remove_skill": "home.skill_files"},
    "home.souls": {"Draft": "home.souls:SoulDraft"},
    "protocol.address": {"*": "protocol.client"},
    "protocol.client": {"Client": "protocol.client:SocketClient"},
    "protocol.commands": {"Status": "protocol.commands:EngineStatus"},
    "protocol.jobs": {"Draft": "protocol.jobs:JobDraft"},
    "protocol.lent_tools": {"*": "protocol.mcp"},
    "protocol.setup": {
        "Asked": "protocol.setup:InterviewReply",
        "Offer": "protocol.setup:SourceOffer",
        "Field": "protocol.setup:SourceField",
        "Download": "protocol.setup:DownloadSize",
        "Exchange": "protocol.setup:InterviewAnswer",
    },
    "store.export": {"*": "store.session_file"},
    "store.job_progress": {"Progress": "store.job_progress:JobProgress"},
    "store.memory_drafts": {"Draft": "store.memory_drafts:FileDraft"},
    "store.sessions": {
        "current_session": "store.sessions:of_telegram_user",
        "begin_session": "store.sessions:give_to_telegram_user",
    },
    "store.telegram": {"*": "store.sessions"},
    "store.usage_report": {"Report": "store.usage_report:UsageReport"},
    "tools.clock": {"*": "tools.scheduling"},
    "tools.guard": {"*": "access.guard"},
    "tools.jobs": {"*": "released.access", "TOOLS": "tools.scheduling"},
    "tools.mcp": {"Config": "home.config", "McpServers": "tools.mcp.servers", "Notify": "tools.mcp.toolbox"},
    "tools.mcp.connection": {
        "Connection": "tools.mcp.connection:ServerConnection",
        "ServerConnection.call": "released.mcp:call",
    },
    "tools.mcp_connection": {"*": "tools.mcp.connection"},
    "tools.permissions": {"*": "access.policy", "Permissions": "access.policy:Policy"},
    "tools.read": {"read_skill": "tools.skills"},
    "tools.tool": {"tool": "released.access", "basic_tool": "released.access"},
    "tui.chat.conversation": {"Offer": "tui.chat.conversation:FollowUp"},
    "tui.fuzzy": {"*": "text"},
    "tui.screens.add_backend": {"Field": "tui.screens.add_backend:BackendField"},
    "tui.screens.backend_choices": {"*": "tui.screens.model_picker"},
    "tui.screens.identity.screen": {"Settings": "tui.screens.identity.screen:SettingList"},
    "tui.screens.jobs.controls": {"Controls": "tui.screens.jobs.controls:ScheduleControls"},
    "tui.screens.wizard.new_agent": {"*": "tui.screens.wizard.start"},
    "tui.screens.wizard.provider": {"Errand": "tui.screens.wizard.provider:SetupPurpose"},
    "tui.widgets.transcript": {"Transcript": "tui.widgets.transcript:TranscriptView"},
}


def install() -> None:
    sys.meta_path.insert(0, _OldNames())


class _OldNames:
    """Finds and loads the modules of `MOVED`, whether or not a file is left at the old path."""

    def find_spec(self, name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE) or name.removeprefix(_PACKAGE) not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
            return spec
        is_package = any(f"{_PACKAGE}{other}".startswith(f"{name}.") for other in MOVED)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = MOVED[module.__name__.removeprefix(_PACKAGE)]
        if list(names) == ["*"]:
            sys.modules[module.__name__] = import_module(_PACKAGE + names["*"])
        else:
            _add_old_names(module)


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_old_names(module)


def _add_old_names(module: ModuleType) -> None:
    names = MOVED[module.__name__.removeprefix(_PACKAGE)]

    def find(name: str) -> object:
        place = names.get(name) or names.get("*")
        if not place or name.startswith("_"):
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        home, _, new_name = place.partition(":")
        return getattr(import_module(_PACKAGE + home), new_name or name)

    vars(module)["__getattr__"] = find
    for owner, _, method in (name.partition(".") for name in names if "." in name):
        setattr(vars(module)[owner], method, _OldMethod(partial(find, f"{owner}.{method}")))


class _OldMethod:
    """Its function, or its property, is imported only when it is used."""

    def __init__(self, find: Callable[[], Any]) -> None:
        self._find = find

    def __get__(self, instance: object, owner: type) -> Any:
        return self._find().__get__(instance, owner)
