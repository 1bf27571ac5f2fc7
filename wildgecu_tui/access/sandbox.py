"""Confines a command to its working folder, and says whether this machine can."""

import asyncio
import os
import re
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wildgecu_tui.access import bubblewrap, seatbelt, toolchains
from wildgecu_tui.access.environment import confined_environment
from wildgecu_tui.access.git_watch import GitWatch, nested_tops, show_own_repository
from wildgecu_tui.access.guard import Guard
from wildgecu_tui.access.loopback import Loopback
from wildgecu_tui.access.output import Output
from wildgecu_tui.access.proxy import Proxy
from wildgecu_tui.access.repository import entries, real, user_settings
from wildgecu_tui.access.spawn import Launch, run_shell, uninterrupted
from wildgecu_tui.access.stops import explain_stops
from wildgecu_tui.access.view import View, resolve
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home import rules
from wildgecu_tui.home.home import Home
from wildgecu_tui.text import one_line

_system = seatbelt if sys.platform == "darwin" else bubblewrap
# A sandbox that failed is tried again after this long, so a user who mends it need not restart.
_RETRY_SECONDS = 10
_STEERS_GIT = "git would run what it says. To change it, use outside_sandbox=true"
_LASTING = "a background process may not change a repository. Run that without background"
_GIT_WATCH_SECONDS = 2
_probed: tuple[float, str] | None = None


async def _no_host(_: str) -> bool:
    return False


@dataclass(frozen=True)
class Confinement:
    home: Home  # the agent whose workspace is open
    workdir: Path
    read_only: bool = False
    writable: Sequence[str] = ()
    readable: Sequence[str] = ()
    # This is asked for each host, and again for a private address that a host's name leads to.
    ask_host: Callable[[str], Awaitable[bool]] = _no_host
    deny: Sequence[str] = ()
    speaker: Home | None = None  # the agent whose skills are open, if that is another
    loopback: Loopback | None = None  # the network that it shares with other commands
    lasting: bool = False  # it goes on in the background, while the user works in the same folder

    @asynccontextmanager
    async def around(self, line: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Launch]:
        workdir, reasons = real(self.workdir), dict[str, str]()
        view, inner_env, git, tops = await asyncio.to_thread(self._survey, workdir, env, reasons)
        proxy, printed, notes = Proxy(self.ask_host, env), Output(4_000, 12_000), list[str]()
        tops += await nested_tops(tops)

        def stops() -> list[str]:
            command, said = "" if self.lasting else line[-1], printed.text()
            found = explain_stops(command, said, view, workdir, reasons, read_only=self.read_only)
            return [*proxy.refusals, *found]

        try:
            await uninterrupted(asyncio.to_thread(git.protect, tops, whole=self.lasting))
            await asyncio.sleep(0)  # a stop that was held back arrives here, before anything is started
            reasons |= dict.fromkeys(git.protected, _STEERS_GIT) | dict.fromkeys(git.frozen, _LASTING)
            async with _system.confining(line, inner_env, view, workdir, proxy, self.loopback) as launch:
                launch.watch, launch.seconds_asking, notes = printed.add, proxy.seconds_asking, launch.notes
                launch.stops = stops
                with ExitStack() as stack:
                    if self.lasting:
                        stack.callback(asyncio.create_task(_keep_taking_back(git, notes)).cancel)
                    yield launch
        finally:
            notes += await uninterrupted(_tidy_up(proxy, git))
        notes += stops()

    async def hiding_home(self, line: Sequence[str], own: Sequence[Path]) -> list[str]:
        """The line for an external agent, which keeps the network and all files but the home's.

        `own` are the folders that it can write even when all else is read-only.
        """

        def wrap() -> list[str]:
            view = View({"/": "write"})
            self._guard_home(view, {})
            self._apply_deny_rules(view, real(self.workdir), {})
            view.limit(toolchains.private_root(), "hidden")
            if self.read_only:
                view.limit("/", "read")
            for folder in own:
                view.show(folder, "write")
            return list(_system.hiding(line, view, real(self.workdir)))

        return await asyncio.to_thread(wrap)

    def _survey(
        self, workdir: Path, env: Mapping[str, str], reasons: dict[str, str]
    ) -> tuple[View, dict[str, str], GitWatch, list[Path]]:
        """Work out what the command may see.

        The order matters, since a later step has the last word on a path.
        """
        view, user, git_settings = View(), real(Path.home()), user_settings()
        for path in _system.SYSTEM:
            view.show(path)
        view.limit(user, "hidden")
        view.show(self.workdir, "write")
        show_own_repository(view, workdir, (user, self.home.root))
        if view.access(str(user)) == "write":
            # These hold keys, sockets and what the shell runs, and are no part of anybody's work.
            for entry in entries(user):
                if entry.name.startswith(".") or entry.name == "Library":
                    view.limit(entry, "hidden")
        for name in self.writable:
            view.show(workdir / Path(name).expanduser(), "write")
        for name in self.readable:
            view.show(workdir / Path(name).expanduser())
        toolchains.show_programs(view, env, _system.SYSTEM)
        toolchains.show_settings(view, env, git_settings)
        self._guard_home(view, reasons)
        self._apply_deny_rules(view, workdir, reasons)
        _system.narrow(view)
        if self.read_only:
            view.limit("/", "read")
        view.limit(toolchains.private_root(), "hidden")
        git = GitWatch(view, workdir, git_settings)
        private = toolchains.private_folder(self.home.root, self.home.name, workdir)
        return view, toolchains.give_caches(view, confined_environment(env), private), git, git.tops()

    def _guard_home(self, view: View, reasons: dict[str, str]) -> None:
        """Hide the home and all that it links to, and show the agent's workspace and skills."""
        for path, zone in Guard.survey(self.home, self.speaker or self.home).places.items():
            if zone == "closed":
                view.limit(path, "hidden")
                reasons[resolve(path)[0]] = "it belongs to the agents' home"
            elif zone == "workspace":
                view.show(path, "write")
                reasons[resolve(path)[0]] = ""  # the home's reason does not hold in here
            else:
                view.show(path)
                view.limit(path, "read")

    def _apply_deny_rules(self, view: View, workdir: Path, reasons: dict[str, str]) -> None:
        """Apply the deny rules that a sandbox can keep: those that name one path, or a whole folder."""
        for rule in self.deny:
            with suppress(UserError, RuntimeError):  # a malformed rule, or an unknown ~user
                glob = rules.parse(rule).glob.strip()
                name = re.sub(r"/\*+$", "", glob)
                if not name or re.search(r"[*?[\0]", name):
                    continue
                path = real(workdir / Path(name).expanduser())
                sample = str(path if name == glob else path / "any")
                if rules.denying([rule], "edit_file", sample):
                    view.limit(path, "hidden" if rules.denying([rule], "read_file", sample) else "read")
                    reasons[str(path)] = f"permissions.deny has {rule}"


