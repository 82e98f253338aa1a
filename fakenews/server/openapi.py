"""The OpenAPI document. Its models only describe the API: `fakenews.endpoint` validates the requests."""

from typing import Annotated, Any, Literal

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, Field

import fakenews
from fakenews.endpoint import MAX_ARTICLES, RequestParameters, handle_request
from fakenews.errors import ErrorCode, InputError
from fakenews.factchecks.types import FactCheckMatch, IndexSummary
from fakenews.inference.inputs import MAX_PAGE_CHARACTERS
from fakenews.inference.types import CAVEAT, Evidence, Reason, Verdict
from fakenews.server.context import ServerContext
from fakenews.server.examples import EXAMPLES
from fakenews.text.articles import MAX_CHARACTERS

_NEUTRAL_ARTICLE, _SENSATIONAL_ARTICLE = list(EXAMPLES.values())[:2]
_TITLE, _, _TEXT = _SENSATIONAL_ARTICLE.partition("\n\n")
_EXAMPLE_REQUESTS = {
    "One article": {"inputs": _NEUTRAL_ARTICLE},
    "With details": {"inputs": {"title": _TITLE, "text": _TEXT}, "parameters": {"details": True}},
    "A verdict and an id, without evidence": {
        "inputs": {"id": "a-17", "title": _TITLE, "text": _TEXT},
        "parameters": {"details": True, "evidence": False},
    },
    "A list, with an article that is too short": {"inputs": [_NEUTRAL_ARTICLE, _SENSATIONAL_ARTICLE, "Hello"]},
    "The Hub's rows of labels": {"inputs": _SENSATIONAL_ARTICLE, "parameters": {"top_k": 2}},
    "A web page": {"inputs": {"html": f"<html><body><article><h1>{_TITLE}</h1><p>{_TEXT}</p></article></body></html>"}},
}
_CLIENT_ERRORS = (
    "400: the request is invalid. 401: the token is missing or wrong. "
    "403: the request comes from a page on another origin. 413: the body is too large."
)
_REQUEST_ID_PARAMETER = {
    "name": "X-Request-ID",
    "in": "header",
    "description": "Echoed in the response's headers, if it is 1 to 200 printable ASCII characters.",
    "schema": {"type": "string"},
}


class _Identified(BaseModel):
    id: Any = Field(None, description="The caller's id of the article. It is echoed in the result or error.")


class _Input(_Identified):
    language: str | None = Field(None, description="This article's language. It overrides the parameter.")


class Article(_Input):
    """A headline, a body or both. Other usual names are accepted too, such as `headline`, `body` and `content`."""

    title: str | None = None
    text: str | None = None


class WebPage(_Input, extra="forbid"):
    """A page's HTML, from which the server extracts the article. Nothing is fetched."""

    html: str = Field(max_length=MAX_PAGE_CHARACTERS)


_Text = Annotated[str, Field(max_length=MAX_CHARACTERS, description="The headline is the first line.")]


class RequestBody(BaseModel):
    """Empty `parameters`, `top_k` or `function_to_apply` select the Hub's rows of labels."""

    inputs: _Text | Article | WebPage | Annotated[list[_Text | Article | WebPage], Field(max_length=MAX_ARTICLES)]
    parameters: RequestParameters | None = None


class Scores(_Identified):
    """How much an article reads like fake news, from 0 to 1, and the complement of that."""

    fake: float
    real: float


class Label(_Identified):
    """A label and its score. The first label of a row carries the id and any details."""

    label: Literal["fake", "real"]
    score: float


class _SearchResult(_Identified):
    article: str | None = Field(None, description="For a web page, the extracted text that the offsets refer to.")
    fact_checks: list[FactCheckMatch] | None = Field(
        None,
        description="With details and an index, the published fact-checks that match. They never change the score.",
    )
    fact_check_index: IndexSummary | None = None


class Details(Scores, _SearchResult):
    """The result with `details`. The verdict judges the writing, not the facts."""

    verdict: Verdict
    reason: Reason | None
    language: str | None
    tokens: int
    truncated: bool
    model: str
    evidence: list[Evidence] | None = Field(None, description="Absent if the parameter `evidence` is false.")


class Error(_SearchResult):
    """An invalid request or, with `code`, an article that the model refused."""

    error: str
    code: ErrorCode | None = None


class ModelInfo(BaseModel):
    """A loaded model. `language` is null for a model that takes any language."""

    model: str
    language: str | None
    threshold: float
    base_rate: float | None
    max_tokens: int | None


class ServiceInfo(BaseModel):
    """What this server runs. `fact_check_index` is null without an index."""

    version: str
    models: list[ModelInfo]
    limits: dict[str, int]
    fact_check_index: IndexSummary | None


INFO_OPERATION: dict[str, Any] = {"response_model": ServiceInfo}
SCORING_OPERATION: dict[str, Any] = {
    "response_model": Scores | Details | Error | list[Scores | Details | Error | list[Label]],
    "responses": {
        "4XX": {"model": Error, "description": _CLIENT_ERRORS},
        "500": {"model": Error, "description": "An internal error, which the server logs."},
    },
    "openapi_extra": {"parameters": [_REQUEST_ID_PARAMETER]},
}


def _compute_example(context: ServerContext, body: object) -> Any:
    try:
        return handle_request(context.predictor, body, context.load_index())
    except InputError as error:
        return {"error": str(error)}


def build_openapi_document(app: FastAPI, context: ServerContext) -> dict[str, Any]:
    """Return the document for the routes of `app`. The example responses are computed with the model in `context`."""
    document = get_openapi(title=app.title, version=fakenews.__version__, description=CAVEAT, routes=app.routes)
    # The scoring route reads its body as a stream, so FastAPI cannot infer the request's schema.
    request_schema = RequestBody.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= request_schema.pop("$defs")
    bearer_scheme = {"type": "http", "scheme": "bearer", "description": "Required if the server has a token."}
    document["components"]["securitySchemes"] = {"token": bearer_scheme}
    document["security"] = [{"token": []}, {}]
    requests = {name: {"value": body} for name, body in _EXAMPLE_REQUESTS.items()}
    responses = {name: {"value": _compute_example(context, body)} for name, body in _EXAMPLE_REQUESTS.items()}
    for path in ("/", "/predict"):  # Examples are added last, because `get_openapi` drops their nulls.
        operation = document["paths"][path]["post"]
        request_content = {"application/json": {"schema": request_schema, "examples": requests}}
        operation["requestBody"] = {"required": True, "content": request_content}
        operation["responses"]["200"]["content"]["application/json"]["examples"] = responses
        operation["responses"]["4XX"]["content"]["application/json"]["example"] = _compute_example(context, {})
    return document
