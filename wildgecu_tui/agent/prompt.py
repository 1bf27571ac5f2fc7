"""System prompts. Nothing in them changes from turn to turn, so providers can cache them."""

from functools import cache
from pathlib import Path
from string import Template

from wildgecu_tui.home.config import describe_agent
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.skills import load_skills
from wildgecu_tui.text import one_line


@cache
def instructions(name: str) -> str:
    """The text of `prompts/<name>.md`."""
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def agent_prompt(home: Home, workdir: Path, situations: list[str], *, memory: bool = True) -> str:
    """The base rules, those of each situation, and then what is particular to the agent."""
    base = Template(instructions("base")).substitute(name=home.name, workdir=workdir)
    skills = (f"- {skill.name}: {one_line(skill.description, 1024)}" for skill in load_skills(home))
    sections = {
        "Your soul": read_text(home.soul_file),
        "Your memory": read_text(home.memory_file) if memory else "",
        "About the user": read_text(home.user_file),
        "Skills (load one with read_skill before you use it)": "\n".join(skills),
        "Other agents": "\n".join(_colleague(other) for other in home.agents() if other != home),
        "This project's AGENTS.md": read_text(workdir / "AGENTS.md") if "code" in situations else "",
    }
    filled = (f"# {title}\n\n{text.strip()}" for title, text in sections.items() if text.strip())
    return "\n\n".join([base, *map(instructions, situations), *filled])


def _colleague(home: Home) -> str:
    description = one_line(describe_agent(home).description, 200)
    return f"- {home.name}: {description}" if description else f"- {home.name}"
