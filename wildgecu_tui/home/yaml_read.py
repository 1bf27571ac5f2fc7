"""YAML into typed structs, with the line of every mistake.

The wanted type decides what a scalar means, so `name: 2024` and `name: no` stay text.
"""

import math
import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect, structs

from wildgecu_tui.home.files import MAX_BYTES, FileError
from wildgecu_tui.imports import lazy_pattern, lazy_patterns
from wildgecu_tui.text import did_you_mean, one_line

with lazy_patterns():  # PyYAML's largest pattern is for its own reader, which libyaml usually replaces.
    import yaml

T = TypeVar("T", bound=msgspec.Struct)
Warn = Callable[[str], object]

_NULL = "tag:yaml.org,2002:null"
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_MAX_VALUES = 100_000
_MAX_CHARS = 2 * MAX_BYTES
_MAX_BRACKETS = 2_000  # libyaml recurses once for each
_MAX_WARNINGS = 50
_PASTED_SPACE = lazy_pattern("[\u00a0\u2007\u202f]")
_JSON_VALUE = lazy_pattern(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[-+]?[0-9]{1,2})?", re.IGNORECASE)
_type_info, _fields = cache(inspect.type_info), cache(structs.fields)


def ignore(_warning: str) -> None:
    """The `Warn` of callers that have nowhere to show a warning."""


def decode(
    text: str,
    into: type[T],
    path: Path,
    *,
    first_line: int = 1,
    expand: Callable[[str], str] = str,
    warn: Warn = ignore,
) -> T:
    """Read `text`, which begins at `first_line` of `path`. Every scalar goes through `expand`."""
    reader = _Reader(path, first_line, expand, warn)
    root = compose(text, path, first_line)
    if root is None or root.tag == _NULL:
        root = yaml.MappingNode("", [], start_mark=yaml.Mark("", 0, 0, 0, None, 0))
    return msgspec.convert(reader.struct(root, into, "the file"), into)


def compose(text: str, path: Path, first_line: int = 1) -> yaml.Node | None:
    shallow = text.count("[") + text.count("{") + text.count("- ") + text.count("? ") < _MAX_BRACKETS
    try:
        root: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader if shallow else yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        index = mark.line if mark else 0
        raise FileError(path, _syntax_problem(error, text, index), first_line + index) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise FileError(path, "this holds control characters. Save it as plain UTF-8 text.") from error
    except RecursionError as error:
        raise FileError(path, "this is nested too deeply to be read.") from error
    if root is not None:
        _check_size(root, path, first_line)
    return root


def _check_size(root: yaml.Node, path: Path, first_line: int) -> None:
    """Refuse a document that is too large with its aliases expanded, as even a small file can be."""
    nodes, characters = [root], 0
    for node in nodes:
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
        else:
            nodes += chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        if len(nodes) > _MAX_VALUES or characters > _MAX_CHARS:
            problem = "this holds too many values, counting what its aliases repeat. Make it smaller."
            raise FileError(path, problem, first_line + node.start_mark.line)


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, index: int) -> str:
    line = "".join(text.split("\n")[index : index + 1])
    if line.startswith("```"):
        return "this is a Markdown code fence. Delete it, and the one at the end."
    if pasted := _PASTED_SPACE.search("\n".join(text.split("\n")[max(0, index - 1) : index + 1])):
        return (
            f"a no-break space (U+{ord(pasted[0]):04X}) is on this line or the one above. Type a plain one."
        )
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "this is indented with a tab. YAML needs spaces."
    if line.partition(":")[2].strip().startswith(("*", "@", "%", "`")):
        return "a value that starts with *, @ or % needs quotes around it."
    return f"this is not valid YAML ({error.problem}). Check the indentation and the quotes."


