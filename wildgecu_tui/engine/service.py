"""A part of the engine that works on its own, such as the scheduler."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wildgecu_tui.engine.engine import Engine


class Service:
    """Override what you need, and add the class to `registry.SERVICES`."""

    def __init__(self, engine: "Engine") -> None:
        self.engine = engine

    async def run(self) -> None:
        """Started with the engine, and cancelled when it ends."""

    def on(self, fact: object) -> None:
        """Hears all that `Engine.publish` is given. It must not block."""

    @property
    def busy(self) -> bool:
        """Work in progress keeps a worker up, and gets ten seconds when the engine is stopped."""
        return False

    async def stop_agent(self, name: str) -> None:
        """The agent is about to be removed: end what is being done for it."""
