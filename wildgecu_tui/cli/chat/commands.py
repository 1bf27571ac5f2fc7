"""`chat` and `code`: the app, or one turn."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wildgecu_tui.cli.base import (
    CliCommand,
    GlobalOptions,
    effort_option,
    json_option,
    mode_option,
    pass_given,
)
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.modes import Effort, PermissionMode
from wildgecu_tui.imports import as_if_missing, lazy_patterns
from wildgecu_tui.protocol.spawn import spawn_early

_OPTIONS = (
    click.option("-p", "--prompt", metavar="TEXT", help="Take one turn and print the reply. - reads stdin."),
    click.option("--continue", "resume", is_flag=True, help="Go on with the latest session."),
    click.option("--session", metavar="ID", help="Go on with that session."),
    click.option("--escalate", is_flag=True, help="Send the turn to the escalation role."),
    click.option("--primary", is_flag=True, help="Keep the turn with the primary."),
    mode_option,
    effort_option,
    click.option("--allow", multiple=True, metavar="RULE", help="Allow calls such as 'bash(git log*)'."),
    click.option("--yes", is_flag=True, help="Allow every call that no rule denies."),
    click.option("--no-memory", is_flag=True, help="Skip memory curation for this turn."),
    json_option,
    pass_given,
)


def _with_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@click.command(cls=CliCommand)
@_with_options
def chat(given: GlobalOptions, **options: Any) -> None:
    """Talk to an agent, in the app or with -p."""
    _talk(given, None, **options)


@click.command(cls=CliCommand)
@_with_options
def code(given: GlobalOptions, **options: Any) -> None:
    """Work on the code in the current folder."""
    try:
        folder = str(Path.cwd())
    except FileNotFoundError:
        raise UserError("The current folder no longer exists. Change to another.") from None
    _talk(given, folder, **options)


def open_app(
    given: GlobalOptions,
    folder: str | None = None,
    session_id: str | None = None,
    mode: PermissionMode | None = None,
    effort: Effort | None = None,
) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.UsageError('The app needs a terminal. For one turn, use `wildgecu chat -p "TEXT"`.')
    home = given.home
    _load_asyncio(given)
    if given.model:
        from wildgecu_tui.home.models import resolve

        resolve(given.config, given.model)
    from wildgecu_tui.tui.run import run_app

    # The app starts the engine after its first frame, so that the two do not compete for the processor.
    sys.exit(
        run_app(home, model=given.model, work_dir=folder, session_id=session_id, mode=mode, effort=effort)
    )


def _talk(
    given: GlobalOptions,
    folder: str | None,
    *,
    prompt: str | None,
    resume: bool,
    session: str | None,
    mode: PermissionMode | None,
    effort: Effort | None,
    **flags: Any,
) -> None:
    if resume and session:
        raise click.UsageError("Give --continue or --session, not both.")
    if flags["escalate"] and flags["primary"]:
        raise click.UsageError("Give --escalate or --primary, not both.")
    if prompt is None:
        if extra := next((name for name, value in flags.items() if value), None):
            raise click.UsageError(f"--{extra.removeprefix('as_').replace('_', '-')} needs -p.")
        open_app(given, folder, session and _stored_session(given, folder, session), mode, effort)
        return
    # The engine is started early only if the turn cannot be refused here, since an unused one would linger
    # while it waits for a client.
    started = None if session or prompt.strip() in ("", "-") else spawn_early(given.root)
    _load_asyncio(given)
    from wildgecu_tui.cli.chat.one_turn import OneTurn

    turn = OneTurn(given, folder, mode=mode, effort=effort, started=started, **flags)
    try:
        if resume or session:
            turn.session_id = _stored_session(given, folder, session)
        turn.take(prompt)
    except UserError as error:
        turn.report_failure(error)
        raise


def _load_asyncio(given: GlobalOptions) -> None:
    """Import asyncio without TLS, which is a third of its import time and which a client never uses."""
    if given.whole_process:
        with as_if_missing("ssl"), lazy_patterns():
            import asyncio  # noqa: F401


def _stored_session(given: GlobalOptions, folder: str | None, session_id: str | None) -> str | None:
    """The session that was named, else the latest one."""
    from wildgecu_tui.store import sessions

    db = given.db
    if not session_id:
        latest = sessions.latest(db, given.home.name, folder)
        return latest.id if latest else None
    session = sessions.get(db, session_id)
    if given.agent and session.agent != given.home.name:
        raise UserError(f"That session belongs to {session.agent}. Leave --agent out.")
    given.home = given.root.agent(session.agent)
    return session.id
