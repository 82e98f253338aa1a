"""Select candidate claims for each passage, and estimate the probability that the passage contains each one."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fakenews.factchecks.collection import Collection, find_top_rows
from fakenews.factchecks.encoding import (
    IN_CLAIM,
    IN_TITLE,
    IS_NAME,
    IS_NUMBER,
    RARITY_UNIT,
    decode_headers,
    decode_terms,
)

PARAMETERS_PATH = Path(__file__).with_name("reranker.json")
CANDIDATE_COUNT = 15  # from each of the three retrievers

# A pair's mode decides which features it has.
BOTH_ENGLISH, SAME_LANGUAGE, CROSS_LANGUAGE = range(3)
_FEATURES_BY_LAST_MODE = {
    BOTH_ENGLISH: "english english_margin english_gap",
    SAME_LANGUAGE: (
        "bm25_margin bm25_gap shared_idf shared_rarity missing_idf missing_rarity missing_names claim_coverage "
        "claim_rarity_coverage title_coverage query_coverage context_coverage"
    ),
    CROSS_LANGUAGE: (
        "multilingual multilingual_margin multilingual_gap shared_names shared_numbers missing_numbers "
        "query_length claim_length passage_count is_lead date_proximity"
    ),
}
FEATURE_NAMES = [name for names in _FEATURES_BY_LAST_MODE.values() for name in names.split()]
FEATURE_LAST_MODES = np.array([mode for mode, names in _FEATURES_BY_LAST_MODE.items() for _ in names.split()])

# A margin is a score minus the mean score at these ranks, which are low enough to skip other reviews of one claim.
_BACKGROUND_RANKS = slice(8, 30)
# The lower quartile of the backgrounds in an index of 10,000 claims. A small index has a far lower one, or none, and
# without a minimum every text on a claim's topic would stand out.
_MIN_BACKGROUNDS = {"multilingual": 0.68, "english": 0.34, "bm25": 12.0}
# A claim that dozens of publishers have reviewed is its own background, and without a maximum it would never match.
_MAX_BACKGROUNDS = {"multilingual": 0.77, "english": 0.5, "bm25": np.inf}


class Candidates(NamedTuple):
    """The candidate rows of one passage, with a row of `FEATURE_NAMES` and a mode for each."""

    rows: NDArray[np.intp]
    features: NDArray[np.float32]
    modes: NDArray[np.intp]


class Query(NamedTuple):
    """The encoded passages of one text, the date in each as a day number or 0, and the text's passage count."""

    encodings: Sequence[bytes]
    day_numbers: Sequence[int]
    passage_count: int


