"""System prompts. Of their own accord they change only with the date, so providers can cache them."""

import platform
import re
from functools import cache
from pathlib import Path
from string import Template

from wildgecu_tui.access.policy import Policy
from wildgecu_tui.agent.project import project_notes
from wildgecu_tui.home.config import Config, describe_agent
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.schedule import user_time
from wildgecu_tui.home.skills import load_skills
from wildgecu_tui.text import one_line

_FOLDER = Path(__file__).parent / "prompts"
_SKILLS = "Skills (load one with read_skill before you use it)"
_SKILL_LINES = re.compile(rf"(?<=^# {re.escape(_SKILLS)}\n\n)(- .*\n)+", re.MULTILINE)
_SHORT_SKILL_CHARS = 120
_WORKDIR = re.compile(r"(?<=^# Here and now\n\n)Your working folder is .*\n", re.MULTILINE)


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
) -> str:
    """The base rules, those of each situation, what is particular to the agent, and last the date.

    `target` is the name by which the user knows the escalation target.
    """
    base = Template(instructions("base")).substitute(name=home.name, rules=instructions("rules"))
    told = (Template(instructions(name)).safe_substitute(target=target or home.name) for name in situations)
    skills = (f"- {skill.name}: {one_line(skill.description, 1024)}" for skill in load_skills(home))
    sections = {
        "Your soul": read_text(home.soul_file),
        "Your memory": read_text(home.memory_file) if memory else "",
        "About the user": read_text(home.user_file),
        _SKILLS: "\n".join(skills),
        "Other agents": "\n".join(_colleague(other) for other in home.agents() if other != home),
        "This project's AGENTS.md": project_notes(policy or Policy(home, workdir)).text
        if "code" in situations
        else "",
    }
    filled = (f"# {title}\n\n{text.strip()}" for title, text in sections.items() if text.strip())
    return "\n\n".join([base, *told, *filled, surroundings(workdir, config or Config())])


def surroundings(workdir: Path, config: Config) -> str:
    """The time of day is left to a tool, since it would spoil the cache at every turn."""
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
    return _SKILL_LINES.sub(
        lambda lines: "".join(f"{one_line(line, _SHORT_SKILL_CHARS)}\n" for line in lines[0].splitlines()),
        system,
    )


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
