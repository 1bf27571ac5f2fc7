"""Keeps configs and jobs pointing at an agent or a folder whose name has changed."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wildgecu_tui.home import job_file, jobs
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import Home


@dataclass(frozen=True)
class Move:
    folder: Path
    new_folder: Path
    agent: str = ""
    new_agent: str = ""
    is_target: bool = False  # whether `agent`, as an escalation target, means this agent and not a model

    def value(self, key: str, text: str) -> str:
        """A setting's value after the move."""
        for pattern, new in self._folders:
            text = pattern.sub(new.replace("\\", r"\\"), text)
        tools = "delegate_to_agent|escalate" if self.is_target else "delegate_to_agent"
        around = {
            "after": (r"\s*", "(?= */)"),
            "escalation_agent": (r"\s*", r"\s*$") if self.is_target else None,
            **dict.fromkeys(("allow", "deny"), (rf"\s*(?:{tools})\s*\(\s*", "(?=[ )])")),
        }.get(key)
        if not (self.agent and around):
            return text
        return re.sub(rf"(?i)^({around[0]}){self.agent}{around[1]}", rf"\g<1>{self.new_agent}", text)

    def follow(self, files: Iterable[Path]) -> list[str]:
        """Rewrite the configs and job files that need it. Returns a message for each file that fails."""
        problems = []
        for path in files:
            try:
                self._rewrite(path)
            except FileError as error:
                problems.append(f"{error} Check by hand whether it names {self.agent or self.folder}.")
        return problems

    @cached_property
    def _folders(self) -> list[tuple[re.Pattern[str], str]]:
        """The folder in full, and as people write it from `~`."""
        spellings = {str(self.folder): str(self.new_folder), _short(self.folder): _short(self.new_folder)}
        return [
            (re.compile(rf"(?<![\w.~/-]){re.escape(old)}(?![\w-]|\.\w)"), new)
            for old, new in spellings.items()
            if old != new
        ]

    def _rewrite(self, path: Path) -> None:
        from wildgecu_tui.home.yaml_edit import edited

        before = read_text(path, newline="")
        named = self.agent and self.agent.lower() in before.lower()
        if not named and self.value("", before) == before:
            return
        changed: list[object] = []

        def change(data: Any, key: str = "") -> None:
            is_mapping = isinstance(data, dict)
            for place, old in list(data.items() if is_mapping else enumerate(data)):
                own_key = str(place) if is_mapping else key
                if isinstance(old, dict | list):
                    change(old, own_key)
                elif isinstance(old, str) and (new := self.value(own_key, old)) != old:
                    data[place] = new
                    changed.append(place)

        if path.suffix == ".yaml":
            after = edited(before, change, path)
        else:
            document = job_file.split(before, path)
            header = edited(document.header, change, path, document.header_line)
            after = "".join(document._replace(header=header, body=self.value("", document.body)))
            changed += [document.body] * (self.value("", document.body) != document.body)
        if changed:
            saved = path.stat()
            write_text(path, after)
            # The file keeps its time, since a job's `@in` counts from it.
            os.utime(path, ns=(saved.st_atime_ns, saved.st_mtime_ns))


def settings_files(home: Home) -> list[Path]:
    """Every file of the home that can refer to an agent or a folder."""
    return [home.config_file, *(path for agent in home.agents() for path in own_settings_files(agent))]


def own_settings_files(agent: Home) -> list[Path]:
    return [agent.agent_config_file, *jobs.job_files(agent)]


def _short(folder: Path) -> str:
    user = Path(os.path.realpath(Path.home()))
    return f"~/{folder.relative_to(user)}" if user in folder.parents else str(folder)
