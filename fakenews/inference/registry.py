"""Resolve a model name to its directories, files and backend."""

import hashlib
import json
import os
import pkgutil
import shutil
from pathlib import Path

from fakenews.backends.base import Backend
from fakenews.storage.adaptation import ADAPTED_WEIGHTS_FILE
from fakenews.storage.directory import MODEL_KINDS, ModelDirectory
from fakenews.storage.migration import FIRST_HASHED_VERSION

ModelName = str | os.PathLike[str] | None

_SHIPPED_MODELS = {"fast": ".", "thorough": "models/thorough"}
# Inference does not read metrics.json, and config.json pins the pretrained files.
_UNHASHED_FILES = ("metrics.json", "frozen.npz", "tokenizer.json")


def get_bundled_directory() -> Path:
    """Return the default model's directory: inside an installed package, or the root of a checkout."""
    package = Path(__file__).parent.parent  # not resolved, because a Hub snapshot consists of symbolic links
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def find_model(name: ModelName) -> Path:
    """Return the directory of `fast`, `thorough` or a path. An existing directory takes precedence over a name."""
    if not name:
        return get_bundled_directory()
    path = Path(name).expanduser()
    is_shipped = str(name) in _SHIPPED_MODELS and not path.is_dir()
    return get_bundled_directory() / _SHIPPED_MODELS[str(name)] if is_shipped else path


def find_language_directories(root: Path) -> list[Path]:
    """Return the directories for other languages, such as models/pt. models/thorough uses its siblings."""
    absolute_root = root.absolute()
    if absolute_root.match(_SHIPPED_MODELS["thorough"]) and (absolute_root.parents[1] / "config.json").is_file():
        root = absolute_root.parents[1]
    return sorted(path for path in root.glob("models/[a-z][a-z]") if path.is_dir())


def list_directory_files(path: Path) -> dict[str, Path]:
    """Return the files of the one model in the directory `path`, by name."""
    return ModelDirectory(path).list_files()


def list_model_files(root: Path) -> dict[str, Path]:
    """Return every file that a copy of the model at `root` needs, by its relative path in that copy."""
    directory = ModelDirectory(root)
    files = directory.list_files()
    if directory.config.kind == "thorough":
        from fakenews.backends.ensemble import get_pretrained_files

        files |= get_pretrained_files(directory)
    for path in find_language_directories(root):
        files |= {f"models/{path.name}/{name}": file for name, file in list_directory_files(path).items()}
    return files


def copy_model_files(root: Path, destination: Path) -> list[str]:
    """Copy the model at `root`, with its languages and encoder, into `destination`, and return the relative paths.

    An older adapted model is migrated in the copy, so that the copy contains no term from the user's articles.
    """
    files = list_model_files(root)
    for name, path in files.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination / name)
    for name in files:
        weights_path = destination / name
        if weights_path.name == ADAPTED_WEIGHTS_FILE:
            directory = ModelDirectory(weights_path.parent)
            if directory.stored_version < FIRST_HASHED_VERSION:
                weights_path.write_text(json.dumps(directory.read_adapted_weights(), indent=0, sort_keys=True), "ascii")
                weights_path.with_name("config.json").write_text(json.dumps(directory.raw_config, indent=2), "ascii")
    return list(files)


def compute_model_label(directory: ModelDirectory) -> str:
    """Return the model's name and a short hash of its files, such as `fast@1a2b3c4d`."""
    digest = hashlib.sha256()
    for name, path in directory.list_files().items():
        if name not in _UNHASHED_FILES:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    recipe = str(directory.raw_config.get("variant"))
    suffix = "-adapted" if directory.raw_config.get("adapted") else ""
    return f"{'fast' if recipe == 'robust' else recipe}{suffix}@{digest.hexdigest()[:8]}"


def load_backend(directory: ModelDirectory, device: str) -> Backend:
    """Load the weights in `directory` onto `device`, or raise ModelError."""
    backend_class = pkgutil.resolve_name(f"fakenews.backends.{MODEL_KINDS[directory.config.kind].backend}")
    backend: Backend = backend_class(directory, device)
    return backend
