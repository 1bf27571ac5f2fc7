"""The steps of first run and of the new-agent wizard."""
