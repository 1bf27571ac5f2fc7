"""WildGecu TUI: a team of persistent AI agents in the terminal."""

from typing import TYPE_CHECKING

from wildgecu_tui import released
from wildgecu_tui._version import __version__

__all__ = ["Client", "__version__"]

released.install()

if TYPE_CHECKING:
    from wildgecu_tui.api import Client
else:

    def __getattr__(name: str) -> object:
        """Every command imports this package, so the client is loaded only for those who ask for it."""
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from wildgecu_tui.api import Client

        return Client
