"""Measures the product beside its peers. Linux only: `python -m benchmarks`."""
