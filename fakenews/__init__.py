"""Say how much a news article reads like fake news, and find published fact-checks of its claims."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fakenews.errors import ArticleError, ModelError

if TYPE_CHECKING:
    from fakenews.endpoint import EndpointHandler
    from fakenews.factchecks.index import FactCheckIndex
    from fakenews.factchecks.types import FactCheckMatch
    from fakenews.inference.predictor import Predictor, load
    from fakenews.inference.types import Assessment, Evidence, Explanation
    from fakenews.training.estimator import FakeNewsClassifier

__version__ = "0.4.0"
__all__ = [
    "ArticleError",
    "Assessment",
    "EndpointHandler",
    "Evidence",
    "Explanation",
    "FactCheckIndex",
    "FactCheckMatch",
    "FakeNewsClassifier",
    "ModelError",
    "Predictor",
    "load",
]
_MODULE_NAMES = {
    **dict.fromkeys(["Assessment", "Evidence", "Explanation"], "inference.types"),
    **dict.fromkeys(["Predictor", "load"], "inference.predictor"),
    "EndpointHandler": "endpoint",
    "FactCheckIndex": "factchecks.index",
    "FactCheckMatch": "factchecks.types",
    "FakeNewsClassifier": "training.estimator",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `fakenews --help` imports no NumPy."""
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"fakenews.{_MODULE_NAMES[name]}"), name)
