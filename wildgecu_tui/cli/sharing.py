"""`agent rename`, `copy`, `export` and `import`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wildgecu_tui.cli.base import (
    CliCommand,
    GlobalOptions,
    complete_agent,
    confirm_or_exit,
    ignored_yes,
    need_terminal,
    pass_given,
)
from wildgecu_tui.cli.output import say, show, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.text import plural, visible

if TYPE_CHECKING:
    from wildgecu_tui.store.sharing import Arrival

_name_argument = click.argument("name", shell_complete=complete_agent)
_file_argument = click.argument("file", type=click.Path(path_type=Path, readable=False))


@click.command(cls=CliCommand)
@_name_argument
@click.argument("new_name")
@ignored_yes
@pass_given
def rename(given: GlobalOptions, name: str, new_name: str) -> None:
    """Rename an agent. Its history, runs and spending follow, and so do references to it."""
    from wildgecu_tui.cli.link import Link
    from wildgecu_tui.protocol.commands import RenameAgent
    from wildgecu_tui.store import moving

    if given.root.socket_file.exists():
        with Link(home := given.root.agent(name)) as link:
            notes = link.call(RenameAgent(home.name, new_name), list[str])
    else:
        moving.resume(given.db, given.root)
        notes = moving.rename_agent(given.db, home := given.root.agent(name), new_name)
    say("\n".join([f"Renamed {home.name} to {new_name}.", *notes]))


@click.command(cls=CliCommand)
@_name_argument
@click.argument("new_name")
@click.option("--workspace", is_flag=True, help="Copy its workspace too.")
@ignored_yes
@pass_given
def copy(given: GlobalOptions, name: str, new_name: str, workspace: bool) -> None:
    """Make a new agent with another's soul, config, memory, skills and jobs. The jobs are suspended."""
    from wildgecu_tui.store.sharing import copy_agent

    home = given.root.agent(name)
    for note in copy_agent(given.db, home, new_name, workspace=workspace):
        warn(note)
    say(f"Copied {home.name} to {new_name}.{_how_to_resume(home.agent(new_name))}")


@click.command(cls=CliCommand)
@_name_argument
@_file_argument
@click.option("--memory", "--with-memory", is_flag=True, help="Include its memory.")
@click.option("--history", "--with-history", is_flag=True, help="Include its sessions, runs and results.")
@pass_given
def export(given: GlobalOptions, name: str, file: Path, memory: bool, history: bool) -> None:
    """Write an agent's soul, config, skills and jobs to FILE, a .tar.gz, with no keys."""
    from wildgecu_tui.store.sharing import export_agent

    home = given.root.agent(name)
    for note in export_agent(given.db, home, file, memory=memory, history=history):
        warn(note)
    without = [
        part
        for part, included in {"keys": False, "memory": memory, "history": history}.items()
        if not included
    ]
    say(f"Exported {home.name} to {file}, with no {', no '.join(without)}.")


@click.command("import", cls=CliCommand)
@_file_argument
@click.option("--name", "--as", metavar="NAME", default="", help="Its name here. Default: the one it had.")
@click.option("--dry-run", is_flag=True, help="Only show what it would bring.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@pass_given
def import_(given: GlobalOptions, file: Path, name: str, dry_run: bool, yes: bool) -> None:
    """Add an exported agent, after showing its rules and commands. Its jobs arrive suspended."""
    from wildgecu_tui.store.sharing import arriving, import_agent

    with arriving(file) as arrival:
        name = name or arrival.name
        show(visible("\n".join(_preview(arrival, name))))
        for note in (*arrival.notes, *_missing_models(given, arrival)):
            warn(note)
        try:
            given.root.check_new_name(name)
        except UserError as error:
            raise UserError(f"{error} --name gives it another name here.") from error
        if dry_run:
            return
        if not yes:
            need_terminal("--yes")
            confirm_or_exit(f"Add {name}, with these rules and commands?")
        home = import_agent(given.db, given.root, arrival, name)
    say(f"Imported {name}. Talk to it with `wildgecu --agent {name}`.{_how_to_resume(home)}")


def _preview(arrival: "Arrival", name: str) -> Iterator[str]:
    parts = ["its soul", *["its memory"] * arrival.has_memory]
    parts += [plural(arrival.sessions, "session")] * bool(arrival.sessions)
    yield f"The agent {name} brings {', '.join(parts)} and the following."
    yield "\nSettings and rules" if arrival.settings else "\nNo settings or rules of its own"
    yield from _settings(arrival.settings)
    for file, settings in arrival.jobs.items():
        yield f"\nJob {_indented(file)}, suspended"
        yield from _settings(settings)
    if arrival.files:
        yield "\nSkills and other files, which it may read or ask to run"
        yield from (f"  {_indented(file)}" for file in arrival.files)


def _settings(value: object, key: str = "") -> Iterator[str]:
    """One line for each value, under its whole key. Nothing is cut."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _settings(inner, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from _settings(item, key)
    elif value not in (None, ""):
        yield "  " + _indented(f"{key}: {str(value).lower() if isinstance(value, bool) else value}")


def _indented(text: str) -> str:
    """Indent a value's later lines, so that they cannot pass for settings or headings."""
    return text.replace("\n", "\n    │ ")


def _missing_models(given: GlobalOptions, arrival: "Arrival") -> Iterator[str]:
    from wildgecu_tui.home.models import resolve

    for model in dict.fromkeys(each.get("model") for each in (arrival.settings, *arrival.jobs.values())):
        try:
            if model:
                resolve(given.lenient_config, model)
        except UserError as error:
            yield f"It names a model that is not set up here. {error}"


def _how_to_resume(agent: Home) -> str:
    if not (count := len(job_files(agent))):
        return ""
    command = f"wildgecu cron resume JOB --agent {agent.name}"
    return f"\nIt has {plural(count, 'suspended job')}. `{command}` starts one."
