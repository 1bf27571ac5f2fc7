"""Tells a user who is away of a run's result or question, and of a budget that is spent."""

import asyncio
import logging
from collections.abc import Awaitable
from dataclasses import dataclass, field
from functools import partial

from wildgecu_tui.agent.budget import BudgetReached
from wildgecu_tui.engine import notify_urls
from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.engine.runs.runner import RunFinished, RunWaiting
from wildgecu_tui.engine.telegram.account import find_account
from wildgecu_tui.engine.telegram.service import Telegram
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.telegram import load_pairing
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import once, runs, usage
from wildgecu_tui.store.once import DAY, Occasion
from wildgecu_tui.store.runs import GLYPHS, Run
from wildgecu_tui.store.task_list import how_to_answer
from wildgecu_tui.text import clip, printable, visible

log = logging.getLogger(__name__)

MAX_BODY_CHARS = 10_000
_FAILURES = {
    "blocked": "is blocked",
    "error": "failed",
    "timeout": "timed out",
    "interrupted": "was cut short",
}
_CUT_SHORT = "The engine stopped before this was sent."


@dataclass
class _Note:
    title: str
    body: str  # Markdown
    failure: bool
    occasion: Occasion | None = None  # set for news that is sent only once in a while
    quiet_seconds: float = DAY
    run: Run | None = None
    arrived: bool = False  # whether it has reached at least one destination
    problems: list[str] = field(default_factory=list)


