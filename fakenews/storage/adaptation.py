"""The term weights that `fakenews adapt` adds to a model of any kind.

Terms are stored as hashes, because they come from the user's private articles and a model directory can be published.
"""

import math
from collections.abc import Mapping
from itertools import pairwise

from xxhash import xxh3_64_hexdigest

ADAPTED_WEIGHTS_FILE = "adapted.json"


def hash_term(term: str) -> str:
    """Return the key of a token, or of two tokens joined by a space, in adapted.json."""
    return xxh3_64_hexdigest(term.encode(errors="surrogatepass"))


def extract_terms(cleaned_text: str) -> set[str]:
    """Return the distinct tokens and bigrams of `cleaned_text`."""
    tokens = cleaned_text.lower().split()
    return {*tokens, *map(" ".join, pairwise(tokens))}


def compute_logit_offset(weights: Mapping[str, float], cleaned_text: str) -> float:
    """Return the log-odds of fake that the hashed term `weights` add for `cleaned_text`."""
    terms = extract_terms(cleaned_text)
    return math.fsum(weights.get(key, 0) for key in map(hash_term, terms)) / math.sqrt(len(terms) or 1)
