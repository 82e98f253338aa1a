"""Measure fact-check matching. docs/factcheck-results.md describes the commands."""
