"""`backup`, `restore` and `prune`."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import click

from wildgecu_tui.cli.base import (
    CliCommand,
    GlobalOptions,
    confirm_or_exit,
    has_terminal,
    ignored_yes,
    json_option,
    pass_given,
)
from wildgecu_tui.cli.output import say, show, show_json, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.text import binary_size, plural

file_argument = click.argument("file", type=click.Path(path_type=Path, readable=False))


@click.command(cls=CliCommand)
@file_argument
@pass_given
def backup(given: GlobalOptions, file: Path) -> None:
    """Copy the whole home into FILE, a .tar.gz. The daemon can keep running."""
    from wildgecu_tui.store.backup import back_up

    for note in back_up(given.root, file):
        warn(note)
    keys = " It holds your keys, so keep it private." if given.root.env_file.exists() else ""
    say(f"Backed up {given.root.root} to {file} ({binary_size(file.stat().st_size)}).{keys}")


@click.command(cls=CliCommand)
@file_argument
@click.option("--yes", "--force", is_flag=True, help="Move what the home holds aside without asking.")
@pass_given
def restore(given: GlobalOptions, file: Path, yes: bool) -> None:
    """Make the home what it was when the backup FILE was taken. No engine may be running."""
    from wildgecu_tui.store import backup as backups

    home = given.root
    backups.check_unused(home)
    archive = backups.open_backup(file)
    if backups.contents(home) and not yes:
        if not has_terminal():
            raise UserError(
                f"{home.root} is in use: it holds files already. "
                "Give --yes to move them aside, or choose an empty folder with --home."
            )
        confirm_or_exit(f"{home.root} holds files already. Move them aside, and restore the backup?")
    aside = backups.restore(home, archive)
    say(f"Restored {plural(len(home.agents()), 'agent')} to {home.root}. `wildgecu start` starts the daemon.")
    if aside:
        say(f"What the home held before is in {aside}. Delete it when you no longer need it.")


@click.command(cls=CliCommand)
@click.option("--older-than", "age", metavar="D", required=True, help="An age, such as 90d, 12w or 1y.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and delete nothing.")
@click.option("--chats", is_flag=True, help="Also the chats that have not been used for that long.")
@click.option("--memory-versions", is_flag=True, help="Also the old versions of memories.")
@json_option
@ignored_yes
@pass_given
def prune(
    given: GlobalOptions, age: str, dry_run: bool, chats: bool, memory_versions: bool, as_json: bool
) -> None:
    """Delete old runs, with their sessions and result files, and old checkpoints.

    Spending is kept. It covers every agent, unless --agent names one.
    """
    from wildgecu_tui.home.schedule import parse_duration
    from wildgecu_tui.store import pruning

    age = f"{age}d" if age.strip().isdecimal() else age
    agent = given.home.name if given.agent else None
    chosen = pruning.Selection(time.time() - parse_duration(age), agent, chats, memory_versions)
    checkpoints = pruning.old_checkpoints(given.db, chosen)
    pruned = pruning.prune(given.db, given.root, chosen, dry_run=dry_run)
    pruned.checkpoints = checkpoints
    if not dry_run:
        _free_room(given, 0 if agent else chosen.before, shrink=pruned != pruning.Pruned())
    if as_json:
        show_json(pruned)
        return
    counts = [
        plural(pruned.runs, "run") + (f" ({pruned.unread:,} unread)" if pruned.unread else ""),
        plural(pruned.sessions, "session"),
        plural(pruned.result_files, "result file"),
        plural(pruned.checkpoints, "checkpoint"),
        *[plural(pruned.memory_versions, "memory version")] * memory_versions,
    ]
    show(f"{'Would delete' if dry_run else 'Deleted'} {', '.join(counts[:-1])} and {counts[-1]}.")


def _free_room(given: GlobalOptions, before: float, *, shrink: bool) -> None:
    """Free the disk space of what was pruned.

    The engine deletes the checkpoints' files, since a turn could be adding to them.
    """
    from wildgecu_tui.cli.link import Link
    from wildgecu_tui.protocol.checkpoints import ClearCheckpoints
    from wildgecu_tui.store import pruning

    home = given.root
    if shrink and home.engine_pid() is None:
        # Shrinking needs room for a copy. If it fails, SQLite still reuses the freed pages.
        with suppress(sqlite3.OperationalError):
            pruning.shrink(given.db)
    if any(home.checkpoints.glob("*")):
        with Link(home) as link:
            link.call(ClearCheckpoints(before), int)
