"""Select a network's vocabulary from the training split."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from fakenews.backends.vectorizer import RESERVED_TOKENS, Vectorizer
from fakenews.errors import DataError
from fakenews.filesystem import write_json
from fakenews.text.boilerplate import OUTLETS
from fakenews.training.job import TrainingJob
from fakenews.training.recipes import Recipe

EMPTY_VOCABULARY_MESSAGE = "The training texts yield no vocabulary after cleaning. Expected columns of article text."
_MIN_GROUP_FREQUENCY = 3


def rank_by_frequency(tokenized_texts: Iterable[Sequence[str]]) -> list[str]:
    """Return the tokens by descending frequency, breaking ties as Keras's `TextVectorization` does."""
    counts = Counter(chain.from_iterable(tokenized_texts))
    return sorted(counts, key=lambda token: (counts[token], token), reverse=True)


def rank_by_group_frequency(tokenized_texts: Iterable[Sequence[str]], groups: Iterable[int]) -> list[str]:
    """Return the tokens by the number of `groups` that use them, without outlet names and outlet-specific tokens."""
    tokens_by_group: defaultdict[int, set[str]] = defaultdict(set)
    for tokens, group in zip(tokenized_texts, groups, strict=True):
        tokens_by_group[group].update(tokens)
    counts = Counter(chain.from_iterable(tokens_by_group.values()))
    common_tokens = {token for token, count in counts.items() if count >= _MIN_GROUP_FREQUENCY}
    return sorted(common_tokens.difference(map(str.lower, OUTLETS)), key=lambda token: (-counts[token], token))


def make_vectorizer(recipe: Recipe, job: TrainingJob, ranked_tokens: Sequence[str]) -> Vectorizer:
    """Write up to `recipe.max_tokens` of `ranked_tokens` to vocab.json, and return a vectorizer for them.

    Raises:
        DataError: `ranked_tokens` is empty.
    """
    if not ranked_tokens:
        raise DataError(EMPTY_VOCABULARY_MESSAGE, parameters=["text_column"])
    vocabulary = [*RESERVED_TOKENS, *ranked_tokens][: recipe.max_tokens]
    write_json(job.directory / "vocab.json", vocabulary, indent=0)
    return Vectorizer(job.cleaner, vocabulary, recipe.sequence_length, drop_unknown=False)
