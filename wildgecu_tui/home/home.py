"""Where an agent's files are, and the making and removing of agents."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import read_text, taking_turns, write_text
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import did_you_mean

MAIN = "main"
_AGENT_NAME = lazy_pattern(r"[A-Za-z0-9][A-Za-z0-9-]{0,63}")
_FILE_NAME = lazy_pattern(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def is_agent_name(name: str) -> bool:
    return bool(_AGENT_NAME.fullmatch(name))


def check_file_name(name: str, kind: str) -> str:
    """The name of a job or a skill, if it is a valid one."""
    if not _FILE_NAME.fullmatch(name):
        raise UserError(
            f"'{name}' cannot name a {kind}. Use up to 64 letters, digits, hyphens, dots and underscores, "
            "starting with a letter or a digit."
        )
    return name


@dataclass(frozen=True)
class Home:
    """One agent's view of the home folder: its own files, and those that all agents share."""

    root: Path
    name: str = MAIN

    @classmethod
    def locate(cls, folder: str | Path | None = None) -> "Home":
        chosen = folder or os.environ.get("WILDGECU_HOME") or "~/.wildgecu"
        return cls(Path(os.path.realpath(os.path.expanduser(chosen))))  # noqa: PTH111

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"{self.root} cannot be the home ({error.strerror}). Choose another with --home."
            ) from error

    @property
    def config_file(self) -> Path:
        return self.root / "wildgecu.yaml"

    @property
    def env_file(self) -> Path:
        return self.root / ".env"

    @property
    def user_file(self) -> Path:
        return self.root / "USER.md"

    @property
    def db_file(self) -> Path:
        return self.root / "state.db"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    def checkpoints_of(self, folder: bytes) -> Path:
        """The store of one working folder."""
        import hashlib

        return self.checkpoints / hashlib.sha256(folder).hexdigest()[:16]

    @property
    def renaming_note(self) -> Path:
        """A file that exists only while the agent of this name is being renamed."""
        return self.root / "agents" / f".renaming-{self.name.lower()}"

    @property
    def mcp(self) -> Path:
        """The tokens of sign-ins, and what each server last offered."""
        return self.root / "mcp"

    @property
    def socket_file(self) -> Path:
        return self.root / "wildgecu.sock"

    @property
    def lock_file(self) -> Path:
        return self.root / "wildgecu.lock"

    @property
    def pid_file(self) -> Path:
        return self.root / "wildgecu.pid"

    @property
    def log_file(self) -> Path:
        return self.root / "wildgecu.log"

    @property
    def folder(self) -> Path:
        return self.root if self.name == MAIN else self.root / "agents" / self.name

    @property
    def soul_file(self) -> Path:
        return self.folder / "SOUL.md"

    @property
    def memory_file(self) -> Path:
        return self.folder / "MEMORY.md"

    @property
    def agent_config_file(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def crons(self) -> Path:
        return self.folder / "crons"

    @property
    def cron_results(self) -> Path:
        return self.folder / "cron-results"

    @property
    def skills(self) -> Path:
        return self.folder / "skills"

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    def engine_pid(self) -> int | None:
        """The pid of the engine that holds the home's lock, if any. It is 0 while that engine starts."""
        import fcntl

        try:
            with self.lock_file.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(read_text(self.pid_file) or 0)
        except FileNotFoundError:
            pass
        return None

    def agents(self) -> list["Home"]:
        """Every agent: main, then the others by name."""
        folder = self.root / "agents"
        names = [entry.name for entry in os.scandir(folder) if entry.is_dir()] if folder.is_dir() else []
        valid = [name for name in names if _AGENT_NAME.fullmatch(name) and name.lower() not in (MAIN, "none")]
        return [Home(self.root, name) for name in (MAIN, *sorted(valid, key=str.lower))]

    def find_agent(self, name: str) -> "Home | None":
        return next((agent for agent in self.agents() if agent.name.lower() == name.lower()), None)

    def agent(self, name: str | None) -> "Home":
        """The existing agent of that name, in any case. No name means main."""
        if not name or name == MAIN:
            return Home(self.root)
        if found := self.find_agent(name):
            return found
        hint = did_you_mean(name, [agent.name for agent in self.agents()])
        raise UserError(f"There is no agent named '{name}'.{hint} `wildgecu agent list` shows them all.")

    def check_new_name(self, name: str) -> None:
        if not _AGENT_NAME.fullmatch(name):
            raise UserError(
                f"'{name}' cannot name an agent. Use up to 64 letters, digits and hyphens, "
                "starting with a letter or a digit."
            )
        if name.lower() in (MAIN, "none"):
            raise UserError(f"The name '{name}' is reserved. Choose another.")
        if taken := self.find_agent(name):
            raise UserError(f"An agent named '{taken.name}' already exists. Choose another name.")
        if Home(self.root, name).renaming_note.exists():
            raise UserError(
                f"The rename of '{name}' has not finished. Wait for it, or run `wildgecu restart`."
            )

    def naming(self) -> AbstractContextManager[None]:
        """A lock to hold from checking a new name until taking it.

        Without it, `q1` and `Q1` could both be created at once.
        """
        return taking_turns(self.root / "agents")

    def create_agent(self, name: str, soul: str, model: str = "", description: str = "") -> "Home":
        from wildgecu_tui.home.yaml_edit import edit_file, set_keys

        with self.drafting(name) as draft:
            write_text(draft.soul_file, soul.strip() + "\n")
            settings = set_keys(model=model or None, description=" ".join(description.split()) or None)
            edit_file(draft.agent_config_file, settings)
        return Home(self.root, name)

    @contextmanager
    def drafting(self, name: str) -> Iterator["Home"]:
        """Make an agent whole or not at all: it is built under a hidden name, then renamed."""
        import shutil

        self.check_new_name(name)
        self.create()
        agent, draft = Home(self.root, name), Home(self.root, f".new-{os.urandom(6).hex()}")
        try:
            draft.crons.mkdir(parents=True)
            draft.cron_results.mkdir()
            yield draft
            with self.naming():
                self.check_new_name(name)
                draft.folder.rename(agent.folder)
        except OSError as error:
            self.check_new_name(name)  # someone else may just have taken it
            raise UserError(f"Cannot create {agent.folder} ({error.strerror or error}).") from error
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)

    def check_removable(self) -> None:
        if self.name == MAIN:
            raise UserError("The main agent is the home folder itself, and cannot be removed.")

    def delete_folder(self) -> None:
        """Delete a named agent's files. A folder that is a link loses only the link."""
        import shutil

        self.check_removable()
        if self.folder.is_symlink():
            self.folder.unlink()
        else:
            shutil.rmtree(self.folder.rename(self.folder.with_name(f".removed-{os.urandom(6).hex()}")))
