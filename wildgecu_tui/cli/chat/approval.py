"""An approval, asked on the terminal."""

import asyncio
import sys
import termios
from collections.abc import Callable, Coroutine
from typing import Any, Literal, TypeVar

import click
import questionary
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead

from wildgecu_tui.cli.prompts import look
from wildgecu_tui.protocol.events import Approval, Question, WiderRule
from wildgecu_tui.protocol.requests import AnswerApproval, Decision
from wildgecu_tui.text import is_clipped, one_line, printable, visible

T = TypeVar("T")

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_SETTLE_SECONDS = 0.05  # an earlier answer may be closing this one too
_OTHER = "Something else"
_DECLINE = "Decline to answer"
_LASTING: dict[str, Decision | Literal["back"]] = {
    "This session": "session",
    "Always": "always",
    "Back": "back",
}


async def ask_until(
    closed: Coroutine[Any, Any, None], approval: Approval, send: Callable[[AnswerApproval], None]
) -> None:
    """Ask, until `closed` says that it was answered, here or elsewhere."""
    closing = asyncio.create_task(closed)
    await asyncio.wait([closing], timeout=_SETTLE_SECONDS)
    if not closing.done():
        asking = asyncio.create_task(_ask(approval))
        await asyncio.wait([asking, closing], return_when=asyncio.FIRST_COMPLETED)
        asking.cancel()
        await asyncio.wait([asking])
        if not asking.cancelled():
            answer = asking.result()
            if answer is None:
                raise click.Abort
            send(answer)
    await closing


async def _ask(approval: Approval) -> AnswerApproval | None:
    """The user's answer, or None after Ctrl+C."""
    # Keys that were typed while the model worked are no answer to a question that was not there yet.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(create_input())
    try:
        return await _prompt(approval)
    except KeyboardInterrupt:
        return None


async def _prompt(approval: Approval) -> AnswerApproval:
    if approval.questions:
        click.secho(f"\n{approval.agent} has a question", bold=True, err=True)
        answers = {}
        for question in approval.questions:
            answers[question.text] = (await _answer(question)).strip()
            if not answers[question.text]:
                return AnswerApproval(approval.session_id, approval.id, "no")
        return AnswerApproval(approval.session_id, approval.id, "once", answers)
    click.secho(f"\n{approval.agent} wants to {visible(approval.wish)}", bold=True, err=True)
    for text in filter(None, (approval.subject, approval.reason)):
        click.echo(visible(text), err=True)
    for line in approval.diff.replace("\r\n", "\n").split("\n") if approval.diff else ():
        click.secho(visible(line), fg=_DIFF_COLOURS.get(line[:1]), err=True)
    answer = AnswerApproval(approval.session_id, approval.id, "no")
    while isinstance(picked := await _select("Allow it?", _choices(approval)), WiderRule):
        click.echo(f"That allows {visible(picked.rule)}", err=True)
        if (decision := await _select("For how long?", _LASTING)) != "back":
            answer.decision, answer.rule = decision, picked.rule
            return answer
    if picked == "why":
        answer.reason = (await questionary.text("Why not?", **look()).unsafe_ask_async()).strip()
    else:
        answer.decision = picked
    return answer


def _choices(approval: Approval) -> dict[str, Decision | WiderRule | Literal["why"]]:
    choices: dict[str, Decision | WiderRule | Literal["why"]] = {}
    if is_clipped(approval.diff):
        click.secho("This change is too large to show whole, so it cannot be allowed.", bold=True, err=True)
    else:
        choices["Yes, once"] = "once"
        if approval.rule:
            choices |= {"Yes, for this session": "session", f"Always: {visible(approval.rule)}": "always"}
            choices |= {f"Wider: {one_line(visible(wider.label))}": wider for wider in approval.wider}
    return choices | {"No, and say why": "why", "No": "no"}


async def _select(question: str, choices: dict[str, T]) -> T:
    return choices[await questionary.select(question, list(choices), **look()).unsafe_ask_async()]


async def _answer(question: Question) -> str:
    """The user's answer to a question, which is empty if they decline."""
    text, options = printable(question.text), [printable(option) for option in question.options]
    if options and question.multiple:
        return ", ".join(await questionary.checkbox(text, options, **look()).unsafe_ask_async())
    choices = {option: option for option in options} | {_OTHER: None, _DECLINE: ""}
    if options and (picked := await _select(text, choices)) is not None:
        return picked
    return str(
        await questionary.text(text, instruction="(Enter alone declines)", **look()).unsafe_ask_async()
    )
