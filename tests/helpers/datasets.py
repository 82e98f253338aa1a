"""Write data sets for tests."""

import json


def write_rows(path, rows):
    """Write `rows` to `path` as JSON Lines, and return `path`."""
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
