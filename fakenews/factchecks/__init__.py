"""Find published fact-checks that match a text, in a local index."""
