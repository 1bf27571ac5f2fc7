"""WildGecu TUI: a team of persistent AI agents in the terminal."""

from wildgecu_tui import released

__version__ = "0.1.0"

released.install()
