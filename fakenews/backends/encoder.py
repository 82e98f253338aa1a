"""Run a BERT-family encoder in int8 on ONNX Runtime, and split an article into the windows that it reads."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from fakenews.backends.checkpoints import Arrays, EncoderConfig
from fakenews.backends.graph import FLOAT, INPUT, GraphBuilder, create_session
from fakenews.text.boilerplate import strip_boilerplate
from fakenews.text.normalization import fold_lines, take_first_words
from fakenews.text.tokenization import UPPERCASE_MARKER, mark_uppercase_words

HiddenStates = NDArray[np.float32]  # one row per token

MAX_WINDOW_TOKENS, _MIN_WINDOW_TOKENS = 224, 48
_HEADLINE_WORD_COUNT = 32
_MAX_CHARACTERS = 60_000
_CASE_RUN = re.compile(rf"(?P<uppercase>\{UPPERCASE_MARKER}[A-Z]+)|[^\{UPPERCASE_MARKER}]+")
# Scrapers differ in the spaces around punctuation, and an encoder would learn to tell them apart.
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,!?;:)])")
_MISSING_SENTENCE_SPACE = re.compile(r"(?<=[a-z][.!?])(?=[A-Z])")
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


def _build_layer_graph(arrays: Arrays, layer_index: int, head_count: int, epsilon: float, only_first: bool) -> bytes:
    graph = GraphBuilder(FLOAT)

    def add_array(name: str) -> str:
        return graph.add_constant(arrays[f"{layer_index}.{name}"])

    def add_linear(name: str, inputs: str) -> str:
        # Scale each token separately: a few have very large activations, and one scale would round the others to 0.
        scale = graph.add_node(
            "Max", graph.add_node("ReduceMax", graph.add_node("Abs", inputs), axes=[-1]), graph.add_constant(1e-9)
        )
        weight = graph.add_constant(arrays[f"{layer_index}.{name}.weight"].T, "int8")
        scaled = graph.add_node("Div", inputs, scale)
        product = graph.add_node("com.microsoft.DynamicQuantizeMatMul", scaled, weight, add_array(f"{name}.scale"))
        return graph.add_node("Add", graph.add_node("Mul", product, scale), add_array(f"{name}.bias"))

    def add_layer_norm(name: str, *terms: str) -> str:
        weights = add_array(f"{name}.weight"), add_array(f"{name}.bias")
        return graph.add_node("LayerNormalization", graph.add_node("Add", *terms), *weights, epsilon=epsilon)

    def add_slice(inputs: str, start: int, end: int, axis: int) -> str:
        return graph.add_node(
            "Slice", inputs, graph.add_integers(start), graph.add_integers(end), graph.add_integers(axis)
        )

    width = len(arrays[f"{layer_index}.merge.bias"])
    batch_axis = graph.add_integers(0)
    projections = graph.add_node("Unsqueeze", add_linear("attention", INPUT), batch_axis)
    query, key, value = (add_slice(projections, start, start + width, 2) for start in range(0, 3 * width, width))
    residual = INPUT
    if only_first:
        query, residual = add_slice(query, 0, 1, 1), add_slice(INPUT, 0, 1, 0)
    attention = graph.add_node("com.microsoft.MultiHeadAttention", query, key, value, num_heads=head_count)
    hidden = add_layer_norm(
        "first_norm", residual, add_linear("merge", graph.add_node("Squeeze", attention, batch_axis))
    )
    intermediate = graph.add_node("com.microsoft.Gelu", add_linear("widen", hidden))
    return graph.serialize_model(add_layer_norm("second_norm", hidden, add_linear("narrow", intermediate)))


class EncoderLayers:
    """Consecutive encoder layers. Each sequence runs alone, so its result never depends on a batch.

    Args:
        arrays: The quantized weights.
        layer_indices: The layers to run.
        frozen: The frozen arrays, which hold the head count and the normalization epsilon.
        only_first_token: Whether the last layer computes only the first token's state, as CLS pooling needs.
    """

    def __init__(self, arrays: Arrays, layer_indices: range, frozen: Arrays, only_first_token: bool = False) -> None:
        head_count, epsilon = int(frozen["heads"]), float(frozen["epsilon"])
        self._sessions = [
            create_session(
                _build_layer_graph(arrays, index, head_count, epsilon, only_first_token and index == layer_indices[-1])
            )
            for index in layer_indices
        ]

    def __call__(self, states: HiddenStates) -> HiddenStates:
        for session in self._sessions:
            (states,) = session.run(None, {INPUT: states})
        return states


class InputEmbedding:
    """The step from token embeddings to the first layer's input: position embeddings and layer normalization."""

    def __init__(self, frozen: Arrays) -> None:
        self._positions, self._norm, self._epsilon = frozen["positions"], frozen["norm"], np.float32(frozen["epsilon"])

    def __call__(self, token_embeddings: NDArray[Any]) -> HiddenStates:
        summed = token_embeddings + self._positions[: len(token_embeddings)]
        centered = summed - summed.mean(axis=1, keepdims=True)
        normalized = centered / np.sqrt(centered.var(axis=1, keepdims=True) + self._epsilon)
        return np.asarray(normalized * self._norm[0] + self._norm[1])


