"""Skills: instructions in a `SKILL.md` that an agent loads when it needs them."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, field

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter
from wildgecu_tui.home.config import load_agent_config, load_config
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.home.yaml_read import Warn, decode, ignore
from wildgecu_tui.text import did_you_mean, printable

FILE_NAME = "SKILL.md"
_LOOSE_KEY = re.compile(
    r"^(name|description|disable-model-invocation)[ \t]*:[ \t]*(?![|>])(\S.*)$", re.MULTILINE | re.IGNORECASE
)
_MAX_DEPTH = 6
_SUPPORT_FOLDERS = ("assets", "examples", "node_modules", "references", "scripts", "templates", "venv")
_LIKE_A_SKILL = re.compile(
    r"(?i)(?!readme|description|licen[sc]e|contributing|changelog|agents).*\.(md|md\.txt|zip|skill)"
)
# A folder with only such files gets no warning about its missing SKILL.md. Other programs keep caches and
# notes among their skills, and a file that looks like a skill has its own warning.
_SAYS_NOTHING = re.compile(rf"{_LIKE_A_SKILL.pattern}|.*\.json|description\.md")
_ARGUMENTS = re.compile(r"\$ARGUMENTS(?:\[(\d{1,3})\])?")
_OWN_FOLDER = re.compile(r"\$\{(?:CLAUDE|HERMES)_SKILL_DIR\}|\{baseDir\}")
# Paths are cached, since making them takes longer than reading the folders.
_path = lru_cache(maxsize=4096)(Path)


class Skill(Struct):
    name: str
    description: str
    body: str
    folder: Path
    agent: str
    for_model: bool = True  # if not, it is only a slash command
    file_name: str = FILE_NAME

    @property
    def file(self) -> Path:
        return self.folder / self.file_name

    def filled(self, arguments: str = "(what the user asked for)") -> str:
        """The body, with its folder and what was typed after its command in the places left for them."""

        def argument(place: re.Match[str]) -> str:
            return "".join(arguments.split()[int(place[1]) :][:1]) if place[1] else arguments

        return _ARGUMENTS.sub(argument, _OWN_FOLDER.sub(lambda _: str(self.folder), self.body))


class _Header(Struct):
    name: str = ""
    description: str = ""
    only_command: bool = field(default=False, name="disable-model-invocation")


def load_skills(home: Home, warn: Warn = ignore, replaced: Warn = ignore) -> list[Skill]:
    """The agent's own skills, those of main and those in `skill_dirs`. The first of a name wins.

    `warn` hears of each that cannot be loaded, and `replaced` of each that gives way to a nearer one.
    """
    folders = {owner.skills: owner for owner in (home, home.agent(MAIN))}
    skills: dict[str, Skill] = {}
    for folder, owner in (folders | added_folders(home, warn)).items():
        for skill in skills_in(folder, owner, warn):
            first = skills.setdefault(skill.name, skill)
            if first is not skill and not first.file.samefile(skill.file):
                report = warn if first.folder.is_relative_to(folder) else replaced
                report(f"{skill.file}: not loaded, since {first.file} is also named '{skill.name}'.")
    return sorted(skills.values(), key=lambda skill: skill.name)


def added_folders(home: Home, warn: Warn = ignore) -> dict[Path, Home]:
    """The folders of `skill_dirs`, each with the agent whose config names it."""
    folders: dict[Path, Home] = {}
    for owner, path, load in (
        (home, home.agent_config_file, load_agent_config),
        (home.agent(MAIN), home.config_file, load_config),
    ):
        text = ""
        try:
            names = load(owner).skill_dirs if "skill_dirs" in (text := read_text(path)) else []
        except FileError as error:
            if text:
                warn(f"{error} Until then, the skills of its skill_dirs are not loaded.")
            continue
        for name in names:
            folder = Path(os.path.realpath(owner.folder / os.path.expanduser(name.replace("\0", ""))))  # noqa: PTH111
            if not os.path.isdir(folder):  # noqa: PTH112
                warn(f"{path}: skill_dirs names {name}, which is not a folder.")
            elif any(agent.folder.is_relative_to(folder) for agent in home.agents()):
                warn(
                    f"{path}: skill_dirs names {name}, which holds an agent's own files. Name one inside it."
                )
            else:
                folders.setdefault(folder, owner)
    return folders


def skills_in(folder: Path, owner: Home, warn: Warn = ignore) -> Iterator[Skill]:
    """The skills in a folder and in its category folders."""
    for path in skill_files(folder, warn):
        try:
            status = path.stat()
            yield _cached(path, owner.name, (status.st_ino, status.st_ctime_ns, status.st_size))
        except FileError as error:
            warn(str(error))
        except OSError as error:
            warn(f"{path}: cannot be read ({error.strerror}).")


def parse_skill(text: str, path: Path, agent: str = MAIN) -> Skill:
    document = front_matter.split(text, path)
    # Text that was copied from a web page or a terminal brings no-break spaces and colour codes along.
    document = document._replace(header=printable(document.header).replace("\u00a0", " "))
    # Published skills often have `description: Use when: …` or `Name:`, which other agents accept.
    loose = {key.lower(): value.strip().strip("'\"") for key, value in _LOOSE_KEY.findall(document.header)}
    try:
        header = decode(document.header, _Header, path, first_line=document.header_line)
    except FileError:
        if "description" not in loose:
            raise
        header = _Header(only_command=loose.get("disable-model-invocation", "false").lower() != "false")
    name = (header.name or loose.get("name", "")).strip()
    description = " ".join((header.description or loose.get("description", "")).split())
    # The name is also a slash command, which cannot hold a space.
    name = name if len(name.split()) == 1 and name.isprintable() else "-".join(path.parent.name.split())
    body = document.body.strip()
    return Skill(name, description, body, path.parent, agent, not header.only_command, path.name)


def find_skill(home: Home, name: str) -> Skill:
    """Find a skill by its name, or else by its folder's, ignoring case."""
    skills = load_skills(home)
    near = (skill for skill in skills if name.lower() in (skill.name.lower(), skill.folder.name.lower()))
    if found := next((skill for skill in skills if skill.name == name), None) or next(near, None):
        return found
    if reason := why_not_loaded(home, name):
        raise UserError(f"The skill '{name}' cannot be used. {reason}")
    hint = did_you_mean(name, [skill.name for skill in skills if skill.for_model])
    raise UserError(f"{home.name} has no skill named '{name}'.{hint} `wildgecu skill ls` shows them all.")


