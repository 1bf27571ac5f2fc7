"""A copy of the whole home in one file, and putting it back."""

import fcntl
import os
import shutil
import sqlite3
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.archive import MANIFEST, Archive, Manifest, Packer, pack
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.references import Move, settings_files
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.moving import relocate
from wildgecu_tui.text import one_line

# These entries at the top of a home stay where they are: no backup holds them, and no restore moves them.
_STAYING = (
    "wildgecu.sock",
    "wildgecu.pid",
    "wildgecu.log*",
    "wildgecu.lock",
    "state.lock",
    "telegram.lock",
    "before-restore-*",
    ".restoring-*",
    "lost+found",
)
_NOT_COPIED = (*_STAYING, "state.db*", MANIFEST, "agents/.new-*", "agents/.removed-*", "*.packing-*")
_READ_AT_ONCE = 16 * 2**20


def back_up(home: Home, file: Path) -> list[str]:
    """Back the home up, which is safe while the engine runs. Returns a line for each thing left out."""
    if not home.root.is_dir():
        raise UserError(f"There is no home at {home.root}, so there is nothing to back up.")
    copier = _Copier(home, Path(os.path.realpath(file)))
    pack(file, copier.manifest, copier.fill)
    return list(copier.left_out.values())


def open_backup(file: Path) -> Archive:
    archive = Archive(file, "backup")
    if archive.names.get("state.db", True):
        raise archive.refusal("it has no state.db")
    for name in archive.names:
        if _matches(name, (*_STAYING, "state.db-*")):
            raise archive.refusal(f"{one_line(name)} belongs in no backup")
    links = _links(archive)
    for name in (*archive.names, *links):
        if any(str(parent) in links for parent in Path(name).parents):
            raise archive.refusal(f"{one_line(name)} leads through a link, to a path outside its folder")
    return archive


def check_unused(home: Home) -> None:
    if home.engine_pid() is not None:
        raise _in_use(home)


def contents(home: Home) -> list[Path]:
    """What a restore would move aside."""
    found = home.root.iterdir() if home.root.is_dir() else ()
    return [path for path in found if not _matches(path.name, _STAYING)]


def restore(home: Home, archive: Archive) -> Path | None:
    """Restore a backup. What the home held is moved into a folder inside it, which is returned."""
    with _kept_from_engines(home), tempfile.TemporaryDirectory(prefix=".restoring-", dir=home.root) as folder:
        staged = Home(Path(folder))
        archive.unpack(staged.root)
        _prepare(staged, home, archive)
        _make_links(staged, archive)
        os.sync()  # Without a sync, a power cut could leave empty files in place of the old home.
        aside = None
        if present := contents(home):
            prefix = time.strftime("before-restore-%Y%m%d-%H%M%S-")
            aside = Path(tempfile.mkdtemp(prefix=prefix, dir=home.root))
            for path in present:
                path.rename(aside / path.name)
        for path in contents(staged):
            path.rename(home.root / path.name)
    return aside


