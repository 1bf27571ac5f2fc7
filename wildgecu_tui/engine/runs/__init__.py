"""Unattended work: the runs of jobs, on schedule and on demand, and tasks."""
