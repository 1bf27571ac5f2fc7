"""Full-text search over what users, agents and their delegates said."""

from sqlite3 import Row

from msgspec import Struct

from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Kind, report_body
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.values import Role
from wildgecu_tui.store.words import GAP, phrase, spaced, words
from wildgecu_tui.text import one_line

_OWN_IDS = "SELECT id FROM messages WHERE session_id IN (SELECT id FROM sessions WHERE agent = :agent)"
_MOST_LISTED = 20_000
_MOST_SCORED = 6_000


class Hit(Struct):
    session: Session
    message_id: int
    snippet: str
    kind: Kind = "user"
    created_at: float = 0


def search(
    db: Database,
    text: str,
    agent: str | None = None,
    role: Role | None = None,
    limit: int = 50,
    *,
    snippet_words: int = 16,
    any_word: bool = False,
) -> list[Hit]:
    """Messages with all the words, in any form. The last word may be unfinished. The newest come first.

    Not ranking them lets a common word stop at `limit`, however long the history is.
    """
    if not (wanted := words(text)):
        return []
    joined = (" OR " if any_word else " ").join
    as_typed, by_stem = joined(f'"{word}"' for word in wanted), joined(map(phrase, wanted))
    # Only `message_stems` indexes scripts without spaces, so for those it also completes the last word.
    unspaced = bool(spaced(text))
    queries = {"message_stems": by_stem + "*" * unspaced, "message_text": as_typed + "*"}
    rows: dict[int, Row] = {}
    with_agent = _belongs_to(db, agent)
    for index, query in queries.items():
        # In a script without spaces, the index counts each character as a word.
        characters = 3 if unspaced and index == "message_stems" else 1
        found = db.execute(
            f"WITH own AS ({_OWN_IDS}) SELECT m.session_id, m.id, snippet({index}, 0, '', '', '…', :words),"
            " m.kind, json_extract(m.rest, '$.created_at'),"
            " iif(json_extract(m.rest, '$.report') IS NULL, NULL, m.content)"
            f" {_matches(index, 'query', with_agent)} LIMIT :limit",
            {
                "query": query,
                "words": min(64, snippet_words * characters),
                "agent": agent,
                "role": role,
                "limit": limit,
            },
        )
        rows |= {row[1]: row for row in found}
    newest = [rows[message_id] for message_id in sorted(rows, reverse=True)][: limit if limit >= 0 else None]
    held = {session_id: sessions.get(db, session_id) for session_id in {row[0] for row in newest}}
    return [Hit(held[r[0]], r[1], _snippet(r[2], r[5], snippet_words), r[3], r[4]) for r in newest]


def _snippet(found: str, report: str | None, most_words: int) -> str:
    """A snippet that reaches into a report's header gives way to the report's first words."""
    snippet = " ".join(found.replace(GAP, "").split())
    if report is None or snippet.strip("…") in " ".join(said := report_body(report).split()):
        return snippet
    return one_line(" ".join(said[:most_words]) + "…" * (len(said) > most_words), most_words * 12)


def scores(db: Database, keywords: list[str], agent: str, role: Role | None, limit: int) -> dict[int, float]:
    """The ids of the messages that best fit any of the keywords, each with its BM25 score.

    Scoring is the slow part, so the candidates are limited to the newest messages with each keyword, and the
    newest with all of them.
    """
    phrases = [phrase(word) for word in keywords]
    queries = {f"query{n}": query for n, query in enumerate(dict.fromkeys([*phrases, " ".join(phrases)]))}
    with_agent = _belongs_to(db, agent)
    candidates = " UNION ALL ".join(
        f"SELECT * FROM (SELECT m.id {_matches('message_stems', name, with_agent)} LIMIT :each)"
        for name in queries
    )
    rows = db.execute(
        f"WITH own AS ({_OWN_IDS}) SELECT rowid, -bm25(message_stems) FROM message_stems"
        f" WHERE message_stems MATCH :any AND +rowid IN ({candidates})"
        " ORDER BY 2 DESC, 1 DESC LIMIT :limit",
        queries
        | {"any": " OR ".join(phrases), "each": _MOST_SCORED // len(queries)}
        | {"agent": agent, "role": role, "limit": limit},
    )
    return dict(map(tuple, rows))


def _matches(index: str, parameter: str, with_agent: str) -> str:
    """The clauses for the messages that match the query in that parameter, the newest first."""
    return (
        f"FROM {index} hit CROSS JOIN messages m ON m.id = hit.rowid"
        f" CROSS JOIN sessions s ON s.id = m.session_id WHERE {index} MATCH :{parameter} AND {with_agent}"
        " AND m.role = coalesce(:role, m.role) ORDER BY hit.rowid DESC"
    )


def _belongs_to(db: Database, agent: str | None) -> str:
    """The SQL condition that a hit belongs to the agent.

    For a short history, listing the agent's messages is quicker than looking up the session of every hit.
    """
    if agent is None or db.execute(f"{_OWN_IDS} LIMIT 1 OFFSET {_MOST_LISTED}", {"agent": agent}).fetchone():
        return "s.agent = coalesce(:agent, s.agent)"
    return "+hit.rowid IN own"  # without the +, the match would run once for each id
