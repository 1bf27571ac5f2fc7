"""What every command shares: the four global options, what they lead to, and the synonyms."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from wildgecu_tui.cli.output import warn
from wildgecu_tui.home.files import FileError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import EFFORTS, MODES

if TYPE_CHECKING:
    from wildgecu_tui.home.config import Config
    from wildgecu_tui.store.db import Database

_SYNONYMS = {"ls": "list", "list": "ls", "rm": "remove", "remove": "rm"}


@dataclass
class GlobalOptions:
    """The global options, wherever on the line they stood. A command gets it with `@pass_given`."""

    folder: str | None = None
    agent: str | None = None
    model: str = ""
    debug: bool = False
    whole_process: bool = False  # False when the command is called from another Python program

    @property
    def root(self) -> Home:
        return Home.locate(self.folder)

    @cached_property
    def home(self) -> Home:
        """The agent that `--agent` names."""
        return self.root.agent(self.agent)

    @cached_property
    def config(self) -> "Config":
        from wildgecu_tui.home.config import load_config  # `chat -p` leaves the config to the engine

        return load_config(self.root, warn=warn)

    @cached_property
    def lenient_config(self) -> "Config":
        """The defaults if the config is broken, which must not keep anyone from seeing or stopping a job."""
        from wildgecu_tui.home.config import Config

        try:
            return self.config
        except FileError as error:
            warn(str(error))
            return Config()

    @cached_property
    def db(self) -> "Database":
        """state.db, which is closed when the command ends."""
        from wildgecu_tui.store.db import connect

        return click.get_current_context().with_resource(closing(connect(self.root)))


class Count(click.types.IntParamType):
    """A whole number within bounds. Unlike `click.IntRange`, it keeps the bounds out of `--help`."""

    def __init__(self, least: int = 1, most: int = 2**31) -> None:
        self._bounds = range(least, most + 1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number: int = super().convert(value, param, ctx)
        if number not in self._bounds:
            self.fail(f"{number} is not between {self._bounds[0]} and {self._bounds[-1]:,}.", param, ctx)
        return number


pass_given = click.make_pass_decorator(GlobalOptions, ensure=True)
# For a removal that does not ask, so that a script can give --yes to all of them.
ignored_yes = click.option("--yes", is_flag=True, hidden=True, expose_value=False)
all_option = click.option("--all", "everyone", is_flag=True, help="Of every agent.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
LISTED = 50
limit_option = click.option(
    "--limit", type=Count(), metavar="N", help=f"Default: {LISTED}, or all with --json."
)
mode_option = click.option(
    "--mode",
    type=click.Choice(list(MODES)),
    help="What the agent may do without asking. Default: the agent's mode.",
)
effort_option = click.option("--effort", type=click.Choice(EFFORTS), help="How hard the model thinks.")


def given_of(context: click.Context) -> GlobalOptions:
    return context.find_root().ensure_object(GlobalOptions)


def complete_agent(context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    return [home.name for home in given_of(context).root.agents() if home.name.startswith(start)]


def _remember(field: str) -> Callable[[click.Context, click.Parameter, object], None]:
    def store(context: click.Context, _parameter: click.Parameter, value: object) -> None:
        if value:
            setattr(given_of(context), field, value)

    return store


class CliCommand(click.Command):
    """Declare commands with `cls=CliCommand`, and groups with `cls=Group`."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        options: dict[str, tuple[str, dict[str, Any]]] = {
            "--home": ("folder", {"type": click.Path(), "metavar": "DIR", "help": "The home folder."}),
            "--agent": (
                "agent",
                {"metavar": "NAME", "shell_complete": complete_agent, "help": "Default: main."},
            ),
            "--model": ("model", {"metavar": "MODEL", "help": "An alias, a backend or provider/model."}),
            "--debug": ("debug", {"is_flag": True, "help": "Show tracebacks, and log model requests."}),
        }
        taken = {flag for parameter in self.params for flag in parameter.opts}
        self.params += [
            click.Option([flag, f"global_{field}"], expose_value=False, callback=_remember(field), **more)
            for flag, (field, more) in options.items()
            if flag not in taken
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given_of(ctx)  # The options are created on the root context, before a subcommand could make its own.
        ctx.obj = ctx.find_root().obj
        return super().parse_args(ctx, args)


class Group(CliCommand, click.Group):
    command_class = CliCommand

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, cmd_name) or super().get_command(ctx, _SYNONYMS.get(cmd_name, ""))


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def need_terminal(flag: str) -> None:
    """Call it before any prompt, with the flag that would answer that prompt."""
    if not has_terminal():
        raise click.UsageError(f"There is no terminal to ask in. Give {flag}.")


def confirm_or_exit(question: str) -> None:
    """Ask on the terminal, and exit with 1 unless the answer is yes."""
    from wildgecu_tui.cli.prompts import confirm

    if not confirm(question):
        raise click.exceptions.Exit(1)
