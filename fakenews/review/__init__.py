"""The review queue: stories and decisions in one SQLite file."""
