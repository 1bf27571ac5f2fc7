"""An approval, asked on the terminal."""

import click
import questionary

from wildgecu_tui.cli.prompts import look
from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.text import printable, visible

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_OTHER = "Something else"


async def ask(approval: Approval) -> AnswerApproval:
    if approval.questions:
        answers = {question.text: await _answer(question) for question in approval.questions}
        return AnswerApproval(approval.session_id, approval.id, "once", answers)
    click.secho(f"\n{approval.agent} wants to use {visible(approval.tool)}", bold=True, err=True)
    for text in filter(None, (approval.subject, approval.reason)):
        click.echo(visible(text), err=True)
    for line in approval.diff.replace("\r\n", "\n").split("\n") if approval.diff else ():
        click.secho(visible(line), fg=_DIFF_COLOURS.get(line[:1]), err=True)
    choices = {"Yes, once": "once"}
    if approval.rule:
        choices |= {"Yes, for this session": "session", f"Always: {visible(approval.rule)}": "always"}
    options = [questionary.Choice(label, value) for label, value in (choices | {"No": "no"}).items()]
    decision = await questionary.select("Allow it?", options, **look()).unsafe_ask_async()
    return AnswerApproval(approval.session_id, approval.id, decision)


async def _answer(question: Question) -> str:
    text, options = printable(question.text), [printable(option) for option in question.options]
    if options and question.multiple:
        return ", ".join(await questionary.checkbox(text, options, **look()).unsafe_ask_async())
    picked = (
        await questionary.select(text, [*options, _OTHER], **look()).unsafe_ask_async() if options else _OTHER
    )
    return str(await questionary.text(text, **look()).unsafe_ask_async() if picked == _OTHER else picked)
