"""The agent loop, and what is built on it."""
