"""What a chat model writes as text, though it is none: its reasoning and its calls."""
