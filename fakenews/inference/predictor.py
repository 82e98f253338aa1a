"""The Predictor, which every interface uses to score articles."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, Unpack

from fakenews.backends.base import EncodedText, bucket_by_length
from fakenews.concurrency import run_pipeline
from fakenews.errors import ArticleError, InputError
from fakenews.inference.evidence import find_evidence
from fakenews.inference.inputs import parse_article, try_parse_article
from fakenews.inference.model import Model, open_models
from fakenews.inference.pickling import PredictorState, restore_models, serialize_models
from fakenews.inference.registry import ModelName
from fakenews.inference.types import (
    DETAIL_COLUMNS,
    RESULT_COLUMNS,
    Assessment,
    Explanation,
    ScoringKwargs,
    ScoringOptions,
    format_result_cells,
)
from fakenews.text.articles import TEXT_NAMES, TITLE_NAMES, Article, find_matching_keys, iter_articles
from fakenews.text.boilerplate import strip_boilerplate
from fakenews.text.language import detect_language, get_language_sample, parse_language_tag
from fakenews.text.normalization import fold_lines, fold_text, normalize_article

if TYPE_CHECKING:
    import pandas

DEVICES = ("cpu", "cuda")
_LANGUAGE_NAMES = {"en": "English", "pt": "Portuguese", "es": "Spanish", "de": "German", "fr": "French"}
_ROUTING_BATCH_SIZE = 512  # language detection is twice as fast while its tables stay in the CPU cache
_CHUNK_ARTICLES, _CHUNK_CHARACTERS = 64, 70_000  # about one batch of the fast network

_Result = TypeVar("_Result", bound=Assessment)
_ResultsByIndex = dict[int, Any]  # results and errors
_TextChunk = tuple[Model, bool, dict[int, str]]  # the flag is true if the language was detected
_EncodedChunk = tuple[Model, dict[int, EncodedText]]


class Predictor:
    """Scores each article with the model for its language. It is thread-safe, fork-safe and picklable.

    An article is a string, a mapping with a title or a body, or `{"html": page}`. A mapping may have a `language`.
    The scoring methods take the keywords of `ScoringOptions`, and raise `ValueError` if one is invalid.

    Attributes:
        default: The model at the root of the model directory.
        models: Every model, by language code.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self._all_models, self.default = models, models[0]
        self.models = {model.config.language: model for model in reversed(models)}

    def __getstate__(self) -> PredictorState:
        return serialize_models(self._all_models)

    def __setstate__(self, state: PredictorState) -> None:
        Predictor.__init__(self, restore_models(state))

    @property
    def languages(self) -> list[str]:
        """The supported language codes. Empty for a model that takes any language."""
        return sorted(filter(None, self.models))

    def predict(self, article: Article, **options: Unpack[ScoringKwargs]) -> dict[str, float]:
        """Return `{"fake": p, "real": 1 - p}` for `article`, or raise `ArticleError` if it cannot be scored."""
        return _get_only_result(self.assess_many([article], **options)).get_scores()

    def predict_many(self, articles: Iterable[Article], **options: Unpack[ScoringKwargs]) -> list[dict[str, Any]]:
        """Return the scores, or `{"error": message, "code": code}`, for each of `articles` in order."""
        results = self.assess_many(articles, **options)
        return [result.as_dict() if isinstance(result, ArticleError) else result.get_scores() for result in results]

    def assess_many(self, articles: Iterable[Any], **options: Unpack[ScoringKwargs]) -> list[Assessment | ArticleError]:
        """Return an `Assessment` or an `ArticleError` for each of `articles` in order."""
        return self._score_articles(iter_articles(articles), self.check_options(**options), lambda result, *_: result)

    def explain(self, article: Article, **options: Unpack[ScoringKwargs]) -> Explanation:
        """Return the score, verdict and evidence for `article`, or raise `ArticleError` if it cannot be scored."""
        return _get_only_result(self.explain_many([article], **options))

    def explain_many(
        self, articles: Iterable[Any], **options: Unpack[ScoringKwargs]
    ) -> list[Explanation | ArticleError]:
        """Return an `Explanation` or an `ArticleError` for each of `articles` in order."""
        parsed_articles: list[Any] = list(map(try_parse_article, iter_articles(articles)))

        def add_evidence(assessment: Assessment, model: Model, index: int, encoded_text: EncodedText) -> Explanation:
            article = parsed_articles[index]
            return Explanation(
                **{field.name: getattr(assessment, field.name) for field in fields(Assessment)},
                evidence=find_evidence(model, article.text, encoded_text, toward_fake=assessment.verdict != "real"),
                article=article.text if article.is_page else None,
            )

        return self._score_articles(iter(parsed_articles), self.check_options(**options), add_evidence)

    def score_frame(
        self,
        frame: "pandas.DataFrame",
        title_column: Any = None,
        text_column: Any = None,
        **options: Unpack[ScoringKwargs],
    ) -> "pandas.DataFrame":
        """Score the rows of a pandas DataFrame.

        Args:
            frame: One article per row.
            title_column: The column of titles. By default, the one with a standard name, such as `title`.
            text_column: The column of bodies. By default, the one with a standard name, such as `text`.
            **options: See `ScoringOptions`.

        Returns:
            A DataFrame with the index of `frame`, and the columns fake, verdict, error, reason, language, truncated
            and model.

        Raises:
            ValueError: A named column is missing, or no column has a standard name.
        """
        import pandas

        results = self.assess_many(_select_article_columns(frame, title_column, text_column), **options)
        scored = pandas.DataFrame(map(format_result_cells, results), frame.index, [*RESULT_COLUMNS, *DETAIL_COLUMNS])
        return scored.astype({"fake": float, "truncated": "boolean"})

    def clean(self, text: Article, *, language: str | None = None) -> str:
        """Return the cleaned string that the model reads for the article `text`."""
        article = parse_article(text)
        normalized_text = normalize_article(article.text)
        language = article.language or self.check_options(language=language).language
        model = self._find_model(language or self._detect_language(normalized_text)) or self.default
        return model.backend.clean_text(normalized_text)

    def check_options(self, **options: Unpack[ScoringKwargs]) -> ScoringOptions:
        """Return the validated `options`, or raise `ValueError`."""
        scoring_options = ScoringOptions(**options)
        language = scoring_options.language
        if language is not None and not (isinstance(language, str) and self._find_model(language)):
            expected = " or ".join(self.languages) or "a language code"
            raise InputError(f"Expected language to be {expected}, received {language!a:.40}.")
        return scoring_options

    def _score_articles(
        self,
        articles: Iterator[Any],
        options: ScoringOptions,
        build_result: Callable[[Assessment, Model, int, EncodedText], _Result],
    ) -> list[_Result | ArticleError]:
        """Return each article's error, or `build_result` of its assessment, model, index and encoding."""
        results: _ResultsByIndex = {}

        def assess_chunk(chunk: _EncodedChunk) -> None:
            model, texts = chunk
            for index, assessment in zip(texts, model.assess_texts(list(texts.values()), options), strict=True):
                results[index] = build_result(assessment, model, index, texts[index])

        chunks = self._route_articles(articles, options.language, results)
        run_pipeline(chunks, partial(self._encode_chunk, results), assess_chunk)
        return [results[index] for index in range(len(results))]

    def _detect_language(self, text: str) -> str | None:
        return detect_language(text, self.models, self._is_in_vocabulary)

    def _is_in_vocabulary(self, language: str, text: str) -> bool:
        model = self.models[language]
        return model.config.min_known_share > 0 and model.backend.encode_texts([text])[0].known_fraction == 1

    def _find_model(self, language: str | None) -> Model | None:
        return self.models.get(language and parse_language_tag(language)) or self.models.get(None)

    def _route_articles(
        self, articles: Iterator[Any], default_language: str | None, errors: _ResultsByIndex
    ) -> Iterator[_TextChunk]:
        """Yield normalized texts of similar length with their model, by index. Refusals go into `errors`."""
        indexed_articles = enumerate(map(try_parse_article, articles))
        while batch := list(islice(indexed_articles, _ROUTING_BATCH_SIZE)):
            routes: defaultdict[tuple[Model, bool], dict[int, str]] = defaultdict(dict)
            for index, article in batch:
                if isinstance(article, ArticleError):
                    errors[index] = article
                    continue
                text, language = normalize_article(article.text), article.language or default_language
                try:
                    model = self._find_model(language or self._detect_language(text))
                    routes[model or self._refuse_language(text, language), not language][index] = text
                except ArticleError as error:
                    errors[index] = error.with_traceback(None)
            for (model, is_detected), texts in routes.items():
                for bucket in bucket_by_length(texts, _CHUNK_ARTICLES, _CHUNK_CHARACTERS):
                    yield model, is_detected, bucket

    def _encode_chunk(self, errors: _ResultsByIndex, chunk: _TextChunk) -> _EncodedChunk:
        """Return the encoded texts that can be scored. Refusals go into `errors`."""
        model, is_detected, texts = chunk
        encoded_texts = {}
        for index, encoded_text in zip(texts, model.backend.encode_texts(texts.values()), strict=True):
            try:
                if is_detected and encoded_text.known_fraction < model.config.min_known_share:
                    self._refuse_language(texts[index])
                model.check_length(encoded_text.cleaned_text)
                encoded_texts[index] = encoded_text
            except ArticleError as error:
                errors[index] = error.with_traceback(None)
        return model, encoded_texts

    def _refuse_language(self, text: str, declared_language: str | None = None) -> NoReturn:
        if declared_language:
            raise ArticleError(
                f'Expected the article\'s "language" to be {" or ".join(self.languages)}, '
                f"received {declared_language!a:.40}.",
                "unsupported_language",
            )
        if fold_text(get_language_sample(text)).isascii():  # other scripts may not separate words with spaces
            self.default.check_length(strip_boilerplate(fold_lines(text)))
        names = ", ".join(_LANGUAGE_NAMES.get(code, code) for code in self.languages)
        raise ArticleError(
            f"The text is not in a language that this model reads ({names}).",
            "unsupported_language",
            parameters=["language"],
        )


