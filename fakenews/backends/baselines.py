"""Run the baseline models: a linear model over TF-IDF, and a random forest over style features."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from fakenews.backends.base import EncodedText, Logits
from fakenews.backends.graph import FLOAT, INPUT, GraphBuilder, create_session
from fakenews.backends.vectorizer import Vectorizer, compute_vocabulary_checksum
from fakenews.storage.directory import ModelDirectory
from fakenews.text.stylometry import compute_style_features, split_style_parts

_MIN_FOREST_PROBABILITY = 1e-4  # keeps the log-odds finite when the trees are unanimous


def make_ngrams(words: list[str], bigrams: bool) -> list[str]:
    """Return `words`, followed by each adjacent pair if `bigrams` is true."""
    return [*words, *map(" ".join, pairwise(words))] if bigrams else words


class LinearBackend(Vectorizer):
    """Naive Bayes or logistic regression, as one weight per term of an L2-normalized TF-IDF vector."""

    def __init__(self, directory: ModelDirectory, device: str) -> None:
        directory.require_cpu(device)
        vocabulary = directory.read_strings("vocab.json")
        super().__init__(directory.make_cleaner(), vocabulary, directory.config.sequence_length, drop_unknown=False)
        self._idf, self._weights, self._bias, checksum = directory.read_arrays("idf", "weights", "bias", "fingerprint")
        has_same_size = self._idf.shape == self._weights.shape == (len(vocabulary),)
        if not has_same_size or checksum != compute_vocabulary_checksum(vocabulary):
            raise directory.make_mismatch_error("weights.npz was trained with a different vocabulary from vocab.json")
        self._term_ids = {term: term_id for term_id, term in enumerate(vocabulary)}
        self._has_bigrams = any(" " in term for term in vocabulary)

    def encode_texts(self, texts: Iterable[str]) -> list[EncodedText]:
        """Return each of `texts` with its term counts as the features."""
        return list(map(self._encode_text, texts))

    def compute_logits(self, texts: Sequence[EncodedText]) -> Logits:
        """Return the log-odds of fake for each of `texts`."""
        return np.array([[self._compute_logit(text.features)] for text in texts])

    def _encode_text(self, text: str) -> EncodedText:
        tokens = self._cleaner.tokenize(text, self._max_tokens)
        words = tokens.text.split()
        counts = Counter(map(self._term_ids.get, make_ngrams(words[: tokens.limit], self._has_bigrams)))
        del counts[None]
        return EncodedText(counts, min(len(words), tokens.limit), tokens.is_truncated(len(words)), tokens.text)

    def _compute_logit(self, counts: Counter[int]) -> float:
        term_ids = np.fromiter(counts, np.intp)
        values = np.fromiter(counts.values(), np.float64) * self._idf[term_ids]
        return float(self._bias + values @ self._weights[term_ids] / (np.linalg.norm(values) or 1))


def _build_forest_graph(directory: ModelDirectory) -> bytes:
    """Convert weights.npz, in which all trees share one set of node arrays, parents first. A leaf is its own child."""
    roots, feature, threshold, left, right, fake_fraction = directory.read_arrays(
        "roots", "feature", "threshold", "left", "right", "fake_share"
    )
    node_ids = np.arange(len(left))
    tree_ids, is_leaf = roots.searchsorted(node_ids, "right") - 1, left == node_ids
    if (np.minimum(left, right) <= node_ids)[~is_leaf].any():
        raise ValueError("expected every child node to follow its parent")
    graph = GraphBuilder(FLOAT)
    mean_vote = graph.add_node(
        "ai.onnx.ml.TreeEnsembleRegressor",
        INPUT,
        n_targets=1,
        aggregate_function="AVERAGE",
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=feature.tolist(),
        nodes_values=threshold.tolist(),
        nodes_truenodeids=left.tolist(),
        nodes_falsenodeids=right.tolist(),
        target_treeids=tree_ids[is_leaf].tolist(),
        target_nodeids=node_ids[is_leaf].tolist(),
        target_ids=[0] * is_leaf.sum(),
        target_weights=fake_fraction[is_leaf].tolist(),
    )
    return graph.serialize_model(mean_vote)


class ForestBackend:
    """A random forest on ONNX Runtime."""

    def __init__(self, directory: ModelDirectory, device: str) -> None:
        directory.require_cpu(device)
        self._normalizes = directory.cleaning.method != "content"
        self._mean, self._scale = directory.read_arrays("mean", "scale")
        if not self._mean.shape == self._scale.shape == (len(self._encode_text("").features),):
            raise directory.make_mismatch_error(
                "weights.npz has different features from those that config.json selects"
            )
        with directory.wrap_file_errors("weights.npz"):
            self._session = create_session(_build_forest_graph(directory))
            self.compute_logits(self.encode_texts([""]))

    def clean_text(self, text: str) -> str:
        """Return the title and body of `text` that the features are computed from."""
        return "\n\n".join(split_style_parts(text, self._normalizes))

    def get_character_limit(self, text: str) -> int:
        """Return the length of `text`, all of which is read."""
        return len(text)

    def encode_texts(self, texts: Iterable[str]) -> list[EncodedText]:
        """Return each of `texts` with its style features."""
        return list(map(self._encode_text, texts))

    def compute_logits(self, texts: Sequence[EncodedText]) -> Logits:
        """Return the log-odds of the trees' mean vote for each of `texts`."""
        rows = (np.array([text.features for text in texts]) - self._mean) / self._scale
        votes = self._session.run(None, {INPUT: rows.astype(np.float32)})[0].astype(float)
        fake = votes.clip(_MIN_FOREST_PROBABILITY, 1 - _MIN_FOREST_PROBABILITY)
        return np.asarray(np.log(fake / (1 - fake)))

    def _encode_text(self, text: str) -> EncodedText:
        title, body = split_style_parts(text, self._normalizes)
        features = compute_style_features(title, body, self._normalizes)
        return EncodedText(list(features.values()), len(text.split()), False, f"{title} {body}")
