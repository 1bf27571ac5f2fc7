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
    """For the import of a library that compiles patterns as it loads, and then only calls their methods."""
    re.compile = lazy_pattern  # type: ignore[assignment]
    try:
        yield
    finally:
        re.compile = _compile


@contextmanager
def as_if_missing(*names: str) -> Iterator[None]:
    """Meanwhile these modules cannot be imported, so a package for which they are optional goes without."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def first_imports() -> Iterator[None]:
    """For the imports that a process of ours begins with. Modules last, so the collector passes them over."""
    gc.disable()
    with as_if_missing("typing_extensions"):  # msgspec needs it only before Python 3.11
        import msgspec  # noqa: F401
    yield
    gc.freeze()
    gc.set_threshold(50_000)  # The default of 700 would collect again and again while later modules load.
    gc.enable()
