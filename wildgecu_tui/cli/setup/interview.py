"""The interview, in plain prompts."""

import shutil
import textwrap

import click

from wildgecu_tui.cli.base import GlobalOptions
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.output import complain, say
from wildgecu_tui.cli.prompts import ask, choose
from wildgecu_tui.cli.setup.provider import set_up
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import souls
from wildgecu_tui.home.config import describe_agent
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.setup import model_choices
from wildgecu_tui.home.souls import SoulDraft
from wildgecu_tui.protocol.events import Chunk, Event, Notice, Progress
from wildgecu_tui.protocol.setup import IMPROVISED, Interview, InterviewReply
from wildgecu_tui.text import printable


def interview_new_agent(given: GlobalOptions, name: str, description: str) -> tuple[str, SoulDraft]:
    """The model that was chosen, if any, and the draft that was accepted."""
    with Link(given.root) as link:
        known = model_choices(given.config)
        model, reachable = given.model, True
        if not model and not known:
            say("No model is set up yet.")
            reachable = bool(set_up(link))
        elif not model:
            rows: list[tuple[str | None, str, str]] = [*known, (None, "Another provider…", "")]
            picked = choose(f"Which model should {name} run on?", rows)
            model = set_up(link, default=False) if picked is None else picked
        interview = Interview(name, model, SoulDraft(description=description))
        if not reachable:
            interview.hear(_ready_made(name))
        return model, _conduct(link, interview, f"Create {name}", description)


def interview_again(link: Link, home: Home, model: str, description: str) -> SoulDraft:
    draft = SoulDraft(read_text(home.soul_file), description or describe_agent(home).description)
    accept = "Replace its soul (the old one is kept as SOUL.md.bak)" if draft.soul.strip() else "Save it"
    return _conduct(link, Interview(home.name, model, draft), accept, description)


def _conduct(link: Link, interview: Interview, accept: str, description: str) -> SoulDraft:
    if not interview.drafted:
        say(f"\n{interview.name} has a few questions. An empty answer finishes early.")
        interview.hear(_turn(link, interview))
    while not interview.drafted:
        answer = ask("You:")
        if answer:
            interview.answer(answer)
        if interview.exchanges:
            interview.hear(_turn(link, interview, finish=not answer))
        else:
            interview.hear(_ready_made(interview.name))
    interview.draft.description = description or interview.draft.description
    return _review(link, interview, accept)


def _turn(link: Link, interview: Interview, *, finish: bool = False) -> InterviewReply:
    while True:
        voice = _Voice(interview.name)
        try:
            reply = link.call(interview.next_turn(finish=finish), InterviewReply, on_event=voice)
        except UserError as error:
            voice.pause()
            complain(str(error))
        else:
            voice.pause()
            if reply.improvised:
                say(IMPROVISED)
            return reply
        ways = [("again", "Try again", ""), ("ready", "Use a template or a short form", "")]
        if interview.exchanges:
            ways.insert(1, ("answers", "Make the soul from my answers so far", ""))
        match choose("What now?", ways):
            case "answers":
                return interview.improvise()
            case "ready":
                return _ready_made(interview.name)


def _ready_made(name: str) -> InterviewReply:
    drafts = {template: souls.from_template(template, name) for template in souls.TEMPLATES}
    rows = [(template, template, draft.description) for template, draft in drafts.items()]
    if template := choose("Start from:", [*rows, ("", "a short form", "Four questions, with no model")]):
        return InterviewReply(draft=drafts[template])
    answers = {it.heading: ask(it.question, it.clean, hint=f"e.g. {it.example}") for it in souls.FORM}
    return InterviewReply(draft=souls.from_form(name, answers))


def _review(link: Link, interview: Interview, accept: str) -> SoulDraft:
    ways = (accept, "Say what to change", "Edit it in $EDITOR", "Change the description", "Cancel")
    while True:
        draft = interview.draft
        width = min(100, shutil.get_terminal_size().columns - 5)
        rows = (row for line in draft.soul.splitlines() for row in textwrap.wrap(line, width) or [""])
        say("".join(f"\n  │ {row}" for row in rows))
        say(f"\n  Description: {draft.description or 'none'}\n")
        match choose("This is its soul.", [(number, way, "") for number, way in enumerate(ways)]):
            case 0:
                return draft
            case 1 if change := ask("What should change?"):
                interview.answer(change)
                interview.hear(_turn(link, interview))
            case 2:
                draft.soul = _edited(draft.soul)
            case 3:
                draft.description = ask("Description:", default=draft.description)
            case 4:
                say("The soul was not saved.")
                raise click.exceptions.Exit(1)


def _edited(soul: str) -> str:
    try:
        return (click.edit(soul, extension=".md") or "").strip() or soul
    except click.ClickException as error:
        complain(f"{error.message} Set $EDITOR to the one you use.")
        return soul


class _Voice:
    """Streams what the agent says. It is part of the asking, so it goes to stderr."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._speaking = self._writing = False

    def __call__(self, event: Event) -> None:
        match event:
            case Chunk():
                if not self._speaking:
                    click.secho(f"\n{self._name}: ", fg="green", bold=True, nl=False, err=True)
                self._speaking = True
                click.echo(printable(event.content), nl=False, err=True)
            case Notice():
                self.pause()
                say(event.content)
            case Progress() if not self._writing:
                self._writing = True
                self.pause()
                say(f"{event.label}…")

    def pause(self) -> None:
        if self._speaking:
            self._speaking = False
            say("\n")
