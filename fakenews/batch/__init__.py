"""Score many rows, on this machine or on a cluster."""
