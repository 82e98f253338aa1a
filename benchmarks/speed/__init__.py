"""Latency, throughput and memory, compared with baselines: `python -m benchmarks.speed`."""