class Notifier(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._sending: set[asyncio.Task[None]] = set()
        self._ended = False

    @property
    def busy(self) -> bool:
        return bool(self._sending)

    def on(self, fact: object) -> None:
        match fact:
            case RunWaiting() if fact.settings.notify != "never":
                self._begin(_about_question(fact.run))
            case RunFinished(run=run) if run.is_task:
                # An agent's task reports to that agent, and whoever stopped a task knows of it.
                if fact.to_deliver and not run.caller_session and run.status != "interrupted":
                    self._begin(_about_run(run))
            case RunFinished(run=run):
                if run.status in ("success", "silent") and run.source != "draft":
                    once.release(self.engine.db, Occasion(run.agent, f"job {run.job}"))
                if fact.to_deliver:
                    self._begin(_about_run(run))
            case BudgetReached():
                self._begin(_about_budget(fact))

    async def run(self) -> None:
        try:
            await asyncio.Future()
        finally:
            self._ended = True
            for task in self._sending:
                task.cancel()
            await asyncio.gather(*self._sending, return_exceptions=True)

    def _begin(self, note: _Note) -> None:
        try:
            config = self.engine.runtime.settings.config()
        except UserError:  # Without a config there is no destination to send to.
            return
        if not config.notify_urls and not config.telegram_token:
            return
        if note.occasion and not once.claim(self.engine.db, note.occasion, note.quiet_seconds):
            return
        if self._ended:
            note.problems.append(_CUT_SHORT)
            self._record(note)
            return
        task = asyncio.create_task(self._deliver(note, config))
        self._sending.add(task)
        task.add_done_callback(partial(self._finished, note))

    async def _deliver(self, note: _Note, config: Config) -> None:
        async def to_url(url: str) -> None:
            send = partial(notify_urls.send, failure=note.failure, if_cut=_way_to(note.run))
            await asyncio.to_thread(send, url, note.title, note.body)
            note.arrived = True

        urls = enumerate(config.notify_urls, 1)
        await asyncio.gather(
            _attempt(note, "Telegram", self._to_telegram(note, config)),
            *(_attempt(note, notify_urls.label(number, url), to_url(url)) for number, url in urls),
        )

    async def _to_telegram(self, note: _Note, config: Config) -> None:
        async def to_user(user: int) -> None:
            await api.send(user, text, buttons)
            note.arrived = True

        users = load_pairing(self.engine.home).allowed if config.telegram_token else []
        if not users or not (account := find_account(config)):
            return
        api = await self.engine.service(Telegram).api(account)
        from wildgecu_tui.engine.telegram.markdown import from_markdown
        from wildgecu_tui.engine.telegram.run_card import RunCard

        # Only the daemon's bot would hear a button or a reply.
        if note.run and self.engine.mode == "daemon" and (card := RunCard.of(note.run)):
            text, buttons = card.text(), card.buttons
        else:
            text, buttons = await asyncio.to_thread(from_markdown, note.body, note.title), []
        await asyncio.gather(*(_attempt(note, f"Telegram user {user}", to_user(user)) for user in users))

    def _finished(self, note: _Note, task: asyncio.Task[None]) -> None:
        self._sending.discard(task)
        if task.cancelled():
            note.problems.append(_CUT_SHORT)
        self._record(note)

    def _record(self, note: _Note) -> None:
        # Nobody was told, so the occasion is released and the next notice does not count as a repeat.
        if note.occasion and not note.arrived:
            once.release(self.engine.db, note.occasion)
        if not note.problems:
            return
        problems = "\n".join(note.problems)
        log.warning("The notification '%s' was not delivered. %s", note.title, problems)
        if note.run:
            runs.update(self.engine.db, note.run, delivery_error=problems)
            self.engine.publish(Changed("runs", note.run.agent))


async def _attempt(note: _Note, where: str, sending: Awaitable[None]) -> None:
    try:
        await sending
    except UserError as error:
        note.problems.append(f"{where}: {error}")
    except Exception as error:
        # Only the error's type is logged, since a library's message could hold the URL.
        note.problems.append(f"{where}: Sending failed with {type(error).__name__}.")


def _about_question(run: Run) -> _Note:
    """The notice of a run's question. How to answer comes first, since some services cut long texts."""
    body = f"`{how_to_answer(run)}` answers it, and `wildgecu inbox show {run.id}` shows all that it asks."
    title = f"{GLYPHS[run.status]} {run.name} ({run.agent}) waits for you"
    return _Note(title, f"{body}\n\n{visible(run.wants)}", failure=False, run=run)


def _about_run(run: Run) -> _Note:
    title = f"{GLYPHS[run.status]} {run.name} ({run.agent}) {_FAILURES.get(run.status, '')}".rstrip()
    report = printable(run.report).strip()
    parts = [clip(report, MAX_BODY_CHARS) or "The reply was empty."]
    if len(report) > MAX_BODY_CHARS:
        parts.append(f"`wildgecu inbox show {run.id}` has all of it.")
    if run.is_task:
        return _Note(title, "\n\n".join([run.title, *parts]), failure=run.failed, run=run)
    if run.denied:
        parts.append(f"`wildgecu inbox allow {run.id}` allows that and runs it again.")
    if not run.failed:
        return _Note(title, "\n\n".join(parts), failure=False, run=run)
    parts.append("If this keeps happening, you hear of it once a day.")
    occasion = Occasion(run.agent, f"job {run.job}", run.status)
    return _Note(title, "\n\n".join(parts), failure=True, occasion=occasion, run=run)


def _way_to(run: Run | None) -> str:
    """How to reach the run, in few words, since a text message has little room."""
    if run is None:
        return ""
    if run.status == "waiting":
        return f"To answer: `wildgecu inbox answer {run.id}`"
    allow = f" To allow it: `wildgecu inbox allow {run.id}`" if run.denied and not run.is_task else ""
    return f"In full: `wildgecu inbox show {run.id}`{allow}"


def _about_budget(fact: BudgetReached) -> _Note:
    """The notice of a spent budget. A limit that is raised and then reached again gets a new notice."""
    limit = fact.limit
    period = usage.start_of("day" if limit.key.startswith("daily") else "month")
    occasion = Occasion(limit.agent or "", f"budget {limit.key}", f"{limit.allowed:g} from {period:.0f}")
    title = f"! The budget of {limit.whose} is spent"
    return _Note(title, fact.message, failure=True, occasion=occasion, quiet_seconds=32 * DAY)
