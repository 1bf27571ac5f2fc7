"""The released names of the Claude Code backend that took other arguments, or gave its own shapes."""

from wildgecu_tui.backends.base import Json
from wildgecu_tui.backends.claude.process import content_blocks
from wildgecu_tui.backends.external import handover
from wildgecu_tui.home.models import CLAUDE_CLI
from wildgecu_tui.store.messages import Message


def resume_point(messages: list[Message]) -> tuple[str, list[Message]]:
    kept, unseen = handover.resume_point(messages, CLAUDE_CLI)
    return kept.get("session", ""), unseen


def user_content(unseen: list[Message], budget: int) -> list[Json]:
    return content_blocks(handover.briefing(unseen, budget))


is_cli = property(lambda model: model.provider == CLAUDE_CLI)
