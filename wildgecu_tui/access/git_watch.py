"""Keeps a confined command from changing what git would later run outside the sandbox.

What exists is made read-only. A sandbox cannot forbid one new name in a writable folder, nor keep a link in
place, so those are looked at when the command has ended, and taken back.
"""

import os
import re
import threading
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wildgecu_tui.access.environment import system_program
from wildgecu_tui.access.repository import GitSettings, Repository, entries, is_bare, real
from wildgecu_tui.access.spawn import run_shell
from wildgecu_tui.access.view import View, inside, parent, resolve

# What `git init`, `git clone` and `git remote add` write, none of which names a program.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)"
    r"|core\.(worktree|autocrlf|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage)|user\.(name|email)"
    r"|remote\..*\.(url|fetch|tagopt|mirror)|branch\..*\.(remote|merge)|submodule\.(.*\.)?(url|active)"
)
# While a command runs, this text stands read-only where a `commondir` could be made. Git reads it as if there
# were no such file.
_NO_COMMONDIR = "./\n"
_standing: Counter[Path] = Counter()
_placing = threading.Lock()
_submodules: dict[Path, tuple[tuple[int, ...], list[Path]]] = {}


async def nested_tops(tops: Iterable[Path]) -> list[Path]:
    """The folders that these repositories list as submodules. `git status` runs git in each of them."""
    found, pending = [], list(tops)
    while pending:
        if repository := Repository.at(pending.pop()):
            inner = [top for top in await _listed(repository) if top not in found and top == real(top)]
            found += inner
            pending += inner
    return found


async def _listed(repository: Repository) -> list[Path]:
    try:
        status = (repository.folder / "index").stat()
    except OSError:
        return []
    version = (status.st_ino, status.st_ctime_ns, status.st_size)
    if _submodules.get(repository.top, ((), []))[0] != version and (git := system_program("git")):
        listing = bytearray()
        env = {"GIT_DIR": str(repository.folder), "GIT_WORK_TREE": str(repository.top)}
        # With these two, listing the index runs no other program, whatever the config says.
        command = f"GIT_ALLOW_PROTOCOL= exec {git} -c core.fsmonitor= ls-files --stage -z"
        await run_shell(
            command, env=env, seconds=10, output=listing.extend, errors=lambda _: None, folder=repository.top
        )
        names = re.findall(rb"(?:^|\0)160000 [^\t]*\t([^\0]*)", listing)
        _submodules[repository.top] = version, [repository.top / os.fsdecode(name) for name in names]
    return _submodules.get(repository.top, ((), []))[1]


def show_own_repository(view: View, workdir: Path, private: Iterable[Path]) -> None:
    """Show git's folder and the rest of the checkout, which a commit from a subfolder or work tree needs."""
    found = next(Repository.around(workdir), None)
    if not found or any(each.is_relative_to(found.top) for each in private if found.top != workdir):
        return
    # A `.git` file could be a command's own, so it counts only if the folder that it names agrees.
    if found.folder == found.top / ".git" or found in list(found.relatives())[1:] or found.names_its_top():
        view.show(found.top)
        for folder in (found.folder, found.common):
            if (folder / "HEAD").exists() and (folder == found.folder or folder == found.folder.parents[1]):
                view.show(folder, "write")