class Window(NamedTuple):
    """A span of an article. Windows with a lower `rank` are read first."""

    text: str
    token_ids: tuple[int, ...]
    rank: int


def prepare_encoder_text(text: str) -> str:
    """Return plain `text` on one line, without boilerplate, and with its start in lower case but for all-caps words."""
    marked = mark_uppercase_words(strip_boilerplate(fold_lines(text[:_MAX_CHARACTERS]))).replace("--", "-")
    prose = _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(marked.split()))
    prefix = take_first_words(prose, _HEADLINE_WORD_COUNT)
    lowercase_prefix = _CASE_RUN.sub(lambda run: run["uppercase"] or run[0].lower(), prefix)
    return (lowercase_prefix + _MISSING_SENTENCE_SPACE.sub(" ", prose[len(prefix) :])).replace(UPPERCASE_MARKER, "")


def _find_window_starts(ranks: NDArray[np.int64]) -> list[int]:
    starts, pending_spans = [], [(0, len(ranks))]
    while pending_spans:
        start, end = pending_spans.pop()
        if end - start <= MAX_WINDOW_TOKENS:
            starts.append(start)
        else:
            first_allowed = start + _MIN_WINDOW_TOKENS
            boundary = first_allowed + int(ranks[first_allowed : end - _MIN_WINDOW_TOKENS].argmin())
            pending_spans += [(boundary, end), (start, boundary)]
    return starts


def split_windows(prose: str, tokenizer: Tokenizer) -> list[Window]:
    """Return all windows of `prose`: the first one, then the others by rank.

    A boundary is the sentence end whose next tokens have the lowest hash. That depends on the words and not on their
    position, so an edit changes only the windows around it.
    """
    encoding = tokenizer.encode(prose, add_special_tokens=False)
    token_ids, spans = encoding.ids, encoding.offsets
    if not token_ids:
        return [Window("", (), 0)]
    padded_ids, hashes = np.array([*token_ids, 0, 0, 0], np.uint32), np.zeros(len(token_ids), np.uint32)
    for offset in range(4):
        hashes = (hashes ^ (hashes >> np.uint32(15)) ^ padded_ids[offset : offset + len(token_ids)]) * _HASH_MULTIPLIER
    starts_sentence = [False, *(prose.endswith((". ", "! ", "? ", '." '), 0, end + 1) for _, end in spans[:-1])]
    ranks = np.where(starts_sentence, 0, 2**32) + hashes.astype(np.int64)
    ranks[0] = 0
    starts = _find_window_starts(ranks)
    windows = [
        Window(prose[spans[start][0] : spans[end - 1][1]], tuple(token_ids[start:end]), int(ranks[start]))
        for start, end in zip(starts, [*starts[1:], len(token_ids)], strict=True)
    ]
    return sorted(windows, key=lambda window: window.rank)


class FrozenEncoder:
    """The part of an encoder that is never trained: its tokenizer, embeddings and lower layers."""

    def __init__(self, config: EncoderConfig, frozen: Arrays, tokenizer: Tokenizer) -> None:
        self._config = config
        self._tokenizer = tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # so that "</s>" in an article stays text
        self._start_id, self._end_id = self._tokenizer.encode("").ids
        self._token_embeddings, self._input_embedding = frozen["pieces"], InputEmbedding(frozen)
        self._hyperparameters = {key: frozen[key] for key in ("heads", "epsilon")}
        self._layers = EncoderLayers(frozen, range(config.frozen_layers), frozen)

    def split_text(self, text: str) -> list[Window]:
        """Return the windows of plain `text`."""
        return split_windows(prepare_encoder_text(text), self._tokenizer)

    def compute_states(self, token_ids: Sequence[int]) -> HiddenStates:
        """Return the frozen layers' output for a window's `token_ids`, rounded to float16 as training stores it."""
        inputs = self._input_embedding(self._token_embeddings[[self._start_id, *token_ids, self._end_id]])
        return self._layers(inputs).astype(np.float16).astype(np.float32)

    def build_pooler(self, tuned: Arrays) -> Callable[[HiddenStates], HiddenStates]:
        """Return a function from a window's states to the mean output of the fine-tuned layers in `tuned`."""
        layers = EncoderLayers(tuned, self._config.tuned_indices, self._hyperparameters)
        return lambda states: layers(states).mean(axis=0)

    def build_head(self, tuned: Arrays) -> Callable[[HiddenStates], HiddenStates]:
        """Return a function from a window's states to the logits of the layers and the classifier in `tuned`."""
        pool_states, weight, bias = self.build_pooler(tuned), tuned["head.weight"], tuned["head.bias"]
        return lambda states: weight @ pool_states(states) + bias
