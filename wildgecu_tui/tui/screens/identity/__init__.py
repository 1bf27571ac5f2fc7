"""The Identity tab: who an agent is, and what it remembers."""
