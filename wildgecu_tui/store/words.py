"""What counts as a word, in the index and in a query.

SQLite splits text at spaces and punctuation. In a script that is written without spaces, each character is
therefore indexed as a word of its own, and a query asks for those characters in a row.
"""

import unicodedata
from itertools import groupby, pairwise

from wildgecu_tui.imports import lazy_pattern

GAP = "\u2063"  # an invisible separator, which can be taken out of a snippet again
_UNSPACED = lazy_pattern(
    "["
    "\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a00-\u1aaf"  # Myanmar, Khmer, the Tai scripts, Buginese
    "\u1b00-\u1b7f\ua980-\ua9df\uaa60-\uaadf"  # Balinese, Javanese, Tai Viet
    "\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # kana, Bopomofo
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\ua000-\ua48f"  # Han, Yi
    "\uac00-\ud7af"  # Korean has spaces, but joins its particles to the word before
    "]"
)
_MOST_WORDS = 32
# In a question these say nothing of its subject, but they would match every other question.
_ENGLISH_FILLER = """
    a about after all also am an and any are as at be been before being both but by can could d did do does
    doing for from had has have he her hers him his how i if in into is it its ll m me my of on or our re s
    she should so some t than that the their them then there these they this those to us ve was we were what
    when where which who whom whose why will with would you your
"""
_FILLER = frozenset(_ENGLISH_FILLER.split())


def spaced(text: str) -> str | None:
    """The text as it is indexed, or None if that is the text itself."""
    if text.isascii() or not _UNSPACED.search(composed := unicodedata.normalize("NFC", text)):
        return None
    return _UNSPACED.sub(lambda found: f"{GAP}{found[0]}{GAP}", composed)


def words(text: str) -> list[str]:
    """The runs of letters, digits and accents. A run in an unspaced script is one word."""
    runs = groupby(unicodedata.normalize("NFC", text), _character_class)
    found = ("".join(run) for kind, run in runs if kind)
    return [word for word in found if any(map(str.isalnum, word))][:_MOST_WORDS]


def keywords(question: str) -> list[str]:
    """The words of a question to search for.

    A run of a script without spaces may be a whole sentence, so each pair of its characters is a keyword too.
    """
    found: list[str] = []
    for word in words(question.lower()):
        letters = [letter for letter in word if letter.isalnum()] if spaced(word) else []
        found += [word, *map("".join, pairwise(letters))]
    telling = [word for word in found if word not in _FILLER] or found
    return list(dict.fromkeys(telling))[:_MOST_WORDS]


def phrase(word: str) -> str:
    """The word in FTS5's query language, where it cannot be taken for an operator."""
    return f'"{spaced(word) or word}"'


def _character_class(character: str) -> str:
    if not (character.isalnum() or unicodedata.category(character).startswith("M")):
        return ""
    return "unspaced" if _UNSPACED.match(character) else "spaced"
