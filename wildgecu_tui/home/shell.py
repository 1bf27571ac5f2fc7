"""Reads a shell command just far enough for rules: what it may run, and whether that is one thing."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, groupby
from typing import TYPE_CHECKING

from wildgecu_tui.imports import lazy_pattern

if TYPE_CHECKING:
    from tree_sitter import Node

# This lists what a single command may consist of. The parser is not used for allow rules, since a misreading
# would run a command unasked.
_SINGLE = lazy_pattern(r"""(?:'[^']*+'|"(?:\\.|[^"\\`$])*+"|\\[^\n]|[^;&|<>()`$#\n'"\\])*+""", re.DOTALL)
_QUOTING = lazy_pattern(r"""\$?['"]|\\""")
_REDIRECTION = lazy_pattern(r"(?<![0-9])[0-9]*+&?(?!<[<(]|>\()(?<!<)[<>][<>&|]?[ \t]*+[^\s;&|()`<>]*+")
_OPERATOR = lazy_pattern(r"<<<|[<>]?[;&|()`\n]")
# The grammar overlooks commands in or after these: in a here-document, or on a line that starts with `\\`.
_MISREAD = lazy_pattern(r"\$[('{]|`|<<|#|(?:^|\s)\\")
_CONTINUED = lazy_pattern(r"\\\n|(\\.|\s#[^\n]*+)")
_MAX_OPERATORS = 1000  # the parser's memory grows with the square of a broken pipeline's length
_ASSIGNMENT = lazy_pattern(r"\w++\+?=")
_KEYWORD = lazy_pattern(r"[!{}]|if|then|elif|else|while|until|do")
_WRAPPER = lazy_pattern(
    r"(?:ba|da|z|k|c|tc|fi|a)?sh|busybox|eval|exec|source|\.|command|builtin|trap|alias|function|coproc"
    r"|sudo|doas|su|runuser|env|time|timeout|nice|ionice|nohup|setsid|stdbuf|flock|chroot|caffeinate"
    r"|xargs|parallel|watch|script|strace|ssh|uv|uvx|poetry|npx|\$.*",
    re.DOTALL,
)
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


@dataclass(frozen=True)
class Parts:
    """Each simple command, with single spaces, and without quotes, assignments and redirections."""

    commands: frozenset[str]
    wrapped: bool  # some program runs its arguments or its input, so any word may begin a command


def is_single(command: str) -> bool:
    """Whether nothing in the command is chained, substituted or redirected."""
    return _SINGLE.fullmatch(command.strip()) is not None


def split(command: str) -> Parts:
    """What the command may run. Where the shell could read it in two ways, both are given."""
    # A backslash joins two lines, unless it is escaped or ends a comment.
    joined = {command, command.replace("\\\n", ""), _CONTINUED.sub(r"\1", command)}
    readings = joined | {"\n".join(text.split("`")[1::2]) for text in joined}
    found, understood = list[list[str]](), True
    for text in readings:
        tree = _parse(text)
        found += _simple_commands(_words_by_command(tree)) if tree else []
        understood = understood and tree is not None and not tree.has_error
    if not understood or _MISREAD.search(command) or _has_wrapper(found):
        for text in readings:
            bare = _REDIRECTION.sub(" ", _QUOTING.sub("", text))
            found += _simple_commands(piece.split() for piece in _OPERATOR.split(bare))
    commands = {" ".join([name, *words[1:]]) for words in found for name in (words[0], _program(words))}
    return Parts(frozenset(commands), _has_wrapper(found) or not understood)


def _parse(command: str) -> "Node | None":
    if command.count("|") + command.count("<") > _MAX_OPERATORS:
        return None
    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    return parser.parse(command.encode(errors="replace")).root_node


def _words_by_command(tree: "Node") -> Iterator[list[str]]:
    pending: list[tuple[Node, list[Node]]] = [(tree, [])]
    while pending:
        node, strays = pending.pop()
        redirects = [child for child in node.children if child.type.endswith("_redirect")]
        # The grammar takes the words after a redirection for more of its targets.
        strays = [
            word for each in redirects for word in each.children_by_field_name("destination")[1:]
        ] + strays
        inner = [child for child in node.children if not child.type.endswith("_redirect")]
        if node.type in ("command", "declaration_command", "unset_command", "test_command"):
            words = (
                child
                for child in (*inner, *strays)
                if child.type != "variable_assignment" or node.type != "command"
            )
            yield [_QUOTING.sub("", (word.text or b"").decode()) for word in words]
            strays = []
        pending += [(child, []) for child in (*inner[:-1], *redirects)] + [
            (child, strays) for child in inner[-1:]
        ]


def _simple_commands(groups: Iterable[list[str]]) -> list[list[str]]:
    pieces = (
        piece
        for group in groups
        for action, piece in groupby(group, _FIND_ACTIONS.__contains__)
        if not action
    )
    return [words for piece in pieces if (words := list(dropwhile(_is_prelude, piece)))]


def _is_prelude(word: str) -> bool:
    return bool(_KEYWORD.fullmatch(word) or _ASSIGNMENT.match(word))


def _program(words: list[str]) -> str:
    return words[0].rpartition("/")[2]


def _has_wrapper(commands: list[list[str]]) -> bool:
    return any(_WRAPPER.fullmatch(_program(words)) for words in commands)
