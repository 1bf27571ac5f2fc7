"""Copying an agent, exporting it to a file, and importing it from one.

The jobs of the new agent are always suspended, so that nothing runs twice or unasked.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from wildgecu_tui.home import job_file, jobs
from wildgecu_tui.home.archive import Archive, Manifest, Packer, pack
from wildgecu_tui.home.config import AgentConfig
from wildgecu_tui.home.files import FileError, anchor_links, read_text, write_text
from wildgecu_tui.home.home import Home, is_agent_name
from wildgecu_tui.home.key_filter import KeyFilter, is_key_file
from wildgecu_tui.home.references import Move, own_settings_files
from wildgecu_tui.home.yaml_edit import edited, set_keys
from wildgecu_tui.home.yaml_read import decode
from wildgecu_tui.store import agent_history
from wildgecu_tui.store.db import Database, forget_agent, in_batches
from wildgecu_tui.text import one_line

_HISTORY = "history.jsonl"
# What an export can hold, and whether each is a folder.
_PARTS = {"SOUL.md": False, "config.yaml": False, "crons": True, "skills": True}
_OPTIONAL = {"MEMORY.md": False, _HISTORY: False, "cron-results": True}
_CLUTTER = (".git", "__pycache__", ".DS_Store")


class Arrival(Struct):
    """An exported agent, unpacked in a scratch folder to be looked at."""

    agent: Home
    name: str  # the one that it had
    settings: dict[str, Any]  # of its config, as the engine would read them
    jobs: dict[str, dict[str, Any]]  # by file: the settings, with the prompt
    files: list[str]  # in skills/, and the others in crons/
    has_memory: bool
    sessions: int
    notes: list[str]


def copy_agent(db: Database, agent: Home, name: str, *, workspace: bool = False) -> list[str]:
    """Copy an agent's soul, config, memory, skills and jobs. Returns a line for each thing left out."""
    copy = Home(agent.root, name)
    agent.check_new_name(name)
    # An earlier agent of this name leaves its history if its folder is deleted by hand.
    forget_agent(db, name)
    with agent.drafting(name) as draft:
        for part in (*_PARTS, "MEMORY.md", *["workspace"] * workspace):
            if (path := agent.folder / part).is_dir():
                # Links among the jobs are copied as files, or suspending the copy would suspend the original
                # too.
                keep_links = part != "crons"
                shutil.copytree(
                    path, draft.folder / part, keep_links, ignore_dangling_symlinks=True, dirs_exist_ok=True
                )
                anchor_links(path, draft.folder / part)
            elif path.is_file():
                shutil.copy(path, draft.folder / part)
        notes = _suspend_jobs(draft)
        Move(agent.workspace, copy.workspace, agent.name, name).follow(own_settings_files(draft))
    return notes


def export_agent(
    db: Database, agent: Home, file: Path, *, memory: bool = False, history: bool = False
) -> list[str]:
    """Export an agent. Returns a line for each thing left out, and each file that a key was taken out of."""
    keys, notes = KeyFilter(agent), dict[str, str]()
    parts = [*_PARTS, *["MEMORY.md"] * memory, *["cron-results"] * history]

    def add(packer: Packer, path: Path) -> None:
        name = str(path.relative_to(agent.folder))
        if path.name in _CLUTTER or not path.exists() or path == Path(os.path.realpath(file)):
            return
        if reason := _why_private(agent, path):
            notes[name] = f"Left out {name}: {reason}."
        elif path.is_dir():
            packer.add(name, None, path.stat())
            for inner in sorted(path.iterdir()):
                add(packer, inner)
        elif path.is_file() and not path.name.startswith(".packing-"):
            packer.add(name, clean(name, path.read_bytes()), path.stat())

    def clean(name: str, content: bytes) -> bytes:
        if (cleaned := keys.clean(content)) != content:
            notes[name] = f"Took a key out of {name}, and put env(…) in its place."
        return cleaned

    def fill(packer: Packer) -> None:
        for part in parts:
            add(packer, agent.folder / part)
        if history:
            with tempfile.TemporaryFile() as lines:
                lines.writelines(clean(_HISTORY, line) for line in agent_history.lines(db, agent.name))
                lines.seek(0)
                packer.add(_HISTORY, lines, os.fstat(lines.fileno()))

    pack(file, Manifest("agent", agent.name), fill)
    return list(notes.values())


