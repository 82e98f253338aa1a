"""The Predictor: from an article to a score, a verdict and evidence."""
