"""`skill`: list, add and remove."""

import os
import re
from pathlib import Path

import click

from wildgecu_tui.cli.base import GlobalOptions, Group, ignored_yes, json_option, need_terminal, pass_given
from wildgecu_tui.cli.output import say, show_json, show_table, warn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import check_file_name
from wildgecu_tui.home.skills import Skill, load_skills, parse_skill, skill_files
from wildgecu_tui.protocol.slash import built_in


@click.group(cls=Group)
def skill() -> None:
    """List, add and remove skills."""


@skill.command()
@json_option
@pass_given
def ls(given: GlobalOptions, as_json: bool) -> None:
    """List the agent's skills, with those of main and of skill_dirs. Each that is not loaded is named."""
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
@click.argument("name", metavar="NAME|PATH")
@click.option("--description", metavar="TEXT", help="When to use it, in one line.")
@click.option("--content", metavar="TEXT", help="The instructions.")
@click.option(
    "--file", type=click.Path(exists=True, path_type=Path), help="The same, from a file or a folder."
)
@pass_given
def add(
    given: GlobalOptions, name: str, description: str | None, content: str | None, file: Path | None
) -> None:
    """Create a skill, or copy one in. It asks for what is missing.

    A folder, or a file that has front matter, is added as it is.
    """
    from wildgecu_tui.home.skill_files import add_folder, add_skill, add_whole

    home = given.home
    if not (file or content) and (os.sep in name or _is_source(Path(name))):
        file = Path(name).expanduser()
        if not file.exists():
            raise UserError(f"There is no file or folder {name}.")
        source = Path(os.path.abspath(file))  # noqa: PTH100
        name = source.parent.name if source.name.lower() == "skill.md" else source.name.removesuffix(".md")
        name = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-._")[:64] or "skill"
    check_file_name(name, "skill")
    if file and file.is_dir():
        _tell(add_folder(home, name, file, warn))
        return
    body = read_text(file, pipe_ok=True) if file else content
    if body and not description and front_matter.begins(body):
        parse_skill(body, file or Path("--content"))  # so that a mistake is shown in the file that has it
        _tell(add_whole(home, name, body))
        return
    description = description or _ask("--description", "When should it be used?")
    body = body or _ask("--content or --file", "What are the instructions?")
    path = add_skill(home, name, description, body)
    _tell([parse_skill(read_text(path), path)])


@skill.command()
@click.argument("name")
@ignored_yes
@pass_given
def rm(given: GlobalOptions, name: str) -> None:
    """Delete a skill's folder."""
    from wildgecu_tui.home.skill_files import remove_skill

    remove_skill(given.home, name)
    say(f"Removed {name}.")


def _ask(flag: str, question: str) -> str:
    need_terminal(flag)
    from wildgecu_tui.cli.prompts import text

    return text(question)


def _is_source(path: Path) -> bool:
    """A bare word is a new skill's name, unless a skill by that name lies in the current folder."""
    return bool(skill_files(path)) if os.path.isdir(path) else path.suffix == ".md" and path.exists()  # noqa: PTH112


def _tell(added: list[Skill]) -> None:
    if len(added) != 1:
        say(f"Added {len(added)} skills. `wildgecu skill ls` shows them.")
    elif built_in(name := added[0].name):
        say(
            f"Wrote {added[0].file}. /{name} is taken by a command, so ask the agent for this skill in words."
        )
    else:
        say(f"Wrote {added[0].file}. In a chat, /{name} uses it.")
