"""The `wildgecu` command. A subcommand's module loads only when that subcommand runs."""

import io
import os
import sys
from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import Any

import click

from wildgecu_tui._version import __version__
from wildgecu_tui.cli.base import GlobalOptions, Group, effort_option, given_of, mode_option, pass_given
from wildgecu_tui.cli.output import complain
from wildgecu_tui.errors import explain, is_expected
from wildgecu_tui.home.modes import Effort, PermissionMode

# Each subcommand, in the order of --help, and the module in which it has that name.
COMMANDS = {
    "chat": "chat.commands",
    "code": "chat.commands",
    "init": "setup.init",
    "import": "importing",
    "agent": "agent",
    "cron": "cron.commands",
    "task": "task.commands",
    "inbox": "inbox",
    "session": "session",
    "memory": "memory",
    "skill": "skill",
    "usage": "usage",
    "backup": "upkeep",
    "restore": "upkeep",
    "prune": "upkeep",
    "start": "daemon",
    "stop": "daemon",
    "restart": "daemon",
    "status": "daemon",
    "health": "daemon",
    "logs": "logs",
    "install": "service",
    "uninstall": "service",
    "approve": "approve",
    "completion": "completion",
    "doctor": "doctor",
    "mcp": "mcp.commands",
    "acp": "acp.command",
}


class _Main(Group):
    def __call__(self, *args: Any, **settings: Any) -> Any:
        """Run as the whole process."""
        _prepare_streams()
        try:
            return super().__call__(*args, **settings)
        finally:
            _drop_unwritable_output()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"wildgecu_tui.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name + "_" * iskeyword(cmd_name))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            sys.exit(130)
        except BrokenPipeError:  # `| head` has what it wanted
            sys.exit(1)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:
            if given_of(ctx).debug:
                raise
            hint = "" if is_expected(error) else "\nRun it again with --debug to see where."
            complain(explain(error) + hint)
            sys.exit(1)


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed, as by `>&-`
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # a reply can hold what the locale cannot
        sys.stdout.reconfigure(errors="replace")


def _drop_unwritable_output() -> None:
    """Discard output that cannot be written, or Python would try it again at exit and print its own error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Main, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="wildgecu %(version)s")
@mode_option
@effort_option
@pass_given
def main(given: GlobalOptions, mode: PermissionMode | None = None, effort: Effort | None = None) -> None:
    """A team of persistent AI agents. With no command, it opens the app.

    The home folder is --home, else $WILDGECU_HOME, else ~/.wildgecu.
    """
    if command := click.get_current_context().invoked_subcommand:
        if mode or effort:
            raise click.UsageError(f"Put {'--mode' if mode else '--effort'} after `{command}`.")
    else:
        from wildgecu_tui.cli.chat.commands import open_app

        open_app(given, mode=mode, effort=effort)
