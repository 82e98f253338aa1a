"""Open a model directory and validate its files."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from fakenews.errors import MissingExtraError, ModelError
from fakenews.storage.adaptation import ADAPTED_WEIGHTS_FILE, hash_term
from fakenews.storage.calibration import Calibration
from fakenews.storage.migration import FIRST_HASHED_VERSION, FORMAT_1_CLEANERS, FORMAT_VERSION, migrate_config
from fakenews.text.tokenization import Cleaner, CleaningConfig, make_cleaner

COMMON_FILES = ("config.json", "stopwords.json", "metrics.json", ADAPTED_WEIGHTS_FILE)
_LFS_POINTER_PREFIX = b"version https://git-lfs.github.com/spec/v1"
_MAX_UNCOMPRESSED_BYTES = 1_000_000_000
_MAX_SEQUENCE_LENGTH = 1_000_000
_DOWNLOAD_ADVICE = "Download or train the model again, and keep its files together."


class ModelKind(NamedTuple):
    """One value of `kind` in config.json.

    Attributes:
        backend: The `module:class` under `fakenews.backends` that runs it, imported only when needed.
        files: Its files, besides `COMMON_FILES`.
        uses_all_cores: Whether it uses every core for a single article.
    """

    backend: str
    files: tuple[str, ...]
    uses_all_cores: bool = False


MODEL_KINDS = {
    "network": ModelKind("network:NetworkBackend", ("model.keras", "vocab.json")),
    "thorough": ModelKind(
        "ensemble:EnsembleBackend",
        ("model.keras", "vocab.json", "tuned.npz", "frozen.npz", "tokenizer.json"),
        uses_all_cores=True,
    ),
    "linear": ModelKind("baselines:LinearBackend", ("weights.npz", "vocab.json")),
    "forest": ModelKind("baselines:ForestBackend", ("weights.npz",)),
    "transformer": ModelKind(
        "transformer:TransformerBackend",
        ("model.safetensors", "tokenizer.json", "tokenizer_config.json"),
        uses_all_cores=True,
    ),
}


@dataclass(frozen=True)
class ModelConfig:
    """The scalar keys of config.json that inference uses.

    Attributes:
        kind: A key of `MODEL_KINDS`.
        language: The language that the model scores, or None for any.
        sequence_length: The maximum number of tokens that it reads.
        drop_unknown: Whether out-of-vocabulary tokens are skipped.
        threshold: The lowest score with the verdict `fake`.
        base_rate: The fraction of fake articles that its scores assume.
        unsure_from: The lowest score with the verdict `unsure`.
        least_tokens: The minimum token count for the verdict `real`.
        min_known_share: Text with a lower fraction of in-vocabulary tokens is refused as noise.

    Raises:
        ValueError: A value has the wrong type or is out of range.
    """

    kind: str
    language: str | None
    sequence_length: int
    drop_unknown: bool
    threshold: float
    base_rate: float
    unsure_from: float
    least_tokens: int
    min_known_share: float

    def __post_init__(self) -> None:
        for name, expected_type in get_type_hints(ModelConfig).items():
            is_valid = isinstance(getattr(self, name), (int, float) if expected_type is float else expected_type)
            self._check_field(name, is_valid, f"of type {getattr(expected_type, '__name__', expected_type)}")
        for name in ("base_rate", "threshold"):
            self._check_field(name, 0 < getattr(self, name) < 1, "above 0 and below 1")
        for name in ("unsure_from", "min_known_share"):
            self._check_field(name, 0 <= getattr(self, name) <= 1, "from 0 to 1")
        is_valid = 0 < self.sequence_length <= _MAX_SEQUENCE_LENGTH
        self._check_field("sequence_length", is_valid, f"from 1 to {_MAX_SEQUENCE_LENGTH:,}")

    def _check_field(self, name: str, is_valid: bool, expected: str) -> None:
        if not is_valid:
            raise ValueError(f"expected {name} to be {expected}, received {getattr(self, name)!r}")


class BaseModelConfig(NamedTuple):
    """The calibration and threshold that a model had before `fakenews adapt` changed them."""

    calibration: Calibration
    threshold: float


def check_uncompressed_size(archive: zipfile.ZipFile) -> None:
    """Raise ModelError if the members of `archive` are too large to load."""
    if (size := sum(member.file_size for member in archive.infolist())) > _MAX_UNCOMPRESSED_BYTES:
        raise ModelError(
            f"Expected {archive.filename} of at most {_MAX_UNCOMPRESSED_BYTES:,} uncompressed bytes, found {size:,}."
        )


def check_finite(array: NDArray[Any]) -> None:
    """Raise ValueError if `array` contains NaN or infinity."""
    if not np.isfinite(array).all():
        raise ValueError("expected finite weights, found NaN or infinity")


class ModelDirectory:
    """A directory that contains one model. Nothing in it is executed.

    Attributes:
        raw_config: All of config.json, migrated to the current format.
        stored_version: The format version on disk.
        base_model: For an adapted model, the configuration that it started from.

    Raises:
        ModelError: The directory is missing, or its config.json or stopwords.json is invalid.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_dir():
            raise ModelError(
                f"There is no model directory {path}. Give fast, thorough or a directory with config.json."
            )
        with self.wrap_file_errors("config.json") as config_path:
            stored_config = json.loads(config_path.read_bytes())
        try:
            self._parse_config(stored_config)
        except ModelError:
            raise
        except KeyError as error:
            raise ModelError(
                f"{config_path} lacks the key {error}. Restore it, or download the model again."
            ) from error
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            raise ModelError(f"{config_path} has an invalid value: {error}. Correct that value.") from error
        self.stopwords = self.read_strings("stopwords.json")

    def _parse_config(self, stored_config: dict[str, Any]) -> None:
        self.stored_version = stored_config["format_version"]
        config = self.raw_config = migrate_config(stored_config)
        if config["format_version"] != FORMAT_VERSION:
            raise ModelError(
                f"{self.path / 'config.json'} has format version {self.stored_version!r}, and this release reads "
                f"versions 1 to {FORMAT_VERSION}. Upgrade fakenews, or give a directory that `fakenews train` wrote."
            )
        self.config = ModelConfig(**{field.name: config[field.name] for field in fields(ModelConfig)})
        if self.config.kind not in MODEL_KINDS:
            raise ModelError(f"{self.path} has the unknown model kind {self.config.kind!r}. Upgrade fakenews.")
        self.cleaning = CleaningConfig(**config["cleaning"])
        self.calibration = Calibration(**config["calibration"])
        base = config.get("base_model")
        self.base_model = (
            BaseModelConfig(Calibration(**base["calibration"]), float(base["threshold"])) if base else None
        )

    def list_files(self) -> dict[str, Path]:
        """Return the model's files by name, without anything else that is in the directory."""
        names = (*COMMON_FILES, *MODEL_KINDS[self.config.kind].files)
        return {name: self.path / name for name in names if (self.path / name).is_file()}

    @contextmanager
    def wrap_file_errors(self, name: str | Path) -> Iterator[Path]:
        """Yield the path of the file `name`, and convert any failure to load it into a `ModelError`."""
        path = self.path / name
        if not path.is_file():
            raise ModelError(f"{path} is missing. {_DOWNLOAD_ADVICE}")
        try:
            with path.open("rb") as file:
                if file.read(len(_LFS_POINTER_PREFIX)) == _LFS_POINTER_PREFIX:
                    raise ModelError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
            yield path
        except (ModelError, MissingExtraError):
            raise
        except PermissionError as error:
            raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
        except (ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ModelError(f"{path} is truncated or damaged ({_format_error(error)}). {_DOWNLOAD_ADVICE}") from error
        except Exception as error:  # ONNX Runtime and tokenizers raise direct subclasses of Exception
            raise ModelError(
                f"A library failed while loading {path} ({_format_error(error)}). Check that the installed packages "
                "satisfy this release's requirements."
            ) from error

    def make_mismatch_error(self, cause: str) -> ModelError:
        """Return the error for files that come from different models."""
        return ModelError(f"The files in {self.path} do not match: {cause}. {_DOWNLOAD_ADVICE}")

    def read_strings(self, name: str) -> list[str]:
        """Return the JSON array of strings in the file `name`."""
        with self.wrap_file_errors(name) as path:
            strings = json.loads(path.read_bytes())
            if not isinstance(strings, list) or set(map(type, strings)) - {str}:
                raise ValueError("expected an array of strings")
            return strings

    def read_adapted_weights(self) -> dict[str, float]:
        """Return the weights that `fakenews adapt` added, by term hash. They are empty for any other model."""
        if not self.raw_config.get("adapted"):
            return {}
        with self.wrap_file_errors(ADAPTED_WEIGHTS_FILE) as path:
            weights: dict[str, float] = json.loads(path.read_bytes())
            check_finite(np.array(list(weights.values()), float))
        if self.stored_version < FIRST_HASHED_VERSION:
            return {hash_term(term): weight for term, weight in weights.items()}
        return weights

    @contextmanager
    def open_archive(self, name: str | Path) -> Iterator[Any]:
        """Yield the arrays of the .npz file `name`, by key."""
        with self.wrap_file_errors(name) as path, np.load(path, allow_pickle=False) as archive:
            check_uncompressed_size(archive.zip)
            yield archive

    def read_arrays(self, *keys: str) -> list[NDArray[Any]]:
        """Return the arrays of weights.npz that have these `keys`."""
        with self.open_archive("weights.npz") as archive:
            arrays = [archive[key] for key in keys]
            for array in arrays:
                check_finite(array)
            return arrays

    def require_cpu(self, device: str) -> None:
        """Raise ModelError unless `device` is the CPU."""
        if device != "cpu":
            raise ModelError(f'Expected device="cpu" for a {self.config.kind} model, received "{device}".')

    def make_cleaner(self) -> Cleaner:
        """Return the cleaner that the model was trained with."""
        with self.wrap_file_errors("config.json"):
            cleaner = FORMAT_1_CLEANERS.get(self.cleaning.method)
            return cleaner or make_cleaner(self.cleaning, self.stopwords, self.config.language)


def _format_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
