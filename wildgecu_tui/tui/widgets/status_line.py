"""The line under the chat: who answers, how full the context is, what is spent, where jobs run."""

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.home.config import describe_agent
from wildgecu_tui.home.models import short_name
from wildgecu_tui.store import usage
from wildgecu_tui.text import dollars, one_line
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.chat.conversation import Conversation
from wildgecu_tui.tui.drawing.lines import clickable

_SEPARATOR = Content.styled(" · ", "$text-disabled")
_NEARLY_FULL = 0.8


class StatusLine(Widget):
    app: AppBase
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._spent: Content | None = None

    def outdate_spending(self) -> None:
        self._spent = None
        self.refresh()

    def render(self) -> Content:
        conversation = self.app.chats.of(self.app.home)
        if self._spent is None:
            self._spent = clickable(self._spending(), "app.show_tab('Usage')")
        percent = conversation.state.context_percent
        context = _gauge(f"context {percent}%", percent / 100) if percent else Content()
        parts = [self._models(conversation), _routing(conversation), context, self._spent, self._engine()]
        parts = [part for part in parts if part]
        while len(parts) > 2 and _SEPARATOR.join(parts).cell_length > self.size.width:
            parts.pop()
        return _SEPARATOR.join(parts)

    def _spending(self) -> Content:
        """The limit that is nearest to being reached or, with no budget, today's total."""
        db, home = self.app.db, self.app.home
        limits = usage.limits(db, self.app.team.config.budget)
        limits += usage.limits(db, describe_agent(home).budget, home.name)
        if limit := max(limits, key=lambda limit: limit.share, default=None):
            period = "today" if limit.key.startswith("daily") else "this month"
            used = limit.amount(limit.used).removesuffix(" tokens")
            return _gauge(
                f"{period} {used} of {limit.amount(limit.allowed).removesuffix('.00')}", limit.share
            )
        today, unpriced = usage.spent_since(db, usage.start_of("day"))
        if unpriced and not today.cost_usd:
            return Content("cost unknown")
        return Content(f"today {dollars(today.cost_usd)}{' + unknown' if unpriced else ''}")

    def _models(self, conversation: Conversation) -> Content:
        state = conversation.state
        primary = (
            one_line(short_name(state.model or self.app.team.model(conversation.home)), 32) or "no model"
        )
        effort = f" {state.effort}" if state.effort else ""
        escalation = f" ↑ {one_line(short_name(state.escalation), 24)}" if state.escalation else ""
        return clickable(
            Content.assemble((primary, "$foreground"), effort, escalation), "screen.command('/model')"
        )

    def _engine(self) -> Content:
        engine = self.app.engine
        if engine.problem:
            return Content.styled("no engine", "$error")
        if engine.status.mode == "daemon":
            return Content("jobs run in the daemon")
        if not engine.status.running:
            return Content("starting the engine…")
        return Content("jobs run while this is open" if self.app.team.agenda.active_jobs else "")


def _routing(conversation: Conversation) -> Content:
    state = conversation.state
    target = one_line(short_name(state.escalation), 24) or "escalation"
    if state.pin:
        pinned = target if state.pin == "escalation" else "the primary"
        return Content.styled(f"pinned to {pinned}, /auto lifts it", "$secondary")
    return Content.styled(f"{target} awaits your answer, /auto leaves" if state.waiting else "", "$secondary")


def _gauge(text: str, share: float) -> Content:
    return Content.styled(f"! {text}", "$warning") if share >= _NEARLY_FULL else Content(text)
