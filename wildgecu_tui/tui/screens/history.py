"""Finding an earlier session by anything that was said in it."""

import time
from typing import NamedTuple

from textual.content import Content

from wildgecu_tui.store import sessions
from wildgecu_tui.store.search import search
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.text import one_line, span
from wildgecu_tui.tui.drawing.lines import short_path, spread
from wildgecu_tui.tui.screens.dialogs import Choice, Pick

_MOST = 100


class Place(NamedTuple):
    session: Session
    message_id: int = 0  # 0 stands for the session's end


class History(Pick[Place]):
    """The current agent's latest sessions. A search looks through those of all agents, its own first."""

    NOTHING = "No session to show. Each one is kept from its first message."

    def __init__(self) -> None:
        asking = self.app.team.asking(self.app.home)
        wanted = sessions.find(self.app.db, min(asking, default=self.app.chats.of(self.app.home).session_id))
        super().__init__(
            f"Sessions of {self.app.home.name}",
            current=Place(wanted) if wanted else None,
            placeholder="Search all that was said, with any agent",
        )

    def find(self, query: str) -> list[Choice[Place]]:
        db, agent = self.app.db, self.app.home.name
        if not query:
            return [Choice(Place(it), it.title) for it in sessions.recent(db, agent, limit=_MOST)]
        found: dict[str, Choice[Place]] = {}
        for hit in (*search(db, query, agent=agent), *search(db, query)):
            place = Place(hit.session, hit.message_id)
            snippet = "" if hit.snippet == hit.session.title else hit.snippet
            found.setdefault(hit.session.id, Choice(place, hit.session.title, snippet))
        return list(found.values())

    def present(self, choice: Choice[Place], label_width: int) -> Content:
        session, width = choice.value.session, min(84, self.app.size.width * 96 // 100) - 7
        activity = self.app.team.activities.get(session.id)
        age = time.time() - session.updated_at
        facts = [
            session.agent if session.agent != self.app.home.name else "",
            {"code": one_line(short_path(session.work_dir)[-24:]), "run": "run"}.get(session.kind, ""),
            "just now" if age < 60 else f"{span(age)} ago",
        ]
        right = Content.styled("  " + " · ".join(fact for fact in facts if fact), "$text-muted")
        if activity:
            right = Content.styled(
                "  ! needs approval" if activity.state == "approval" else "  working", "$warning"
            )
        row = spread(Content(one_line(choice.label, 200) or "Untitled"), right, width)
        if not choice.detail:
            return row
        return Content.assemble(row, "\n", (one_line(choice.detail.replace("**", ""), 200), "$text-muted"))
