"""Highlighted code."""

from fnmatch import fnmatchcase
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name
from pygments.token import Token, _TokenType
from textual.content import Content, Span

from wildgecu_tui.text import printable
from wildgecu_tui.tui.drawing.lines import Line, fold, indent, shade

_MOST_HIGHLIGHTED_CHARS = 20_000
_STYLES = {
    Token.Comment: "italic $text-muted",
    Token.Keyword: "$code-keyword",
    Token.Keyword.Constant: "$warning",
    Token.Operator.Word: "$code-keyword",
    Token.String: "$primary",
    Token.Number: "$warning",
    Token.Name.Attribute: "$warning",
    Token.Name.Builtin: "$secondary",
    Token.Name.Class: "$warning",
    Token.Name.Decorator: "$warning",
    Token.Name.Function: "$secondary",
    Token.Name.Tag: "$secondary",
    Token.Name.Variable: "$secondary",
    Token.Generic.Deleted: "$error",
    Token.Generic.Inserted: "$success",
    Token.Generic.Heading: "bold",
    Token.Generic.Subheading: "$secondary",
    Token.Generic.Prompt: "$text-muted",
}


def draw_code(code: str, language: str, width: int) -> list[Line]:
    lines = fold(highlight(printable(code).expandtabs(4), language.lower()), width - 2)
    return shade(indent(lines, Content(" ")), width, "on $surface")


def highlight(code: str, language: str) -> Content:
    lexer = _lexer(language)
    if lexer is None or len(code) > _MOST_HIGHLIGHTED_CHARS:
        return Content(code)
    spans, start = [], 0
    for token, text in lexer.get_tokens(code):
        end = min(start + len(text), len(code))
        if style := _style(token):
            spans.append(Span(start, end, style))
        start = end
    return Content(code, spans)


def language_of(path: str) -> str:
    """Guess the language from the file's name. Where several fit, the shortest name is the usual one."""
    name, known = path.rpartition("/")[2], get_all_lexers(plugins=False)
    claims = [it for it in known if it[1] and any(fnmatchcase(name, pattern) for pattern in it[2])]
    return str(min(claims, key=lambda claim: len(claim[0]))[1][0]) if claims else ""


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    # For a name that it does not know, Pygments would search every installed package.
    known = any(language in aliases for _, aliases, _, _ in get_all_lexers(plugins=False))
    return get_lexer_by_name(language, stripnl=False) if known else None


@cache
def _style(token: _TokenType) -> str:
    return _STYLES.get(token) or (_style(token.parent) if token.parent else "")
