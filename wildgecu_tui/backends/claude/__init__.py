"""The Claude Code CLI, driven headless. It runs its own loop, with its own file and shell tools."""
