"""A small pretrained encoder, and markers for the recipes that need PyTorch."""

import json

import pytest

TORCH_RECIPES = ("transformer", "thorough")


def mark_torch_recipes(recipe_names):
    """Return parametrize values, with the `torch` marker on the recipes that need PyTorch."""
    return [pytest.param(name, marks=[pytest.mark.torch] if name in TORCH_RECIPES else []) for name in recipe_names]


def make_tiny_encoder(directory, labeled_path, layer_count):
    """Save a randomly initialized BERT that trains in seconds. Skip the test if PyTorch is missing."""
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    texts = [json.loads(line)["text"] for line in labeled_path.read_text().splitlines()]
    words = sorted({word for text in texts for word in text.lower().replace(".", " ").replace("!", " ").split()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "!", *words]
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=128,
        num_hidden_layers=layer_count,
        num_attention_heads=2,
        intermediate_size=64,
    )
    transformers.set_seed(0)
    transformers.BertModel(config).save_pretrained(directory)
    transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    return directory
