"""Ranking of articles, with story clusters and outlet ratings."""
