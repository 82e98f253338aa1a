import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from fakenews.backends.vectorizer import pad_rows
from fakenews.training.network import build_robust
from fakenews.training.ngrams import L2_PENALTY, build_ngram_features, fit_coefficients


def test_network_computes_the_features_that_were_fitted():
    rng, network = np.random.default_rng(0), build_robust(50, 997, 4, 4, 3, 2, 0.0).model
    layer = network.get_layer("ngrams")
    table = rng.normal(size=(layer.input_dim, 2))
    layer.set_weights([table])
    rows = [rng.integers(1, 50, length, np.int32) for length in (0, 1, 2, 15, 400)]
    expected = build_ngram_features(rows, 50, 997) @ table
    np.testing.assert_allclose(network(pad_rows(rows)).numpy()[:, 2:], expected, atol=1e-4)


def test_coefficients_minimize_the_loss_with_a_penalized_intercept():
    rng = np.random.default_rng(0)
    dense_features = (rng.random((200, 30)) * (rng.random((200, 30)) < 0.2)).astype(np.float32)
    targets = np.arange(200) % 2 == 0
    dense_features[targets, :5] *= 3
    positive_counts, negative_counts = ((dense_features[mask] > 0).sum(axis=0) + 1 for mask in (targets, ~targets))
    scale = 0.5 + np.abs(np.log(positive_counts / negative_counts))
    design = np.column_stack([dense_features * scale, np.ones(200)])

    def compute_gradient(coefficients):
        return design.T @ (expit(design @ coefficients) - targets) + L2_PENALTY * coefficients

    def compute_objective(coefficients):
        logits = design @ coefficients
        return (np.logaddexp(0, logits) - targets * logits).sum() + L2_PENALTY * coefficients @ coefficients / 2

    expected = scale * minimize(compute_objective, np.zeros(31), jac=compute_gradient).x[:-1]
    features = sparse.csr_matrix(dense_features)
    np.testing.assert_allclose(fit_coefficients(features, targets, np.ones(200)), expected, atol=0.01)
    np.testing.assert_array_equal(features.toarray(), dense_features)
