"""Build review queues for tests, without the command line."""

from fakenews.review.intake import add_articles
from fakenews.review.store import open_queue
from fakenews.review.types import StoryFilter
from fakenews.tables.columns import ArticleColumns
from fakenews.tables.types import Row, Table
from fakenews.triage.articles import ArticleScorer, read_articles


def add_rows(path, predictor, rows, index=None, name="rows"):
    """Add `rows`, which are dictionaries or texts, to the queue at `path`, and return the ranking of the new ones."""
    rows = [Row({"text": row} if isinstance(row, str) else row) for row in rows]
    table = Table(name, ["title", "text", "url", "outlet", "date", "sent", "author"], lambda: iter(rows))
    articles = read_articles(table, ArticleColumns(["title"], ["text"], True))
    with open_queue(path, create=True) as queue:
        return add_articles(queue, articles, ArticleScorer(lambda: predictor, index, {}), 0)


def list_stories(path, **conditions):
    """Return the stories of the queue at `path` that meet `conditions`, with all their items."""
    with open_queue(path) as queue:
        return queue.list_stories(StoryFilter(**conditions), item_limit=1000)


def read_queue_bytes(path):
    """Return the contents of the queue at `path` and of its write-ahead log, in lower case."""
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*")).lower()