class GitWatch:
    """The repositories in the writable folders, as they were before one command."""

    def __init__(self, view: View, workdir: Path, shared: GitSettings) -> None:
        self._view, self._workdir, self._shared = view, workdir, shared
        self._roots = [Path(path) for path in view.writable()]
        self._known: set[Repository] = set()
        self._links: dict[str, str] = {}
        self._absent: set[Path] = set()
        self._placed: list[Path] = []
        self.protected: set[str] = set()
        self.frozen: set[str] = set()  # git's own folders, where they are read-only whole

    def tops(self) -> list[Path]:
        """The writable folders and those right inside them, where they hold a repository."""
        near = [str(root) for root in self._roots]
        for root in self._roots:
            with suppress(OSError), os.scandir(root) as found:
                near += [entry.path for entry in found if entry.is_dir(follow_symlinks=False)]
        own = [found.top for found in Repository.around(self._workdir)][:1]
        return list({*own, *(Path(top) for top in near if os.path.lexists(f"{top}/.git"))})

    def protect(self, tops: list[Path], *, whole: bool = False) -> None:
        """Make the files that steer git read-only.

        `whole` covers git's whole folder, for a command that lasts: a file that the user's git replaced would
        lose its protection.
        """
        self._known = self._repositories(tops)
        folders = [each.folder for each in self._known if self._is_writable(each.folder)]
        for folder in filter(Path.is_dir, folders):
            if whole:
                self.frozen.add(str(folder))
                self._view.limit(folder, "read")
            else:
                self._stand_in(folder / "commondir")
        for path in {*self._shared, *(path for each in self._known for path in each.steering(self._shared))}:
            target, links = resolve(path)
            self._links |= {link: to for link, to in links.items() if self._view.access(link) == "write"}
            if self._view.access(target) == "write":
                self.protected.add(target)
                if not os.path.lexists(target):
                    self._absent.add(Path(target))
        for place in (*self._links, *self.protected):
            self._view.fix(parent(place))
        for place in self.protected:
            self._view.limit(place, "read")

    def release(self) -> None:
        with _placing:
            for file in self._placed:
                _standing[file] -= 1
                if not _standing[file]:
                    del _standing[file]
                    with suppress(OSError):
                        file.unlink()

    def take_back(self, tops: list[Path]) -> list[Path]:
        """Sets aside what the command made that git would obey, and returns where it was."""
        taken = []
        for link, target in self._links.items():
            if not Path(link).is_symlink() or os.readlink(link) != target:  # noqa: PTH115
                _set_aside(Path(link))
                Path(link).symlink_to(target)
                taken.append(Path(link))
        new = self._repositories(tops) - self._known
        folders = {each.folder for each in self._known}
        suspects = [path for each in new for path in self._steering_anew(each, folders)]
        for path in (*self._absent, *suspects):
            # If the command put a link on the way, the link is set aside, since a file of the user's may lie
            # beyond it.
            first = next(iter(resolve(path)[1]), str(path))
            if os.path.lexists(path) and self._is_writable(Path(first)) and _set_aside(Path(first)):
                taken.append(Path(first))
        return taken

    def _steering_anew(self, new: Repository, known_folders: set[Path]) -> list[Path]:
        if not self._is_writable(new.folder):
            return [] if new.folder in known_folders else [new.top / ".git"]
        if new.folder in known_folders:
            return []
        if new.common != new.folder:
            is_work_tree = new.folder.parent == new.common / "worktrees" and self._is_writable(new.common)
            return [new.folder / "config.worktree"] + [new.folder / "commondir"] * (not is_work_tree)
        config, hooks = new.folder / "config", new.folder / "hooks"
        found = [hooks] if any(hook.suffix != ".sample" for hook in entries(hooks)) else []
        linked = config.is_symlink() or (config.exists() and config.stat().st_nlink > 1)
        if linked or not all(_HARMLESS.fullmatch(key) for key, _ in new.settings[config]):
            found.append(config)
        return found

    def _repositories(self, tops: list[Path]) -> set[Repository]:
        found = [*filter(None, map(Repository.at, tops))]
        found += [Repository(root, root) for root in self._roots if root.name != ".git" and is_bare(root)]
        return {relative for each in found for relative in each.relatives()}

    def _is_writable(self, path: Path) -> bool:
        return any(inside(str(path), str(root)) for root in self._roots)

    def _stand_in(self, file: Path) -> None:
        with _placing, suppress(OSError):
            if not os.path.lexists(file):
                draft = file.with_name(f"commondir.{os.urandom(6).hex()}")
                draft.write_text(_NO_COMMONDIR)  # git would stop at a file that is still empty
                draft.rename(file)
            if file.is_file() and file.read_bytes() == _NO_COMMONDIR.encode():
                _standing[file] += 1
                self._placed.append(file)


def _set_aside(path: Path) -> bool:
    if not os.path.lexists(path):
        return False
    path.parent.chmod(path.parent.stat().st_mode | 0o700)  # the command may have locked the folder
    path.rename(path.with_name(f"{path.name}.refused-{os.urandom(3).hex()}"))
    return True
