"""What `task` and `inbox answer` ask of the engine."""

import asyncio
import sys
from typing import NoReturn

import click

from wildgecu_tui.cli.base import GlobalOptions, has_terminal
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.output import complain, say, show, show_json, warn
from wildgecu_tui.cli.runs import NO_ENGINE, exit_after, question_text, say_how_to_answer
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.client import EngineGone, SocketClient
from wildgecu_tui.protocol.commands import Command
from wildgecu_tui.protocol.events import Approval, Event
from wildgecu_tui.protocol.requests import AnswerApproval, Decision
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.protocol.tasks import AnswerRun, WaitForRun, as_run_answer, question_of
from wildgecu_tui.store import inbox, runs
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import dollars, encodable, span

_LOOK_SECONDS = 0.5


def send(given: GlobalOptions, command: Command) -> Run:
    with Link(given.root) as link:
        return link.call(command, Run)


def warn_if_no_engine(given: GlobalOptions) -> None:
    if not asyncio.run(launch.status(given.root)).running:
        warn("No engine is running. Tasks go on after `wildgecu start`, `task wait`, or when the app opens.")


def confirm(run: Run, words: str, *, as_json: bool) -> None:
    if as_json:
        show_json(run.as_json())
    else:
        say(words)


def answer(given: GlobalOptions, run: Run, decision: Decision | None, text: str, *, as_json: bool) -> None:
    """Answer a waiting run. With no decision and no text, the user is asked for them."""
    approval = question_of(run)
    if approval is None:
        raise UserError(f"Run {run.id} is not waiting for an answer: its status is {run.status}.")
    if decision or text:
        command = AnswerRun(run.id, decision, encodable(text), question_id=approval.id)
    elif not has_terminal():
        needed = "--text, or `no`" if approval.questions else "once, always or no"
        raise click.UsageError(f"There is no terminal to ask in. Give {needed}.")
    elif chosen := asyncio.run(_ask(given, run, approval)):
        command = chosen
    else:
        raise UserError(f"Run {run.id} was answered or stopped elsewhere meanwhile.")
    after = send(given, command)
    words = f"Answered: {run.wants}\n`wildgecu task wait {run.id}` prints the result."
    confirm(after, words, as_json=as_json)


def wait_for(given: GlobalOptions, run: Run, *, as_json: bool) -> NoReturn:
    try:
        run = asyncio.run(_follow(given, run)) if run.is_open else run
    except (launch.NoEngine, EngineGone) as error:
        complain(f"{error} `wildgecu task wait {run.id}` starts one, and the task goes on.")
        sys.exit(NO_ENGINE)
    if as_json:
        show_json(run.as_json())
    elif run.output:
        show(run.output)
    if run.failed:
        complain(f"Run {run.id}: {run.state}. {run.reason}")
    else:
        say(f"Run {run.id}: {run.state}, in {span(run.seconds)}. Cost: {dollars(run.cost_usd)}.")
    inbox.mark_read(given.db, run)
    exit_after(run)


async def _follow(given: GlobalOptions, run: Run) -> Run:
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    async with await launch.connect(given.root) as client:
        if warning := launch.version_warning(client.status):
            warn(warning)
        ending = asyncio.create_task(client.call(WaitForRun(run.id), Run, on_event=events.put_nowait))
        ending.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                if isinstance(event, Approval):
                    await put_question(given, client, run.id)
            return await ending
        finally:
            ending.cancel()


async def put_question(given: GlobalOptions, client: SocketClient, run_id: int) -> None:
    """Ask what the run waits for or, with no terminal, say how to answer it."""
    run = runs.get(given.db, run_id)
    if not (approval := question_of(run)):
        return
    if not has_terminal():
        say(question_text(run))
        say_how_to_answer(run)
    elif command := await _ask(given, run, approval):
        try:
            await client.call(command)
        except UserError as error:  # another answer came first
            warn(str(error))


async def _ask(given: GlobalOptions, run: Run, approval: Approval) -> AnswerRun | None:
    """None if the run stops waiting before the user has answered."""
    from wildgecu_tui.cli.chat.approval import ask_until

    answers: list[AnswerApproval] = []

    async def closed() -> None:
        while not answers and runs.get(given.db, run.id).question == run.question:
            await asyncio.sleep(_LOOK_SECONDS)

    await ask_until(closed(), approval, answers.append)
    return as_run_answer(run.id, answers[0], client_environment()) if answers else None
