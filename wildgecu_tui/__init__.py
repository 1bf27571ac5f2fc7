"""WildGecu TUI: a team of persistent AI agents in the terminal."""

__version__ = "0.1.0"
