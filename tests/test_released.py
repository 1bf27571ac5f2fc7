"""A program that was written against the first release still finds every name that it used.

Each line of the frozen list is `module:name` and its arguments. `=` marks one that has a default, and those
after `*` are given by keyword.
"""

import inspect
from pathlib import Path
from pkgutil import resolve_name

RELEASED = (Path(__file__).parent / "samples/released-names.txt").read_text().splitlines()


def arguments(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):  # a property, a tool or an exception
        return []
    plain = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    words = {p.name + "=" * (p.default is not p.empty): p.kind == p.KEYWORD_ONLY for p in plain}
    keywords = [word for word in words if words[word]]
    return [word for word in words if not words[word]] + (["*", *keywords] if keywords else [])


def still_takes(old, new):
    in_order = old[: old.index("*")] if "*" in old else old
    return (
        [word.rstrip("=") for word in new[: len(in_order)]] == [word.rstrip("=") for word in in_order]
        and all(word in new or f"{word}=" in new or word == "*" for word in old)
        and all(word.endswith("=") or word in (*old, "*") for word in new)
    )


def test_every_released_name_imports_and_takes_the_arguments_that_it_took():
    broken = []
    for name, *old in map(str.split, RELEASED):
        try:
            new = arguments(resolve_name(f"wildgecu_tui.{name}"))
        except (ImportError, AttributeError):
            broken.append(f"{name} is gone")
            continue
        if not still_takes(old, new):
            broken.append(f"{name} took {old}, and now takes {new}")
    assert broken == [], "Add it to MOVED in wildgecu_tui/released/."
