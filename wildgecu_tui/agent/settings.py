"""Config for a running engine, which outlives a file that is saved with a mistake."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from wildgecu_tui.home.config import AgentConfig, C, Config, config_text, parse
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import Home

log = logging.getLogger(__name__)


class ConfigReader:
    """Reads the files on every use, so that no change needs a restart."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._last_good: dict[Path, str] = {}
        self._problems: dict[Path, list[str]] = {}

    def config(self, environ: Mapping[str, str] | None = None) -> Config:
        return self._load(
            self._home.config_file, lambda: config_text(self._home), Config, self._home, environ
        )

    def agent_config(self, home: Home, environ: Mapping[str, str] | None = None) -> AgentConfig:
        path = home.agent_config_file
        return self._load(path, lambda: read_text(path), AgentConfig, home, environ)

    def problems(self, home: Home) -> list[str]:
        """What was wrong with the shared config and with this agent's, when they were last read."""
        return self._problems.get(home.config_file, []) + self._problems.get(home.agent_config_file, [])

    def forget(self, home: Home) -> None:
        self._last_good.pop(home.agent_config_file, None)
        self._problems.pop(home.agent_config_file, None)

    def _load(
        self,
        path: Path,
        read: Callable[[], str],
        into: type[C],
        home: Home,
        environ: Mapping[str, str] | None,
    ) -> C:
        problems: list[str] = []
        try:
            text = read()
            config = parse(text, into, home, environ, problems.append)
            if text:  # A missing file gives the defaults, which are not kept as a last good version.
                self._last_good[path] = text
        except FileError as error:
            if path not in self._last_good:
                raise
            problems = [f"{error} Until then, its last good version applies."]
            config = parse(self._last_good[path], into, home, environ)
        for problem in set(problems) - set(self._problems.get(path, [])):
            log.warning(problem)
        self._problems[path] = problems
        return config
