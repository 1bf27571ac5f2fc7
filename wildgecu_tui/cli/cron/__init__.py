"""The `cron` commands."""