class _Copier:
    def __init__(self, home: Home, target: Path) -> None:
        self._home, self._target = home, target
        self.manifest = Manifest("backup", str(home.root))
        self.left_out: dict[str, str] = {}
        self._done: set[str] = set()

    def fill(self, packer: Packer) -> None:
        """Add the home to the archive.

        The database goes first, so that every file that it names exists by the time that the folders are
        copied.
        """
        home, agents = self._home, set(self._home.agents())
        self._done, self.manifest.links = set(), []
        with tempfile.TemporaryDirectory(prefix=".packing-", dir=self._target.parent) as folder:
            with closing(connect(home)) as db, closing(sqlite3.connect(copy := Path(folder, "db"))) as target:
                db.backup(target)
            if problem := _damage(copy):
                raise UserError(f"state.db is damaged ({problem}), so no backup was made of it.")
            copy.chmod(0o600)
            with copy.open("rb") as file:
                packer.add("state.db", file, copy.stat())
        self._add_folder(packer, home.root, ())
        # The checkpoints get a second pass, since the engine may have repacked them meanwhile.
        if home.checkpoints.is_dir():
            self._add_folder(packer, home.checkpoints, ())
        if agents - set(home.agents()):
            raise UserError("An agent was renamed or removed during the backup. Run it again.")

    def _add_folder(self, packer: Packer, folder: Path, above: tuple[str, ...]) -> None:
        if (real := os.path.realpath(folder)) in above:
            return
        for path in sorted(folder.iterdir()):
            name = str(path.relative_to(self._home.root))
            if path == self._target or _matches(name, _NOT_COPIED):
                continue
            if inner := self._add(packer, path, name):
                self._add_folder(packer, inner, (*above, real))

    def _add(self, packer: Packer, path: Path, name: str) -> Path | None:
        """Add one path, and return it if it is a folder to enter.

        Outside the workspaces, a link is stored as its target.
        """
        content: bytes | None = None
        with ExitStack() as stack:
            try:
                if path.is_symlink() and _in_workspace(name):
                    self._add_link(path, name)
                    return None
                status = path.stat()
                if stat.S_ISDIR(status.st_mode):
                    os.scandir(path).close()
                elif stat.S_ISREG(status.st_mode) and name not in self._done:
                    file = stack.enter_context(path.open("rb"))
                    status = os.fstat(file.fileno())
                    content = file.read(_READ_AT_ONCE)
                else:
                    return None
            except OSError as error:
                if os.path.lexists(path):  # else it has just been deleted
                    self.left_out[name] = f"Left out {explain(error)}"
                return None
            if content is not None and len(content) == _READ_AT_ONCE:
                file.seek(0)
                packer.add(name, file, status)
            elif name not in self._done:
                packer.add(name, content, status)
        self._done.add(name)
        return path if content is None else None

    def _add_link(self, path: Path, name: str) -> None:
        target = path.readlink()
        self.manifest.links.append((quote(os.fsencode(name)), quote(os.fsencode(target))))
        if not _in_workspace(str(Path(name).parent)):
            self.left_out[name] = f"{path} is a link. The backup has the link, but not the files in {target}."


def _prepare(staged: Home, home: Home, archive: Archive) -> None:
    """Check the restored database, and change every mention of the old home's path to this one."""
    if problem := _damage(staged.db_file):
        raise archive.refusal(f"its state.db is damaged ({problem})")
    for private in (staged.db_file, staged.env_file):
        if private.is_file():
            private.chmod(0o600)
    try:
        db = connect(staged)
    except UserError as error:
        raise archive.refusal(str(error).replace(str(staged.db_file), "its state.db").rstrip(".")) from error
    with closing(db):
        if (source := Path(archive.manifest.source)) != home.root and len(source.parts) > 1:
            relocate(db, staged, move := Move(source, home.root))
            move.follow(settings_files(staged))


def _links(archive: Archive) -> dict[str, bytes]:
    links = {}
    for spelled, target in archive.manifest.links:
        name = archive.checked_path(os.fsdecode(unquote_to_bytes(spelled)))
        links[name] = unquote_to_bytes(target)
        if not _in_workspace(name) or name in archive.names or not links[name] or b"\0" in links[name]:
            raise archive.refusal(f"the link {one_line(name)} does not belong there")
    return links


def _make_links(staged: Home, archive: Archive) -> None:
    """Make the links last, so that nothing is ever written through one."""
    for name, target in _links(archive).items():
        path = staged.root / name
        if os.path.realpath(path.parent) != str(path.parent):  # on a disk that ignores case
            raise archive.refusal(f"{one_line(name)} leads through a link, to a path outside its folder")
        path.symlink_to(os.fsdecode(target))


@contextmanager
def _kept_from_engines(home: Home) -> Iterator[None]:
    """Hold the engine's lock. On a failure, the home or its lock file is removed if this created it."""
    made = next((path for path in (home.root, home.lock_file) if not path.exists()), None)
    home.create()
    with home.lock_file.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _in_use(home) from None
        try:
            yield
        except BaseException:
            if made == home.root:
                shutil.rmtree(home.root, ignore_errors=True)
            elif made:
                made.unlink()
            raise


def _damage(file: Path) -> str:
    try:
        with closing(sqlite3.connect(file)) as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
            is_ours = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sessions'").fetchone()
    except sqlite3.DatabaseError as error:
        return str(error)
    return one_line(verdict) if verdict != "ok" else "" if is_ours else "it has no sessions table"


def _in_use(home: Home) -> UserError:
    return UserError(
        f"{home.root} is in use. Close the app and run `wildgecu stop`, or choose another --home."
    )


def _in_workspace(name: str) -> bool:
    parts = name.split("/")
    return parts[0] == "workspace" or (parts[0] == "agents" and parts[2:3] == ["workspace"])


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
