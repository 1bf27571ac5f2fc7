"""`task`: hand out work that goes on in the background, and follow it.

What talks to the engine is imported by the command that needs it, which keeps `ls` and `show` quick.
"""

import math
import sys
from pathlib import Path
from typing import Any

import click

from wildgecu_tui.cli.base import Count, GlobalOptions, Group, json_option, mode_option, pass_given
from wildgecu_tui.cli.output import complain, local_time, say, show, show_json, show_table
from wildgecu_tui.cli.runs import NOT_FOUND, read_run, run_argument
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.store import runs, task_list
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import dollars, one_line

_LISTED = 20


@click.group(cls=Group)
def task() -> None:
    """Give an agent work to do in the background, and follow it."""


@task.command()
@click.argument("prompt")
@click.option(
    "--workdir", type=click.Path(), metavar="DIR", help="The working folder. Default: the agent's workspace."
)
@mode_option
@click.option("--allow", multiple=True, metavar="RULE", help="Allow calls such as 'bash(git log*)'.")
@click.option("--yes", is_flag=True, help="Allow every call that no rule denies.")
@click.option("--check", metavar="COMMAND", default="", help="The task is done only if this exits 0.")
@click.option("--escalate", is_flag=True, help="Let it go to the escalation target.")
@click.option(
    "--max-usd", type=click.FloatRange(min=0, min_open=True), metavar="N", help="Stop at this cost."
)
@click.option(
    "--timeout", metavar="D", default="", help="The longest it may work. Default: 1h. 0 is no limit."
)
@click.option("--wait", "waits", is_flag=True, help="Wait for its result, as `task wait` does.")
@json_option
@pass_given
def add(
    given: GlobalOptions,
    /,
    prompt: str,
    workdir: str | None,
    mode: PermissionMode | None,
    allow: tuple[str, ...],
    waits: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Start a task, and print its id. A PROMPT of - reads stdin."""
    from wildgecu_tui.cli.chat.one_turn import read_prompt
    from wildgecu_tui.cli.task import calls
    from wildgecu_tui.protocol.tasks import AddTask

    if not math.isfinite(fields["max_usd"] or 0):  # JSON would send it as no limit.
        raise click.BadParameter("Give a number, such as 0.50.", param_hint="--max-usd")
    folder = str(Path(workdir).expanduser().absolute()) if workdir else ""
    command = AddTask(read_prompt(prompt), given.home.name, folder, given.model, mode, list(allow), **fields)
    run = calls.send(given, command)
    if waits:
        say(f"{run.agent} is working on {run.name}.")
        calls.wait_for(given, run, as_json=as_json)
    elif as_json:
        show_json(run.as_json())
    else:
        show(str(run.id))
        say(f"{run.agent} is working on it. `wildgecu task wait {run.id}` prints the result.")


@task.command()
@click.option("--limit", type=Count(), metavar="N", help="Default: 20, or all with --json.")
@json_option
@pass_given
def ls(given: GlobalOptions, limit: int | None, as_json: bool) -> None:
    """List every agent's tasks. All that wait or run come first, and --limit counts the rest."""
    agent = given.home.name if given.agent else None
    limit = min(limit or (sys.maxsize if as_json else _LISTED), sys.maxsize)
    found = task_list.listed(given.db, limit, agent)
    if as_json:
        show_json([_as_json(run) for run in found])
        return
    headers = ("id", "agent", "from", "started", "status", "cost", "task")
    show_table(headers, map(_cells, found), empty='No tasks yet. `wildgecu task add "PROMPT"` starts one.')
    if waiting := next((run for run in found if run.status == "waiting"), None):
        say(f"`wildgecu task show {waiting.id}` shows what it asks, and how to answer.")
    _warn_if_stalled(given, found)


def _warn_if_stalled(given: GlobalOptions, shown: list[Run]) -> None:
    """After a kill or a stop, a task is still `running`, though nothing runs it."""
    if any(run.status == "running" for run in shown):
        from wildgecu_tui.cli.task import calls

        calls.warn_if_no_engine(given)


def _cells(run: Run) -> tuple[object, ...]:
    started = local_time(run.started_at)
    return run.id, run.agent, run.started_by, started, run.state, dollars(run.cost_usd), one_line(run.title)


def _as_json(run: Run) -> dict[str, Any]:
    """Without the long texts, which `show` and `wait` give."""
    row = {name: value for name, value in run.as_json().items() if name not in ("output", "question")}
    return row | {"summary": run.summary}


@task.command("show")
@run_argument
@json_option
@pass_given
def show_task(given: GlobalOptions, run_id: int, as_json: bool) -> None:
    """Print a task's result, or what it waits for, and mark it read."""
    read_run(given.db, run := runs.get(given.db, run_id), as_json=as_json)
    _warn_if_stalled(given, [run])


@task.command()
@run_argument
@json_option
@pass_given
def wait(given: GlobalOptions, run_id: int, as_json: bool) -> None:
    """Wait until a task ends, and print its result. At a terminal, it puts the task's questions to you.

    It exits 0 when the task succeeds, 1 when it fails, is blocked or is stopped, 124 on a timeout, 125 when
    there is no engine, and 126 when there is no such task.
    """
    from wildgecu_tui.cli.task import calls

    try:
        run = runs.get(given.db, run_id)
    except UserError as error:
        complain(str(error))
        sys.exit(NOT_FOUND)
    calls.wait_for(given, run, as_json=as_json)


@task.command("say")
@run_argument
@click.argument("text")
@json_option
@pass_given
def say_to(given: GlobalOptions, run_id: int, text: str, as_json: bool) -> None:
    """Send a message to a task, which reads it at its next step. A TEXT of - reads stdin."""
    from wildgecu_tui.cli.chat.one_turn import read_prompt
    from wildgecu_tui.cli.task import calls
    from wildgecu_tui.protocol.tasks import SayToRun

    run = calls.send(given, SayToRun(runs.get(given.db, run_id).id, read_prompt(text)))
    when = "once its question is answered" if run.status == "waiting" else "at its next step"
    calls.confirm(run, f"{run.agent} reads it {when}.", as_json=as_json)


@task.command()
@run_argument
@json_option
@pass_given
def stop(given: GlobalOptions, run_id: int, as_json: bool) -> None:
    """Stop a task, and all the tasks that it started."""
    from wildgecu_tui.cli.task import calls
    from wildgecu_tui.protocol.tasks import StopRun

    run = calls.send(given, StopRun(runs.get(given.db, run_id).id))
    calls.confirm(run, f"Stopped {run.name}.", as_json=as_json)