class _Reader(msgspec.Struct):
    path: Path
    first_line: int
    expand: Callable[[str], str]
    warn: Warn
    unknown_keys: int = 0

    def value(self, node: yaml.Node, wanted: inspect.Type, key: str) -> Any:
        match wanted:
            case inspect.UnionType(types=types):
                return self.value(node, next(t for t in types if not isinstance(t, inspect.NoneType)), key)
            case inspect.StructType():
                return self.struct(node, wanted.cls, key)
            case inspect.DictType(value_type=inspect.AnyType()):
                return {name: self.data(child) for name, _, child in self.pairs(node, key, nulls=True)}
            case inspect.DictType(value_type=item):
                return self.entries(node, item, key)
            case inspect.ListType(item_type=item):
                children = node.value if isinstance(node, yaml.SequenceNode) else [node]
                return [self.value(child, item, key) for child in children if child.tag != _NULL]
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(node, f"{key} must be a single value. If it is one, put it in quotes.")
        return self.scalar(node, wanted, key)

    def entries(self, node: yaml.Node, item: inspect.Type, key: str) -> dict[str, Any]:
        """A mapping's entries.

        A broken one is left out with a warning if its type has `SKIPPED_IF_BROKEN`.
        """
        found = {}
        for name, _, child in self.pairs(node, key):
            try:
                found[name] = self.value(child, item, f"'{name}'")
            except FileError as error:
                if not (isinstance(item, inspect.StructType) and hasattr(item.cls, "SKIPPED_IF_BROKEN")):
                    raise
                self.warn(f"{error} Until then, '{one_line(name)}' is left out.")
        return found

    def data(self, node: yaml.Node) -> Any:
        """A value of no set type, read as JSON would be: only a bare number, true or false is not text."""
        if isinstance(node, yaml.SequenceNode):
            return [self.data(child) for child in node.value]
        if not isinstance(node, yaml.ScalarNode):
            return self.value(node, _type_info(dict[str, Any]), "this")
        if node.tag == _NULL:
            return None
        bare = not node.style and _JSON_VALUE.fullmatch(node.value)
        return msgspec.json.decode(node.value.lower()) if bare else self.expand(node.value)

    def struct(self, node: yaml.Node, wanted: type[msgspec.Struct], key: str) -> dict[str, Any]:
        """A struct's `ALIASES` are other spellings of its keys."""
        fields = {field.encode_name: field for field in _fields(wanted)}
        found, aliases = {}, getattr(wanted, "ALIASES", {})
        for written, name_node, child in self.pairs(node, key):
            name = aliases.get(written, written)
            if name in fields:
                found[name] = self.value(child, _type_info(fields[name].type), f"'{name}'")
            elif ":" in name:
                raise self.error(name_node, f"put a space after the colon in '{name.partition(':')[0]}:'.")
            else:
                self.unknown(name_node, fields)
        for name, field in fields.items():
            if field.required and name not in found:
                raise self.error(node, f"'{name}' is missing. Add it.")
        return found

    def unknown(self, key: yaml.Node, known: Iterable[str]) -> None:
        self.unknown_keys += 1
        if self.unknown_keys <= _MAX_WARNINGS:
            name = one_line(key.value)
            self.warn(str(self.error(key, f"unknown key '{name}'.{did_you_mean(name, known)}")))

    def pairs(self, node: yaml.Node, key: str, nulls: bool = False) -> list[tuple[str, yaml.Node, yaml.Node]]:
        """A mapping's keys, with merges applied. A key with no value counts as absent, unless `nulls`."""
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, f"{key} must hold 'key: value' lines, with a space after each colon.")
        pairs: dict[str, tuple[str, yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[str, yaml.Node, yaml.Node]] = {}
        for name_node, child in node.value:
            name = name_node.value
            if not isinstance(name, str):
                raise self.error(name_node, "a key must be plain text.")
            if node.flow_style and child.tag == _NULL and (name.isdigit() or ":" in name):
                raise self.error(name_node, "write a space after each colon, and numbers without a comma.")
            if not name.isascii() and _PASTED_SPACE.match(name):  # most files never compile the pattern
                raise self.error(name_node, "this is indented with no-break spaces. Type plain ones.")
            if name in pairs:
                raise self.error(name_node, f"'{name}' stands twice. Keep one of them.")
            if name == "<<":
                merged = self.merge(child, node)
            else:
                pairs[name] = (name, name_node, child)
        return [pair for pair in (merged | pairs).values() if nulls or pair[2].tag != _NULL]

    def merge(self, node: yaml.Node, into: yaml.Node) -> dict[str, tuple[str, yaml.Node, yaml.Node]]:
        sources = node.value if isinstance(node, yaml.SequenceNode) else [node]
        try:
            return {pair[0]: pair for source in reversed(sources) for pair in self.pairs(source, "'<<'")}
        except RecursionError:
            raise self.error(into, "this is nested too deeply to be read.") from None

    def scalar(self, node: yaml.ScalarNode, wanted: inspect.Type, key: str) -> object:
        text = self.expand(node.value)
        word = text.strip().lower()
        match wanted:
            case inspect.BoolType():
                if word not in _TRUE + _FALSE:
                    raise self.error(node, f"{key} must be true or false, not '{one_line(node.value)}'.")
                return word in _TRUE
            case inspect.IntType() | inspect.FloatType():
                return self.number(node, word, wanted, key)
            case inspect.LiteralType(values=choices):
                if word not in choices:
                    listed = ", ".join(map(str, choices))
                    raise self.error(node, f"{key} must be one of {listed}, not '{one_line(node.value)}'.")
                return word
        return text

    def number(
        self, node: yaml.Node, word: str, wanted: inspect.IntType | inspect.FloatType, key: str
    ) -> float:
        whole, least = isinstance(wanted, inspect.IntType), wanted.ge or 0
        try:
            number = float(word)
        except ValueError:
            number = math.nan
        if not least <= number < 2**53 or (whole and not number.is_integer()):
            kind = "whole number" if whole else "number such as 2.5"
            raise self.error(node, f"{key} must be a {kind}, from {least} up, not '{one_line(node.value)}'.")
        return int(number) if whole else number

    def error(self, node: yaml.Node, problem: str) -> FileError:
        return FileError(self.path, problem, self.first_line + node.start_mark.line)
