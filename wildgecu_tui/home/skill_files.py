"""Writing, copying and removing skills."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter
from wildgecu_tui.home.files import FileError, anchor_links, write_text
from wildgecu_tui.home.home import MAIN, Home, check_file_name
from wildgecu_tui.home.skills import FILE_NAME, Skill, find_skill, parse_skill, skill_files, skills_in
from wildgecu_tui.home.yaml_read import Warn, ignore


def skill_text(name: str, description: str, body: str, path: Path, before: str = "") -> str:
    """A whole `SKILL.md`. It keeps the other front matter of the body, or else of the file `before`."""
    header = ""
    with suppress(FileError):
        header = front_matter.split(before, path).header
    # The body may be a whole SKILL.md, but its leading `---` may also be a horizontal rule.
    with suppress(FileError):
        if parse_skill(body, path).description:
            _, header, _, body = front_matter.split(body, path)
    from wildgecu_tui.home.yaml_edit import edited, set_keys  # ruamel would slow every engine's start

    change = set_keys(name=name, description=" ".join(description.split()))
    try:
        header = edited(header, change, path)
    except FileError:
        header = edited("", change, path)
    return f"---\n{header}---\n{body.strip()}\n"


def add_skill(home: Home, name: str, description: str, body: str) -> Path:
    path = _new_folder(home, name) / FILE_NAME
    write_text(path, skill_text(name, description, body, path))
    return path


def add_whole(home: Home, name: str, text: str) -> list[Skill]:
    """Add a skill from a text that has its front matter already."""
    path = _new_folder(home, name) / FILE_NAME
    skill = parse_skill(text, path, home.name)
    _check_free(home, [skill])
    write_text(path, text)
    return [skill]


def add_folder(home: Home, name: str, source: Path, warn: Warn = ignore) -> list[Skill]:
    """Copy in a skill's folder, or a folder of skills. It appears whole or not at all."""
    problems: list[str] = []
    if not (found := list(skills_in(source, home, problems.append))):
        raise UserError(problems[0] if problems else f"There is no {FILE_NAME} in {source}.")
    if home.root.is_relative_to(source.resolve()):
        raise UserError(f"{source} holds the home itself. Name the skill's own folder.")
    folder = _new_folder(home, name)
    _check_free(home, found)
    try:
        copy_folder(source, folder)
    except OSError as error:
        raise UserError(f"{source} cannot be copied: {error}") from error
    return list(skills_in(folder, home, warn))


def copy_folder(
    source: Path,
    target: Path,
    *,
    text: str | None = None,
    leave_out: Callable[[Path], bool] = lambda _: False,
) -> None:
    """Copy a skill's folder, whole or not at all. Any `text` becomes the SKILL.md of the copy."""

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name == ".git" or leave_out(Path(folder, name))]

    draft = target.with_name(f".new-{os.urandom(6).hex()}")
    try:
        shutil.copytree(source, draft, symlinks=True, ignore=ignored)
        anchor_links(source, draft)
        draft.chmod(0o755)  # The source may be read-only.
        if text is not None:
            write_text(draft / FILE_NAME, text)
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_skill(home: Home, name: str) -> None:
    folder = home.skills / check_file_name(name, "skill")
    # A broken skill can be removed too, but not a category with all that is in it.
    if not os.path.lexists(folder) or any(file.parent != folder for file in skill_files(folder)[:1]):
        skill = find_skill(home, name)
        folder = skill.folder
        if skill.agent != home.name and folder.is_relative_to(home.agent(MAIN).skills):
            raise UserError(f"'{name}' is a skill of main. Remove it with `wildgecu skill rm {name}`.")
        if not folder.parent.resolve().is_relative_to(home.skills.resolve()):
            raise UserError(f"'{name}' lies in {folder.resolve()}, outside the home. Delete it there.")
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)


def _new_folder(home: Home, name: str) -> Path:
    folder = home.skills / check_file_name(name, "skill")
    if folder.is_dir() and skill_files(folder):
        raise UserError(f"The skill '{name}' already exists. Edit it in {folder}, or remove it first.")
    home.create()
    return folder


def _check_free(home: Home, new: list[Skill]) -> None:
    own = {skill.name: skill for skill in skills_in(home.skills, home)}
    if taken := next((own[skill.name] for skill in new if skill.name in own), None):
        raise UserError(f"The skill '{taken.name}' already exists, in {taken.folder}. Remove it first.")
