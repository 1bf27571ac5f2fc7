"""The Jobs tab and the cron editor."""
