"""`task`, and answering a run that waits."""
