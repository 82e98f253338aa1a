"""Validate an inference request and build its response. The hosted handler and the local server both use this."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import fakenews
from fakenews.errors import ArticleError, InputError
from fakenews.factchecks.location import INDEX_FILE, find_index
from fakenews.factchecks.types import FactCheckMatch, IndexSummary
from fakenews.inference.inputs import MAX_PAGE_CHARACTERS, ParsedArticle, try_parse_article
from fakenews.inference.predictor import Predictor, load
from fakenews.inference.registry import get_bundled_directory
from fakenews.inference.types import Assessment, ScoringOptions
from fakenews.storage.calibration import compute_logit
from fakenews.text.articles import MAX_CHARACTERS, is_missing

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex

MAX_ARTICLES = 10_000

OutputFunction = Literal["sigmoid", "softmax", "none"]


def _make_field(description: str, **limits: int) -> Any:
    return field(default=None, metadata={"description": description, **limits})  # for the OpenAPI document


@dataclass(frozen=True)
class RequestParameters(ScoringOptions):
    """A request's parameters. Any other is refused."""

    details: bool | None = _make_field("Add the verdict, the evidence, any fact-checks and what was read.")
    evidence: bool | None = _make_field("With details, false omits the evidence, which is most of the cost.")
    top_k: int | None = _make_field("The number of labels in each row.", ge=1)
    function_to_apply: OutputFunction | None = _make_field("Probabilities, or log-odds for none.")  # noqa: RUF009

    def __post_init__(self) -> None:
        super().__post_init__()
        constraints = {
            "details": (isinstance(self.details, bool), "true or false"),
            "evidence": (isinstance(self.evidence, bool), "true or false"),
            "top_k": (type(self.top_k) is int and self.top_k >= 1, "an integer of at least 1"),
            "function_to_apply": (self.function_to_apply in get_args(OutputFunction), "sigmoid, softmax or none"),
        }
        for name, (is_valid, expected) in constraints.items():
            if (value := getattr(self, name)) is not None and not is_valid:
                raise InputError(f"Expected {name} to be {expected}, received {value!a:.40}.")
        if self.evidence and not self.details:
            raise InputError("Expected details to be true, because evidence is true.")

    @property
    def needs_evidence(self) -> bool:
        """Whether the response includes evidence."""
        return bool(self.details) and self.evidence is not False


_PARAMETER_NAMES = [parameter.name for parameter in fields(RequestParameters)]


class ArticleResult(NamedTuple):
    """Everything that was computed for one article.

    Attributes:
        result: The model's assessment or refusal.
        page_text: With details, the text that was extracted from a web page.
        fact_checks: With details and an index, the matches. None if no search was made.
        index_summary: The size and date of the index that was searched.
    """

    result: Assessment | ArticleError
    page_text: str | None = None
    fact_checks: Sequence[FactCheckMatch] | None = None
    index_summary: IndexSummary | None = None

    def as_dict(self, details: bool = True) -> dict[str, Any]:
        """Return the error or the scores as JSON data, with all `details` if they are requested."""
        if not details and isinstance(self.result, Assessment):
            return self.result.get_scores()
        response: dict[str, Any] = self.result.as_dict()
        if self.page_text is not None:
            response["article"] = self.page_text
        if self.fact_checks is not None and self.index_summary:
            response["fact_checks"] = [match.as_dict() for match in self.fact_checks]
            response["fact_check_index"] = asdict(self.index_summary)
        return response


