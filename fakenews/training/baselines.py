"""Fit the scikit-learn recipes: a random forest on style features, and linear classifiers on TF-IDF."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import StandardScaler

from fakenews.backends.baselines import make_ngrams
from fakenews.backends.vectorizer import compute_vocabulary_checksum
from fakenews.datasets.weighting import count_group_frequency, get_min_group_frequency
from fakenews.errors import DataError
from fakenews.filesystem import write_json
from fakenews.text.stylometry import compute_style_features, split_style_parts
from fakenews.training.job import FitResult, TrainingJob
from fakenews.training.recipes import Recipe
from fakenews.training.vocabulary import EMPTY_VOCABULARY_MESSAGE

_L2_PENALTY = 0.1
_REPORTED_TERMS_PER_LABEL = 15


def fit_forest(recipe: Recipe, job: TrainingJob) -> FitResult:
    """Fit a random forest on `job.train`, and write the nodes of all trees to weights.npz as flat arrays."""
    without_leaks = recipe.cleaning.method == "prose"
    features = [
        compute_style_features(*split_style_parts(text, without_leaks), without_leaks=without_leaks)
        for text in job.train.texts
    ]
    scaler = StandardScaler()
    scaled_features = scaler.fit_transform([list(row.values()) for row in features])
    forest = RandomForestClassifier(100, max_depth=10, min_samples_split=5, random_state=job.arguments.seed, n_jobs=-1)
    forest.fit(scaled_features, job.train.fake, sample_weight=job.train.weights)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    node_counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])
    nodes = {
        name: np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right", "value")
    }
    is_leaf = nodes["children_left"] < 0
    node_indices, tree_offsets = np.arange(sum(node_counts)), np.repeat(roots, node_counts)
    np.savez_compressed(
        job.directory / "weights.npz",
        mean=scaler.mean_,
        scale=scaler.scale_,
        roots=roots,
        feature=np.where(is_leaf, 0, nodes["feature"]),
        threshold=nodes["threshold"],
        left=np.where(is_leaf, node_indices, nodes["children_left"] + tree_offsets),
        right=np.where(is_leaf, node_indices, nodes["children_right"] + tree_offsets),
        fake_share=nodes["value"][:, 0, 1] / nodes["value"][:, 0].sum(axis=1),
    )
    importances = zip(features[0], forest.feature_importances_.tolist(), strict=True)
    return FitResult(sum(node_counts), importances=dict(sorted(importances, key=lambda item: -item[1])))


def fit_linear(recipe: Recipe, job: TrainingJob) -> FitResult:
    """Fit Naive Bayes or logistic regression on `job.train`, and write one coefficient per term to weights.npz.

    Raises:
        DataError: No training text has a token after cleaning.
    """

    def extract_terms(text: str) -> list[str]:
        return make_ngrams(job.cleaner.tokenize(text, recipe.sequence_length).words, recipe.model["bigrams"])

    if not any(map(extract_terms, job.train.texts)):
        raise DataError(EMPTY_VOCABULARY_MESSAGE, parameters=["text_column"])
    vectorizer = CountVectorizer(analyzer=extract_terms)
    counts = vectorizer.fit_transform(job.train.texts)
    frequency = count_group_frequency(counts, job.train.groups)
    min_frequency = get_min_group_frequency(frequency, job.train.has_many_outlets) if recipe.model["bigrams"] else 1
    columns = np.argsort(-frequency, kind="stable")[: min(recipe.max_tokens, int((frequency >= min_frequency).sum()))]
    vocabulary = vectorizer.get_feature_names_out()[columns].tolist()
    tfidf = TfidfTransformer()
    features = tfidf.fit_transform(counts[:, columns])
    if recipe.model["classifier"] == "naive_bayes":
        bayes = MultinomialNB(alpha=1).fit(features, job.train.fake, sample_weight=job.train.weights)
        coefficients, bias = np.diff(bayes.feature_log_prob_, axis=0)[0], np.diff(bayes.class_log_prior_)[0]
    else:
        logistic = LogisticRegression(alpha=_L2_PENALTY, solver="lbfgs", max_iter=500)
        logistic.fit(features, job.train.fake, sample_weight=job.train.weights)
        coefficients, bias = logistic.coef_[0], logistic.intercept_[0]
    write_json(job.directory / "vocab.json", vocabulary, indent=0)
    np.savez(
        job.directory / "weights.npz",
        idf=tfidf.idf_,
        weights=coefficients,
        bias=bias,
        fingerprint=compute_vocabulary_checksum(vocabulary),
    )
    order = np.argsort(-coefficients)
    reported_indices = [*order[:_REPORTED_TERMS_PER_LABEL], *order[-_REPORTED_TERMS_PER_LABEL:]]
    importances = {vocabulary[index]: float(coefficients[index]) for index in reported_indices}
    return FitResult(len(coefficients) + 1, {"vocab_size": len(vocabulary)}, importances=importances)
