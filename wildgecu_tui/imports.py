"""Ways to load less, and to load it faster. Nearly all of a short command's time goes to imports."""

import gc
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

_compile = re.compile


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        found = vars(self)[name] = getattr(_compile(self._source, self._flags), name)
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but at first use, since a large pattern adds milliseconds to every start."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))


@contextmanager
def lazy_patterns() -> Iterator[None]:
    """Make `re.compile` lazy while a library is imported.

    It suits only a library that does nothing with its patterns but call their methods.
    """
    re.compile = lazy_pattern  # type: ignore[assignment]
    try:
        yield
    finally:
        re.compile = _compile


@contextmanager
def as_if_missing(*names: str) -> Iterator[None]:
    """Hide these modules during the block, so that a package that can do without them does."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def first_imports() -> Iterator[None]:
    """Run a process's first imports with the garbage collector off.

    What they create lives as long as the process, so it is then frozen, and later collections skip it.
    """
    gc.disable()
    # msgspec needs typing_extensions only before Python 3.11, and never the patterns of platform or textwrap.
    with as_if_missing("typing_extensions"), lazy_patterns():
        import msgspec  # noqa: F401
    yield
    gc.freeze()
    gc.set_threshold(50_000)  # The default of 700 would collect again and again while later modules load.
    gc.enable()
