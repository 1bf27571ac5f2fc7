"""The Telegram bot. Only `api` and `bot` import the library, and `service` loads them when needed."""
