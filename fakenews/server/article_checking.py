"""Check one pasted text, link or uploaded document, and render the result for the web page."""

from pathlib import Path
from typing import Any

from fakenews.errors import ArticleError
from fakenews.server.context import ServerContext
from fakenews.server.rendering import render_article, render_exception, render_message
from fakenews.server.table_selection import TABLE_FORMATS
from fakenews.sources.reader import read_article
from fakenews.sources.urls import find_urls, parse_url
from fakenews.tables.reader import get_file_format
from fakenews.text.articles import get_article_text

NO_FILE_MESSAGE = "Choose a file first."
_LINK_HINT = "Only the pasted words were checked. To check the page behind a link, paste that link by itself."
_LINK_ADVICE = "You can also open the page in your browser, and paste its text here."
_DOCUMENT_ADVICE = "You can also paste the article's text under “Text or link”."


def _check_article(context: ServerContext, article: dict[str, Any], source: str | None, hint: str | None) -> str:
    text, index = get_article_text(article).strip(), context.load_index()
    (result,) = context.predictor.explain_many([text])
    if article.get("is_partial") and not isinstance(result, ArticleError):
        result = result.mark_partly_read()
    matches, index_summary = ([], None) if index is None else (index.search(text), index.get_summary())
    return render_article(text, result, matches, index_summary, source=source, hint=hint)


def check_text(context: ServerContext, text: str | None) -> str:
    """Return the HTML result or error for `text`. A text that is one URL is fetched, unless the host is private."""
    if not (text and text.strip()):
        return render_message("Paste an article or a link first.")
    try:
        if not parse_url(text):
            return _check_article(context, {"text": text}, None, _LINK_HINT if find_urls(text) else None)
        article = read_article(text, trusted=False)
        return _check_article(context, article, article.get("outlet"), article.get("note"))
    except Exception as error:
        return render_exception(error, _LINK_ADVICE)


def check_document(context: ServerContext, upload: str | None) -> str:
    """Return the HTML result or error for the article in the file at the path `upload`."""
    if not upload:
        return render_message(NO_FILE_MESSAGE)
    if get_file_format(path := Path(upload)) in TABLE_FORMATS:
        return render_message(f"{path.name} is a table. Upload it under “Table”.")
    try:
        article = read_article(path, trusted=False)
        return _check_article(context, article, path.name, article.get("note"))
    except Exception as error:
        return render_exception(error, _DOCUMENT_ADVICE)
