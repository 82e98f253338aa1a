"""Read the article records of a table, and score their texts."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from fakenews.concurrency import batch_by_size
from fakenews.errors import ArticleError
from fakenews.factchecks.types import FactCheckMatch
from fakenews.inference.types import Evidence, Reason, ScoringKwargs, Verdict
from fakenews.sources.urls import get_outlet, parse_url
from fakenews.tables.columns import DATE_NAMES, OUTLET_NAMES, URL_NAMES, ArticleColumns, find_columns, format_cell
from fakenews.tables.types import Table
from fakenews.text.articles import get_article_text, get_first_nonblank, join_article

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex
    from fakenews.inference.predictor import Predictor

_MAX_TITLE_LENGTH = 300
_MAX_EXCERPT_LENGTH = 140
_MAX_METADATA_LENGTH = 2000
_BATCH_SIZE = 512
_BATCH_CHARACTERS = 8_000_000


class ArticleText(NamedTuple):
    """An article's headline and body. Either may be empty."""

    headline: str
    body: str

    def join(self) -> str:
        """Return the string that is scored, and that the offsets of evidence and matches refer to."""
        return join_article(self.headline, self.body)

    def format_title(self) -> str:
        """Return the headline or, if it is empty, the first words of the body."""
        if headline := " ".join(self.headline[:_MAX_TITLE_LENGTH].split()):
            return headline
        line = self.body.lstrip()[: 2 * _MAX_EXCERPT_LENGTH].partition("\n")[0]
        return textwrap.shorten(line, _MAX_EXCERPT_LENGTH, placeholder="…")


@dataclass(frozen=True, slots=True)
class ArticleRecord:
    """What a source says about one article or message. It holds neither the text nor a score.

    Attributes:
        title: The headline, or else the first words.
        source: The URL, or else the file and row. Empty in a review queue, which stores no file names.
        url: The article's URL as the source gave it.
        outlet: The publisher's name or host.
        date: The publication date as the source gave it.
        is_partial: The text is only part of the article, such as a feed's teaser.
        error_message: Why the text, or part of it, was not read.
        row_number: The row in its table, as a spreadsheet shows it.
        file: The name of the file or feed that held it.
        sent: A chat message's timestamp as exported; None for anything else.
        sender: A chat message's author.
    """

    title: str
    source: str = ""
    url: str | None = None
    outlet: str | None = None
    date: str | None = None
    is_partial: bool = False
    error_message: str | None = None
    row_number: int = 0
    file: str = ""
    sent: str | None = None
    sender: str | None = None


class FactCheckHit(NamedTuple):
    """A fact-check match and the passage of the article that it matched."""

    match: FactCheckMatch
    passage: str


@dataclass(frozen=True, slots=True)
class ArticleScore:
    """What the model and the fact-check index say about one text.

    Attributes:
        fake: The style score; None, like `verdict`, if the model refused the text or there is none.
        reason: Why the verdict is `unsure`.
        is_judged: The score describes the writing: the text is news, long enough and no teaser, or it is flagged.
        error_message: Why the model refused the text.
        evidence: The passages that moved the score, if they were computed.
        fact_checks: The matches, best first; None if no index was searched.
    """

    fake: float | None = None
    verdict: Verdict | None = None
    reason: Reason | None = None
    language: str | None = None
    is_judged: bool = False
    error_message: str | None = None
    evidence: tuple[Evidence, ...] = ()
    fact_checks: tuple[FactCheckHit, ...] | None = None


def _format_metadata(cell: Any) -> str | None:
    """Return a cell as text, or None if it is blank. News APIs give a source as an object with a `name`."""
    return format_cell(cell.get("name") if isinstance(cell, dict) else cell).strip()[:_MAX_METADATA_LENGTH] or None


def _normalize_outlet(name: str | None, url: str | None) -> str | None:
    """Return the outlet `name`, spelled as `get_outlet` does if it is a host, or else the outlet of `url`."""
    if not name:
        return get_outlet(url)
    is_host = "." in name and " " not in name
    return (is_host and get_outlet(parse_url(name) or f"https://{name}")) or " ".join(name.split())


