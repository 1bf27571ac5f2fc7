"""`session`: list, search, export, import and remove conversations."""

from pathlib import Path

import click

from wildgecu_tui.cli.base import (
    LISTED,
    Count,
    GlobalOptions,
    Group,
    all_option,
    ignored_yes,
    json_option,
    limit_option,
    pass_given,
)
from wildgecu_tui.cli.output import local_time, say, show, show_json, show_table
from wildgecu_tui.store import sessions
from wildgecu_tui.text import encodable, iso


@click.group(cls=Group)
def session() -> None:
    """List, search, export, import and remove conversations."""


@session.command()
@all_option
@click.option("--runs", is_flag=True, help="The sessions of jobs' runs too.")
@limit_option
@json_option
@pass_given
def ls(given: GlobalOptions, everyone: bool, runs: bool, as_json: bool, limit: int | None = None) -> None:
    """List sessions, the last used first."""
    agent = None if everyone else given.home.name
    kinds: tuple[sessions.SessionKind, ...] = ("chat", "code", "run") if runs else ("chat", "code")
    found = sessions.recent(given.db, agent, kinds=kinds, limit=limit or (-1 if as_json else LISTED))
    if as_json:
        keys = ("id", "agent", "kind", "title", "work_dir")
        times = ("created_at", "updated_at")
        show_json([{k: getattr(s, k) for k in keys} | {k: iso(getattr(s, k)) for k in times} for s in found])
        return
    rows = ((s.id, s.agent, s.kind, local_time(s.updated_at), s.title) for s in found)
    show_table(
        ("id", "agent", "kind", "last used", "title"), rows, empty="No sessions yet. `wildgecu` starts one."
    )
    if len(found) == (limit or LISTED):
        say(f"These are the latest {len(found):,}. --limit shows more.")


@session.command("search", context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@all_option
@click.option(
    "--limit",
    type=Count(most=10_000),
    metavar="N",
    default=50,
    show_default=True,
    help="At most this many.",
)
@json_option
@pass_given
def search_sessions(
    given: GlobalOptions, words: tuple[str, ...], everyone: bool, limit: int, as_json: bool
) -> None:
    """Find messages that hold all the words, newest first."""
    from wildgecu_tui.store.search import search

    hits = search(given.db, encodable(" ".join(words)), None if everyone else given.home.name, limit=limit)
    if as_json:
        rows = ((h.session.id, h.session.agent, h.session.title, iso(h.created_at), h.snippet) for h in hits)
        show_json(
            [dict(zip(("session_id", "agent", "title", "time", "snippet"), row, strict=True)) for row in rows]
        )
        return
    cells = ((hit.session.id, hit.session.agent, local_time(hit.created_at), hit.snippet) for hit in hits)
    show_table(("session", "agent", "time", "text"), cells, empty="Nothing found.")


@session.command()
@click.argument("session_id", metavar="ID")
@json_option
@pass_given
def export(given: GlobalOptions, session_id: str, as_json: bool) -> None:
    """Print a session as Markdown, or as JSON that `import` reads."""
    from wildgecu_tui.store.session_file import as_markdown, export_session

    db = given.db
    found = sessions.get(db, session_id)
    if as_json:
        show_json(export_session(db, found))
    else:
        show(as_markdown(db, found).rstrip("\n"))


@session.command()
@click.argument("session_id", metavar="ID")
@click.option("--last", is_flag=True, help="Only the last turn that changed files.")
@json_option
@pass_given
def diff(given: GlobalOptions, session_id: str, last: bool, as_json: bool) -> None:
    """Print what a session changed in its working folder, as a patch."""
    from wildgecu_tui.cli import changes
    from wildgecu_tui.protocol.checkpoints import GetDiff

    changes.show_diff(given, GetDiff(sessions.get(given.db, session_id).id, not last), as_json=as_json)


@session.command()
@click.argument("session_id", metavar="ID")
@click.argument("file", default="")
@click.option("--all", "whole", is_flag=True, help="The changes of all its turns.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@pass_given
def undo(given: GlobalOptions, session_id: str, file: str, whole: bool, yes: bool) -> None:
    """Take back the last turn's changes, to all files or to FILE."""
    from wildgecu_tui.cli import changes
    from wildgecu_tui.protocol.checkpoints import Undo

    command = Undo(sessions.get(given.db, session_id).id, encodable(file), whole)
    changes.undo(given, command, yes=yes)


@session.command()
@click.argument("session_id", metavar="ID")
@ignored_yes
@pass_given
def redo(given: GlobalOptions, session_id: str) -> None:
    """Reverse the last undo of a session or a run."""
    from wildgecu_tui.cli import changes
    from wildgecu_tui.protocol.checkpoints import Redo

    changes.redo(given, Redo(sessions.get(given.db, session_id).id))


@session.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@pass_given
def import_file(given: GlobalOptions, file: Path) -> None:
    """Make a session file resumable, and print its id."""
    from wildgecu_tui.store.session_file import import_session

    show(import_session(given.db, given.home.name, file).id)


@session.command()
@click.argument("session_id", metavar="ID")
@ignored_yes
@pass_given
def rm(given: GlobalOptions, session_id: str) -> None:
    """Delete a session."""
    from wildgecu_tui.cli.link import call_if_running
    from wildgecu_tui.protocol.commands import RemoveSession

    db = given.db
    found = sessions.get(db, session_id)
    if not call_if_running(given.root, RemoveSession(found.id)):
        sessions.delete(db, found.id)
    say(f"Removed {found.id}.")