async def _tidy_up(proxy: Proxy, git: GitWatch) -> list[str]:
    await proxy.close()
    try:
        return await _take_back(git)
    finally:
        git.release()


async def _keep_taking_back(git: GitWatch, notes: list[str]) -> None:
    """Undo changes to git's settings while a background process runs, since its end may be hours away."""
    while True:
        await asyncio.sleep(_GIT_WATCH_SECONDS)
        with suppress(OSError):
            notes += await _take_back(git)


async def _take_back(git: GitWatch) -> list[str]:
    tops = await asyncio.to_thread(git.tops)
    taken = await asyncio.to_thread(git.take_back, tops + await nested_tops(tops))
    return [f"The sandbox set the new {path} aside: {_STEERS_GIT}." for path in taken]


async def problem() -> str:
    """Empty if a confined command runs here. Else why it does not, and how to mend that."""
    global _probed
    if not _probed or (_probed[1] and time.monotonic() - _probed[0] > _RETRY_SECONDS):
        failure = await _probe()
        said = (
            f"The sandbox does not work here ({failure.rstrip('.')}). {_system.remedy()}" if failure else ""
        )
        _probed = time.monotonic(), said
    return _probed[1]


async def _probe() -> str:
    output = Output(1000)
    try:
        confinement = Confinement(Home(Path(os.devnull)), Path("/usr"), read_only=True)
        ending = await run_shell("true", env={}, seconds=20, output=output.add, confinement=confinement)
    except (OSError, UserError) as error:
        return explain(error)
    if ending.code != 0:
        return one_line(output.text(), 200) or "it did not run a command"
    return " ".join(ending.notes)
