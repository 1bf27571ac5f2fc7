"""Souls that need no model: the templates, and those made from a user's answers."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter
from wildgecu_tui.home.yaml_read import decode
from wildgecu_tui.text import did_you_mean, one_line

TEMPLATES = ("assistant", "researcher", "coder", "planner")
DESCRIPTION_CHARS = 120


class SoulDraft(Struct, omit_defaults=True):
    """An agent as it is proposed, before anything is written."""

    soul: str = ""
    description: str = ""
    first_job: str = ""  # the prompt of a job that would suit it


class FormField(NamedTuple):
    heading: str
    question: str
    example: str

    def clean(self, answer: str) -> str:
        if self is FORM[0] and not answer.strip():
            raise UserError("Say what the agent is for. The other answers can stay empty.")
        return answer.strip()


FORM = (
    FormField("Purpose", "What am I for?", "Follow EU battery rules, and tell me what changes"),
    FormField("Manner", "How should I talk to you?", "Short and direct, with sources"),
    FormField("Expertise", "What should I know well?", "EU law, supply chains"),
    FormField("What you never do", "What must I never do?", "Contact anyone, or guess at a date"),
)


def from_template(template: str, name: str) -> SoulDraft:
    chosen = template.lower()
    if chosen not in TEMPLATES:
        raise UserError(
            f"There is no template named '{template}'.{did_you_mean(template, TEMPLATES)} "
            f"Choose from {', '.join(TEMPLATES)}."
        )
    path = Path(__file__).with_name("templates") / f"{chosen}.md"
    document = front_matter.split(path.read_text(encoding="utf-8"), path)
    draft = decode(document.header, SoulDraft, path)
    draft.soul = f"# {name}\n\n{document.body.strip()}"
    return draft


def from_form(name: str, answers: Mapping[str, str]) -> SoulDraft:
    """`answers` are by the headings of `FORM`. Only the purpose is needed."""
    given = {field.heading: field.clean(answers.get(field.heading, "")) for field in FORM}
    sections = (f"## {heading}\n\n{text}" for heading, text in given.items() if text)
    return SoulDraft("\n\n".join([_opening(name), *sections]), one_line(given["Purpose"], DESCRIPTION_CHARS))


def from_answers(name: str, answers: Iterable[tuple[str, str]], soul: str = "") -> SoulDraft:
    """Each answer after the question that it replies to, below the soul so far if there is one."""
    said = [(question, " ".join(answer.split())) for question, answer in answers]
    lines = [
        f"- *{question}* {answer}" if question else f"- {answer}"
        for question, answer in said
        if f" {answer}\n" not in f"{soul}\n"
    ]
    heading = "## What the user asked of you"
    start = soul.strip() or _opening(name)
    joint = "\n" if heading in start else f"\n\n{heading}\n\n"
    description = one_line(said[0][1], DESCRIPTION_CHARS) if said and not soul else ""
    return SoulDraft(start + joint + "\n".join(lines) if lines else start, description)


def _opening(name: str) -> str:
    return f'# {name}\n\nYou are {name}. Below are the words of your user, so "I" and "me" mean them.'
