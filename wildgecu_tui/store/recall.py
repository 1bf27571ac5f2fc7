"""The passages of an agent's history that best answer a question, in a text of a fixed size."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from wildgecu_tui.store.db import Database
from wildgecu_tui.store.search import scores
from wildgecu_tui.store.values import Role
from wildgecu_tui.store.words import GAP, keywords, phrase

MAX_CHARS = 4_000
_MOST_HITS = 100
# An answer often lacks the words of the question before it. So a hit lends half of its score to the turns
# beside it, and a quarter to the next ones.
_LENT = (0.5, 0.25)
_DATED = 2  # a turn counts this many times over if the question names its month
# How much is shown of a turn, by its rank. The later ones get a line, from which a model can search again.
_CHARS_BY_RANK = (900, 500, 300, 300, 200, 200, 200, 200)
_LINE_CHARS = 80
_WITH_NEIGHBOURS = 3  # so many of the best are shown with the turns around them, however those score
_MATCH = re.compile("\x02([^\x03]*)\x03")


class Said(NamedTuple):
    id: int
    session_id: str
    speaker: str
    content: str
    at: float
    run: str  # the title of its session, if that was a run


@dataclass
class _Excerpt:
    said: Said
    previous: int  # the id of the turn before it
    text: str


def recall(
    db: Database,
    question: str,
    agent: str,
    day: Callable[[float], date],
    role: Role | None = None,
    asking: tuple[str, int] = ("", 0),
) -> str:
    """The best passage comes first. `asking` is the session and the id of the prompt that led to this."""
    if not (wanted := keywords(question)):
        return ""
    history = _History(db, role, asking)
    own = scores(db, wanted, agent, role, _MOST_HITS)
    excerpts: dict[int, _Excerpt] = {}
    text = ""
    for said, most in _by_worth(history, own, lambda said: _names_month(question, day(said.at))):
        if any(said.content == other.said.content for other in excerpts.values() if other.said != said):
            continue  # A repeated text is shown once, since a job can report the same thing every day.
        earlier, later = history.around(said)
        if said.id in own and len(said.content) > most:
            shown = _around_matches(db, said, wanted, most)
        else:  # a neighbour is shown from the side on which it touches its hit
            shown = _cut(said.content, most, from_end=_score(own, later) > _score(own, earlier))
        if said.id not in excerpts or len(shown) > len(excerpts[said.id].text):
            more = excerpts | {said.id: _Excerpt(said, earlier.id if earlier else 0, shown)}
            if len(longer := _written(more, day)) > MAX_CHARS:
                break
            excerpts, text = more, longer
    return text


class _History:
    """Reads the turns that may be recalled. The one that is asking is not among them."""

    def __init__(self, db: Database, role: Role | None, asking: tuple[str, int]) -> None:
        self._db, self._limits = db, {"role": role, "session": asking[0], "prompt": asking[1]}
        self._around: dict[int, tuple[Said | None, Said | None]] = {}

    def find(self, message_id: int) -> Said | None:
        return self._first("m.id = :id", id=message_id)

    def around(self, said: Said) -> tuple[Said | None, Said | None]:
        if said.id not in self._around:
            place = {"id": said.id, "own": said.session_id}
            self._around[said.id] = (
                self._first("m.session_id = :own AND m.id < :id ORDER BY m.id DESC", **place),
                self._first("m.session_id = :own AND m.id > :id ORDER BY m.id", **place),
            )
        return self._around[said.id]

    def outwards(self, said: Said, side: int) -> Iterator[Said]:
        """The turns before it (side 0) or after it (side 1), the nearest first."""
        while neighbour := self.around(said)[side]:
            yield (said := neighbour)

    def _first(self, clause: str, **values: object) -> Said | None:
        row = self._db.execute(
            "SELECT m.id, m.session_id, CASE m.kind WHEN 'assistant' THEN 'you'"
            " WHEN 'user' THEN coalesce(json_extract(m.rest, '$.report.name'), 'user')"
            " ELSE coalesce(nullif(json_extract(m.rest, '$.steps[#-1].agent'), s.agent), 'helper') END,"
            " m.content, json_extract(m.rest, '$.created_at'), iif(s.kind = 'run', s.title, '')"
            " FROM said m CROSS JOIN sessions s ON s.id = m.session_id"
            " WHERE m.role = coalesce(:role, m.role) AND NOT (m.session_id = :session AND m.id >= :prompt)"
            f" AND {clause} LIMIT 1",
            self._limits | values,
        ).fetchone()
        return Said(*row) if row else None


def _by_worth(
    history: _History, own: dict[int, float], dated: Callable[[Said], bool]
) -> Iterator[tuple[Said, int]]:
    """The hits and their neighbours, the best first, each with the number of characters that it may take."""
    worth: defaultdict[Said, float] = defaultdict(float)
    for hit in filter(None, map(history.find, own)):
        score = own[hit.id] * (_DATED if dated(hit) else 1)
        # A job's prompt is the same at every run, so it only lends to its report.
        if not hit.run or history.around(hit)[0]:
            worth[hit] += score
        for side in (0, 1):
            for share, neighbour in zip(_LENT, history.outwards(hit, side), strict=False):
                worth[neighbour] += score * share
    for rank, said in enumerate(sorted(worth, key=lambda said: (-worth[said], -said.id))):
        yield said, _CHARS_BY_RANK[rank] if rank < len(_CHARS_BY_RANK) else _LINE_CHARS
        if rank < _WITH_NEIGHBOURS:
            yield from ((neighbour, _LINE_CHARS) for neighbour in history.around(said) if neighbour)


def _names_month(question: str, day: date) -> bool:
    """Whether the question names the day's month, as "last March" or "2026-03" do.

    The word "may" is a month only with a capital.
    """
    return bool(re.search(rf"\b({day:%B}|{day:%Y-%m})\b", question, 0 if day.month == 5 else re.IGNORECASE))


def _score(own: dict[int, float], said: Said | None) -> float:
    return own.get(said.id, 0) if said else 0


def _cut(text: str, most: int, *, from_end: bool = False) -> str:
    if len(text) <= most:
        return text
    return f"…{text[-most:]}" if from_end else f"{text[:most]}…"


def _around_matches(db: Database, said: Said, wanted: list[str], most: int) -> str:
    """The stretch of a long turn that holds the most keywords."""
    (marked,) = db.execute(
        "SELECT highlight(message_stems, 0, char(2), char(3)) FROM message_stems"
        " WHERE message_stems MATCH ? AND rowid = ?",
        (" OR ".join(map(phrase, wanted)), said.id),
    ).fetchone()
    marked = marked.replace(GAP, "")
    text = _MATCH.sub(r"\1", marked)
    matches = [(found.start() - 2 * n, found[1].lower()) for n, found in enumerate(_MATCH.finditer(marked))]
    matches = matches[:200]
    last = len(text) - most

    def worth(start: int) -> float:
        """A stretch's score.

        It is doubled at the text's start or end, where one cut is easier to follow than two.
        """
        held = {word for at, word in matches if start <= at <= start + most - len(word)}
        return len(held) * (2 if start in (0, last) else 1)

    start = max([0, last, *(min(last, max(0, at - most // 4)) for at, _ in matches)], key=worth)
    return "…" * (start > 0) + _cut(text[start:], most)


def _written(excerpts: dict[int, _Excerpt], day: Callable[[float], date]) -> str:
    """The excerpts as text, grouped by session and day, each group in order under its date."""
    days: defaultdict[tuple[str, date], list[_Excerpt]] = defaultdict(list)
    for excerpt in excerpts.values():
        days[excerpt.said.session_id, day(excerpt.said.at)].append(excerpt)
    lines = []
    for (_, when), passage in days.items():
        run = passage[0].said.run
        lines.append(f"[{when}, run of {run}]" if run else f"[{when}]")
        for number, excerpt in enumerate(sorted(passage, key=lambda excerpt: excerpt.said.id)):
            lines += ["…"] * (number > 0 and excerpt.previous not in excerpts)
            lines.append(f"{excerpt.said.speaker}: {excerpt.text}")
    return "\n".join(lines)
