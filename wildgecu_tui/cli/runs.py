"""Printing a run, for `inbox`, `task` and `cron test`."""

import sys
from typing import NoReturn

import click

from wildgecu_tui.cli.output import local_time, say, show, show_json, warn
from wildgecu_tui.store import inbox
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.task_list import how_to_answer
from wildgecu_tui.text import dollars, span, visible

TIMED_OUT = 124
NO_ENGINE = 125
NOT_FOUND = 126

run_argument = click.argument("run_id", metavar="ID", type=int)


def read_run(db: Database, run: Run, *, as_json: bool) -> None:
    """Print all of it, and mark it read."""
    if as_json:
        show_json(run.as_json())
    else:
        _print(run)
    inbox.mark_read(db, run)


def exit_after(run: Run) -> NoReturn:
    sys.exit(TIMED_OUT if run.status == "timeout" else int(run.failed or run.status == "waiting"))


def question_text(run: Run) -> str:
    """All that a waiting run asks, with no character hidden."""
    from wildgecu_tui.protocol.tasks import question_of

    approval = question_of(run)
    assert approval
    if approval.questions:
        lines = [f"{approval.agent} asks:"]
        for question in approval.questions:
            lines += [question.text, *(f"  - {option}" for option in question.options)]
    else:
        always = approval.rule and f"`always` allows {approval.rule}{approval.scope}"
        diff = approval.diff.replace("\r\n", "\n").rstrip("\n")
        lines = [
            f"{approval.agent} wants to {approval.wish}",
            approval.subject,
            approval.reason,
            diff,
            always,
        ]
    return visible("\n".join(filter(None, lines)))


def say_how_to_answer(run: Run) -> None:
    say(f"Answer it with `{how_to_answer(run)}`.")


def _print(run: Run) -> None:
    spent = f", {span(run.seconds)}, cost {dollars(run.cost_usd)}" if run.session_id else ""
    say(f"{run.agent}/{run.name}: {run.state}, {local_time(run.started_at)}{spent}")
    if run.is_task:
        say(f"From {run.started_by}: {run.title}")
    if run.status == "success" and run.reason:
        say(run.reason)
    if run.question:
        show(question_text(run))
        say_how_to_answer(run)
    elif not run.is_open:
        show(run.report)
    if run.delivery_error:
        warn(f"Its notification was not delivered. {run.delivery_error}")
    if run.denied and not run.is_task:
        say(f"`wildgecu inbox allow {run.id}` adds these rules to the job, and runs it again:")
        say("\n".join(f"  {visible(rule)}" for rule in run.denied))
    if run.session_id and not run.is_open:
        say(f"`wildgecu chat --session {run.session_id}` continues it.")
