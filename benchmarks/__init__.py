"""Benchmarks, experiments, and the pure-NumPy twins that the tests also use as reference."""
