"""Write a deployable repository to a local directory."""

import json
import re
import shutil
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import jinja2
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from fakenews.errors import DataError, InputError
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.location import INDEX_FILE
from fakenews.filesystem import write_atomically
from fakenews.hub.manifest import list_endpoint_files, list_package_files, list_project_files, read_pyproject
from fakenews.inference.predictor import load
from fakenews.inference.registry import (
    ModelName,
    copy_model_files,
    find_language_directories,
    find_model,
    get_bundled_directory,
)
from fakenews.storage.directory import COMMON_FILES, MODEL_KINDS, ModelDirectory

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_SPACE_APP = '''"""Run the web page as a Space."""

from pathlib import Path

from fakenews import load
from fakenews.factchecks.location import INDEX_FILE
from fakenews.server.ui import launch_page

index_path = Path(__file__).with_name(INDEX_FILE)
launch_page(load(), index_path if index_path.exists() else None)
'''


def _format_requirements(models: list[ModelDirectory], is_space: bool) -> str:
    """Return the requirements.txt that an endpoint or a Space needs for `models`."""
    project = read_pyproject()["project"]
    extras = project["optional-dependencies"]
    if is_space:
        requirements = [*project["dependencies"], *extras["app"], *extras["sources"]]
        # An endpoint has its own PyTorch and Transformers, and listing them there can break its server.
        if any(model.config.kind == "transformer" for model in models):
            requirements += extras["transformers"]
    else:
        requirements = (get_bundled_directory() / "requirements.txt").read_text(encoding="utf-8").splitlines()
    is_needed = {
        "snowballstemmer": any(model.cleaning.stemming for model in models),
        "simplemma": any(model.cleaning.lemmatising for model in models),
    }
    package_names = tuple(name for name in is_needed if is_needed[name])
    requirements += [
        line for line in chain(project["dependencies"], *extras.values()) if line.startswith(package_names)
    ]
    return "\n".join(dict.fromkeys(requirements)) + "\n"


def _render_card(models: list[ModelDirectory], repo_id: str, is_space: bool, has_index: bool) -> str:
    metrics_path = models[0].path / "metrics.json"
    return _TEMPLATES.get_template("card.md.jinja").render(
        repo_id=repo_id,
        gradio_version=version("gradio") if is_space else None,
        python_version=(get_bundled_directory() / ".python-version").read_text(encoding="utf-8").strip(),
        languages=[model.config.language for model in models if model.config.language],
        config=models[0].raw_config,
        report=json.loads(metrics_path.read_bytes()) if metrics_path.is_file() else None,
        has_index=has_index,
    )


def stage_repository(
    model_name: ModelName, output_directory: Path, repo_id: str, *, is_space: bool, index_path: Path | None = None
) -> list[str]:
    """Atomically write a repository for an Inference Endpoint or a Space.

    Args:
        model_name: `fast`, `thorough` or a directory. The default model is staged with the whole project.
        output_directory: A new or empty directory.
        repo_id: The repository's name on the Hub, for the model card.
        is_space: Whether to stage the web page as a Gradio Space.
        index_path: A fact-check index to include. No default index is ever looked up.

    Returns:
        The sorted relative paths of the staged files.

    Raises:
        InputError: `repo_id` is invalid.
        DataError: `output_directory` is not empty, or `index_path` is not an index.
        ModelError: The model does not load.
    """
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(f"Expected a repository name such as your-name/fake-news-detector. {error}") from error
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise DataError(
            f"{output_directory} is not empty. Expected a new or empty directory to stage the repository in."
        )
    if index_path and not (index_path.is_file() and index_path.stat().st_size):  # FactCheckIndex would create it
        raise DataError(f"There is no fact-check index at {index_path}. Create one with `fakenews factchecks add`.")
    project_root, model_root = get_bundled_directory(), find_model(model_name)
    load(model_root)  # a model that does not load here would not load on the Hub
    models = [ModelDirectory(path) for path in [model_root, *find_language_directories(model_root)]]
    is_whole_project = model_root.samefile(project_root) and not is_space

    copied_files = list_package_files() if is_whole_project or is_space else list_endpoint_files()
    generated_files = {"requirements.txt": _format_requirements(models, is_space)}
    if is_whole_project:
        copied_files |= list_project_files()
    else:
        copied_files |= {name: project_root / name for name in ("handler.py", "model.py", "LICENSE")}
        generated_files["README.md"] = _render_card(models, repo_id, is_space, has_index=bool(index_path))
    if is_space:
        generated_files["app.py"] = _SPACE_APP
    with write_atomically(output_directory) as temp_path:
        for name, source_path in copied_files.items():
            (temp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source_path, temp_path / name)
        copy_model_files(model_root, temp_path)
        for name, text in generated_files.items():
            (temp_path / name).write_text(text, encoding="utf-8")
        if index_path:
            FactCheckIndex(index_path).copy_to(temp_path / INDEX_FILE)
        return sorted(path.relative_to(temp_path).as_posix() for path in temp_path.rglob("*") if path.is_file())


def select_managed_files(names: list[str]) -> list[str]:
    """Return the `names` that `stage_repository` writes with some options. Other files belong to the user."""
    model_files = {*COMMON_FILES, *chain.from_iterable(kind.files for kind in MODEL_KINDS.values())}
    other_files = {*list_project_files(), INDEX_FILE}
    return [
        name
        for name in names
        if name.startswith("fakenews/") or re.sub(r"^models/[^/]+/", "", name) in model_files or name in other_files
    ]
