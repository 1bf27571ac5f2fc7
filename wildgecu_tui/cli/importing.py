"""`import`: moving in from another tool."""

from pathlib import Path

import click

from wildgecu_tui.cli.base import (
    CliCommand,
    GlobalOptions,
    confirm_or_exit,
    has_terminal,
    need_terminal,
    pass_given,
)
from wildgecu_tui.cli.output import say, show
from wildgecu_tui.home.home import Home
from wildgecu_tui.importing.plan import ImportPlan, offers
from wildgecu_tui.importing.sources import OTHER_TOOLS
from wildgecu_tui.text import plural


@click.command("import", cls=CliCommand)
@click.argument("tool", type=click.Choice(list(OTHER_TOOLS), case_sensitive=False))
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Only show what it would do.")
@click.option("--yes", is_flag=True, help="Bring all of it, keys too, without asking.")
@click.option("--no-keys", is_flag=True, help="Leave the keys behind.")
@pass_given
def import_(
    given: GlobalOptions, tool: str, folder: Path | None, dry_run: bool, yes: bool, no_keys: bool
) -> None:
    """Bring agents, memories, jobs, skills and MCP servers from another tool.

    Nothing changes in DIR, and nothing here is overwritten. Jobs arrive suspended.
    """
    plan = ImportPlan(given.root, OTHER_TOOLS[tool], folder)
    _show_plan(plan)
    whole = True
    if dry_run:
        say("This was a dry run, so nothing was written.")
    elif plan.items or plan.keys:
        if not yes:
            need_terminal("--yes, or --dry-run")
            confirm_or_exit("Bring this?")
        whole = _carry_out(plan, keys=not no_keys and (yes or _wants_keys(plan)))
    _show_left(plan)
    if not whole:
        raise click.exceptions.Exit(1)


def offer_import(root: Home) -> None:
    """On the first run, offer to import from each tool that is found in its usual place."""
    for plan in offers(root):
        found = f"{plan.tool.title} is in {plan.folder}, with {plan.summary}."
        if not has_terminal():
            say(f"{found} `wildgecu import {plan.tool.name}` brings them.")
        elif _confirm(f"{found} Look at what can be brought?"):
            # The plan is made again, since an earlier import in this loop may have taken names.
            _show_plan(plan := ImportPlan(root, plan.tool))
            if _confirm("Bring this?"):
                _carry_out(plan, keys=_wants_keys(plan))
                _show_left(plan)


def _show_plan(plan: ImportPlan) -> None:
    show(f"From {plan.tool.title}, in {plan.folder}:")
    width = max((len(name) for _, name, _ in plan.rows()), default=0)
    for kind, name, detail in plan.rows():
        show(f"  {kind:<7}{name:<{width}}  {detail}".rstrip())
    if plan.already_here:
        show(f"  {plural(plan.already_here, 'thing')} came before, and will not come again.")
    if not (plan.items or plan.keys):
        show("  There is nothing new to bring.")


def _carry_out(plan: ImportPlan, *, keys: bool) -> bool:
    whole = plan.carry_out(keys=keys)
    show(f"\n{plan.outcome}")
    return whole


def _show_left(plan: ImportPlan) -> None:
    show("\nNot brought:")
    for line in plan.left:
        show(f"  {line}")


def _wants_keys(plan: ImportPlan) -> bool:
    return bool(plan.keys) and _confirm(f"Copy {plural(len(plan.keys), 'key')} into .env too?")


def _confirm(question: str) -> bool:
    from wildgecu_tui.cli.prompts import confirm

    return confirm(question)
