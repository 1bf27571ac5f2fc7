"""Renaming an agent, and keeping state.db true to a folder that has moved.

A rename leaves a note until it is complete, and each step can be taken twice. So whoever finds the note
after a kill can finish it.
"""

import os
import re
from contextlib import suppress

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config, describe_agent, load_config
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.home.jobs import read_jobs
from wildgecu_tui.home.models import resolve
from wildgecu_tui.home.references import Move, settings_files
from wildgecu_tui.store.db import Database, forget_agent, in_batches, tables_with, transaction, updating
from wildgecu_tui.store.runs import OPEN

_OPEN_RUN = f"status IN {OPEN}"
_OLD_AGENT = """'"agent":' || json_quote(:old)"""  # as it stands in a column of JSON, at any depth
_RUN_NAMES = (
    "agent = iif(agent = :old, :new, agent),"
    " delegators = replace(delegators, json_quote(:old), json_quote(:new)),"
    " question = iif(json_extract(question, '$.agent') = :old, json_set(question, '$.agent', :new), question)"
)
# In the tables that can be large, `begin` renames only the rows that meet these conditions. The others are
# history, which `finish` renames.
_IN_USE = {
    "runs": _OPEN_RUN,
    "sessions": f"kind != 'run' OR id IN (SELECT session_id FROM runs WHERE {_OPEN_RUN})",
    "usage": "0",
    "usage_days": "0",
    "job_events": "run_id IS NULL OR delivery IS NOT NULL",
}


def rename_agent(db: Database, agent: Home, name: str) -> list[str]:
    """Rename an agent while no engine runs. Gives what the user should know."""
    make_room(db, agent, name)
    notes = begin(db, agent, name)
    finish(db, agent, name)
    return notes


def check_renamable(agent: Home, name: str) -> None:
    if agent.name == MAIN:
        raise UserError("The main agent is the home folder itself, and cannot be renamed. Copy it instead.")
    if name == agent.name:
        raise UserError(f"{name} has that name already.")
    if name.lower() != agent.name.lower():
        agent.check_new_name(name)
    if any(agent.renaming_note.parent.glob(".renaming-*")):
        raise UserError("Another rename has not finished. Wait for it, or run `wildgecu restart`.")
    targets = [_shared_target(agent), *(describe_agent(each).escalation_agent for each in agent.agents())]
    if agent.name.lower() in map(str.lower, targets) and _is_model(agent, name):
        raise UserError(f"{agent.name} is an escalation target, where '{name}' would mean the model.")


def make_room(db: Database, agent: Home, name: str) -> None:
    """Delete any history under the new name, which an agent leaves if its folder is deleted by hand."""
    check_renamable(agent, name)
    forget_agent(db, name)


def begin(db: Database, agent: Home, name: str) -> list[str]:
    """Do the quick part of a rename, after which the agent works under its new name."""
    with agent.naming():
        check_renamable(agent, name)
        write_text(agent.renaming_note, f"{agent.name} {name}")
        try:
            notes = _switch(db, agent, name)
        except BaseException:
            if not _has_folder(Home(agent.root, name)):
                agent.renaming_note.unlink()
            raise
    return notes + _left_to_the_user(agent, name)


def finish(db: Database, agent: Home, name: str) -> None:
    """Rename the agent in its history, newest first. It sleeps, so an event loop runs it in a thread."""
    payer = "' ' || :old || ' '"
    changes = {
        "usage": (
            f"agent = iif(agent = :old, :new, agent), payers = replace(payers, {payer}, ' ' || :new || ' ')",
            f"instr(payers, {payer})",
        ),
        "runs": (_RUN_NAMES, "agent = :old OR instr(delegators, json_quote(:old))"),
        "sessions": ("agent = :new", "agent = :old"),
        "job_events": ("agent = :new", "agent = :old"),
        "messages": (f"rest = {_with_new_agent('rest')}", f"instr(rest, {_OLD_AGENT})"),
    }
    for table, (change, condition) in changes.items():
        in_batches(db, updating(db, table, change, condition, {"old": agent.name, "new": name}))
    agent.renaming_note.unlink(missing_ok=True)


def resume(db: Database, home: Home) -> None:
    """Complete a rename that was cut short."""
    for note in home.renaming_note.parent.glob(".renaming-*"):
        old, _, new = read_text(note).strip().partition(" ")
        agent = Home(home.root, old)
        if _has_folder(Home(home.root, new)):
            _switch(db, agent, new)
            finish(db, agent, new)
        note.unlink(missing_ok=True)


