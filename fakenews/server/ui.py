"""The Gradio web page: check a text, a link or a document, or score a table."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import gradio
from fastapi import FastAPI
from starlette.middleware import Middleware

from fakenews.endpoint import RequestParameters, score_articles
from fakenews.inference.predictor import Predictor
from fakenews.server.article_checking import NO_FILE_MESSAGE, check_document, check_text
from fakenews.server.context import ServerContext
from fakenews.server.examples import EXAMPLES
from fakenews.server.limits import MAX_BODY_BYTES, BodyLimitMiddleware
from fakenews.server.rendering import (
    CONTROL_LABELS,
    TEMPLATE_DIRECTORY,
    render_exception,
    render_message,
    render_table,
    render_template,
    replace_surrogates,
)
from fakenews.server.responses import INTERNAL_ERROR_MESSAGE, log_internal_error
from fakenews.server.table_scoring import TableProgress, score_upload
from fakenews.server.table_selection import AUTOMATIC, NONE, TableSelection, inspect_upload
from fakenews.server.uploads import use_private_upload_directory

_MAX_QUEUED_EVENTS = 64  # Each holds its article in memory.
_TEXT_THREAD_COUNT = 8  # A slow site must not block other users.
_DOCUMENT_THREAD_COUNT = 1  # Parsing a document can take hundreds of megabytes.
_PROGRESS_INTERVAL_SECONDS = 0.5
_HEADER_CHOICES = [AUTOMATIC, NONE, *map(str, range(1, 11))]
_HIDDEN = {"__type__": "update", "value": None, "visible": False}
_TOAST_ADVICE = "Try again or reload the page. For a very large input, split it or use the command line."
_TABLE_ADVICE = "Save the table as an Excel workbook or as CSV in UTF-8, and upload that."


def _set_in_browser(triggers: Sequence[Any], values: dict[Any, Any], cancels: Any = None) -> None:
    """On `triggers`, set each component to its entry in `values` without a request, and cancel the event `cancels`."""
    outputs = list(values.values())
    script = f"() => ({json.dumps(outputs if len(outputs) > 1 else outputs[0])})"
    gradio.on(triggers, None, None, list(values), js=script, cancels=cancels, api_visibility="private")


def _add_check_event(
    triggers: Sequence[Any], check: Callable[[Any], str], source: Any, output: gradio.HTML, thread_count: int
) -> None:
    """On `triggers`, show `check(source)` in `output`. A change of `source` cancels the check and clears `output`."""
    executor = ThreadPoolExecutor(thread_count)

    async def run_check(value: Any) -> str:  # Gradio cannot cancel a synchronous handler until it returns.
        return await asyncio.wrap_future(executor.submit(check, value))

    # The default `trigger_mode` ignores the button while an earlier check is running.
    options: dict[str, Any] = {"api_visibility": "private", "trigger_mode": "multiple"}
    event = gradio.on(triggers, run_check, source, output, concurrency_limit=thread_count, **options)
    _set_in_browser([source.change], {output: ""}, cancels=event)


def _add_text_tab(context: ServerContext) -> None:
    with gradio.Tab("Text or link"):
        placeholder = "The headline, then the text. Or a link to it"
        article = gradio.Textbox(label="Article", placeholder=placeholder, lines=7, max_lines=14)
        button = gradio.Button("Check", variant="primary")
        output = gradio.HTML(padding=False)
        gradio.Examples(
            list(EXAMPLES.values()),
            article,
            example_labels=list(EXAMPLES),
            label="Invented examples",
            cache_examples=False,
            api_visibility="private",
        )
    _add_check_event([button.click, article.submit], partial(check_text, context), article, output, _TEXT_THREAD_COUNT)


def _add_document_tab(context: ServerContext) -> None:
    with gradio.Tab("Document"):
        # With `file_types`, Gradio would reject other files in a toast that disappears.
        upload = gradio.File(label="PDF, Word, e-mail, saved page, text or picture")
        button = gradio.Button("Check the document", variant="primary")
        output = gradio.HTML(padding=False)
    _add_check_event([button.click], partial(check_document, context), upload, output, _DOCUMENT_THREAD_COUNT)


def _make_selection(values: Sequence[str | None]) -> TableSelection:
    return TableSelection(*(value or AUTOMATIC for value in values))


def _update_pickers(path: str | None, *values: str | None) -> tuple[Any, ...]:
    """Return the updates of the four pickers, and the message to show below them."""
    hidden_pickers = [gradio.update(visible=False) for _ in CONTROL_LABELS]
    if not path:
        return *hidden_pickers, ""
    try:
        sheets, has_header_row, columns, notes, error = inspect_upload(Path(path), _make_selection(values))
    except Exception as unexpected_error:
        return *hidden_pickers, render_exception(unexpected_error, _TABLE_ADVICE)
    return (
        gradio.update(choices=[AUTOMATIC, *sheets], visible=len(sheets) > 1),
        gradio.update(choices=_HEADER_CHOICES, visible=has_header_row),
        *(gradio.update(choices=[AUTOMATIC, *columns, NONE], visible=bool(columns)) for _ in range(2)),
        render_exception(error, _TABLE_ADVICE) if error else render_message(notes=notes),
    )


def _add_table_tab(context: ServerContext) -> None:
    async def score_table(path: str | None, *values: str | None) -> AsyncIterator[tuple[str, Any]]:
        """Yield progress, then the result. Gradio closes the generator on a disconnect, which cancels the job."""
        if not path:
            yield render_message(NO_FILE_MESSAGE), dict(_HIDDEN)
            return
        progress = TableProgress()
        job = asyncio.create_task(
            asyncio.to_thread(score_upload, context, Path(path), _make_selection(values), progress)
        )
        try:
            while not (await asyncio.wait([job], timeout=_PROGRESS_INTERVAL_SECONDS))[0]:
                searched = f", {progress.searched_count:,} searched for fact-checks" if progress.searched_count else ""
                yield f"<p>{progress.verdict_counts.total():,} rows so far{searched} …</p>", dict(_HIDDEN)
            result = job.result()
            yield render_table(result, progress.verdict_counts), gradio.File(str(result.output_path), visible=True)
        except Exception as error:
            yield render_exception(error, _TABLE_ADVICE), dict(_HIDDEN)
        finally:
            job.cancel()
            progress.cancel_event.set()

    with gradio.Tab("Table"):
        upload = gradio.File(label="CSV, Excel, JSON or Parquet")
        with gradio.Row():
            sheet, header_row, title_column, text_column = pickers = [
                gradio.Dropdown([AUTOMATIC], value=AUTOMATIC, label=label, allow_custom_value=True, visible=False)
                for label in CONTROL_LABELS.values()
            ]
        hint = gradio.HTML(padding=False)
        button = gradio.Button("Score the table", variant="primary")
        download = gradio.File(label="The table with scores", visible=False)
        output = gradio.HTML(padding=False)
    options: dict[str, Any] = {"api_visibility": "private", "show_progress": "minimal"}
    table_changes = [upload.change, sheet.change, header_row.change]
    all_changes = [*table_changes, title_column.change, text_column.change]
    # The listeners of one trigger run sequentially in this order, so the slow one is last.
    _set_in_browser([*all_changes, button.click], {hint: ""})
    event = button.click(score_table, [upload, *pickers], [output, download], trigger_mode="multiple", **options)
    _set_in_browser(all_changes, {output: "", download: _HIDDEN}, cancels=event)
    _set_in_browser([upload.change], {sheet: AUTOMATIC})
    _set_in_browser([upload.change, sheet.change], {header_row: AUTOMATIC})
    _set_in_browser(table_changes, {title_column: AUTOMATIC, text_column: AUTOMATIC})
    inputs = [upload, sheet, header_row]
    gradio.on(table_changes, _update_pickers, inputs, [*pickers, hint], trigger_mode="always_last", **options)


def build_page(context: ServerContext, has_queue: bool = False) -> gradio.Blocks:
    """Return the page, with a link to /queue if `has_queue`. Its only public API route is `predict`."""

    def predict(article: str) -> dict[str, Any]:
        """Return the score, evidence and fact-checks of an article whose first line is its headline."""
        articles = [replace_surrogates(article) if isinstance(article, str) else article]
        try:
            (result,) = score_articles(
                context.predictor, articles, RequestParameters(details=True), context.load_index()
            )
        except Exception as error:  # Gradio would log the message, which may quote the article.
            log_internal_error(error)
            return {"error": INTERNAL_ERROR_MESSAGE}
        return result.as_dict()

    with gradio.Blocks(title="Fake News Detector", analytics_enabled=False) as page:
        gradio.HTML(render_template("header.html", has_queue=has_queue), padding=False)
        _add_text_tab(context)
        _add_document_tab(context)
        _add_table_tab(context)
        gradio.api(predict, api_name="predict")
    return page.queue(max_size=_MAX_QUEUED_EVENTS)  # type: ignore[no-any-return]


def _get_launch_options() -> dict[str, Any]:
    # Gradio's default fonts are loaded from another host.
    theme = gradio.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"])
    return {
        "theme": theme.set(
            button_primary_background_fill="*primary_700", button_primary_background_fill_hover="*primary_800"
        ),
        "css_paths": TEMPLATE_DIRECTORY / "page.css",
        "head": render_template("head.html", alert=render_message(_TOAST_ADVICE)),
        "footer_links": [],
        "max_file_size": MAX_BODY_BYTES,
        "run_history": False,  # It would store every article in the browser, and offer to upload them to the Hub.
        "ssr_mode": False,
    }


def mount_page(app: FastAPI, context: ServerContext, has_queue: bool) -> None:
    """Mount the page at the root of `app`, with a link to /queue if `has_queue`."""
    gradio.mount_gradio_app(app, build_page(context, has_queue), "", **_get_launch_options())


def launch_page(predictor: Predictor, index_path: Path | None = None) -> None:
    """Run the page without the API, as a Hugging Face Space does. Gradio's environment variables set the address.

    Args:
        predictor: Scores the articles.
        index_path: The fact-check index. None selects FAKENEWS_FACTCHECKS or the default location.
    """
    with use_private_upload_directory():
        app_kwargs = {"middleware": [Middleware(BodyLimitMiddleware)]}
        page = build_page(ServerContext(predictor, index_path))
        page.launch(share=False, app_kwargs=app_kwargs, **_get_launch_options())
