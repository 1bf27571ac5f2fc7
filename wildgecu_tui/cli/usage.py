"""`usage`: tokens and cost."""

import click
from msgspec.structs import asdict

from wildgecu_tui.cli.base import CliCommand, Count, GlobalOptions, json_option, pass_given
from wildgecu_tui.cli.output import say, show, show_json, show_table
from wildgecu_tui.home.models import short_name
from wildgecu_tui.store.usage_report import Total, all_limits, report
from wildgecu_tui.text import plural


@click.command(cls=CliCommand)
@click.option(
    "--days",
    type=Count(most=3660),
    metavar="N",
    default=30,
    show_default=True,
    help="How many days, up to today.",
)
@json_option
@pass_given
def usage(given: GlobalOptions, days: int, as_json: bool) -> None:
    """Show tokens and cost by agent, job, model and role.

    It covers all agents, unless --agent names one.
    """
    db = given.db
    found = report(db, days, given.home.name if given.agent else None)
    limits = all_limits(db, given.root, given.config)
    if as_json:
        groups = {
            f"by_{key}": [{key: name, **_figures(total)} for name, total in totals.items()]
            for key, totals in found.groups().items()
        }
        turns = {"turns": found.turns, "escalated_turns": found.escalated_turns}
        show_json({"days": days, "total": _figures(found.total), **turns, **groups, "budgets": limits})
        return
    if not found.rows:
        say(f"No model was called in the last {plural(days, 'day')}.")
    for key, totals in found.groups().items():
        if totals:
            rows = (
                (short_name(n), t.calls, f"{t.input_tokens:,}", f"{t.output_tokens:,}", t.cost_in_words)
                for n, t in totals.items()
            )
            show_table((key, "calls", "input", "output", "cost"), rows, empty="")
            show("")
    if found.rows:
        show(f"In {plural(days, 'day')}: {found.total.tokens:,} tokens, {found.total.cost_in_words}.")
    for limit in limits:
        show(f"{limit.key} of {limit.whose}: {limit.progress}")


def _figures(total: Total) -> dict[str, object]:
    return asdict(total) | {"cost_usd": total.cost_usd}
