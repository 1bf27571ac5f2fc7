"""Finds tools and skills by a few words, with the ranking and the stemming of SQLite's full-text search."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing

_NAME_WEIGHT = 4.0
_MAX_WORDS = 50


def best_first(query: str, descriptions: Mapping[str, str]) -> list[str]:
    """The names that match any word of the query. Those that it spells out come first."""
    typed = set(re.findall(r"[\w.-]+", query.lower()))
    exact = [name for name in descriptions if typed & {name.lower(), name.lower().split("__", 2)[-1]}]
    words = _words(query).split()[:_MAX_WORDS]
    if not words:
        return exact
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE items USING fts5(key UNINDEXED, name, text, tokenize=porter)")
        rows = ((name, _words(name), _words(text)) for name, text in descriptions.items())
        db.executemany("INSERT INTO items VALUES (?, ?, ?)", rows)
        ranked = db.execute(
            "SELECT key FROM items WHERE items MATCH ? ORDER BY bm25(items, 0, ?, 1), rowid",
            (" OR ".join(f'"{word}"' for word in words), _NAME_WEIGHT),
        ).fetchall()
    # Scripts without spaces have no words for the index to find.
    within = (n for n, text in descriptions.items() if any(w in text for w in words if not w.isascii()))
    return list(dict.fromkeys([*exact, *(name for (name,) in ranked), *within]))


def _words(text: str) -> str:
    """The text as separate words, with snake_case, kebab-case and camelCase names split up."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{3})", " ", text)))