def _get_only_result(results: Sequence[_Result | ArticleError]) -> _Result:
    (result,) = results
    if isinstance(result, ArticleError):
        raise result
    return result


def _select_article_columns(frame: "pandas.DataFrame", title_column: Any, text_column: Any) -> Any:
    """Return `frame` with the requested columns as "title" and "text", in place of those with standard names."""
    requested = {"title": (title_column, TITLE_NAMES), "text": (text_column, TEXT_NAMES)}
    renamed, replaced = {}, []
    for name, (column, standard_names) in requested.items():
        if column is not None:
            if column not in frame.columns:
                raise InputError(f"Expected {name}_column to be one of {list(frame.columns)}, received {column!r}.")
            renamed[name] = frame[column]
            replaced += [column, *find_matching_keys(frame.columns, standard_names)]
    selected = frame.drop(columns=replaced).assign(**renamed)
    if not find_matching_keys(selected.columns, [*TITLE_NAMES, *TEXT_NAMES, "html"]):
        raise InputError(f"Expected a title or text column, found {list(frame.columns)}. Pass text_column.")
    return selected


def load(path: ModelName = None, device: str = "cpu") -> Predictor:
    """Load a model, with the models for its other languages.

    Args:
        path: "fast" (the default), "thorough" or a model directory. An existing directory takes precedence.
        device: "cpu" or "cuda".

    Returns:
        A Predictor with all weights loaded.

    Raises:
        ModelError: A file is missing or invalid, or the device is not available.
    """
    if device not in DEVICES:
        raise InputError(f'Expected device to be "cpu" or "cuda", received {device!r}.')
    return Predictor([model.load() for model in open_models(path, device)])