def _compute_term_features(
    collection: Collection, rows: NDArray[np.intp], query_terms: NDArray[np.void], context_hashes: NDArray[np.uint32]
) -> dict[str, Any]:
    terms, owners = collection.get_terms(rows)

    def sum_by_row(values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(owners, values, len(rows))

    def compute_coverage(weights: NDArray[Any], is_covered: NDArray[np.bool_]) -> NDArray[Any]:
        return np.asarray(sum_by_row(weights * is_covered) / (sum_by_row(weights) + 1))

    idf, rarity = collection.compute_idf(terms), RARITY_UNIT * terms["rarity"]
    is_shared, is_in_context = (
        (hashes[:, None] == terms["hash"].copy()).any(axis=0) for hashes in (query_terms["hash"], context_hashes)
    )
    in_claim, in_title, is_number, is_name = (
        terms["flags"] & flag > 0 for flag in (IN_CLAIM, IN_TITLE, IS_NUMBER, IS_NAME)
    )
    is_missing = in_claim & ~is_shared
    shared_idf = sum_by_row(idf * is_shared)
    return {
        "shared_idf": np.log1p(shared_idf),
        "shared_rarity": np.log1p(sum_by_row(rarity * is_shared)),
        "shared_names": np.log1p(sum_by_row(rarity * (is_name & is_shared))),
        "shared_numbers": np.minimum(sum_by_row(is_number & is_shared), 2),
        "missing_idf": np.sqrt(sum_by_row(idf * is_missing)),
        "missing_rarity": np.sqrt(sum_by_row(rarity * is_missing)),
        "missing_names": np.sqrt(sum_by_row(rarity * (is_name & is_missing))),
        "missing_numbers": np.minimum(sum_by_row(is_number & is_missing), 2),
        "claim_coverage": compute_coverage(idf * in_claim, is_shared),
        "claim_rarity_coverage": compute_coverage(rarity * in_claim, is_shared),
        "title_coverage": compute_coverage(idf * in_title, is_shared),
        "context_coverage": compute_coverage(idf * in_claim, is_in_context),
        "query_coverage": shared_idf / (collection.compute_idf(query_terms).sum() + 1),
        "query_length": np.log1p(len(query_terms)),
        "claim_length": np.log1p(collection.term_counts[rows]),
    }


def iter_candidates(
    collection: Collection,
    query: Query,
    day_numbers: NDArray[np.int64] | None = None,
    excluded_rows: Sequence[int] | slice = (),
    candidate_count: int = CANDIDATE_COUNT,
    similarities: NDArray[np.float32] | None = None,
) -> Iterator[Candidates]:
    """Yield the candidates of each passage of `query`.

    Args:
        collection: The claims to search.
        query: The passages.
        day_numbers: The publication date of each row as a day number, or 0.
        excluded_rows: Rows to treat as absent.
        candidate_count: How many rows each retriever contributes.
        similarities: The result of `collection.compute_similarities` for the passages, if it is known. It is modified.
    """
    headers, (context_terms, term_counts) = decode_headers(query.encodings), decode_terms(query.encodings)
    similarities = collection.compute_similarities(headers) if similarities is None else similarities
    context_hashes = np.unique(context_terms["hash"])
    excluded = excluded_rows if isinstance(excluded_rows, slice) else list(excluded_rows)
    for index, query_terms in enumerate(np.split(context_terms, np.cumsum(term_counts)[:-1])):
        scores = dict(
            zip(_MIN_BACKGROUNDS, (*similarities[:, index], collection.compute_bm25(query_terms)), strict=True)
        )
        top_rows = {}
        for name, values in scores.items():
            values[excluded] = 0
            ranked_rows = find_top_rows(values, max(_BACKGROUND_RANKS.stop, candidate_count))
            top_rows[name] = ranked_rows[values[ranked_rows] > 0]
        rows = np.unique(np.concatenate([ranked_rows[:candidate_count] for ranked_rows in top_rows.values()]))

        features = _compute_term_features(collection, rows, query_terms, context_hashes)
        for name, values in scores.items():
            ranked_values = values[top_rows[name]]
            background = np.maximum(ranked_values[_BACKGROUND_RANKS], _MIN_BACKGROUNDS[name])
            background_mean = (
                min(background.mean(), _MAX_BACKGROUNDS[name]) if len(background) else _MIN_BACKGROUNDS[name]
            )
            triple = values[rows], background_mean, ranked_values.max(initial=0)
            score, baseline, best = (np.log1p(value) for value in triple) if name == "bm25" else triple
            features |= {name: score, f"{name}_margin": score - baseline, f"{name}_gap": score - best}
        features |= {"passage_count": np.log(query.passage_count), "is_lead": index == 0, "date_proximity": 0}
        if day_numbers is not None and query.day_numbers[index]:
            # A post is usually reviewed within days. A distant date is no evidence against, as hoaxes recirculate.
            features["date_proximity"] = (1 + np.abs(day_numbers[rows] - query.day_numbers[index]) / 7) ** -0.5

        language, row_languages = headers["language"][index], collection.languages[rows]
        modes = np.where(
            (row_languages == language) | (row_languages == b"") | (not language), SAME_LANGUAGE, CROSS_LANGUAGE
        )
        if language in (b"en", b""):
            modes[(row_languages == b"en") | (row_languages == b"")] = BOTH_ENGLISH
        matrix = np.empty((len(rows), len(FEATURE_NAMES)), np.float32)
        for column, name in enumerate(FEATURE_NAMES):
            matrix[:, column] = features[name]
        yield Candidates(rows, matrix, modes)


@dataclass(frozen=True)
class Reranker:
    """A one-hidden-layer network with a linear skip connection, and the thresholds chosen for it.

    Attributes:
        arrays: The feature `mean` and `scale`, the network's weights, and the `calibration` coefficients.
        match_threshold: The lowest probability at which a fact-check is shown.
        same_claim_threshold: The lowest probability at which two short texts count as one claim.
    """

    arrays: dict[str, NDArray[np.float64]]
    match_threshold: float
    same_claim_threshold: float

    def build_inputs(self, features: NDArray[np.float32], modes: NDArray[np.intp]) -> NDArray[np.float32]:
        """Return standardized `features`, zero where a pair's mode lacks them, followed by the one-hot `modes`."""
        standardized = (features - self.arrays["mean"]) / self.arrays["scale"]
        parts = standardized * (modes[..., None] <= FEATURE_LAST_MODES), np.eye(CROSS_LANGUAGE + 1)[modes]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def compute_logits(self, features: NDArray[np.float32], modes: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the network's uncalibrated output for the pairs with these `features` and `modes`."""
        inputs = self.build_inputs(features, modes)
        hidden = np.tanh(inputs @ self.arrays["hidden_weight"] + self.arrays["hidden_bias"])
        return np.asarray(hidden @ self.arrays["output_weight"] + inputs @ self.arrays["skip_weight"])

    def compute_probabilities(self, candidates: Candidates) -> NDArray[np.float64]:
        """Return the probability that the passage contains each of its `candidates`."""
        logits = self.compute_logits(candidates.features, candidates.modes)
        slope, gap_slope, intercept = self.arrays["calibration"]
        calibrated = slope * logits + gap_slope * (logits - logits.max(initial=-np.inf)) + intercept
        return np.asarray(np.exp(-np.logaddexp(0, -calibrated)))


@cache
def load_reranker(path: Path = PARAMETERS_PATH) -> Reranker:
    """Return the reranker stored in the JSON file at `path`."""
    parameters = json.loads(path.read_bytes())
    arrays = {name: np.array(values) for name, values in parameters["arrays"].items()}
    return Reranker(arrays, parameters["match_threshold"], parameters["same_claim_threshold"])
