"""`python -m benchmarks.soak`: a busy team on a flaky server, while its engine is killed again and again."""
