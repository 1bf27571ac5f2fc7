"""Which files decide what git runs. Git later runs it outside any sandbox, even for `git status`."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wildgecu_tui.access.view import resolve

GitSettings = dict[Path, list[tuple[str, str]]]  # by file, its keys and their values

_MAX_BYTES = 2**20
# A section may have a setting on its own line. Every repeat is possessive, so the time stays linear.
_SETTING = re.compile(
    r"""\[(?P<section>[\w.-]++)(?:\s++"(?P<subsection>(?:\\.|[^"\\\n])*+)")?\]"""
    r"""|(?P<key>[A-Za-z][\w-]*+)(?:[ \t]*+=(?P<value>(?:"(?:\\.|[^"\\\n])*+"|\\.|[^\n#;"\\])*+))?"""
    r"""|[#;][^\n]*+""",
    re.DOTALL,
)


@dataclass(frozen=True)
class Repository:
    top: Path  # where its files are checked out
    folder: Path  # git's own: `.git`, or where that leads

    @classmethod
    def at(cls, top: Path) -> "Repository | None":
        """The repository whose `.git` is in this very folder."""
        if not os.path.lexists(f"{top}/.git"):
            return None
        entry = top / ".git"
        return cls(top, real(top / (_read(entry).removeprefix("gitdir: ") or entry)))

    @classmethod
    def around(cls, path: Path) -> "Iterator[Repository]":
        """The repositories that hold the path, from the nearest."""
        return filter(None, map(cls.at, (path, *path.parents)))

    @cached_property
    def common(self) -> Path:
        """The folder with the config and the hooks, which a linked work tree shares with the main one."""
        return real(self.folder / _read(self.folder / "commondir"))

    @cached_property
    def settings(self) -> GitSettings:
        return read_settings([self.common / "config", self.folder / "config.worktree"])

    def relatives(self) -> "Iterator[Repository]":
        """This repository, with its submodules and other work trees, whose git folders lie inside its own."""
        yield self
        if self.common != self.folder:
            yield Repository(self.common.parent, self.common)
        for folder in entries(self.common / "worktrees"):
            yield Repository(real(folder / _read(folder / "gitdir")).parent, folder)
        pending = [self.common / "modules", self.folder / "modules"][: 1 + (self.common != self.folder)]
        while pending:
            for folder in entries(pending.pop()):
                if os.path.lexists(folder / "HEAD") or os.path.lexists(folder / "config"):
                    top = dict(parse_settings(_read(folder / "config"))).get("core.worktree", "")
                    yield Repository(real(folder / top), folder)
                    folder /= "modules"
                if not folder.is_symlink():
                    pending.append(folder)  # a submodule's name can have slashes in it

    def names_its_top(self) -> bool:
        """Whether git's folder says that it belongs here, as a submodule's does."""
        top = dict(self.settings[self.common / "config"]).get("core.worktree")
        return bool(top) and real(self.folder / str(top)) == self.top

    def _hook_folders(self, shared: GitSettings) -> set[Path]:
        pairs = [pair for file in (*self.settings.values(), *shared.values()) for pair in file]
        named = [self.top / _expand(value) for key, value in pairs if key == "core.hookspath" and value]
        # Husky's hooks in `.husky/_` only pass on to those in `.husky`.
        return {self.common / "hooks", *(each.parent if each.name == "_" else each for each in named)}

    def steering(self, shared: GitSettings) -> set[Path]:
        """What git would read or run, whether or not it exists yet. `shared` are the user's own settings."""
        folders = self._hook_folders(shared)
        files = {self.folder / "commondir", *self.settings, *folders}
        if "extensions.worktreeconfig" not in dict(self.settings[self.common / "config"]):
            files.discard(self.folder / "config.worktree")
        if (self.top / ".git").is_symlink() or (self.top / ".git").is_file():
            files.add(self.top / ".git")
        return files | {hook for folder in folders for hook in links_in(folder)}


def steers_git(path: Path, workdir: Path) -> bool:
    """Whether a change to this resolved path could change what git runs."""
    if ".git" in (part.casefold() for part in path.parts):
        return True
    shared = user_settings()
    steering = set(shared)
    for found in {*Repository.around(path), *Repository.around(real(workdir))}:
        for each in found.relatives():
            steering |= {each.folder, *each.steering(shared)}
    folded = Path(str(path).casefold())
    return any(folded.is_relative_to(str(real(each)).casefold()) for each in steering) or any(
        is_bare(folder) for folder in path.parents
    )


def is_bare(folder: Path) -> bool:
    """Whether git would take the folder itself for a repository."""
    return os.path.lexists(folder / "HEAD") and any(
        os.path.lexists(folder / name) for name in ("objects", "commondir")
    )


def user_settings() -> GitSettings:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return read_settings([Path.home() / ".gitconfig", config / "git/config"])


def read_settings(files: list[Path]) -> GitSettings:
    """The settings in each of these files, and in all that they include under any condition."""
    found: GitSettings = {}
    pending = [(file, 0) for file in files]
    while pending:
        file, depth = pending.pop()
        if file not in found and depth <= 10:  # git's own limit
            found[file] = parse_settings(_read(file))
            pending += [
                (file.parent / _expand(value), depth + 1)
                for key, value in found[file]
                if value and re.fullmatch(r"include(if\..*)?\.path", key)
            ]
    return found


def parse_settings(text: str) -> list[tuple[str, str]]:
    """Pairs such as `("remote.origin.url", "…")`, with the keys in lower case."""
    pairs, section = [], ""
    for match in _SETTING.finditer(text):
        if match["section"]:
            section = ".".join(filter(None, match.group("section", "subsection")))
        elif match["key"]:
            value = re.sub(r'\\\r?\n|"|\\(.)', r"\1", (match["value"] or "").strip())
            pairs.append((f"{section}.{match['key']}".lower(), value))
    return pairs


def real(path: Path) -> Path:
    found = resolve(path.absolute())[0]
    return path if found == str(path) else Path(found)


def entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def links_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as found:
            return [Path(entry.path) for entry in found if entry.is_symlink()]
    except OSError:
        return []


def _expand(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111


def _read(file: Path) -> str:
    """The start of a plain file. Anything else, such as a pipe that would never end, reads as empty."""
    with suppress(OSError):
        if stat.S_ISREG((status := file.stat()).st_mode):
            with file.open("rb", buffering=0) as opened:
                data = opened.read(min(status.st_size, _MAX_BYTES))
            return os.fsdecode(data).replace("\0", "").rstrip("\r\n")
    return ""
