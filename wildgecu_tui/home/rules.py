"""Permission rules: `tool` or `tool(glob)`. An allow rule is read narrowly, and a deny rule widely.

An allow rule can end with `in FOLDER/`, to hold only in that working folder, or with `as DIGEST`, to hold
only for the very thing that the user was shown.
"""

import os
import re
import threading
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env, shell
from wildgecu_tui.home.config import edit_agent_config, section
from wildgecu_tui.home.home import Home
from wildgecu_tui.imports import lazy_pattern

NETWORK = "network"  # stands for the tool in the rules and approvals about a confined command's hosts
PATH_TOOLS = ("read_file", "write_file", "edit_file", "list_dir", "find_files", "grep")
# A deny rule for a tool on the right also stops the one on the left, which could do the same.
_STOPPED_BY = {
    "grep": ("read_file",),
    "edit_file": ("read_file", "write_file"),
    "write_file": ("edit_file",),
    "find_files": ("list_dir",),
}
_RULE = lazy_pattern(r"([A-Za-z0-9_*-]++)(?:\s*+\((.+)\))?", re.DOTALL)
_SCOPED = lazy_pattern(r"(.+\)) (?:in ([/~](?:.*[^)])?)|as ([0-9a-f]{12}))", re.DOTALL)
_SITE = lazy_pattern(r"[^/]*://[^/]*/")
_UPWARD = lazy_pattern(r"[/\\]\.\.([/\\;]|$)")
_OPENING = lazy_pattern(r"([A-Za-z0-9_*-]++)\s*+\(")
_ESCAPED = lazy_pattern(r"\[([*?[(])\]")
_WILDCARD = lazy_pattern(r"[*?[]")
_saving = threading.Lock()


class Rule(NamedTuple):
    tool: str  # in lower case; it may hold `*`
    glob: str  # empty when the rule is for every call of the tool
    folder: str = ""
    digest: str = ""


def parse(text: str) -> Rule:
    scoped = _SCOPED.fullmatch(text.strip())
    match = _RULE.fullmatch(scoped[1] if scoped else text.strip())
    if not match or (match[2] or "").isspace():
        raise UserError(f"'{text}' is not a rule. Write tool or tool(glob), such as bash(git status*).")
    return Rule(match[1].lower(), env.needed(match[2] or ""), *(scoped.groups("")[1:] if scoped else ()))


def check_rule(text: str) -> str:
    """The rule without the space around it, if it is well formed."""
    parse(text)
    return text.strip()


def exact(tool: str, subject: str) -> str:
    """The rule that allows this call and no other."""
    return f"{tool}({_verbatim(subject)})" if subject else tool


def within(tool: str, place: str) -> str:
    """The rule for all that lies under a folder or an address."""
    return f"{tool}({_verbatim(place).rstrip('/')}/*)"


def only_in(folder: Path) -> str:
    """The ending that ties a rule to a working folder."""
    return f" in {_verbatim(str(folder)).rstrip('/')}/"


def only_as(digest: str) -> str:
    return f" as {digest}"


def digest(*shown: str) -> str:
    import hashlib  # it loads OpenSSL, which a listing of jobs does not need

    return hashlib.sha256(repr(shown).encode()).hexdigest()[:12]


def allows(
    rules: Iterable[str], tool: str, subject: str, workdir: Path | None = None, digest: str = ""
) -> bool:
    """Whether a rule covers the call. A relative path in a rule starts at `workdir`."""
    for text in rules:
        try:
            rule = parse(text)
        except UserError:
            continue
        in_scope = rule.digest in ("", digest) and (not rule.folder or _is_folder(rule.folder, workdir))
        if in_scope and fnmatchcase(tool.lower(), rule.tool) and _allows(rule.glob, tool, subject, workdir):
            return True
    return False


def denies_every_call(rules: Iterable[str], tool: str) -> bool:
    """Whether a well-formed rule names the tool itself, with no glob."""
    bare = (text.strip().lower() for text in rules if "(" not in text)
    return any(fnmatchcase(tool.lower(), name) for name in bare)


def denying(rules: Iterable[str], tool: str, subject: str) -> str | None:
    """The first rule that refuses the call. A malformed one refuses all that it may have meant."""
    return denier(rules, tool)(subject)


def denier(rules: Iterable[str], tool: str) -> Callable[[str], str | None]:
    """`denying`, prepared for many subjects."""
    names = (tool.lower(), *_STOPPED_BY.get(tool, ()))
    widened = [(text, _widen(text)) for text in rules]
    relevant = [(text, rule) for text, rule in widened if any(fnmatchcase(n, rule.tool) for n in names)]
    if tool == NETWORK:  # a site that may not be fetched is closed to confined commands too
        relevant += [(text, rule) for text, rule in widened if rule.tool == "fetch_url" and rule.glob]
    path_globs = cache(_denied_paths)

    def first(subject: str) -> str | None:
        parts = shell.split(subject) if relevant and tool == "bash" else None
        for text, (_, glob, *_) in relevant:
            if not glob:
                return text
            if parts:
                denied = _denies_command(glob, subject, parts)
            elif tool in PATH_TOOLS:
                denied = any(fnmatchcase(subject.casefold(), each) for each in path_globs(glob))
            else:
                denied = any(_denies_text(glob, form) for form in _spellings(tool, subject))
            if denied and subject:
                return text
        return None

    return first


