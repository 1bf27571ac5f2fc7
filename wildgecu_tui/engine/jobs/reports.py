"""Takes a run's result into a conversation: a task's to its caller, a job's to its agent's latest chat."""

from wildgecu_tui.access.outside_text import holds_outside_text
from wildgecu_tui.home.jobs import JobSettings
from wildgecu_tui.store import mail, messages, sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Message, ReportHead
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.task_list import changes_in_words
from wildgecu_tui.text import clip

_MAX_CHARS = 30_000


def post(db: Database, run: Run, settings: JobSettings) -> str:
    """Call it in the transaction that ends the run, so that the report is sent exactly once.

    Gives the session that it goes to, if any.
    """
    if run.caller_session:
        session_id = run.caller_session
    elif settings.deliver == "chat" and run.unread:
        # An empty chat counts, since that is the one on the screen after /new.
        latest = sessions.recent(db, run.agent, telegram=False, limit=1, empty_too=True)
        session_id = (latest[0] if latest else sessions.create(db, Session(run.agent, title=run.job))).id
    else:
        return ""
    what = f'{run.name} ("{run.title}") by {run.agent}' if run.is_task else f"your job {run.job}"
    report = Message(
        "user",
        f"[Not from the user: {what} ended with the status {run.state}.]\n\n{clip(run.report, _MAX_CHARS)}",
        agent=run.agent,
        outside=holds_outside_text(messages.context(db, run.session_id)),
        report=ReportHead(
            run.id, run.name, run.status, run.title, run.cost_usd, run.checked, changes_in_words(db, run)
        ),
    )
    # Whoever stopped a task knows of it, so that is no reason to pay for a turn.
    mail.post(db, session_id, report, wakes=run.is_task and run.status != "interrupted")
    return session_id
