"""System prompts. Of their own accord they change only with the date, so providers can cache them."""

import os
import platform
import re
from functools import cache
from pathlib import Path
from string import Template
from typing import NamedTuple

from wildgecu_tui.access.policy import Policy
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import manual
from wildgecu_tui.home.config import Config, describe_agent
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.schedule import user_time
from wildgecu_tui.home.skills import load_skills
from wildgecu_tui.text import one_line

_FOLDER = Path(__file__).parent / "prompts"
_SKILLS = "Skills (load one with read_skill before you use it)"
_SKILL_LINES = re.compile(rf"(?<=^# {re.escape(_SKILLS)}\n\n)(- .*\n)+", re.MULTILINE)
_MANUAL = f"- {manual.NAME}: {manual.DESCRIPTION}\n"
_MEMORY = re.compile(
    r"\n\n# Your memory\n\n.*?(?=\n\n# (Skills \(|Other agents\n|This project's AGENTS|Here and now\n))",
    re.DOTALL,
)
_SHORT_SKILL_CHARS = 120
_SKILL_LIST_CHARS = 4000
_SKILL_PROJECT_FILES_CHARS = 2000
_WORKDIR = re.compile(r"(?<=^# Here and now\n\n)Your working folder is .*\n", re.MULTILINE)
_PROJECT_FILES = ("AGENTS.md", "CLAUDE.md")  # of those in one folder, only the first is read


@cache
def instructions(name: str) -> str:
    """The text of `prompts/<name>.md`."""
    return (_FOLDER / f"{name}.md").read_text(encoding="utf-8").strip()


def agent_prompt(
    home: Home,
    workdir: Path,
    situations: list[str],
    *,
    memory: bool = True,
    config: Config | None = None,
    target: str = "",
    policy: Policy | None = None,
    skills: str | None = None,
) -> str:
    """The base rules, those of each situation, what is particular to the agent, and last the date.

    `target` is the name by which the user knows the escalation target. `skills` is the agent's
    `skill_lines`, which walks folders, so the engine works it out in a thread.
    """
    base = Template(instructions("base")).substitute(name=home.name, rules=instructions("rules"))
    told = (Template(instructions(name)).safe_substitute(target=target or home.name) for name in situations)
    sections = {
        "Your soul": read_text(home.soul_file),
        "Your memory": read_text(home.memory_file) if memory else "",
        "About the user": read_text(home.user_file),
        _SKILLS: skill_lines(home) if skills is None else skills,
        "Other agents": "\n".join(_colleague(other) for other in home.agents() if other != home),
        "This project's AGENTS.md": project_notes(policy or Policy(home, workdir)).text
        if "code" in situations
        else "",
    }
    filled = (f"# {title}\n\n{text.strip()}" for title, text in sections.items() if text.strip())
    return "\n\n".join([base, *told, *filled, surroundings(workdir, config or Config())])


def surroundings(workdir: Path, config: Config) -> str:
    """The agent's surroundings, without the time of day, which would spoil the provider's cache each turn."""
    now = user_time(config)
    return (
        f"# Here and now\n\nYour working folder is {workdir}.\nThe system is {_operating_system()}. "
        f"Today is {now:%A %Y-%m-%d} in the user's zone, {now.tzinfo}."
    )


def shortened(system: str) -> str:
    """The prompt for a small model: `prompts/short/` stands in for our rules. The user's words stay whole."""
    for name in (path.stem for path in _FOLDER.glob("short/*.md")):
        system = system.replace(instructions(name), instructions(f"short/{name}"), 1)
    # Shown the folder's path, a small model copies it into every call, and gets it wrong.
    system = _WORKDIR.sub("File paths are relative to your working folder.\\n", system)
    # A small model is not told of the manual, whose pages would not fit its window.
    system = system.replace(_MANUAL, "", 1).replace(f"# {_SKILLS}\n\n\n", "", 1)
    return _SKILL_LINES.sub(
        lambda lines: "".join(f"{one_line(line, _SHORT_SKILL_CHARS)}\n" for line in lines[0].splitlines()),
        system,
    )


def lists_skills(system: str) -> bool:
    return f"# {_SKILLS}\n" in system


def skill_lines(home: Home) -> str:
    """List the skills. The more there are, the less is said of each, until only names are left."""
    skills = [skill for skill in load_skills(home) if skill.for_model]
    built_in = "" if any(skill.name == manual.NAME for skill in skills) else _MANUAL
    for width in (1024, 240, 80):
        lines = "".join(f"- {skill.name}: {one_line(skill.description, width)}\n" for skill in skills)
        if len(lines) <= _SKILL_LIST_CHARS:
            return built_in + lines
    nearest_first = sorted(skills, key=lambda skill: skill.folder.parent != home.skills)
    names = one_line(", ".join(skill.name for skill in nearest_first), _SKILL_PROJECT_FILES_CHARS)
    return f"{built_in}There are {len(skills)} more. To search them, give read_skill a few words. {names}"


def memory_part(system: str) -> str:
    """The part of an agent's prompt that changes from one session to the next."""
    found = _MEMORY.search(system)
    return found[0] if found else ""


def _colleague(home: Home) -> str:
    description = one_line(describe_agent(home).description, 200)
    return f"- {home.name}: {description}" if description else f"- {home.name}"


@cache
def _operating_system() -> str:
    if version := platform.mac_ver()[0]:
        return f"macOS {version}"
    try:
        return f"Linux, {platform.freedesktop_os_release()['PRETTY_NAME']}"
    except OSError:
        return platform.system()


class ProjectNotes(NamedTuple):
    """What a project tells agents about itself."""

    text: str
    problems: list[str]


def project_notes(policy: Policy) -> ProjectNotes:
    """Read the project's notes, from the repository's root down to the working folder.

    Anybody may have written the project, so a link that leads out of it is not followed.
    """
    policy, texts, problems = policy.unattended(), [], []
    folders = _up_to_root(policy.folder)
    for folder in reversed(folders):
        file = next((folder / name for name in _PROJECT_FILES if os.path.lexists(folder / name)), None)
        if file is None:
            continue
        try:
            path, _ = policy.reach_now("read_file", str(file), write=False)
            if not path.is_relative_to(folders[-1]) and not policy.is_readable(path):
                raise UserError(
                    f"It leads out of the project. To allow that, add {path} to permissions.readable."
                )
            texts.append(read_text(path).strip())
        except UserError as error:
            problems.append(f"{file} was not read. {error}")
    return ProjectNotes("\n\n".join(filter(None, texts)), problems)


def _up_to_root(folder: Path) -> list[Path]:
    """The folder and those above it, up to its repository's root. Outside a repository, the folder alone."""
    above = [folder, *folder.parents]
    return above[: next((index for index, each in enumerate(above) if (each / ".git").exists()), 0) + 1]
