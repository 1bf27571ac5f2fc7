"""Changing YAML so that only the changed lines differ."""

import io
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
    yaml.indent(mapping=2, sequence=max(indent or 0, offset + 2), offset=offset)

    if data is None:  # nothing but comments, which ruamel would drop
        data = CommentedMap()
        change(data)
        return (text + _dump(yaml, data)).replace("\n", newline)
    before = _dump(yaml, data)
    change(data)
    after = _dump(yaml, data)
    merged = _merge(before, text, after)
    return (merged if _same_data(merged, after) else after).replace("\n", newline)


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
    for start, end, replacement in reversed(sorted(layout + wanted, key=lambda hunk: hunk[:2])):  # noqa: C413
        lines[start:end] = replacement
    return "".join(lines)


def _hunks(lines: list[str], text: str) -> list[_Hunk]:
    other = text.splitlines(keepends=True)
    hunks: list[_Hunk] = []
    for tag, start, end, other_start, other_end in SequenceMatcher(None, lines, other).get_opcodes():
        if tag == "replace" and end - start == other_end - other_start:
            hunks += [(start + n, start + n + 1, [other[other_start + n]]) for n in range(end - start)]
        elif tag != "equal":
            hunks.append((start, end, other[other_start:other_end]))
    return hunks


def _same_data(first: str, second: str) -> bool:
    try:
        return bool(YAML().load(first) == YAML().load(second))
    except YAMLError:
        return False
