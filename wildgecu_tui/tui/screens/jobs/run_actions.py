"""What the user can do with a run, on the Jobs, Inbox and Tasks tabs and after a test run."""

from textual.app import ComposeResult

from wildgecu_tui.protocol.checkpoints import GetDiff
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.protocol.jobs import RunJob
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.store import checkpoints, inbox, job_changes
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import one_line
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens.dialogs import Confirm
from wildgecu_tui.tui.screens.jobs.run_view import outcome, rules
from wildgecu_tui.tui.widgets.block_view import BlockView


class AllowRules(Confirm):
    def __init__(self, run: Run) -> None:
        text = f"From now on, {run.agent}'s job {one_line(run.job)} may do exactly this without asking:"
        super().__init__("Allow for this job", text, yes="Allow and run again")
        self._run = run

    def compose_body(self) -> ComposeResult:
        body = super().compose_body()
        view = BlockView()
        view.blocks = [rules(self._run)]
        yield next(iter(body))
        yield view
        yield from body


async def run_now(app: AppBase, agent: str, job: str, repeats: int = 0) -> Run:
    """Run the job and wait for its end. The run goes on if the app is closed meanwhile."""
    command = RunJob(job, agent=agent, detach=True, env=client_environment(), repeats=repeats)
    run = await app.engine.call(command, Run)
    app.announce(Changed("runs", agent))
    if app.current_mode not in ("Jobs", "Inbox"):
        app.notify(f"{job}: {outcome(run).plain}", severity="warning" if run.failed else "information")
    return run


async def allow_and_run(app: AppBase, run: Run) -> Run | None:
    if not await app.push_screen_wait(AllowRules(run)):
        return None
    job_changes.allow_denied(app.db, app.home, app.team.config, run)
    app.announce(Changed("jobs", run.agent))
    app.notify(f"Allowed. Running {run.job} again.", timeout=2)
    return await run_now(app, run.agent, run.job, run.id)


def changed_files(app: AppBase, run: Run | None) -> int:
    """How many files the run changed. Undone ones count too, since the diff screen can redo them."""
    return checkpoints.count_files(app.db, run.session_id) if run else 0


def show_diff(app: AppBase, run: Run) -> None:
    from wildgecu_tui.tui.screens.diff import DiffScreen

    with app.reporting():
        app.push_screen(DiffScreen(GetDiff.of_run(run), f"Changes of {one_line(run.name)}"))


async def undo(app: AppBase, run: Run) -> None:
    from wildgecu_tui.tui.screens.diff import take_back

    await take_back(app, GetDiff.of_run(run).undo())


def mark_read(app: AppBase, run: Run) -> None:
    if run.unread and not run.is_open:
        inbox.mark_read(app.db, run)
        app.announce(Changed("runs", run.agent))


def continue_in_chat(app: AppBase, run: Run) -> None:
    with app.reporting():
        mark_read(app, run)
        app.open_chat(run.agent, run.session_id)
