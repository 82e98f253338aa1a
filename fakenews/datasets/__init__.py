"""Labeled data: loading, deduplication, weighting and splitting."""
