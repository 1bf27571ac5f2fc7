"""Running jobs, on schedule and on demand."""
