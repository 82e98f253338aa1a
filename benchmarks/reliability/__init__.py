"""Stress tests that exit with an error when a limit is not kept: `python -m benchmarks.reliability`. Linux only."""
