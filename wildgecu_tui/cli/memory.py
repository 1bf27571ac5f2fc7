"""`memory`: show, edit, log, undo and restore."""

import os
from pathlib import Path

import click

from wildgecu_tui.cli.base import Count, GlobalOptions, Group, json_option, need_terminal, pass_given
from wildgecu_tui.cli.output import local_time, say, show, show_json, show_table, warn
from wildgecu_tui.home.files import read_text
from wildgecu_tui.store import memory as store
from wildgecu_tui.store.memory_queue import backlog
from wildgecu_tui.text import iso, plural


@click.group(cls=Group)
def memory() -> None:
    """Show, edit and undo what an agent remembers."""


@memory.command("show")
@click.argument("version", type=int, required=False)
@json_option
@pass_given
def show_memory(given: GlobalOptions, version: int | None, as_json: bool) -> None:
    """Print the memory, or an earlier version of it."""
    home, db = given.home, given.db
    text = store.current(db, home)
    if version is not None:
        text = store.text_of(db, home, version)
    waiting = backlog(db, home.name)
    if as_json:
        show_json({"agent": home.name, "text": text, "uncurated_turns": waiting.turns})
    elif text.strip():
        show(text.removesuffix("\n"))
    else:
        say(f"{home.name} remembers nothing yet." if version is None else f"Version {version} is empty.")
    if waiting.problem:
        warn(f"{plural(waiting.turns, 'turn')} will be curated after the next session. {waiting.problem}")


@memory.command()
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the new text from a file.",
)
@pass_given
def edit(given: GlobalOptions, file: Path | None) -> None:
    """Edit the memory in $EDITOR.

    What the agent learns meanwhile is merged with the edit.
    """
    from wildgecu_tui.store.memory_drafts import FileDraft

    home, db = given.home, given.db
    if file:
        saved = store.save(db, home, read_text(file, pipe_ok=True), "edit", base=store.current(db, home))
        say("Saved. `wildgecu memory undo` takes it back." if saved else "Nothing changed.")
        return
    if not (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        need_terminal("--file")
    draft = FileDraft(db, home, home.memory_file)
    if draft.edited:
        say("Going on with an edit that was not saved.")
    draft.text = click.edit(draft.text, extension=".md", require_save=False) or ""
    if not draft.edited:
        draft.discard()
        say("Nothing changed.")
        return
    try:
        draft.save()
    except store.ChangedMeanwhile:
        draft.merge()
        draft.save()
        say("The memory changed while you were editing. Both changes are kept.")
    say("Saved. `wildgecu memory undo` takes it back.")


@memory.command()
@click.option("--diff", "with_diff", is_flag=True, help="Show what each version changed.")
@click.option("--limit", type=Count(), metavar="N", help="Only the latest N.")
@json_option
@pass_given
def log(given: GlobalOptions, with_diff: bool, limit: int | None, as_json: bool) -> None:
    """List the versions of the memory, newest first."""
    home, db = given.home, given.db
    versions = store.versions(db, home, limit or -1)
    if as_json:
        show_json(
            [
                {"version": it.number, "time": iso(it.at), "source": it.source}
                | {"added": it.added, "removed": it.removed, "summary": it.summary}
                | ({"diff": store.diff_of(db, home, it.number)} if with_diff else {})
                for it in versions
            ]
        )
    elif with_diff and versions:
        for it in versions:
            show(
                f"Version {it.number}, {local_time(it.at)}, {it.source}\n{store.diff_of(db, home, it.number)}"
            )
    else:
        rows = (
            (it.number, local_time(it.at), it.source, f"+{it.added} -{it.removed}", it.summary)
            for it in versions
        )
        headers = ("version", "time", "source", "lines", "change")
        show_table(headers, rows, empty=f"{home.name} has remembered nothing yet.")


@memory.command()
@pass_given
def undo(given: GlobalOptions) -> None:
    """Take back the latest change. Again, it takes back the one before."""
    home, db = given.home, given.db
    version = store.undo(db, home)
    show(store.diff_of(db, home, version.number).removesuffix("\n"))
    say(f"Undone. `wildgecu memory restore {version.number - 1} --agent {home.name}` brings it back.")


@memory.command()
@click.argument("version", type=int)
@pass_given
def restore(given: GlobalOptions, version: int) -> None:
    """Go back to a version from the log."""
    restored = store.restore(given.db, given.home, version)
    say(f"Restored version {version}." if restored else f"The memory is the same as version {version}.")
