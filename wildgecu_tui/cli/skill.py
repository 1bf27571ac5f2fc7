"""`skill`: list, add and remove."""

from pathlib import Path

import click

from wildgecu_tui.cli.base import Given, Group, ignored_yes, json_option, need_terminal, pass_given
from wildgecu_tui.cli.output import say, show_json, show_table, warn
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import check_file_name
from wildgecu_tui.home.skills import add_skill, load_skills, remove_skill


@click.group(cls=Group)
def skill() -> None:
    """List, add and remove skills."""


@skill.command()
@json_option
@pass_given
def ls(given: Given, as_json: bool) -> None:
    """List the agent's skills, with those of main."""
    skills = load_skills(given.home, warn, replaced=warn)
    if as_json:
        show_json(
            [
                {"name": s.name, "description": s.description, "agent": s.agent, "folder": s.folder}
                for s in skills
            ]
        )
        return
    rows = ((s.name, s.agent, s.description) for s in skills)
    show_table(
        ("name", "agent", "description"), rows, empty="No skills yet. `wildgecu skill add NAME` makes one."
    )


@skill.command()
@click.argument("name")
@click.option("--description", metavar="TEXT", help="When to use it, in one line.")
@click.option("--content", metavar="TEXT", help="The instructions.")
@click.option(
    "--file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="The same, from a file."
)
@pass_given
def add(given: Given, name: str, description: str | None, content: str | None, file: Path | None) -> None:
    """Create a skill. It asks for what is missing."""
    check_file_name(name, "skill")
    home = given.home
    description = description or _ask("--description", "When should it be used?")
    body = (read_text(file, pipe_ok=True) if file else content) or _ask(
        "--content or --file", "What are the instructions?"
    )
    say(f"Wrote {add_skill(home, name, description, body)}. In a chat, /{name} uses it.")


@skill.command()
@click.argument("name")
@ignored_yes
@pass_given
def rm(given: Given, name: str) -> None:
    """Delete a skill's folder."""
    remove_skill(given.home, name)
    say(f"Removed {name}.")


def _ask(flag: str, question: str) -> str:
    need_terminal(flag)
    from wildgecu_tui.cli.prompts import text

    return text(question)