def save_allowed(home: Home, rule: str) -> None:
    """Add the rule to the agent's `config.yaml`."""

    def change(data: Any) -> None:
        allowed = section(section(data, "permissions", {}), "allow", [])
        if rule not in allowed:
            allowed.append(rule)

    with _saving:
        edit_agent_config(home, change)


def _allows(glob: str, tool: str, subject: str, workdir: Path | None) -> bool:
    if not glob:
        return True
    literal = _literal(glob)
    if literal == subject:
        return True
    if tool in PATH_TOOLS:
        return _allows_path(glob, subject, workdir)
    if tool == "fetch_url" and glob.count("/") == 2 and f"{literal}/" == subject:
        return True
    if literal is not None or (tool == "bash" and not shell.is_single(subject)):
        return False
    if tool == "fetch_url" and not _stays_in_place(glob, subject):
        return False
    return fnmatchcase(subject, glob) or (tool == "bash" and fnmatchcase(f"{subject} ", glob))


def _stays_in_place(glob: str, url: str) -> bool:
    """A wildcard in the host must not reach into the path, and the path must not climb out of the glob's."""
    wanted, site = _SITE.match(glob), _SITE.match(url)
    if wanted and site and not fnmatchcase(site[0], wanted[0]):
        return False
    return not _UPWARD.search(unquote(unquote(url.partition("?")[0])))


def _is_folder(glob: str, workdir: Path | None) -> bool:
    wanted = _resolved(f"{_expand_user(glob).rstrip('/')}/")
    return workdir is not None and fnmatchcase(os.path.realpath(workdir).rstrip("/") + "/", wanted)


def _allows_path(glob: str, path: str, workdir: Path | None) -> bool:
    glob = _expand_user(glob)
    if workdir and not glob.startswith(("/", "*")):
        glob = f"{_escape(str(workdir))}/{glob}"
    # Links are not followed in the last part, so a link that replaces an approved file is not approved.
    return fnmatchcase(path, _resolved(glob))


def _widen(text: str) -> Rule:
    try:
        return parse(text)
    except UserError:
        opening = _OPENING.match(text.strip())
        return Rule(opening[1].lower() if opening else "*", "")


def _denies_command(glob: str, command: str, parts: shell.Parts) -> bool:
    glob = " ".join(re.sub(r":\*$", "*", glob).split())  # Claude Code's rules end in `:*`
    globs = (glob, f"*[ /=]{glob}") if parts.wrapped else (glob,)
    commands = (" ".join(command.split()), *parts.commands)
    return any(fnmatchcase(part, each) for each in globs for part in commands)


def _spellings(tool: str, subject: str) -> list[str]:
    """The forms of a subject that deny rules are tried on: a host also as URLs, a URL also with its port."""
    if tool == NETWORK:
        return [subject, f"http://{subject}/", f"https://{subject}/"]
    if tool == "fetch_url" and (site := _SITE.match(subject)):
        port = 443 if subject.startswith("https:") else 80
        return [subject, f"{site[0][:-1]}:{port}/{subject[site.end() :]}"]
    return [subject]


def _denies_text(glob: str, subject: str) -> bool:
    """A URL is also tried without its escapes, its scheme and its last slash, as people write it."""
    wholes = (subject.casefold(), unquote(subject).casefold())
    forms = [form for whole in wholes for form in (whole, whole.partition("://")[2] or whole)]
    return any(fnmatchcase(each, glob.strip().casefold()) for f in forms for each in (f, f.rstrip("/")))


def _denied_paths(glob: str) -> set[str]:
    """A folder stands for all that is in it, and a relative path for that path in any folder."""
    glob = _expand_user(glob.strip()).removeprefix("./").rstrip("/")
    if glob and not glob.startswith(("/", "*")):
        glob = f"*/{glob}"
    inside = _resolved(f"{glob}/*")
    return {each.casefold() for each in (glob, f"{glob}/*", inside, inside.removesuffix("/*"))}


def _resolved(glob: str) -> str:
    """The glob with links followed in its leading folders, since it is matched against resolved paths."""
    parts = glob.split("/")
    folders = [_literal(part) for part in parts[:-1]] + [None]
    count = folders.index(None)
    if not glob.startswith("/") or "\0" in glob:
        return glob
    real = os.path.realpath("/" + "/".join(filter(None, folders[:count])))
    return "/".join([_escape(real).rstrip("/"), *parts[count:]])


def _expand_user(glob: str) -> str:
    first, slash, rest = glob.partition("/")
    return _escape(str(Path.home())) + slash + rest if first == "~" else glob


def _verbatim(text: str) -> str:
    # Left as it is, env(NAME) would be filled in when the saved rule is read back.
    return env.REFERENCE.sub(lambda match: match[0].replace("(", "[(]"), _escape(text))


def _escape(text: str) -> str:
    return _WILDCARD.sub(r"[\g<0>]", text)


def _literal(glob: str) -> str | None:
    """The one text that the glob matches, or None if it has a wildcard."""
    return None if _WILDCARD.search(_ESCAPED.sub("", glob)) else _ESCAPED.sub(r"\1", glob)
