"""Reads a shell command just far enough for rules: what it may run, and whether that is one thing."""

import re
from dataclasses import dataclass
from itertools import dropwhile

# Every repeat is possessive and every closing quote optional, so the time stays linear.
_TOKEN = re.compile(
    r"""(?P<end><<<|[;|()`\n]|&(?!>))"""
    r"""|(?P<redirect>[0-9]*+&?[<>][<>&|]?)"""
    r"""|(?P<word>(?:'[^']*+'?|"(?:\\.|[^"\\])*+"?|\\.|[^\s;&|()`<>])++)""",
    re.DOTALL,
)
_SINGLE = re.compile(r"""(?:'[^']*+'|"(?:\\.|[^"\\`$])*+"|\\[^\n]|[^;&|<>()`$#\n'"\\])*+""", re.DOTALL)
_QUOTING = re.compile(r"""\$?['"]|\\""")
# Inside or after these, a quote may not mean what it seems to.
_NESTING = re.compile(r"\$[('{]|`|<<|#")
_ASSIGNMENT = re.compile(r"\w++\+?=")
_KEYWORD = re.compile(r"[!{}]|if|then|elif|else|while|until|do")
_WRAPPER = re.compile(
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
    command = command.replace("\\\n", "")
    found = _simple_commands(command)
    if _NESTING.search(command) or _has_wrapper(found):
        found += _simple_commands(_QUOTING.sub("", command))
    commands = {" ".join([name, *words[1:]]) for words in found for name in (words[0], _program(words))}
    return Parts(frozenset(commands), _has_wrapper(found))


def _simple_commands(command: str) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    previous = None
    for token in _TOKEN.finditer(command):
        if token.lastgroup == "end" or token[0] in _FIND_ACTIONS:
            groups.append([])
        elif token.lastgroup == "word" and previous != "redirect":
            groups[-1].append(_QUOTING.sub("", token[0]))
        previous = token.lastgroup
    return [words for group in groups if (words := list(dropwhile(_is_prelude, group)))]


def _is_prelude(word: str) -> bool:
    return bool(_KEYWORD.fullmatch(word) or _ASSIGNMENT.match(word))


def _program(words: list[str]) -> str:
    return words[0].rpartition("/")[2]


def _has_wrapper(commands: list[list[str]]) -> bool:
    return any(_WRAPPER.fullmatch(_program(words)) for words in commands)
