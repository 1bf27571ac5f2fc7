"""`approve`: let a Telegram user in."""

import click

from wildgecu_tui.cli.base import GlobalOptions, Group, pass_given
from wildgecu_tui.cli.output import say
from wildgecu_tui.home.telegram import admit, pairing_file


@click.group(cls=Group)
def approve() -> None:
    """Let someone talk to main from outside the terminal."""


@approve.command()
@click.argument("code")
@pass_given
def telegram(given: GlobalOptions, code: str) -> None:
    """Pair the Telegram user to whom the bot gave CODE."""
    user = admit(given.root, code)
    say(f"Telegram user {user} can now talk to main, approve its calls and get notifications.")
    say(f"To undo that, remove the number from {pairing_file(given.root)}.")
