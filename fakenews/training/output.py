"""Check that writing a model cannot destroy other files."""

from pathlib import Path

from fakenews.errors import DataError
from fakenews.inference.registry import list_directory_files


def _find_unexpected_files(directory: Path, language_directories: list[Path]) -> list[Path]:
    model_files = list_directory_files(directory) if (directory / "config.json").is_file() else {}
    paths = [path for path in directory.glob("*") if path.name not in model_files]
    if language_directories:
        paths.remove(directory / "models")
        for path in (directory / "models").iterdir():
            paths += _find_unexpected_files(path, []) if path in language_directories else [path]
    return [path for path in paths if path.name != ".DS_Store"]


def check_output_directory(output_directory: Path, with_languages: bool = False) -> None:
    """Check that `output_directory`, which will be replaced, is absent, is empty or contains only a model.

    Args:
        output_directory: The destination of a new model.
        with_languages: Whether subdirectories such as models/pt count as part of the existing model.

    Raises:
        DataError: It is a file, or contains other files.
    """
    if output_directory.exists() and not output_directory.is_dir():
        raise DataError(f"{output_directory} is a file. Expected a new or empty directory for the model.")
    language_directories = sorted(output_directory.glob("models/[a-z][a-z]/")) if with_languages else []
    if names := sorted(path.name for path in _find_unexpected_files(output_directory, language_directories)):
        raise DataError(
            f"{output_directory} holds more than a model ({', '.join(names[:3])}). Choose a new or empty directory."
        )