def relocate(db: Database, home: Home, move: Move) -> None:
    """Have sessions, checkpoints and triggers follow the folder."""
    old, new = os.fsencode(move.folder), os.fsencode(move.new_folder)
    with transaction(db):
        for (folder,) in db.execute("SELECT DISTINCT folder FROM checkpoints").fetchall():
            if (folder + b"/").startswith(old + b"/"):
                with suppress(OSError):  # its store has been swept away, or has been moved already
                    home.checkpoints_of(folder).rename(home.checkpoints_of(new + folder[len(old) :]))
        for table, column, kind in (
            ("sessions", "work_dir", "TEXT"),
            ("checkpoints", "folder", "BLOB"),
            ("watched_files", "path", "BLOB"),
        ):
            path = f"CAST({column} AS BLOB)"
            db.execute(
                f"UPDATE OR REPLACE {table}"
                f" SET {column} = CAST(?2 || substr({path}, length(?1) + 1) AS {kind})"
                f" WHERE {path} = ?1 OR substr({path}, 1, length(?3)) = ?3",
                (old, new, old + b"/"),
            )
        for key, kind, definition in db.execute("SELECT id, kind, definition FROM job_triggers").fetchall():
            db.execute(
                "UPDATE job_triggers SET definition = ? WHERE id = ?", (move.value(kind, definition), key)
            )
        for table, column, which in (
            ("run_states", "state", f"run_id IN (SELECT id FROM runs WHERE {_OPEN_RUN})"),
            ("runs", "question", _OPEN_RUN),
            ("job_events", "files", "run_id IS NULL"),
        ):
            rows = db.execute(f"SELECT rowid, {column} FROM {table} WHERE {which}")
            moved = [(move.value("", text), key) for key, text in rows]
            db.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", moved)


def _switch(db: Database, agent: Home, name: str) -> list[str]:
    renamed, names = Home(agent.root, name), {"old": agent.name, "new": name}
    move = Move(agent.folder, renamed.folder, agent.name, name, not _is_model(agent, agent.name))
    with transaction(db):
        if not _has_folder(renamed):
            agent.folder.rename(renamed.folder)
        db.execute(f"UPDATE runs SET {_RUN_NAMES} WHERE {_OPEN_RUN}", names)
        # The stored state is renamed too, since a waiting run takes an answer only for the very question that
        # it stored.
        db.execute(f"UPDATE run_states SET state = {_with_new_agent('state')}", names)
        db.execute(
            "UPDATE drafts SET file = 'agents/' || :new || substr(file, length('agents/' || :old) + 1)"
            " WHERE agent = :old",
            names,
        )
        for table in tables_with(db, "agent"):
            which = _IN_USE.get(table, "1")
            db.execute(f"UPDATE OR REPLACE {table} SET agent = :new WHERE agent = :old AND ({which})", names)
        relocate(db, agent, move)
    return move.follow(settings_files(agent))


def _with_new_agent(column: str) -> str:
    return f"replace({column}, {_OLD_AGENT}, {_OLD_AGENT.replace(':old', ':new')})"


def _left_to_the_user(agent: Home, name: str) -> list[str]:
    """Notes on what the user must update by hand: prompts, souls and the senders of webhooks."""
    notes, word = [], re.compile(rf"(?<![\w-]){agent.name}(?![\w-])")
    for each in agent.agents():
        jobs = read_jobs(each, Config())
        texts = {job.path: job.prompt for job in jobs}
        with suppress(FileError):
            texts[each.soul_file] = read_text(each.soul_file)
        notes += [f"{path} still mentions {agent.name}." for path, text in texts.items() if word.search(text)]
        hooked = (job.name for job in jobs if job.settings.webhook and each.name == name)
        notes += [f"The webhook of {job} is now at /hooks/{name}/{job}. Tell its sender." for job in hooked]
    return notes


def _has_folder(agent: Home) -> bool:
    """Whether the folder exists in exactly that case, which `exists` cannot tell on every disk."""
    return agent in agent.agents()


def _shared_target(home: Home) -> str:
    with suppress(FileError):
        return load_config(home).escalation_agent
    return ""


def _is_model(home: Home, name: str) -> bool:
    with suppress(UserError):
        return bool(resolve(load_config(home), name))
    return False
