"""`agent`: add, list, show and remove."""

from pathlib import Path

import click

from wildgecu_tui.cli.base import Given, Group, complete_agent, json_option, need_terminal, pass_given
from wildgecu_tui.cli.output import say, show, show_json, show_table, warn
from wildgecu_tui.home.config import AgentConfig, Config, load_agent_config
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.home.skills import load_skills
from wildgecu_tui.text import encodable


@click.group(cls=Group)
def agent() -> None:
    """Add, list, show and remove agents."""


@agent.command()
@click.argument("name")
@click.option("--soul", metavar="TEXT", help="Who the agent is.")
@click.option(
    "--soul-file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="The same, from a file."
)
@click.option("--description", default="", metavar="TEXT", help="One line, for lists and for other agents.")
@pass_given
def add(given: Given, name: str, soul: str | None, soul_file: Path | None, description: str) -> None:
    """Create an agent."""
    from wildgecu_tui.store.db import connect, forget_agent

    given.root.check_new_name(name)
    if given.model:
        resolve(given.config, given.model)
    text = read_text(soul_file) if soul_file else encodable(soul or "")
    if not text.strip():
        raise click.UsageError("Give --soul or --soul-file.")
    home = given.root.create_agent(name, text, given.model, description)
    forget_agent(connect(home), name)  # an earlier one's folder may have been deleted by hand
    say(f"Created {name} in {home.folder}. Talk to it with `wildgecu --agent {name}`.")


@agent.command("list")
@json_option
@pass_given
def list_agents(given: Given, as_json: bool) -> None:
    """List the agents, main first."""
    config = _readable_config(given)
    rows = [_facts(home, config) for home in given.root.agents()]
    if as_json:
        show_json(rows)
        return
    cells = (
        (r["name"], r["model"] or "-", "yes" if r["soul"] else "no", r["jobs"], r["description"])
        for r in rows
    )
    show_table(("name", "model", "soul", "jobs", "description"), cells, empty="")


@agent.command("show")
@click.argument("name", required=False, shell_complete=complete_agent)
@json_option
@pass_given
def show_agent(given: Given, name: str | None, as_json: bool) -> None:
    """Show an agent's settings and soul."""
    home = given.root.agent(name) if name else given.home
    skills = [skill.name for skill in load_skills(home, warn)]
    facts = _facts(home, _readable_config(given)) | {"folder": home.folder, "skills": skills}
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
def remove(given: Given, name: str, yes: bool) -> None:
    """Delete an agent, with its files and history."""
    from wildgecu_tui.cli.engine import call_if_running
    from wildgecu_tui.protocol.commands import RemoveAgent
    from wildgecu_tui.store.db import connect, forget_agent

    home = given.root.agent(name)
    home.check_removable()
    if not yes:
        need_terminal("--yes")
        from wildgecu_tui.cli.prompts import confirm

        if not confirm(f"Delete {home.name}, with its soul, memory, jobs, workspace and history?"):
            raise click.exceptions.Exit(1)
    if not call_if_running(home, RemoveAgent(home.name)):
        forget_agent(connect(home), home.name)
        home.delete_folder()
    say(f"Removed {home.name}.")


def _readable_config(given: Given) -> Config:
    try:
        return given.config
    except FileError as error:
        warn(str(error))
        return Config()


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
