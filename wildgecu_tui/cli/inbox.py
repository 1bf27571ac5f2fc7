"""`inbox`: what the agents' jobs did while you were away."""

import click

from wildgecu_tui.cli.base import Given, Group, json_option, pass_given
from wildgecu_tui.cli.output import local_time, say, show, show_json, show_table, warn
from wildgecu_tui.store import inbox as stored
from wildgecu_tui.store import job_changes, runs
from wildgecu_tui.text import dollars, one_line, plural, span, visible

run_argument = click.argument("run_id", metavar="ID", type=int)


@click.group(cls=Group, invoke_without_command=True)
@json_option
@click.pass_context
def inbox(context: click.Context, as_json: bool) -> None:
    """List the unread runs of all agents, failures first."""
    if context.invoked_subcommand is None:
        context.invoke(ls, as_json=as_json)


@inbox.command()
@json_option
@pass_given
def ls(given: Given, as_json: bool) -> None:
    """The same as `inbox`. --agent narrows it to one agent."""
    items = stored.unread(given.db, _chosen_agent(given))
    if as_json:
        show_json([item.run.as_json() | {"count": item.count} for item in items])
        return
    rows = (
        (
            item.run.id,
            item.run.agent,
            item.run.job,
            local_time(item.run.started_at),
            item.status,
            one_line(item.run.summary),
        )
        for item in items
    )
    empty = "Nothing is unread. `wildgecu cron runs --all` lists earlier runs."
    show_table(("id", "agent", "job", "started", "status", "output"), rows, empty=empty)


@inbox.command("show")
@run_argument
@json_option
@pass_given
def show_run(given: Given, run_id: int, as_json: bool) -> None:
    """Print a run's result, and mark it read."""
    db = given.db
    run = runs.get(db, run_id)
    if as_json:
        show_json(run.as_json())
    else:
        spent = f", {span(run.seconds)}, cost {dollars(run.cost_usd)}" if run.session_id else ""
        say(f"{run.agent}/{run.job}: {run.status}, {local_time(run.started_at)}{spent}")
        if run.status == "success" and run.reason:
            say(run.reason)
        show(run.report)
        if run.delivery_error:
            warn(f"Its notification was not delivered. {run.delivery_error}")
        if run.denied:
            say(f"`wildgecu inbox allow {run.id}` adds these rules to the job, and runs it again:")
            say("\n".join(f"  {visible(rule)}" for rule in run.denied))
        if run.session_id:
            say(f"`wildgecu chat --session {run.session_id}` continues it.")
    stored.mark_read(db, run)


@inbox.command()
@run_argument
@json_option
@pass_given
def allow(given: Given, run_id: int, as_json: bool) -> None:
    """Allow a blocked run's calls for its job, and run the job again."""
    from wildgecu_tui.cli.cron.run import run_now

    db = given.db
    run = runs.get(db, run_id)
    job = job_changes.allow_denied(db, given.root, given.config, run)
    for rule in run.denied:
        say(f"Allowed for {job.name}: {visible(rule)}")
    run_now(given, job, as_json=as_json)


@inbox.command()
@pass_given
def clear(given: Given) -> None:
    """Mark everything read. The runs stay in `cron runs`."""
    say(f"Marked {plural(stored.mark_all_read(given.db, _chosen_agent(given)), 'run')} read.")


def _chosen_agent(given: Given) -> str | None:
    return given.home.name if given.agent else None
