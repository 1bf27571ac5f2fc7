"""Changing YAML so that only the changed lines differ."""

import io
import re
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.yaml_read import compose

Change = Callable[[Any], object]
_Hunk = tuple[int, int, list[str]]
_NESTED_KEY = re.compile(r"^\w+:[ \t]*(?:#.*)?\n( +)\w", re.MULTILINE)


def edit_file(path: Path, change: Change) -> None:
    """Apply `change` to the file's mapping, in place. A file that does not parse is left alone."""
    write_text(path, edited(read_text(path, newline=""), change, path))


def set_keys(**values: object) -> Change:
    """A change that sets top-level keys, and removes those given as None."""

    def change(data: Any) -> None:
        for key, value in values.items():
            if value is None:
                data.pop(key, None)
            else:
                data[key] = value

    return change


def edited(text: str, change: Change, path: Path, first_line: int = 1) -> str:
    """`text` after `change`, with its comments, order, layout and line ends."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    if text and not text.endswith("\n"):
        text += "\n"
    compose(text, path, first_line)
    try:
        return _edited(text, change, path, first_line).replace("\n", newline)
    except RecursionError as error:
        raise FileError(path, "this is nested too deeply to be edited.") from error


def _edited(text: str, change: Change, path: Path, first_line: int) -> str:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 2**20
    try:
        data = yaml.load(text)
        _, indent, offset = load_yaml_guess_indent(text)
    except YAMLError as error:
        raise FileError(
            path, f"this cannot be edited safely ({getattr(error, 'problem', error)})."
        ) from error
    if data is not None and not isinstance(data, CommentedMap):
        raise FileError(path, "this must hold 'key: value' lines.", first_line)
    offset = 2 if offset is None else offset
    nested = _NESTED_KEY.search(text)
    yaml.indent(mapping=len(nested[1]) if nested else 2, sequence=max(indent or 0, offset + 2), offset=offset)

    if data is None:  # The text has nothing but comments, which ruamel would drop.
        data = CommentedMap()
        change(data)
        return text + _dump(yaml, data)
    before = _dump(yaml, data)
    change(data)
    after = _dump(yaml, data)
    merged = _merge(before, text, after)
    return merged if merged == after or _same_data(merged, after) else after


def _dump(yaml: YAML, data: CommentedMap) -> str:
    out = io.StringIO()
    yaml.dump(data, out)
    return out.getvalue() if data else ""


def _merge(base: str, original: str, changed: str) -> str:
    """Undo ruamel's own reformatting (`original` to `base`) wherever the change did not reach."""
    lines = base.splitlines(keepends=True)
    wanted = _hunks(lines, changed)
    layout = [
        hunk
        for hunk in _hunks(lines, original)
        if not any(hunk[0] < end and start < hunk[1] for start, end, _ in wanted)
    ]
    for start, end, replacement in sorted(layout + wanted, key=lambda hunk: hunk[:2])[::-1]:
        lines[start:end] = replacement
    return "".join(lines)


def _hunks(lines: list[str], text: str) -> list[_Hunk]:
    """How `lines` become `text`. Lines pair up by their key, so that neighbours are told apart."""
    other = text.splitlines(keepends=True)
    keys = [[line.partition(":")[0].strip() for line in side] for side in (lines, other)]
    hunks: list[_Hunk] = []
    for tag, start, end, other_start, other_end in SequenceMatcher(None, keys[0], keys[1]).get_opcodes():
        if tag != "equal":
            hunks.append((start, end, other[other_start:other_end]))
            continue
        pairs = enumerate(zip(lines[start:end], other[other_start:other_end], strict=True), start)
        hunks += [(number, number + 1, [new]) for number, (old, new) in pairs if old != new]
    return hunks


def _same_data(first: str, second: str) -> bool:
    try:
        return bool(YAML().load(first) == YAML().load(second))
    except YAMLError:
        return False