@contextmanager
def arriving(file: Path) -> Iterator[Arrival]:
    """Check the export, and say what it would bring. No home is touched."""
    archive = Archive(file, "agent")
    if archive.manifest.links or not is_agent_name(archive.manifest.source):
        raise archive.refusal("its manifest holds a link, or no agent's name")
    for name, is_folder in archive.names.items():
        top, inside, _ = name.partition("/")
        if (_PARTS | _OPTIONAL).get(top) != (is_folder or bool(inside)):
            raise archive.refusal(f"{one_line(name)} is no part of an agent")
    with tempfile.TemporaryDirectory(prefix="wildgecu-import-") as folder:
        agent = Home(Path(folder))
        archive.unpack(agent.folder)
        try:
            arrival = _survey(agent, archive)
        except (FileError, ValueError, RecursionError) as error:
            reason = str(error) if isinstance(error, FileError) else "its history is damaged"
            raise archive.refusal(reason.replace(f"{folder}/", "its ").rstrip(".")) from error
        yield arrival


def import_agent(db: Database, home: Home, arrival: Arrival, name: str) -> Home:
    """Add the unpacked agent to the home under `name`, whole or not at all."""
    home.check_new_name(name)
    forget_agent(db, name)
    history = arrival.agent.folder / _HISTORY
    try:
        with home.drafting(name) as draft:
            shutil.copytree(arrival.agent.folder, draft.folder, dirs_exist_ok=True)
            (draft.folder / _HISTORY).unlink(missing_ok=True)
            was, now = (Home(home.root, each).workspace for each in (arrival.name, name))
            Move(was, now, arrival.name, name).follow(own_settings_files(draft))
            if history.exists():
                in_batches(db, agent_history.storing(db, name, arrival.name, agent_history.read(history)))
    except BaseException:
        if not home.find_agent(name):
            forget_agent(db, name)
        raise
    return home.agent(name)


def _survey(agent: Home, archive: Archive) -> Arrival:
    notes = _suspend_jobs(agent)
    for text in (agent.soul_file, agent.memory_file):
        read_text(text)
    config = decode(read_text(agent.agent_config_file), AgentConfig, agent.agent_config_file)
    own_jobs = {}
    for path in jobs.job_files(agent):
        settings, prompt = _read_job(path)
        own_jobs[path.name] = _chosen(structs.replace(settings, suspended=False)) | {"prompt": prompt}
    files = [
        name
        for name in archive.names
        if name.startswith(("skills/", "crons/")) and name.removeprefix("crons/") not in own_jobs
        if (agent.folder / name).is_file()
    ]
    history = agent_history.read(agent.folder / _HISTORY) if _HISTORY in archive.names else ()
    sessions = sum(line.session is not None for line in history)
    has_memory = agent.memory_file.exists()
    return Arrival(
        agent, archive.manifest.source, _chosen(config), own_jobs, files, has_memory, sessions, notes
    )


def _chosen(settings: Struct) -> dict[str, Any]:
    """The settings that differ from the defaults.

    The import shows them all, so even a setting that is added in a later release cannot arrive unseen.
    """
    defaults = msgspec.to_builtins(type(settings)())
    return {key: value for key, value in msgspec.to_builtins(settings).items() if value != defaults.get(key)}


def _read_job(path: Path) -> tuple[job_file.JobSettings, str]:
    """A job's settings and prompt. It is not checked, since that needs this home's models, keys and jobs."""
    document = job_file.split(read_text(path), path)
    settings = decode(document.header, job_file.JobSettings, path, first_line=document.header_line)
    return settings, document.body.strip()


def _suspend_jobs(agent: Home) -> list[str]:
    """Suspend every job. One that cannot be suspended for certain is deleted, and named in the result."""
    notes = []
    for path in jobs.job_files(agent, conflicts=True):
        try:
            document = job_file.split(read_text(path, newline=""), path)
            header = edited(document.header, set_keys(suspended=True), path, document.header_line)
            write_text(path, "".join(document._replace(header=header)))
            if not _read_job(path)[0].suspended:
                raise FileError(path, "it cannot be suspended.")
        except FileError as error:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            notes.append(f"Left out crons/{path.name}: {error.problem}")
    return notes


def _why_private(agent: Home, path: Path) -> str:
    """Why a path must not be exported, or nothing.

    A soul, a job or a whole skill may be a link, but any other link could lead to a private file.
    """
    real = Path(os.path.realpath(path))
    if is_key_file(path) or is_key_file(real):
        return "such a file holds keys"
    if not path.is_symlink():
        return ""
    is_skill = (real / "SKILL.md").is_file() and agent.skills in path.parents
    is_own = path.parent == agent.folder or (path.parent == agent.crons and real.is_file())
    loops = real.is_dir() and any(
        Path(os.path.realpath(above)).is_relative_to(real) for above in path.parents
    )
    is_private = real.is_relative_to(agent.root) and not is_skill
    return "it is a link" if loops or is_private or not (is_skill or is_own) else ""
