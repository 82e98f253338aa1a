"""Find the fact-check index. This module imports nothing heavy unless an index exists."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from fakenews.errors import DataError

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex

INDEX_FILE = "factchecks.sqlite"
INDEX_VARIABLE = "FAKENEWS_FACTCHECKS"


def _get_configured_path(path: str | os.PathLike[str] | None) -> Path | None:
    configured_path = path or os.environ.get(INDEX_VARIABLE)
    return Path(configured_path).expanduser() if configured_path else None


def get_index_path(path: str | os.PathLike[str] | None = None) -> Path:
    """Return the index file to write: `path`, else `FAKENEWS_FACTCHECKS`, else one in the user's data directory."""
    return _get_configured_path(path) or platformdirs.user_data_path("fakenews", appauthor=False) / INDEX_FILE


def find_index(
    path: str | os.PathLike[str] | None = None, handler_directory: str | os.PathLike[str] | None = None
) -> FactCheckIndex | None:
    """Open the index to search, or return None if there is none.

    The order is `path`, `FAKENEWS_FACTCHECKS`, `factchecks.sqlite` in `handler_directory`, the user's data directory.

    Raises:
        DataError: `path` or the variable names a missing file, or the file is not a usable index.
    """
    index_path = get_index_path(path)
    if _get_configured_path(path):
        if not index_path.exists():
            origin = "" if path else f" (from {INDEX_VARIABLE})"
            raise DataError(
                f"The fact-check index {index_path}{origin} does not exist. Create it with: fakenews factchecks add"
            )
    elif handler_directory is not None and Path(handler_directory, INDEX_FILE).exists():
        index_path = Path(handler_directory, INDEX_FILE)
    elif not os.path.exists(index_path):  # noqa: PTH110  (before 3.14, Path.exists raises PermissionError)
        return None
    from fakenews.factchecks.index import FactCheckIndex

    return FactCheckIndex(index_path)
