"""What the chat knows and does, apart from how it is shown."""
