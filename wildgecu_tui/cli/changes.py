"""`diff`, `undo` and `redo`, of a session and of a run."""

import click
from msgspec.structs import replace

from wildgecu_tui.cli.base import GlobalOptions, confirm_or_exit, need_terminal
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.output import say, show, show_json
from wildgecu_tui.protocol.checkpoints import Diff, GetDiff, Redo, Reverted, Undo

_COLOURS = {"+": "green", "-": "red", "@": "cyan", "#": "yellow"}


def show_diff(given: GlobalOptions, request: GetDiff, *, as_json: bool) -> None:
    with Link(given.root) as link:
        diff = link.call(request, Diff)
    if as_json:
        show_json(diff)
        return
    if lines := diff.patch():
        click.echo("\n".join(click.style(line, fg=_COLOURS.get(line[:1])) for line in lines))
    say(f"{diff.summary} in {diff.folder}" if diff.files else "There are no changes to show.")


def undo(given: GlobalOptions, command: Undo, *, yes: bool) -> None:
    with Link(given.root) as link:
        if not yes:
            need_terminal("--yes")
            plan = link.call(replace(command, dry_run=True), Reverted)
            if plan.files:
                confirm_or_exit(plan.describe("This undoes") + " Go on?")
            command = replace(command, message_id=plan.message_id)
        reverted = link.call(command, Reverted)
    _report(reverted, command, f"`wildgecu session redo {command.session_id}` reverses it.")


def redo(given: GlobalOptions, command: Redo) -> None:
    with Link(given.root) as link:
        _report(link.call(command, Reverted), command)


def _report(reverted: Reverted, command: Undo | Redo, hint: str = "") -> None:
    """Say what was undone or redone. It exits with 1 if any file had to stay as it was."""
    show(reverted.describe(command.DONE))
    if hint and reverted.files:
        say(hint)
    if reverted.left:
        raise click.exceptions.Exit(1)
