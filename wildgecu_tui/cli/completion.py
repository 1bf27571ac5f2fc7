"""`completion`: the script that teaches a shell to complete this command."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from wildgecu_tui.cli.base import CliCommand
from wildgecu_tui.cli.output import show

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command(cls=CliCommand)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    \b
    bash, in ~/.bashrc:     eval "$(wildgecu completion bash)"
    zsh, after compinit:    eval "$(wildgecu completion zsh)"
    fish, in config.fish:   wildgecu completion fish | source
    """
    show(_SHELLS[shell](context.find_root().command, {}, "wildgecu", "_WILDGECU_COMPLETE").source())
