"""Metrics and diagnostics for a model on labeled data."""