def read_articles(table: Table, columns: ArticleColumns) -> Iterator[tuple[ArticleRecord, ArticleText | None]]:
    """Yield the record of each row of `table`, with its text from `columns`, or with None if that is unreadable."""
    metadata_columns = [find_columns(table, names) for names in (URL_NAMES, OUTLET_NAMES, DATE_NAMES)]
    metadata_columns += [["file"] * table.has_documents, ["sent"], ["author"]]
    for position, row in enumerate(table.iter_rows(), 1):
        url, outlet, date, file, sent, author = (
            _format_metadata(get_first_nonblank(row.cells, keys)) for keys in metadata_columns
        )
        article, error_message = columns.get_article(row), columns.get_row_error(row)
        try:
            get_article_text(article)
        except ArticleError as error:
            error_message = error_message or str(error)
        text = ArticleText(format_cell(article["title"]), format_cell(article["text"]))
        row_number = row.number or position
        document_source = table.has_documents and (url or ", ".join(filter(None, (file, sent))))
        record = ArticleRecord(
            title=text.format_title(),
            source=document_source or f"{table.name}, row {row_number}",
            url=url,
            outlet=_normalize_outlet(outlet, url),
            date=date,
            is_partial=row.is_partial,
            error_message=error_message or (row.cells.get("note") if row.is_partial else None),
            row_number=row_number,
            file=file or table.name,
            sent=sent,
            sender=author if sent else None,
        )
        yield record, None if error_message else text


def batch_articles[T](articles: Iterable[T], get_text: Callable[[T], ArticleText]) -> Iterator[list[T]]:
    """Yield `articles` in batches that are bounded in count, and in the total length of what `get_text` returns."""
    return batch_by_size(articles, _BATCH_SIZE, _BATCH_CHARACTERS, lambda article: sum(map(len, get_text(article))))


@dataclass(frozen=True)
class ArticleScorer:
    """Scores texts under `options`, and searches `index` for them if it is not None.

    `get_predictor` is called only when there is a text to score, so that a run with nothing new loads no model.
    """

    get_predictor: Callable[[], Predictor]
    index: FactCheckIndex | None
    options: ScoringKwargs

    def score_articles(self, articles: Sequence[tuple[ArticleRecord, ArticleText]]) -> list[ArticleScore]:
        """Return the score of each of `articles`, without evidence."""
        from fakenews.text.language import detect_language

        texts = [text for _, text in articles]
        results = self.get_predictor().assess_many(map(ArticleText.join, texts), **self.options)
        scores = []
        for (record, text), result in zip(articles, results, strict=True):
            if isinstance(result, ArticleError):
                language = detect_language(text.join()) if result.code == "unsupported_language" else None
                scores.append(ArticleScore(language=language, error_message=str(result)))
                continue
            assessment = result.mark_partly_read() if record.is_partial else result
            is_judged = assessment.verdict == "fake" or not (
                record.is_partial or assessment.reason in ("too_little_text", "not_news")
            )
            fake = round(assessment.fake, 6)
            scores.append(ArticleScore(fake, assessment.verdict, assessment.reason, assessment.language, is_judged))
        return self.add_fact_checks(scores, texts)

    def add_fact_checks(self, scores: Sequence[ArticleScore], texts: Sequence[ArticleText]) -> list[ArticleScore]:
        """Return `scores` with the matches of their `texts`, or unchanged if there is no index."""
        if self.index is None:
            return list(scores)
        strings = [text.join() for text in texts]
        return [
            replace(score, fact_checks=tuple(FactCheckHit(match, text[match.start : match.end]) for match in matches))
            for score, text, matches in zip(scores, strings, self.index.search_many(strings), strict=True)
        ]

    def add_evidence(self, score: ArticleScore, text: ArticleText) -> ArticleScore:
        """Return `score` with the evidence for `text`, or unchanged if the model refused the text."""
        if score.fake is None or score.evidence:
            return score
        return replace(score, evidence=self.get_predictor().explain(text.join(), **self.options).evidence)
