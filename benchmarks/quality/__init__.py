"""Accuracy and robustness of the shipped models: `python -m benchmarks.quality`."""
