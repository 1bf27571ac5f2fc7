"""An approval, asked on the terminal."""

import asyncio
import sys
import termios
from collections import deque

import click
import questionary
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead

from wildgecu_tui.cli.prompts import look
from wildgecu_tui.protocol.client import Client
from wildgecu_tui.protocol.events import Approval, ApprovalClosed, Event, Question
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.text import printable, visible

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_SETTLE_SECONDS = 0.05  # an earlier answer may be closing this one too
_OTHER = "Something else"


async def settle(client: Client, approval: Approval, read_ahead: deque[Event]) -> None:
    """Ask, until it is answered here or elsewhere. The events that come meanwhile go to `read_ahead`."""

    async def closed() -> None:
        while not any(isinstance(event, ApprovalClosed) and event.id == approval.id for event in read_ahead):
            read_ahead.append(await client.next_event())

    closing = asyncio.create_task(closed())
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
            client.send(answer)
    await closing


async def _ask(approval: Approval) -> AnswerApproval | None:
    """None after Ctrl+C."""
    # Keys that were typed while the model worked are no answer to a question that was not there yet.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(create_input())
    try:
        return await _prompt(approval)
    except KeyboardInterrupt:
        return None


async def _prompt(approval: Approval) -> AnswerApproval:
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
