"""The model and the fact-check index that the API and the web page share."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from fakenews.factchecks.location import find_index
from fakenews.inference.predictor import Predictor

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex


class ServerContext:
    """A predictor, and a fact-check index that may be created after the server has started.

    Args:
        predictor: Scores the articles.
        index_path: The index file. None selects FAKENEWS_FACTCHECKS or the default location.

    Attributes:
        index: The index if it has been loaded. Unlike `load_index`, reading it never blocks.

    Raises:
        InputError: The index or its encoders cannot be loaded.
    """

    def __init__(self, predictor: Predictor, index_path: Path | None = None) -> None:
        self.predictor = predictor
        self.index: FactCheckIndex | None = None
        self._index_path = index_path
        self._lock = threading.Lock()
        self.load_index()

    def load_index(self) -> FactCheckIndex | None:
        """Return the index, or None if its file does not exist yet. The first call that finds it takes seconds."""
        with self._lock:
            if self.index is None and (index := find_index(self._index_path)) is not None:
                index.preload()
                self.index = index
        return self.index
