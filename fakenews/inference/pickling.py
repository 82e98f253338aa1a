"""Serialize a Predictor's models for another process or machine."""

import tempfile
import weakref
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fakenews.errors import ModelError
from fakenews.inference.model import Model, open_models
from fakenews.inference.registry import get_bundled_directory, list_model_files


class PredictorState(NamedTuple):
    """The pickled form of a Predictor: the relative path of a shipped model, or the files of any other."""

    relative_path: str
    files: tuple[tuple[str, bytes], ...]
    labels: tuple[str, ...]
    device: str


def serialize_models(models: Sequence[Model]) -> PredictorState:
    """Return the state of the `models` that were loaded from one directory."""
    root, bundled_directory = models[0].path, get_bundled_directory()
    labels, device = tuple(model.label for model in models), models[0].device
    if root == bundled_directory or root.parent == bundled_directory / "models":
        return PredictorState(root.relative_to(bundled_directory).as_posix(), (), labels, device)
    files = tuple((name, path.read_bytes()) for name, path in list_model_files(root).items())
    return PredictorState(".", files, labels, device)


@lru_cache(maxsize=2)  # a process pool sends the same state with every task
def restore_models(state: PredictorState) -> list[Model]:
    """Load the models in `state`. Any temporary directory for their files is removed when they are collected.

    Raises:
        ModelError: The loaded files differ from those that were serialized.
    """
    temp_directory = tempfile.TemporaryDirectory() if state.files else None
    root = Path(temp_directory.name) if temp_directory else get_bundled_directory() / state.relative_path
    for name, content in state.files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    models = [model.load() for model in open_models(root, state.device)]
    if temp_directory:
        weakref.finalize(models[0], temp_directory.cleanup)
    if (labels := tuple(model.label for model in models)) != state.labels:
        raise ModelError(
            f"Expected the models {', '.join(state.labels)}, found {', '.join(labels)}. Their files have changed, or "
            "another release of fakenews is installed here."
        )
    return models