def _merge_parameters(body: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the entries of "parameters", and the parameters that are at the top level of `body`."""
    nested = {} if body.get("parameters") is None else body["parameters"]
    if not isinstance(nested, Mapping):
        raise InputError(f'Expected "parameters" to be an object, received {type(nested).__name__}.')
    for name in nested:
        if name not in _PARAMETER_NAMES:
            raise InputError(f"Unknown parameter {name!a:.40}. Expected any of: {', '.join(_PARAMETER_NAMES)}.")
        if name in body and body[name] != nested[name]:
            raise InputError(f'Expected one value of {name}, received different ones in and beside "parameters".')
    values = {name: body[name] for name in _PARAMETER_NAMES if name in body} | dict(nested)
    for name in ("base_rate", "threshold"):
        if isinstance(values.get(name), str):  # the platform passes a query string's decimals as strings
            with suppress(ValueError):
                values[name] = float(values[name])
    return values


def _get_id_field(article: Any) -> dict[str, Any]:
    has_id = hasattr(article, "keys") and not is_missing(article.get("id"))
    return {"id": article["id"]} if has_id else {}


class InferenceRequest:
    """A validated request.

    Attributes:
        articles: The inputs as received, always as a list.

    Raises:
        InputError: The request as a whole is invalid.
    """

    def __init__(self, predictor: Predictor, body: object) -> None:
        inputs = body.get("inputs") if isinstance(body, Mapping) else None
        if not isinstance(body, Mapping) or not isinstance(inputs, str | Mapping | list):
            raise InputError(
                'Expected a JSON object whose "inputs" is a string, an object with "title" and "text", '
                "or a list of those."
            )
        self._is_list = isinstance(inputs, list)
        self.articles: list[Any] = inputs if isinstance(inputs, list) else [inputs]
        if len(self.articles) > MAX_ARTICLES:
            raise InputError(f"Expected at most {MAX_ARTICLES:,} articles in one request, received {len(inputs):,}.")
        values = _merge_parameters(body)
        self.parameters = RequestParameters(**values)
        predictor.check_options(**self.parameters.scoring_kwargs)
        self._uses_hub_shape = body.get("parameters") == {} or "top_k" in values or "function_to_apply" in values

    def build_response(self, results: Sequence[ArticleResult]) -> Any:
        """Return `results` as JSON data in the requested shape.

        Raises:
            ArticleError: The Hub's shape was requested for a single article, and it was refused.
        """
        responses: list[Any] = []
        for article, article_result in zip(self.articles, results, strict=True):
            response = article_result.as_dict(bool(self.parameters.details)) | _get_id_field(article)
            is_refused = isinstance(article_result.result, ArticleError)
            responses.append(self._rank_labels(response) if self._uses_hub_shape and not is_refused else response)
        if self._is_list:
            return responses
        if self._uses_hub_shape and isinstance(results[0].result, ArticleError):
            raise results[0].result
        return responses if self._uses_hub_shape else responses[0]

    def _rank_labels(self, response: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the Hub's row of labels, highest score first. The first label carries all other fields."""
        scores = {label: response.pop(label) for label in ("fake", "real")}
        if self.parameters.function_to_apply == "none":
            logit = compute_logit(min(max(scores["fake"], 1e-15), 1 - 1e-15))
            scores = {"fake": logit, "real": -logit}
        row = [{"label": label, "score": score} for label, score in sorted(scores.items(), key=lambda item: -item[1])]
        row[0] |= response
        return row[: self.parameters.top_k]


def score_articles(
    predictor: Predictor, articles: Sequence[Any], parameters: RequestParameters, index: "FactCheckIndex | None" = None
) -> list[ArticleResult]:
    """Return the result for each of `articles`. With details, `index` is searched, for refused texts too."""
    if not parameters.details:
        return list(map(ArticleResult, predictor.assess_many(articles, **parameters.scoring_kwargs)))
    parsed_articles = list(map(try_parse_article, articles))
    score_many = predictor.explain_many if parameters.needs_evidence else predictor.assess_many
    texts = [article.text for article in parsed_articles if isinstance(article, ParsedArticle)]
    matches = iter(index.search_many(texts) if index is not None else ())
    summary = index.get_summary() if index is not None else None
    return [
        ArticleResult(result, article.text if article.is_page else None, next(matches, None), summary)
        if isinstance(article, ParsedArticle)
        else ArticleResult(result)
        for article, result in zip(
            parsed_articles, score_many(parsed_articles, **parameters.scoring_kwargs), strict=True
        )
    ]


def handle_request(predictor: Predictor, body: object, index: "FactCheckIndex | None" = None) -> Any:
    """Return the response to the request `body`, or raise `InputError`."""
    request = InferenceRequest(predictor, body)
    return request.build_response(score_articles(predictor, request.articles, request.parameters, index))


def get_service_info(predictor: Predictor, index: "FactCheckIndex | None" = None) -> dict[str, Any]:
    """Return the version, the models, the limits and the summary of `index`, as JSON data."""
    return {
        "version": fakenews.__version__,
        "models": [
            {
                "model": model.label,
                "language": language,
                "threshold": model.config.threshold,
                "base_rate": model.config.base_rate,
                "max_tokens": model.config.sequence_length,
            }
            for language, model in sorted(predictor.models.items(), key=lambda item: item[0] or "")
        ],
        "limits": {
            "articles_per_request": MAX_ARTICLES,
            "article_characters": MAX_CHARACTERS,
            "page_characters": MAX_PAGE_CHARACTERS,
        },
        "fact_check_index": None if index is None else asdict(index.get_summary()),
    }


class EndpointHandler:
    """The custom handler for Hugging Face Inference Endpoints. docs/api.md describes its requests.

    Args:
        path: The model directory. FAKENEWS_MODEL takes precedence, and the default is the shipped `fast` model.
            A factchecks.sqlite in it, or beside handler.py, is the fact-check index unless FAKENEWS_FACTCHECKS is set.

    Raises:
        ValueError: The model or the index cannot be loaded.
    """

    def __init__(self, path: str = "") -> None:
        self.predictor = load(os.environ.get("FAKENEWS_MODEL") or path)
        has_index = path and Path(path, INDEX_FILE).is_file()
        self.index = find_index(handler_directory=Path(path) if has_index else get_bundled_directory())
        if self.index is not None:
            self.index.preload()

    def __call__(self, body: object) -> Any:
        """Return the response to the request `body`, or raise `ValueError` if it is invalid."""
        return handle_request(self.predictor, body, self.index)
