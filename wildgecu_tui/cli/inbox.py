"""`inbox`: what the agents did while you were away, and what they wait for."""

from typing import Literal

import click

from wildgecu_tui.cli.base import LISTED, GlobalOptions, Group, json_option, limit_option, pass_given
from wildgecu_tui.cli.output import local_time, say, show_json, show_table
from wildgecu_tui.cli.runs import read_run, run_argument
from wildgecu_tui.store import inbox as stored
from wildgecu_tui.store import runs
from wildgecu_tui.text import encodable, one_line, plural, visible


@click.group(cls=Group, invoke_without_command=True)
@limit_option
@json_option
@click.pass_context
def inbox(context: click.Context, as_json: bool, limit: int | None = None) -> None:
    """List the unread runs of all agents: first those that wait for an answer, then failures."""
    if context.invoked_subcommand is None:
        context.invoke(ls, as_json=as_json, limit=limit)


@inbox.command()
@limit_option
@json_option
@pass_given
def ls(given: GlobalOptions, as_json: bool, limit: int | None = None) -> None:
    """The same as `inbox`. --agent narrows it to one agent."""
    agent, limit = _chosen_agent(given), limit or (-1 if as_json else LISTED)
    items = stored.unread(given.db, agent, limit)
    if as_json:
        show_json([item.run.as_json() | {"count": item.count} for item in items])
        return
    rows = (
        (
            item.run.id,
            item.run.agent,
            item.run.name,
            local_time(item.run.started_at),
            item.status,
            one_line(item.run.summary),
        )
        for item in items
    )
    empty = "Nothing is unread. `wildgecu cron runs --all` lists earlier runs."
    show_table(("id", "agent", "job", "started", "status", "output"), rows, empty=empty)
    if len(items) == limit:
        total = sum(count for name, count in stored.counts(given.db).items() if agent in (None, name))
        if total > limit:
            say(f"{total - limit:,} more are unread. --limit shows more, and `inbox clear` marks all read.")
    if items and (first := items[0].run).status == "waiting":
        say(f"`wildgecu inbox answer {first.id}` shows what it asks, and takes your answer.")


@inbox.command("show")
@run_argument
@json_option
@pass_given
def show_run(given: GlobalOptions, run_id: int, as_json: bool) -> None:
    """Print a run's result, or what it waits for, and mark it read."""
    read_run(given.db, runs.get(given.db, run_id), as_json=as_json)


@inbox.command()
@run_argument
@click.argument("decision", type=click.Choice(["once", "always", "no"], case_sensitive=False), required=False)
@click.option("--text", metavar="T", default="", help="The answer to a question, or the reason for a no.")
@json_option
@pass_given
def answer(
    given: GlobalOptions,
    run_id: int,
    decision: Literal["once", "always", "no"] | None,
    text: str,
    as_json: bool,
) -> None:
    """Answer a run that waits, and let it go on. Given only the ID, it shows the question and asks."""
    from wildgecu_tui.cli.task import calls

    calls.answer(given, runs.get(given.db, run_id), decision, text, as_json=as_json)


@inbox.command()
@run_argument
@json_option
@pass_given
def allow(given: GlobalOptions, run_id: int, as_json: bool) -> None:
    """Allow a blocked run's calls for its job, and run the job again."""
    from wildgecu_tui.cli.cron.run import run_now
    from wildgecu_tui.store import job_changes

    db = given.db
    run = runs.get(db, run_id)
    job = job_changes.allow_denied(db, given.root, given.config, run)
    for rule in run.denied:
        say(f"Allowed for {job.name}: {visible(rule)}")
    run_now(given, job, as_json=as_json, repeats=run.id)


@inbox.command()
@run_argument
@json_option
@pass_given
def diff(given: GlobalOptions, run_id: int, as_json: bool) -> None:
    """Print what a run or a task changed in its working folder, as a patch."""
    from wildgecu_tui.cli import changes
    from wildgecu_tui.protocol.checkpoints import GetDiff

    changes.show_diff(given, GetDiff.of_run(runs.get(given.db, run_id)), as_json=as_json)


@inbox.command()
@run_argument
@click.argument("file", default="")
@click.option("--yes", is_flag=True, help="Do not ask.")
@pass_given
def undo(given: GlobalOptions, run_id: int, file: str, yes: bool) -> None:
    """Take back the changes of a run or a task, to all files or to FILE."""
    from wildgecu_tui.cli import changes
    from wildgecu_tui.protocol.checkpoints import GetDiff

    changes.undo(given, GetDiff.of_run(runs.get(given.db, run_id)).undo(encodable(file)), yes=yes)


@inbox.command()
@pass_given
def clear(given: GlobalOptions) -> None:
    """Mark everything read. The runs stay in `cron runs`."""
    say(f"Marked {plural(stored.mark_all_read(given.db, _chosen_agent(given)), 'run')} read.")


def _chosen_agent(given: GlobalOptions) -> str | None:
    return given.home.name if given.agent else None
