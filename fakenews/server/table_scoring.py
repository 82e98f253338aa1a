"""Score an uploaded table, rank its highest rows and search them for fact-checks, in bounded memory."""

import heapq
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fakenews.batch.scoring import build_scored_table, count_verdicts
from fakenews.batch.workers import open_thread_worker
from fakenews.errors import ArticleError
from fakenews.factchecks.types import FactCheckMatch, IndexSummary
from fakenews.inference.predictor import Predictor
from fakenews.inference.types import Explanation
from fakenews.server.context import ServerContext
from fakenews.server.table_selection import TableSelection, open_selection
from fakenews.tables.columns import ArticleColumns, format_cell
from fakenews.tables.reader import get_file_format
from fakenews.tables.types import Row
from fakenews.tables.writer import get_first_row_number, write_table
from fakenews.triage.articles import ArticleRecord, ArticleText
from fakenews.triage.ranking import rank_stories

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex

MAX_STORIES, MAX_FAILURES, MAX_CANDIDATES = 20, 100, 500
_MAX_CANDIDATE_CHARACTERS = 20_000_000  # of all candidates together
_MAX_LISTED_ROWS = 10
_UNSCORED_PRIORITY = 0.5  # A text that the model refuses may still match a fact-check.


class RowNumbers(NamedTuple):
    """The first few numbers of a set of rows, as in the scored table, and the size of the set."""

    first: list[int]
    total: int


class TableResult(NamedTuple):
    """A scored table.

    Attributes:
        output_path: The copy of the upload with the score columns.
        notes: How the table was read, and what was left out of `stories` and `matches`.
        stories: The title, explanation and rows of the highest-scoring articles. Copies count as one.
        matches: Each matching fact-check with the first text that it matched, and all of its rows.
        index_summary: The index that was searched, or None if there is none.
        failures: The error message of the first rows without a score, by row number.
    """

    output_path: Path
    notes: Sequence[str]
    stories: list[tuple[str, Explanation, RowNumbers]]
    matches: list[tuple[FactCheckMatch, str, RowNumbers]]
    index_summary: IndexSummary | None
    failures: dict[int, str]


