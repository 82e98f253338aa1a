"""Text processing: markup removal, normalization, language detection and tokenization."""
