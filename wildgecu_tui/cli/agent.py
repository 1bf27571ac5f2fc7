"""`agent`: add, interview, list, show and remove. The other subcommands are in `sharing`."""

import click

from wildgecu_tui.cli import sharing
from wildgecu_tui.cli.base import (
    GlobalOptions,
    Group,
    complete_agent,
    confirm_or_exit,
    json_option,
    mode_option,
    need_terminal,
    pass_given,
)
from wildgecu_tui.cli.output import say, show, show_json, show_table, warn
from wildgecu_tui.cli.setup.soul import SOUL_FLAGS, SoulFlags, soul_options, suggest_first_job
from wildgecu_tui.home.config import AgentConfig, Config, load_agent_config
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.home.models import primary_ref, resolve, short_name
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.home.skills import load_skills


@click.group(cls=Group, commands=[sharing.rename, sharing.copy, sharing.export, sharing.import_])
def agent() -> None:
    """Add, list, rename, share and remove agents."""


@agent.command()
@click.argument("name")
@soul_options
@mode_option
@pass_given
def add(given: GlobalOptions, name: str, soul: SoulFlags, mode: PermissionMode | None = None) -> None:
    """Create an agent, by interviewing it.

    --soul, --soul-file and --template skip the questions. Without --model, it uses the default one.
    """
    from wildgecu_tui.cli.link import Link
    from wildgecu_tui.cli.setup.mode import offer_auto, set_mode
    from wildgecu_tui.store.agents import create_agent

    given.root.check_new_name(name)
    if given.model:
        resolve(given.config, given.model)
    model, draft = given.model, soul.draft(name)
    if draft is None:
        need_terminal(SOUL_FLAGS)
        from wildgecu_tui.cli.setup.interview import interview_new_agent

        model, draft = interview_new_agent(given, name, soul.description)
    home = create_agent(given.db, given.root, name, draft.soul, model, draft.description)
    say(f"Created {name} in {home.folder}. Talk to it with `wildgecu --agent {name}`.")
    if mode:
        set_mode(home, mode)
    elif not soul.given:
        with Link(home) as link:
            offer_auto(link, home, given.config)
    suggest_first_job(home, draft)


@agent.command()
@click.argument("name", required=False, shell_complete=complete_agent)
@soul_options
@click.option("--yes", is_flag=True, help="Replace its soul without asking.")
@pass_given
def interview(given: GlobalOptions, name: str | None, soul: SoulFlags, yes: bool) -> None:
    """Give an agent a new soul. The old one is kept as SOUL.md.bak."""
    from wildgecu_tui.cli.link import Link

    home = given.root.agent(name) if name else given.home
    soul.check(home, yes=yes)
    with Link(home) as link:
        soul.give(link, home, given.model, yes=yes)


@agent.command("list")
@json_option
@pass_given
def list_agents(given: GlobalOptions, as_json: bool) -> None:
    """List the agents, main first."""
    rows = [_facts(home, given.lenient_config) for home in given.root.agents()]
    if as_json:
        show_json(rows)
        return
    cells = (
        (
            r["name"],
            short_name(str(r["model"])) or "-",
            "yes" if r["soul"] else "no",
            r["jobs"],
            r["description"],
        )
        for r in rows
    )
    show_table(("name", "model", "soul", "jobs", "description"), cells, empty="")


@agent.command("show")
@click.argument("name", required=False, shell_complete=complete_agent)
@json_option
@pass_given
def show_agent(given: GlobalOptions, name: str | None, as_json: bool) -> None:
    """Show an agent's settings and soul."""
    home = given.root.agent(name) if name else given.home
    skills = [skill.name for skill in load_skills(home, warn)]
    facts = _facts(home, given.lenient_config) | {"folder": home.folder, "skills": skills}
    soul = read_text(home.soul_file)
    if as_json:
        show_json(facts | {"soul_text": soul})
        return
    for key, value in (facts | {"skills": ", ".join(skills)}).items():
        if key != "soul" and value != "":
            show(f"{key.capitalize() + ':':<13}{value}")
    show(f"\n{soul.strip() or 'It has no soul yet.'}")


@agent.command()
@click.argument("name", shell_complete=complete_agent)
@click.option("--yes", is_flag=True, help="Do not ask.")
@pass_given
def remove(given: GlobalOptions, name: str, yes: bool) -> None:
    """Delete an agent, with its files and history."""
    from wildgecu_tui.cli.link import call_if_running
    from wildgecu_tui.protocol.commands import RemoveAgent
    from wildgecu_tui.store.db import forget_agent

    home = given.root.agent(name)
    home.check_removable()
    if not yes:
        need_terminal("--yes")
        confirm_or_exit(f"Delete {home.name}, with its soul, memory, jobs, workspace and history?")
    if not call_if_running(home, RemoveAgent(home.name)):
        forget_agent(given.db, home.name)
        home.delete_folder()
    say(f"Removed {home.name}.")


def _facts(home: Home, config: Config) -> dict[str, object]:
    try:
        own = load_agent_config(home, warn=warn)
    except FileError as error:
        warn(str(error))
        own = AgentConfig()
    return {
        "name": home.name,
        "model": primary_ref(config, own),
        "soul": home.soul_file.is_file() and home.soul_file.stat().st_size > 0,
        "jobs": len(job_files(home)),
        "description": own.description,
    }