def why_not_loaded(home: Home, name: str) -> str:
    problems: list[str] = []
    load_skills(home, problems.append)
    about = re.compile(rf"[^:]*/{re.escape(name)}(/skill\.md|\.md)?[:,]", re.IGNORECASE)
    return next((problem for problem in problems if about.match(problem)), "")


def skill_files(folder: Path, warn: Warn = ignore) -> list[Path]:
    return list(map(_path, _walk(str(folder), warn, set()))) if os.path.lexists(folder) else []


@lru_cache(maxsize=4096)
def _cached(path: Path, agent: str, _version: object) -> Skill:
    """A parsed skill. It is cached, since every turn lists the skills and there can be hundreds."""
    return parse_skill(read_text(path), path, agent)


def _walk(folder: str, warn: Warn, seen: set[object], depth: int = 0, inside: bool = False) -> list[str]:
    """The SKILL.md files under a folder.

    With `inside`, the folder lies in a skill, so its other files are that skill's own and get no warnings.
    """
    try:
        status = os.stat(folder)  # noqa: PTH116
        if (identity := (status.st_dev, status.st_ino)) in seen:
            return []
        seen.add(identity)
        entries = sorted((e for e in os.scandir(folder) if e.name[0] != "."), key=lambda entry: entry.name)
    except OSError as error:
        warn(f"{folder}: cannot be read ({error.strerror}).")
        return []
    found = [entry.path for entry in entries if entry.name.lower() == FILE_NAME.lower()][:1]
    inside, others = inside or bool(found), []
    for entry in entries:
        if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
            others.append(entry)
        elif depth < _MAX_DEPTH and not (inside and entry.name in _SUPPORT_FOLDERS):
            found += _walk(entry.path, warn, seen, depth + 1, inside)
        elif not inside:
            warn(f"{entry.path}: not loaded, since it lies more than {_MAX_DEPTH} folders deep.")
    for entry in () if inside else others:
        if not os.path.exists(entry):  # noqa: PTH110
            warn(f"{entry.path}: this link leads nowhere.")
        elif _LIKE_A_SKILL.fullmatch(entry.name):
            warn(f"{entry.path}: not loaded. A skill is a folder with a file named {FILE_NAME}.")
    if (
        depth
        and not inside
        and others == entries
        and not all(_SAYS_NOTHING.fullmatch(e.name) for e in others)
    ):
        warn(f"{folder}: not loaded, since it has no {FILE_NAME}.")
    elif depth and not (inside or entries):
        warn(f"{folder}: not loaded, since it is empty.")
    return found
