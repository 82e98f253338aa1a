"""Link a queue's new short texts to earlier ones that make the same claim."""

import logging
from collections.abc import Iterable

from fakenews.errors import ModelError
from fakenews.review.items import load_text
from fakenews.review.store import ReviewQueue
from fakenews.triage.articles import ArticleText
from fakenews.triage.copies import find_item_by_digest
from fakenews.triage.stories import COPIES_ONLY_NOTICE

logger = logging.getLogger(__name__)

_MAX_REENCODED_CLAIMS = 1000


class ClaimLinker:
    """Holds the claim encodings of `queue` in memory during one run. Texts are identified by their digests."""

    def __init__(self, queue: ReviewQueue) -> None:
        self._queue = queue
        self._is_available = True
        self._encodings: dict[bytes, bytes] | None = None

    def _encode_and_store(self, texts: dict[bytes, ArticleText]) -> dict[bytes, bytes]:
        from fakenews.factchecks.claims import ENCODING_VERSION
        from fakenews.triage.claims import encode_texts

        encodings = dict(zip(texts, encode_texts(texts.values()), strict=True))
        with self._queue.open_transaction(write=True):
            self._store_claims((digest, ENCODING_VERSION, encoding) for digest, encoding in encodings.items())
            self._queue.set_setting("groups_claims", True)
        return encodings

    def _store_claims(self, rows: Iterable[tuple[bytes, int | None, bytes | None]]) -> None:
        self._queue.connection.executemany("INSERT OR REPLACE INTO claims VALUES (?, ?, ?)", rows)

    def _load_encodings(self) -> dict[bytes, bytes]:
        """Return the stored encodings, after computing the latest of those that are missing or outdated."""
        from fakenews.factchecks.claims import ENCODING_VERSION

        connection = self._queue.connection
        outdated_rows = connection.execute(
            "SELECT digest, max(item_id) FROM claims JOIN fingerprints USING (digest) "
            "WHERE version IS NULL OR version < ? GROUP BY digest ORDER BY 2 DESC LIMIT ?",
            (ENCODING_VERSION, _MAX_REENCODED_CLAIMS),
        ).fetchall()
        self._encode_and_store({digest: load_text(connection, item_id) for digest, item_id in outdated_rows})
        return dict(connection.execute("SELECT digest, encoding FROM claims WHERE version = ?", [ENCODING_VERSION]))

    def link_claims(self, texts: dict[bytes, ArticleText]) -> dict[bytes, bytes]:
        """Store the encodings of `texts`, and map each that repeats an earlier text's claim to that text.

        Without the encoders it warns once and links nothing. A later run then encodes the texts.
        """
        if not texts:
            return {}
        from fakenews.triage.claims import match_claims

        try:
            if self._is_available and self._encodings is None:
                self._encodings = self._load_encodings()
        except ModelError as error:
            logger.warning("%s %s", COPIES_ONLY_NOTICE, error)
            self._is_available = False
        if self._encodings is None:
            with self._queue.open_transaction(write=True):
                self._store_claims((digest, None, None) for digest in texts)
                self._queue.set_setting("groups_claims", False)
            return {}
        start = len(self._encodings)
        self._encodings |= self._encode_and_store(texts)
        digests = list(self._encodings)

        def load_claim_text(index: int) -> ArticleText:
            item_id = find_item_by_digest(self._queue.connection, digests[index])
            return texts.get(digests[index]) or load_text(self._queue.connection, item_id or 0)

        indices = match_claims(list(self._encodings.values()), start, load_claim_text)
        return {
            digest: digests[index] for digest, index in zip(digests[start:], indices, strict=True) if index is not None
        }
