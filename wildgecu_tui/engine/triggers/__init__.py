"""What sets jobs off besides the clock: files, webhooks and other jobs."""
