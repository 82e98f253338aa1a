"""The Python API, for a copy of this repository on `sys.path`. An installed package has it as `fakenews`."""

from typing import Any

from fakenews.errors import ArticleError, ModelError, require_extra
from fakenews.inference.predictor import Predictor, load

__all__ = ["ArticleError", "ModelError", "Predictor", "build_model", "load"]


def build_model(variant: str = "bilstm", **sizes: Any) -> Any:
    """Return an untrained Keras network: `bilstm`, `lstm`, `gru` or `simple_rnn`. Needs the train extra.

    The sizes are `max_tokens`, `sequence_length`, `embedding_dim`, `units`, `dense_units` and `dropout`.
    """
    with require_extra("train"):
        from fakenews.training.recurrent import build_original
    return build_original(variant, **sizes)
