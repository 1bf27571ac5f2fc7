"""What a GGUF file says of its model, read without loading the weights or llama.cpp."""

import mmap
import struct
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}  # struct's letter for each other type


class Header(NamedTuple):
    window: int = 0  # the context length that it was trained for
    templates: str = ""  # its chat templates


def header(path: Path) -> Header:
    """The file's header. It is empty for a damaged file, which llama.cpp reports when it loads it."""
    try:
        return _read(path, path.stat().st_mtime_ns)
    except (OSError, ValueError, KeyError, OverflowError, RecursionError, struct.error):
        return Header()


@lru_cache(maxsize=64)
def _read(path: Path, _modified: int) -> Header:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        data.seek(16)  # past the magic, the version and the number of tensors
        values = {_text(data): _value(data, _number(data, "I")) for _ in range(_number(data, "Q"))}
    window = values.get(f"{values.get('general.architecture')}.context_length")
    templates = (str(text) for key, text in values.items() if key.startswith("tokenizer.chat_template"))
    return Header(window if isinstance(window, int) else 0, "\n".join(templates))


def _value(data: mmap.mmap, kind: int) -> object:
    """Read one value. An array is skipped and gives None, since arrays hold the whole vocabulary."""
    if kind == _STRING:
        return _text(data)
    if kind != _ARRAY:
        return _number(data, _NUMBERS[kind])
    kind, count = _number(data, "I"), _number(data, "Q")
    if kind in _NUMBERS:
        data.seek(count * struct.calcsize(_NUMBERS[kind]), 1)
    else:
        for _ in range(count):
            _value(data, kind)
    return None


def _text(data: mmap.mmap) -> str:
    start = data.tell() + 8
    data.seek(_number(data, "Q"), 1)
    return data[start : data.tell()].decode(errors="replace")


def _number(data: mmap.mmap, letter: str) -> int:
    number: int = struct.unpack(f"<{letter}", data.read(struct.calcsize(letter)))[0]
    return number