@dataclass
class TableProgress:
    """The state that a table job shares with the event loop."""

    verdict_counts: Counter[str] = field(default_factory=Counter)
    searched_count: int = 0
    cancel_event: threading.Event = field(default_factory=threading.Event)

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` once `cancel_event` is set."""
        if self.cancel_event.is_set():
            raise CancelledError


class _CandidatePool:
    """The distinct texts with the highest priority, each with its rows."""

    def __init__(self) -> None:
        self.rows: dict[ArticleText, RowNumbers] = {}
        self.partial_texts: set[ArticleText] = set()  # such as the teasers of a JSON feed
        self.is_truncated = False
        self._heap: list[tuple[float, int, ArticleText]] = []
        self._character_count = 0

    def add_row(self, text: ArticleText, priority: float, row_number: int, is_partial: bool) -> None:
        if is_partial:
            self.partial_texts.add(text)
        if rows := self.rows.get(text):
            self.rows[text] = RowNumbers([*rows.first, row_number][:_MAX_LISTED_ROWS], rows.total + 1)
            return
        self.rows[text] = RowNumbers([row_number], 1)
        self._character_count += sum(map(len, text))
        heapq.heappush(self._heap, (priority, -row_number, text))
        while len(self._heap) > MAX_CANDIDATES or self._character_count > _MAX_CANDIDATE_CHARACTERS:
            *_, evicted_text = heapq.heappop(self._heap)
            self._character_count -= sum(map(len, evicted_text))
            self.is_truncated = True
            self.partial_texts.discard(evicted_text)
            del self.rows[evicted_text]

    def merge_rows(self, texts: Iterable[ArticleText]) -> RowNumbers:
        groups = [self.rows[text] for text in texts]
        first = sorted(number for group in groups for number in group.first)[:_MAX_LISTED_ROWS]
        return RowNumbers(first, sum(group.total for group in groups))


def _rank_candidates(pool: _CandidatePool, predictor: Predictor) -> list[tuple[str, Explanation, RowNumbers]]:
    texts = list(pool.rows)
    ranking = rank_stories(((ArticleRecord(text.format_title()), text) for text in texts), predictor, 0)
    stories = defaultdict(list)
    for item in ranking.articles:
        stories[ranking.story_ids[item.id]].append(texts[item.id])

    def explain_text(text: ArticleText) -> Explanation:
        explanation = predictor.explain(text.join())
        return explanation.mark_partly_read() if text in pool.partial_texts else explanation

    return [
        (copies[0].format_title(), explain_text(copies[0]), pool.merge_rows(copies))
        for copies in list(stories.values())[:MAX_STORIES]
    ]


def _search_candidates(
    pool: _CandidatePool, index: FactCheckIndex, progress: TableProgress
) -> list[tuple[FactCheckMatch, str, RowNumbers]]:
    hits_by_fact_check: defaultdict[object, list[tuple[FactCheckMatch, ArticleText]]] = defaultdict(list)
    for text in pool.rows:
        progress.raise_if_cancelled()
        for match in index.search(text.join()):
            hits_by_fact_check[replace(match, score=0, start=0, end=0)].append((match, text))
        progress.searched_count += 1
    matches = [
        (hits[0][0], hits[0][1].join(), pool.merge_rows(text for _, text in hits))
        for hits in hits_by_fact_check.values()
    ]
    return sorted(matches, key=lambda entry: -entry[2].total)


def _get_refusal_message(text: ArticleText, predictor: Predictor) -> str:
    """Return why the model refuses `text`. Unlike the error cell, this names no option that the page lacks."""
    (result,) = predictor.assess_many([text.join()])
    assert isinstance(result, ArticleError)
    return result.message


def score_upload(
    context: ServerContext, upload: Path, selection: TableSelection, progress: TableProgress
) -> TableResult:
    """Score every row of `upload` under `selection`, and write the scored copy beside it.

    Raises:
        InputError: The table cannot be read or written.
        CancelledError: `progress.cancel_event` was set.
    """
    table, options, headings = open_selection(upload, selection)
    columns, pool = ArticleColumns.detect(table, options), _CandidatePool()
    failures: dict[int, str] = {}
    # Gradio stores identical uploads in one directory, so each job writes to a subdirectory of its own.
    output_path = Path(tempfile.mkdtemp(dir=upload.parent), f"{upload.stem}-scored.{get_file_format(upload)}")

    def iter_and_collect_rows() -> Iterator[Row]:
        # An input column that has the name of a result column is renamed in the scored table.
        keys = {key: scored_table.columns[table.columns.index(key)] for key in (*columns.title, *columns.text)}
        rows = count_verdicts(scored_table.iter_rows(), progress.verdict_counts)
        for row_number, row in enumerate(rows, get_first_row_number(output_path)):
            progress.raise_if_cancelled()
            code, _, message = (row.cells["error"] or "").partition(": ")
            if code in ("", "too_short", "unsupported_language"):
                article = columns.get_article(Row({key: row.cells.get(name) for key, name in keys.items()}))
                text = ArticleText(format_cell(article["title"]), format_cell(article["text"]))
                pool.add_row(text, _UNSCORED_PRIORITY if code else row.cells["fake"], row_number, row.is_partial)
            if code and len(failures) < MAX_FAILURES:
                is_foreign = code == "unsupported_language"
                failures[row_number] = _get_refusal_message(text, context.predictor) if is_foreign else message
            yield row

    with open_thread_worker(context.predictor) as workers:
        scored_table = build_scored_table([table], options, workers)
        write_table(replace(scored_table, iter_rows=iter_and_collect_rows, headings=headings), output_path)
    index = context.load_index()
    notes = [*scored_table.notes, "Row numbers are those of the scored table."]
    if pool.is_truncated:
        notes.append(
            f"Only {len(pool.rows):,} distinct rows, the highest-scoring first, were compared for copies"
            f"{'' if index is None else ' and searched for fact-checks'}. The command fakenews triage covers all rows."
        )
    matches = [] if index is None else _search_candidates(pool, index, progress)
    index_summary = None if index is None else index.get_summary()
    return TableResult(output_path, notes, _rank_candidates(pool, context.predictor), matches, index_summary, failures)
