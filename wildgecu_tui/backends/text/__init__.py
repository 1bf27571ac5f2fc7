"""Reasoning and tool calls that a chat model writes in the text of its reply."""
