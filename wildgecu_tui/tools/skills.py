"""The tools with which an agent finds, loads and writes skills."""

import asyncio
from dataclasses import replace
from pathlib import Path

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import manual, skills
from wildgecu_tui.home.diff import diff
from wildgecu_tui.home.files import read_text, write_text
from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.rules import digest
from wildgecu_tui.home.skill_files import skill_text
from wildgecu_tui.home.skills import Skill
from wildgecu_tui.text import encodable, one_line
from wildgecu_tui.tools.output import MAX_CHARS
from wildgecu_tui.tools.ranking import best_first
from wildgecu_tui.tools.tool import Context, Result, does

_MAX_MATCHES = 12
_MAX_DESCRIPTION = 1024


def _look_up(home: Home, name: str) -> Skill | str:
    """The skill of that name, or else a list of the skills that match the name's words."""
    try:
        found = skills.find_skill(home, name)
    except UserError:
        if page := manual.find(name):
            return page
        listed = {it.name: it.description for it in skills.load_skills(home) if it.for_model}
        if not (matches := best_first(name, listed)) or skills.why_not_loaded(home, name):
            raise
        lines = (f"- {match}: {one_line(listed[match], 200)}" for match in matches[:_MAX_MATCHES])
        return "\n".join(["No skill has that name, but these match. Load one by its name.", *lines])
    if not found.for_model:
        raise UserError(f"Only the user can start that skill, by typing /{found.name}.")
    return found


async def _name_skill(context: Context, action: Action, name: str) -> Action:
    found = await asyncio.to_thread(_look_up, context.home, name)
    return replace(action, subject=found.name) if isinstance(found, Skill) else action


@does("look", "name", _name_skill)
async def read_skill(context: Context, _permit: Permit, name: str) -> str:
    """Load a skill's instructions. Other words search the skills."""
    skill = await asyncio.to_thread(_look_up, context.home, name)
    if isinstance(skill, str):
        return encodable(skill)
    # Any skill but the built-in manual could be a link to .env, so the policy judges its file.
    if not skill.folder.is_relative_to(manual.FOLDER):
        await context.permissions.reach("read_skill", str(skill.file), write=False)
    body = skill.filled()
    if len(body) > MAX_CHARS:
        body = body[:MAX_CHARS] + f"\n[Cut. read_file pages through the whole {skill.file_name}.]"
    return encodable(f"Skill {skill.name}. Its files are in {skill.folder}\n\n{body}")


def _draft(home: Home, name: str, description: str, content: str) -> tuple[Path, str, str]:
    """The skill's file, the text that it is to get, and the diff to that."""
    check_file_name(name, "skill")
    if not (description.strip() and content.strip()):
        raise UserError("Give a description that says when to use it, and the whole procedure as content.")
    if len(description) > _MAX_DESCRIPTION or len(content) > MAX_CHARS:
        raise UserError(
            f"Keep the description to {_MAX_DESCRIPTION:,} characters, and the content to {MAX_CHARS:,}."
        )
    same = (it for it in skills.skills_in(home.skills, home) if it.name.lower() == name.lower())
    own = next(same, None)
    path = own.file if own else home.skills / name / skills.FILE_NAME
    if path.resolve() != home.skills.resolve() / path.relative_to(home.skills) or (own and not own.for_model):
        raise UserError(f"The skill '{name}' is the user's to change. Choose another name.")
    before = read_text(path)
    after = skill_text(own.name if own else name, description, encodable(content), path, before)
    return path, after, diff(str(path.relative_to(home.folder)), before, after)


async def _show_skill(context: Context, action: Action, name: str, description: str, content: str) -> Action:
    path, text, change = await asyncio.to_thread(_draft, context.home, name, description, content)
    verb = "Changes" if path.exists() else "Adds"
    reason = f"{verb} a skill of {context.home.name}: instructions that it will follow in later sessions."
    return replace(action, reason=reason, diff=change, digest=digest(text))


@does("change", "name", _show_skill)
async def save_skill(context: Context, permit: Permit, name: str, description: str, content: str) -> Result:
    """Save a procedure that worked, or mend your own skill. description: when to use it."""
    path, text, change = await asyncio.to_thread(_draft, context.home, name, description, content)
    if change != permit.action.diff:
        raise UserError(f"The skill '{name}' was changed meanwhile. Read it, then save it again.")
    await asyncio.to_thread(write_text, path, text)
    return Result(f"Saved the skill {name}.", diff=change)
