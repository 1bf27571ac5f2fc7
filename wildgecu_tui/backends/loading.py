"""Importing heavy libraries without stalling the event loop."""

import asyncio
import importlib
import threading
from typing import Any

loaded: dict[str, Any] = {}
# litellm imports openai, and two threads inside one tangle of packages can each see it half made.
_importing = threading.Lock()


async def load(name: str) -> Any:
    """The module of that name under `backends`."""
    if name not in loaded:
        loaded[name] = await asyncio.to_thread(_import, name)
    return loaded[name]


def _import(name: str) -> Any:
    with _importing:
        return importlib.import_module(f"{__package__}.{name}")
